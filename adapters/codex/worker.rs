//! A turn is ours by the id that `turn/start` returns, and ends with the `turn/completed` that bears it.

use serde_json::{Value, json};

use super::{config, rpc, turn};
use crate::adapters::{Effect, Effects, LenientJson, Observation, Program, Route, Setup, Signal, Turn, Wiring};
use crate::model::options::Access;
use crate::model::outcome::FailureKind;

pub struct AppServer {
    setup: Setup,
    thread: Option<String>,
    /// A thread that the TUI opened cannot be subscribed to before its first turn.
    subscribed: bool,
    /// The one that the TUI has moved to during our turn.
    shown_thread: Option<String>,
    model: Option<String>,
    tui_started: bool,
    turn: Option<OurTurn>,
}

#[derive(Default)]
struct OurTurn {
    /// `None` until `turn/start` is answered.
    id: Option<String>,
    /// A `turn/completed` that overtook that answer.
    early_end: Option<Value>,
    /// An interrupt is refused until Codex has begun the turn.
    has_begun: bool,
    interrupt: bool,
    so_far: Turn,
}

impl AppServer {
    pub fn new(setup: Setup) -> Self {
        Self {
            thread: setup.conversation.clone(),
            setup,
            subscribed: false,
            shown_thread: None,
            model: None,
            tui_started: false,
            turn: None,
        }
    }

    /// No `cwd` is given: with one, Codex writes into the user's config that the folder is trusted.
    fn open_thread(&self, user_config: &Value) -> Value {
        let theirs = user_config["developer_instructions"].text();
        let instructions = format!("{theirs}\n\n{}", self.setup.instructions);
        let mut params = json!({"approvalPolicy": "never", "developerInstructions": instructions.trim_start()});
        match self.setup.spec.access {
            Access::Full => params["sandbox"] = "danger-full-access".into(),
            Access::Workspace | Access::ReadOnly => params["permissions"] = config::PROFILE.into(),
        }
        let Some(thread) = &self.thread else { return rpc::request("open", "thread/start", params) };
        params["threadId"] = thread.as_str().into();
        params["excludeTurns"] = true.into();
        rpc::request("open", "thread/resume", params)
    }

    fn reply(&mut self, id: &str, mut result: Value, out: &mut Effects) {
        match id {
            "initialize" => {
                out.send(rpc::initialized());
                out.send(rpc::request("account", "account/read", json!({})));
            }
            "account" if result["requiresOpenaiAuth"] == true && result["account"].is_null() => {
                out.signal(Signal::Broken(FailureKind::Auth.because("codex is not signed in: run `codex login`")));
            }
            "account" => out.send(rpc::request("config", "config/read", json!({"cwd": self.setup.spec.cwd}))),
            "config" => out.send(self.open_thread(&result["config"])),
            "open" => {
                let is_resumed = self.thread.is_some();
                self.thread = result["thread"]["id"].owned_text();
                self.model = result["model"].owned_text();
                self.subscribed = true;
                out.signal(Signal::Ready);
                if is_resumed {
                    self.start_tui(out);
                }
            }
            "turn" => {
                let Some(turn) = self.turn.as_mut().filter(|turn| turn.id.is_none()) else { return };
                turn.id = Some(result["turn"]["id"].text().into());
                let early_end = turn.early_end.take();
                out.signal(Signal::Accepted);
                if let Some(ended) = early_end {
                    self.completed(ended, out);
                }
            }
            "subscribe" => {
                self.subscribed = true;
                self.model = result["model"].owned_text().or(self.model.take());
                // Our turn may have ended before we were listening.
                if let Some(Value::Array(turns)) = result.pointer_mut("/thread/turns").map(Value::take)
                    && let Some(turn) = turns.into_iter().next_back()
                {
                    self.completed(turn, out);
                }
            }
            "status" => self.status(&result["thread"]["status"], out),
            "steer" => out.signal(Signal::Steered(true)),
            _ => {}
        }
    }

    fn refusal(&mut self, id: &str, message: &str, out: &mut Effects) {
        match id {
            // Neither is needed to run a turn.
            "account" | "config" => self.reply(id, Value::Null, out),
            "initialize" | "open" => out.signal(Signal::Broken(FailureKind::Launch.because(message))),
            "turn" if self.turn.take_if(|turn| turn.id.is_none()).is_some() => {
                if message.contains("NotSteerable") {
                    // A person's `/compact` or `/review` is running, or has just ended.
                    out.signal(Signal::Returned);
                    return out.send(rpc::request("status", "thread/read", json!({"threadId": self.thread})));
                }
                out.signal(Signal::Ended(FailureKind::Delivery.because(message).into()));
                out.signal(Signal::Ready);
            }
            "steer" => out.signal(Signal::Steered(false)),
            _ => {}
        }
    }

    fn notification(&mut self, method: &str, mut params: Value, out: &mut Effects) {
        let is_our_thread = self.thread.as_deref().is_some_and(|thread| params["threadId"] == thread);
        match (method, &mut self.turn) {
            ("thread/started", _) => self.thread_started(&params["thread"], out),
            // A sub-agent's requests count for the task too. A resume repeats an earlier turn's.
            ("thread/tokenUsage/updated", Some(turn))
                if turn.has_begun && (!is_our_thread || params["turnId"] == json!(turn.id)) =>
            {
                turn.so_far.usage += turn::usage(&params["tokenUsage"]["last"]);
                out.signal(Signal::Retrying(None));
            }
            _ if !is_our_thread => {}
            ("thread/status/changed", _) => self.status(&params["status"], out),
            ("item/completed", Some(_)) => self.begun(out),
            ("model/rerouted", Some(turn)) => turn.so_far.model = params["toModel"].owned_text(),
            ("thread/settings/updated", _) => {
                self.model = params["threadSettings"]["model"].owned_text().or(self.model.take())
            }
            ("error", Some(_)) if params["willRetry"] == true => {
                out.signal(Signal::Retrying(params["error"]["message"].owned_text()))
            }
            ("turn/completed", Some(_)) => {
                self.completed(params.get_mut("turn").map(Value::take).unwrap_or_default(), out)
            }
            _ => {}
        }
    }

