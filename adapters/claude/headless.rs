//! `claude -p`, started anew for each turn, because its budget counts a whole process.

use serde_json::{Value, json};
use uuid::Uuid;

use super::headless_work::{self, Work};
use super::launch;
use crate::adapters::model_choice::ModelChoice;
use crate::adapters::{Effect, Effects, LenientJson, Route, Setup, Signal, Wiring};
use crate::model::outcome::FailureKind;

/// Drives one `claude -p` after another over its standard streams.
pub struct Headless {
    setup: Setup,
    phase: Phase,
    models: ModelChoice,
    budget_usd: Option<f64>,
    /// By the fix rounds of the current task, whose budget they share.
    spent_usd: f64,
}

/// Where the present process stands.
enum Phase {
    Resting,
    Working(Box<Work>),
    /// The result is in, and the process has yet to exit.
    Leaving,
}

impl Headless {
    pub fn new(setup: Setup) -> Self {
        Self { models: ModelChoice::new(&setup), setup, phase: Phase::Resting, budget_usd: None, spent_usd: 0.0 }
    }

    fn result(&mut self, result: Value, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return };
        self.spent_usd += work.count_result(&result);
        let Some(end) = work.end_by(&result) else { return };
        let work = std::mem::take(work);
        self.phase = Phase::Leaving;
        // A steer that is still waiting must not get a turn of its own.
        out.push(if work.waiting_steers.is_empty() { Effect::HangUp } else { Effect::Terminate });
        let turn = work.finish(end, result);
        self.models.turn_ended(&turn, out);
        out.signal(Signal::Ended(turn));
    }
}

/// `client_composed` keeps a leading `/` from being a command, and `@` from attaching a file.
fn user_message(uuid: &str, text: &str) -> Value {
    json!({"type": "user", "uuid": uuid, "client_composed": true, "message": {"role": "user", "content": text}})
}

impl Route for Headless {
    fn start(&mut self, out: &mut Effects) {
        out.signal(Signal::Ready);
    }

    fn begin_task(&mut self, budget_usd: Option<f64>) {
        self.budget_usd = budget_usd;
        self.spent_usd = 0.0;
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.models.choose(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        let left_usd = self.budget_usd.map(|budget| budget - self.spent_usd);
        if left_usd.is_some_and(|left| left <= 0.0) {
            out.signal(Signal::Ended(FailureKind::Budget.because("no budget is left for another round").into()));
            return out.signal(Signal::Ready);
        }
        let mut claude = launch::claude(&self.setup, Wiring::JsonLines, None, self.models.wanted());
        claude.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        // Nothing else tells when a request begins to be answered, or what it has used.
        claude.args(["--include-partial-messages"]);
        claude.option_if("--max-budget-usd", left_usd.map(|left| left.to_string()));
        self.phase = Phase::Working(Box::default());
        out.push(Effect::Start(claude));
        out.send(headless_work::ask_cost(headless_work::COST_BEFORE));
        out.send(user_message(&Uuid::new_v4().to_string(), &prompt));
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return out.signal(Signal::Steered(false)) };
        let uuid = Uuid::new_v4().to_string();
        out.send(user_message(&uuid, &text));
        work.waiting_steers.push(uuid);
        out.signal(Signal::Steered(true));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        if let Phase::Working(work) = &mut self.phase {
            work.interrupted = true;
            let request = json!({"subtype": "interrupt", "cancel_queued": true});
            out.send(json!({"type": "control_request", "request_id": "interrupt", "request": request}));
        }
    }

    fn receive(&mut self, message: Value, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return };
        match (message["type"].text(), message["subtype"].text()) {
            ("system", "init") if work.started_on.is_none() => {
                work.started_on = Some(message["model"].text().into());
                self.models.harness_has(self.setup.spec.model.clone().or(message["model"].owned_text()));
                out.signal(Signal::Accepted);
                self.setup.conversation = message["session_id"].owned_text();
                out.signal(Signal::Conversation(message["session_id"].text().into()));
            }
            ("result", _) => self.result(message, out),
            _ => work.take(&message, out),
        }
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        let expected = matches!(self.phase, Phase::Leaving);
        if expected {
            self.phase = Phase::Resting;
            out.signal(Signal::Ready);
        }
        expected
    }
}
