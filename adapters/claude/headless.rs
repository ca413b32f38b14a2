//! The headless route: `claude -p`, started anew for each turn, because its budget counts a whole
//! process.

use serde_json::{Value, json};
use uuid::Uuid;

use super::confirm::{self, ClaudeHandshake, Confirmed};
use super::headless_work::{self, HeadlessTurn};
use super::launch;
use crate::adapters::model_choice::ModelChoice;
use crate::adapters::{Effect, Effects, LenientJson, Route, Setup, Signal, TaskBudget, Wiring};
use crate::model::outcome::FailureKind;

/// Drives one `claude -p` after another over its standard streams.
pub struct Headless {
    setup: Setup,
    phase: HeadlessPhase,
    models: ModelChoice,
    /// A prompt that has been submitted, and is held back until the launch is confirmed.
    prompt: Option<String>,
    budget: TaskBudget,
    /// Whether a subscription pays, as the last launch showed it, or else by a guess.
    is_subscription: bool,
    /// What the current task's earlier turns have cost. Its fix rounds share one budget.
    spent_usd: f64,
}

/// Where the present process stands.
enum HeadlessPhase {
    Resting,
    Confirming(ClaudeHandshake),
    /// It was given the budget of another kind of login, and has yet to exit.
    Restarting,
    Working(Box<HeadlessTurn>),
    /// The result is in, and the process has yet to exit.
    Leaving,
}

impl Headless {
    /// Makes the route.
    pub fn new(setup: Setup) -> Self {
        Self {
            models: ModelChoice::new(&setup),
            is_subscription: confirm::seems_subscribed(&setup.env),
            setup,
            phase: HeadlessPhase::Resting,
            prompt: None,
            budget: TaskBudget::default(),
            spent_usd: 0.0,
        }
    }

    fn left_usd(&self) -> Option<f64> {
        let budget = if self.is_subscription {
            self.budget.by_subscription
        } else {
            self.budget.by_the_token
        };
        budget.map(|budget| budget - self.spent_usd)
    }

    fn launch(&mut self, out: &mut Effects) {
        let left_usd = self.left_usd();
        if left_usd.is_some_and(|left| left <= 0.0) {
            self.phase = HeadlessPhase::Resting;
            out.signal(Signal::Ended(
                FailureKind::Budget
                    .because("the task's budget is spent, so there is no further round")
                    .into(),
            ));
            return out.signal(Signal::Ready);
        }
        let mut claude = launch::claude(&self.setup, Wiring::JsonLines, None, self.models.wanted());
        claude.args([
            "-p",
            "--input-format",
            "stream-json",
            "--output-format",
            "stream-json",
            "--verbose",
        ]);
        // Nothing else tells when a request begins to be answered, or what it has used.
        claude.args(["--include-partial-messages"]);
        claude.option_if("--max-budget-usd", left_usd.map(|left| left.to_string()));
        out.push(Effect::Start(claude));
        self.phase = HeadlessPhase::Confirming(ClaudeHandshake::begin(out));
    }

    fn confirmed(&mut self, Confirmed { is_subscription }: Confirmed, out: &mut Effects) {
        let given_usd = self.left_usd();
        self.is_subscription = is_subscription;
        if self.left_usd() != given_usd {
            self.phase = HeadlessPhase::Restarting;
            return out.push(Effect::HangUp);
        }
        // A probe has no prompt.
        let Some(prompt) = self.prompt.take() else { return out.signal(Signal::Ready) };
        self.phase = HeadlessPhase::Working(Box::default());
        out.send(headless_work::ask_cost(headless_work::COST_BEFORE));
        out.send(user_message(&Uuid::new_v4().to_string(), &prompt));
    }

    fn result(&mut self, result: Value, out: &mut Effects) {
        let HeadlessPhase::Working(work) = &mut self.phase else { return };
        self.spent_usd += work.count_result(&result);
        let Some(end) = work.end_by(&result) else { return };
        let work = std::mem::take(work);
        self.phase = HeadlessPhase::Leaving;
        // A steer that is still waiting must not get a turn of its own.
        out.push(if work.waiting_steers.is_empty() { Effect::HangUp } else { Effect::Terminate });
        let turn = work.finish(end, result);
        self.models.turn_ended(&turn, out);
        out.signal(Signal::Ended(turn));
    }
}

/// Builds a user message. `client_composed` keeps a leading `/` from being a command, and `@` from
/// attaching a file.
fn user_message(uuid: &str, text: &str) -> Value {
    json!({
        "type": "user", "uuid": uuid, "client_composed": true,
        "message": {"role": "user", "content": text},
    })
}

impl Route for Headless {
    fn start(&mut self, out: &mut Effects) {
        out.signal(Signal::Ready);
    }

    fn probe(&mut self, out: &mut Effects) {
        self.launch(out);
    }

    fn begin_task(&mut self, budget: TaskBudget) {
        self.budget = budget;
        self.spent_usd = 0.0;
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.models.choose(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        self.prompt = Some(prompt);
        self.launch(out);
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        let HeadlessPhase::Working(work) = &mut self.phase else {
            return out.signal(Signal::Steered(false));
        };
        let uuid = Uuid::new_v4().to_string();
        out.send(user_message(&uuid, &text));
        work.waiting_steers.push(uuid);
        out.signal(Signal::Steered(true));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        if let HeadlessPhase::Working(work) = &mut self.phase {
            work.interrupted = true;
            let request = json!({"subtype": "interrupt", "cancel_queued": true});
            out.send(
                json!({"type": "control_request", "request_id": "interrupt", "request": request}),
            );
        }
    }

    fn receive(&mut self, message: Value, out: &mut Effects) {
        if let HeadlessPhase::Confirming(handshake) = &mut self.phase {
            if let Some(confirmed) = handshake.take(&message, &self.setup, out) {
                return self.confirmed(confirmed, out);
            }
            // It gives up at once on a conversation that it cannot resume.
            if message["type"] == "result" {
                self.phase = HeadlessPhase::Working(Box::default());
            }
        }
        let HeadlessPhase::Working(work) = &mut self.phase else { return };
        match (message["type"].text(), message["subtype"].text()) {
            ("system", "init") if work.started_on.is_none() => {
                work.started_on = Some(message["model"].text().into());
                self.models
                    .harness_has(self.setup.spec.model.clone().or(message["model"].owned_text()));
                out.signal(Signal::Accepted);
                self.setup.conversation = message["session_id"].owned_text();
                out.signal(Signal::Conversation(message["session_id"].text().into()));
            }
            ("result", _) => self.result(message, out),
            _ => work.take(&message, out),
        }
    }

    fn is_private(&self, message: &Value) -> bool {
        confirm::is_answer(message)
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        match self.phase {
            HeadlessPhase::Leaving => {
                self.phase = HeadlessPhase::Resting;
                out.signal(Signal::Ready);
            }
            HeadlessPhase::Restarting => self.launch(out),
            HeadlessPhase::Resting | HeadlessPhase::Confirming(_) | HeadlessPhase::Working(_) => {
                return false;
            }
        }
        true
    }
}
