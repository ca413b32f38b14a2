//! The route to a worker's app-server: opening a thread, following the pane to new ones, and
//! starting turns.

use serde_json::{Value, json};

use super::launch::{self, ServerLaunch};
use super::report::Totals;
use super::turn::CodexTurn;
use super::{config, rpc};
use crate::adapters::model_choice::ModelChoice;
use crate::adapters::{
    Effect, Effects, HarnessObservation, LenientJson, Route, Setup, Signal, TurnEnd,
};
use crate::model::outcome::FailureKind;

/// Drives one worker's app-server, with or without a TUI attached.
pub struct AppServer {
    setup: Setup,
    launch: ServerLaunch,
    thread: Option<String>,
    /// Whether we get the thread's notifications. A thread that the TUI opened cannot be subscribed
    /// to before its first turn.
    is_subscribed: bool,
    /// Whether the thread is running a turn, whoever's it is.
    is_active: bool,
    /// The thread that the TUI has moved to during our turn.
    shown_thread: Option<String>,
    /// The thread's model.
    model: Option<String>,
    models: ModelChoice,
    totals: Totals,
    tui_started: bool,
    stage: PromptStage,
    /// The root id of our last turn, by which a sub-agent that begins too late is known.
    last_root: Option<String>,
}

/// How far our prompt has got.
enum PromptStage {
    Resting,
    /// `turn/start` has not been answered. Notifications that arrive before the answer are kept,
    /// since it is not known yet whether they are ours.
    Submitted {
        early: Vec<(String, Value)>,
    },
    Working(Box<CodexTurn>),
}

impl AppServer {
    /// Makes the route.
    pub fn new(setup: Setup) -> Self {
        Self {
            thread: setup.conversation.clone(),
            models: ModelChoice::new(&setup),
            totals: Totals::default(),
            launch: ServerLaunch::new(&setup),
            setup,
            is_subscribed: false,
            is_active: false,
            shown_thread: None,
            model: None,
            tui_started: false,
            stage: PromptStage::Resting,
            last_root: None,
        }
    }

    fn reply(&mut self, id: &str, result: Value, out: &mut Effects) {
        match (id, &mut self.stage) {
            ("open", _) => self.opened(&result, out),
            ("turn", PromptStage::Submitted { early }) => {
                let early = std::mem::take(early);
                self.accepted(&result["turn"], early, out);
            }
            ("subscribe", _) => self.subscribed(&result, out),
            ("status", _) => self.status_changed(&result["thread"]["status"], out),
            ("steer", _) => out.signal(Signal::Steered(true)),
            ("terminate", PromptStage::Working(turn)) => turn.termination_answered(),
            _ => self.launch.reply(id, &result, &self.setup, self.thread.as_deref(), out),
        }
    }

    fn refusal(&mut self, id: &str, message: &str, out: &mut Effects) {
        match (id, &self.stage) {
            // These count as replies that say nothing.
            ("account" | "hooks" | "terminate", _) => self.reply(id, Value::Null, out),
            ("login", _) => launch::signed_out(message, out),
            ("initialize" | "requirements" | "config" | "open", _) => {
                out.signal(Signal::Broken(FailureKind::Launch.because(message)))
            }
            // A person's `/compact` or `/review` is running, or has just ended.
            ("turn", PromptStage::Submitted { .. }) if message.contains("NotSteerable") => {
                self.stage = PromptStage::Resting;
                out.signal(Signal::Returned);
                out.send(rpc::request("status", "thread/read", json!({"threadId": self.thread})));
            }
            ("turn", PromptStage::Submitted { .. }) => {
                self.stage = PromptStage::Resting;
                out.signal(Signal::Ended(FailureKind::Delivery.because(message).into()));
                out.signal(Signal::Ready);
            }
            ("steer", _) => out.signal(Signal::Steered(false)),
            _ => {}
        }
    }

    fn notification(&mut self, method: &str, mut params: Value, out: &mut Effects) {
        let is_our_thread =
            self.thread.as_deref().is_some_and(|thread| params["threadId"] == thread);
        match method {
            "thread/started" => self.thread_started(&params["thread"], out),
            "thread/status/changed" if is_our_thread => self.status_changed(&params["status"], out),
            "thread/settings/updated" if is_our_thread => {
                self.note_model(&params["threadSettings"]["model"])
            }
            "thread/tokenUsage/updated" => self.totals.strip_repeat(&mut params),
            "turn/started" if !is_our_thread && self.is_straggler(&params["turn"]) => {
                return out
                    .send(rpc::interrupt(params["threadId"].text(), params["turn"]["id"].text()));
            }
            _ => {}
        }
        match &mut self.stage {
            PromptStage::Resting => {}
            PromptStage::Submitted { early } => early.push((method.into(), params)),
            PromptStage::Working(turn) => turn.notification(method, params, out),
        }
    }

    fn is_straggler(&self, turn: &Value) -> bool {
        self.last_root.as_deref().is_some_and(|root| turn["rootTurnId"] == root)
    }

    fn note_model(&mut self, model: &Value) {
        if let Some(model) = model.owned_text() {
            self.models.harness_has(Some(model.clone()));
            self.model = Some(model);
        }
    }

    fn opened(&mut self, result: &Value, out: &mut Effects) {
        if !launch::require_mode(result, &self.setup, out) {
            return;
        }
        let is_resumed = self.thread.is_some();
        self.thread = result["thread"]["id"].owned_text();
        self.note_model(&result["model"]);
        self.is_subscribed = true;
        out.signal(Signal::Ready);
        if is_resumed {
            self.start_tui(out);
        }
    }