    /// With the turn's first item the thread is saved, and can be resumed and attached to.
    fn begun(&mut self, out: &mut Effects) {
        let Some(turn) = self.turn.as_mut().filter(|turn| !turn.has_begun) else { return };
        turn.has_begun = true;
        if turn.interrupt {
            self.interrupt(out);
        }
        out.signal(Signal::Conversation(self.thread.clone().unwrap_or_default()));
        self.start_tui(out);
    }

    fn start_tui(&mut self, out: &mut Effects) {
        if self.setup.spec.has_pane() && !std::mem::replace(&mut self.tui_started, true) {
            let mut tui = Program::new(Wiring::Terminal);
            tui.args(["resume"])
                .option("--remote", format!("unix://{}", self.setup.harness_socket.display()))
                .args(&self.thread);
            out.push(Effect::Start(tui));
        }
    }

    fn thread_started(&mut self, thread: &Value, out: &mut Effects) {
        let is_persons =
            thread["threadSource"] == "user" && thread["ephemeral"] != true && thread["parentThreadId"].is_null();
        if is_persons && self.tui_started && self.thread != thread["id"].owned_text() {
            tracing::debug!("the pane shows a new thread");
            self.shown_thread = thread["id"].owned_text();
            if self.turn.is_none() {
                self.become_ready(out);
            }
        }
    }

    /// After a person's `/clear`, turns in the old thread would run out of sight.
    fn become_ready(&mut self, out: &mut Effects) {
        if let Some(shown) = self.shown_thread.take() {
            (self.thread, self.subscribed) = (Some(shown), false);
        }
        out.signal(Signal::Ready);
    }

    fn status(&mut self, status: &Value, out: &mut Effects) {
        let waiting_on =
            status["activeFlags"].items().iter().map(LenientJson::text).find(|flag| flag.starts_with("waitingOn"));
        out.signal(Signal::Dialog(waiting_on.map(|flag| format!("codex is {flag}"))));
        if self.turn.is_none() {
            out.signal(if status["type"] == "active" { Signal::Occupied } else { Signal::Ready });
        }
        if !self.subscribed {
            out.send(rpc::request("subscribe", "thread/resume", json!({"threadId": self.thread})));
        }
    }

    fn is_ours(&self, id: &Value) -> bool {
        self.turn.as_ref().and_then(|turn| turn.id.as_deref()).is_some_and(|ours| id == ours)
    }

    fn completed(&mut self, mut ended: Value, out: &mut Effects) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.id.is_none()) {
            turn.early_end = Some(ended);
        } else if self.is_ours(&ended["id"]) {
            self.begun(out);
            let Some((end, turn)) = turn::end(&ended).and_then(|end| Some((end, self.turn.take()?.so_far))) else {
                return;
            };
            let answer = turn::answer(&mut ended);
            let model = turn.model.or(self.model.clone()).filter(|_| answer.is_some() || turn.usage.tokens().is_some());
            out.signal(Signal::Ended(Turn { end, answer, model, usage: turn.usage }));
            self.become_ready(out);
        }
    }
}

impl Route for AppServer {
    fn start(&mut self, out: &mut Effects) {
        out.push(Effect::Start(config::server(&self.setup)));
        out.push(Effect::Dial(self.setup.harness_socket.clone()));
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        self.turn = Some(OurTurn::default());
        out.send(rpc::request(
            "turn",
            "turn/start",
            json!({"threadId": self.thread, "input": rpc::text_input(&prompt)}),
        ));
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        let turn = self.turn.as_ref().and_then(|turn| turn.id.as_ref());
        let params = json!({"threadId": self.thread, "expectedTurnId": turn, "input": rpc::text_input(&text)});
        out.send(rpc::request("steer", "turn/steer", params));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        let Some(turn) = &mut self.turn else { return };
        turn.interrupt = !turn.has_begun;
        if turn.has_begun {
            out.send(rpc::request("interrupt", "turn/interrupt", json!({"threadId": self.thread, "turnId": turn.id})));
            // Otherwise the command that was running lives on.
            out.send(rpc::request("clean", "thread/backgroundTerminals/clean", json!({"threadId": self.thread})));
        }
    }

    fn receive(&mut self, mut message: Value, out: &mut Effects) {
        let mut take = |field| message.get_mut(field).map(Value::take).unwrap_or_default();
        let (id, method, params, result, error) =
            (take("id"), take("method"), take("params"), take("result"), take("error"));
        match (method.as_str(), error["message"].as_str()) {
            // A request for approval is left unanswered, for the person in the pane.
            (Some(method), _) => self.notification(method, params, out),
            (None, Some(refusal)) => self.refusal(id.text(), refusal, out),
            (None, None) => self.reply(id.text(), result, out),
        }
    }

    fn observe(&mut self, observation: Observation, out: &mut Effects) {
        if observation == Observation::Connected {
            out.send(rpc::initialize());
        }
    }
}