    fn accepted(&mut self, accepted: &Value, early: Vec<(String, Value)>, out: &mut Effects) {
        let mut turn = CodexTurn::new(
            self.thread.clone().unwrap_or_default(),
            accepted,
            self.model.clone(),
            self.setup.spec.prices.clone(),
        );
        out.signal(Signal::Accepted);
        for (method, params) in early {
            turn.notification(&method, params, out);
        }
        self.stage = PromptStage::Working(Box::new(turn));
    }

    fn subscribed(&mut self, result: &Value, out: &mut Effects) {
        self.is_subscribed = true;
        self.note_model(&result["model"]);
        if let Some(newest) = result["thread"]["turns"].items().last() {
            self.notification(CodexTurn::SO_FAR, json!({"turn": newest}), out);
        }
    }

    /// Moves the turn on. It is called after every message and every interrupt.
    fn advance(&mut self, had_begun: bool, out: &mut Effects) {
        let PromptStage::Working(turn) = &mut self.stage else { return };
        let has_just_begun = turn.has_begun() && !had_begun;
        let is_over = turn.wind_down(self.setup.has_contract, out);
        // With the turn's first item the thread is saved, and can be resumed and attached to.
        if has_just_begun {
            out.signal(Signal::Conversation(self.thread.clone().unwrap_or_default()));
            self.start_tui(out);
        }
        if is_over {
            self.end(out);
        }
    }

    fn has_begun(&self) -> bool {
        matches!(&self.stage, PromptStage::Working(turn) if turn.has_begun())
    }

    fn end(&mut self, out: &mut Effects) {
        let PromptStage::Working(turn) = std::mem::replace(&mut self.stage, PromptStage::Resting)
        else {
            return;
        };
        self.last_root = Some(turn.root_id().into());
        let turn = turn.finish(self.model.clone());
        self.models.turn_ended(&turn, out);
        if turn.end == TurnEnd::Interrupted {
            // A command that was just starting has not been reported.
            out.send(rpc::request(
                "clean",
                "thread/backgroundTerminals/clean",
                json!({"threadId": self.thread}),
            ));
        }
        out.signal(Signal::Ended(turn));
        self.follow_pane(out);
    }

    fn start_tui(&mut self, out: &mut Effects) {
        if self.setup.spec.has_pane() && !self.tui_started {
            self.tui_started = true;
            out.push(Effect::Start(config::tui(&self.setup, self.thread.as_deref())));
        }
    }

    fn thread_started(&mut self, thread: &Value, out: &mut Effects) {
        let is_persons = thread["threadSource"] == "user"
            && thread["ephemeral"] != true
            && thread["parentThreadId"].is_null();
        if !is_persons || !self.tui_started || self.thread == thread["id"].owned_text() {
            return;
        }
        tracing::debug!("the pane shows a new thread");
        self.shown_thread = thread["id"].owned_text();
        if let Some(items) = self.launch.instructions.missing_items() {
            let params = json!({"threadId": thread["id"], "items": items});
            out.send(rpc::request("instructions", "thread/inject_items", params));
        }
        if matches!(self.stage, PromptStage::Resting) {
            self.follow_pane(out);
        }
    }

    /// Switches to the thread that the pane shows. After a person's `/clear`, turns in the old
    /// thread would run out of sight.
    fn follow_pane(&mut self, out: &mut Effects) {
        if let Some(shown) = self.shown_thread.take() {
            self.thread = Some(shown);
            self.is_subscribed = false;
            self.is_active = false;
        }
        self.signal_availability(out);
    }

    fn signal_availability(&self, out: &mut Effects) {
        out.signal(if self.is_active { Signal::Occupied } else { Signal::Ready });
    }

    fn status_changed(&mut self, status: &Value, out: &mut Effects) {
        let mut flags = status["activeFlags"].items().iter().map(LenientJson::text);
        let waiting_on = flags.find(|flag| flag.starts_with("waitingOn"));
        out.signal(Signal::Dialog(waiting_on.map(|flag| format!("codex is {flag}"))));
        self.is_active = status["type"] == "active";
        if matches!(self.stage, PromptStage::Resting) {
            self.signal_availability(out);
        }
        if !self.is_subscribed {
            out.send(rpc::request("subscribe", "thread/resume", json!({"threadId": self.thread})));
        }
    }
}

impl Route for AppServer {
    fn start(&mut self, out: &mut Effects) {
        self.launch.start(&self.setup, out);
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.models.choose(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        self.stage = PromptStage::Submitted { early: Vec::new() };
        let model = self.models.wanted();
        self.model = model.map(str::to_owned).or(self.model.take());
        let params =
            json!({"threadId": self.thread, "input": rpc::text_input(&prompt), "model": model});
        out.send(rpc::request("turn", "turn/start", params));
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        match &self.stage {
            PromptStage::Working(turn) => turn.steer(&text, out),
            _ => out.signal(Signal::Steered(false)),
        }
    }

    fn interrupt(&mut self, out: &mut Effects) {
        if let PromptStage::Working(turn) = &mut self.stage {
            turn.interrupt(out);
        }
        self.advance(self.has_begun(), out);
    }

    fn receive(&mut self, message: Value, out: &mut Effects) {
        let had_begun = self.has_begun();
        match rpc::CodexMessage::from(message) {
            // A request for approval is left unanswered, for the person in the pane.
            rpc::CodexMessage::Notification { method, params } => {
                self.notification(&method, params, out)
            }
            rpc::CodexMessage::Refusal { id, message } => self.refusal(&id, &message, out),
            rpc::CodexMessage::Reply { id, result } => self.reply(&id, result, out),
        }
        self.advance(had_begun, out);
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        self.launch.expects_exit(&self.setup, out)
    }

    fn observe(&mut self, observation: HarnessObservation, out: &mut Effects) {
        if observation == HarnessObservation::Connected {
            out.send(rpc::initialize());
        }
    }
}
