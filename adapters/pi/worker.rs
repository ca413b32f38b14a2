//! The route to pi. A turn is ours from the user message that our extension sent, to the next
//! `agent_settled`.

use std::time::Duration;

use serde_json::{Value, json};

use super::turn::PiTurn;
use crate::adapters::model_choice::ModelChoice;
use crate::adapters::{
    Effect, Effects, HarnessObservation, LenientJson, Program, Route, Setup, Signal, Wiring,
    read_json,
};
use crate::model::options::Access;
use crate::model::outcome::FailureKind;

/// pi refuses a prompt only on its screen, so its words are given a moment to get there.
const REFUSAL_DRAWN_AFTER: Duration = Duration::from_millis(500);

/// Drives pi through the events and commands of our extension.
pub struct Extension {
    setup: Setup,
    submitted: bool,
    turn: Option<PiTurn>,
    models: ModelChoice,
    open_dialogs: u32,
    is_restarting: bool,
}

impl Extension {
    /// Makes the route.
    pub fn new(setup: Setup) -> Self {
        Self {
            models: ModelChoice::new(&setup),
            setup,
            submitted: false,
            turn: None,
            open_dialogs: 0,
            is_restarting: false,
        }
    }

    /// Returns whether the project is trusted. pi trusts by path, so it would otherwise ask again
    /// about a worktree of a folder that it already knows.
    fn trust(&self) -> Option<bool> {
        let spec = &self.setup.spec;
        spec.trusted.or_else(|| {
            spec.workplace()?;
            let decisions = read_json(&super::agent_dir(&self.setup.env).join("trust.json"));
            spec.origin_cwd().ancestors().find_map(|dir| decisions[dir.to_str()?].as_bool())
        })
    }

    fn user_message(&mut self, message: &Value, out: &mut Effects) {
        let is_answered = self.turn.as_ref().is_some_and(PiTurn::is_answered);
        if message["from"] == "us" && self.submitted {
            self.submitted = false;
            self.turn = Some(PiTurn::default());
            self.models.harness_has(message["model"].owned_text());
            out.signal(Signal::Accepted);
        } else if message["from"] == "person" && is_answered {
            // pi answers a person's queued prompt inside the same run, but that answer is not ours.
            self.end(false, out);
            out.signal(Signal::Occupied);
        }
    }

    fn turn_event(&mut self, message: Value, out: &mut Effects) {
        let Some(turn) = &mut self.turn else { return };
        match message["type"].text() {
            "response" => turn.response_began(&message, out),
            "session_compact" => turn.compacted(&message["usage"], out),
            _ => turn.assistant_message(message, out),
        }
    }

    fn end(&mut self, aborted: bool, out: &mut Effects) {
        let Some(turn) = self.turn.take() else { return };
        let turn = turn.finish(aborted);
        self.models.turn_ended(&turn, out);
        out.signal(Signal::Ended(turn));
    }

    fn settled(&mut self, message: &Value, out: &mut Effects) {
        self.end(message["aborted"] == true, out);
        // The TUI moves an unread steer into its composer. Headless, pi keeps it for the next task,
        // and lets no extension take it back.
        if message["hasQueue"] == true && !self.setup.spec.has_pane() {
            self.is_restarting = true;
            out.push(Effect::Terminate);
        } else {
            out.signal(Signal::Ready);
        }
    }
}

impl Route for Extension {
    fn start(&mut self, out: &mut Effects) {
        let setup = &self.setup;
        let spec = &setup.spec;
        let session = setup
            .conversation
            .clone()
            .map_or_else(|| setup.writable_dir().join("pi-session.jsonl"), Into::into);
        let mut pi = Program::new(if spec.has_pane() { Wiring::Terminal } else { Wiring::Silent });
        pi.option_if("--mode", (!spec.has_pane()).then_some("rpc"))
            .option("-e", setup.assets.plugin("pi/worker.mjs"))
            .option("--session", session)
            .option_if("--model", spec.model.as_ref())
            .option_if("--thinking", spec.effort.as_ref())
            .args(self.trust().map(|trusted| if trusted { "--approve" } else { "--no-approve" }));
        if spec.access == Access::ReadOnly {
            pi.args(["--tools", "read,grep,find,ls", "--no-mcp"]);
        }
        pi.args(&spec.harness_args);
        out.push(Effect::Start(pi));
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.models.choose(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        self.submitted = true;
        out.send(json!({
            "op": "submit",
            "text": prompt,
            "instructions": self.setup.instructions,
            "model": self.models.wanted(),
            "effort": self.setup.spec.effort,
        }));
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        out.send(json!({"op": "steer", "text": text}));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        out.send(json!({"op": "interrupt"}));
    }

    fn receive(&mut self, message: Value, out: &mut Effects) {
        match message["type"].text() {
            "session_start" => {
                if let Some(file) = message["file"].owned_text() {
                    out.signal(Signal::Conversation(file));
                }
                out.signal(Signal::Ready);
            }
            // When pi quits, its exit says what became of the task.
            "session_shutdown" if message["reason"] != "quit" => {
                self.end(true, out);
                out.signal(Signal::Occupied);
            }
            "agent_start" | "session_before_compact" if self.turn.is_none() && !self.submitted => {
                out.signal(Signal::Occupied)
            }
            "session_compact" | "session_compact_failed" if self.turn.is_none() => {
                out.signal(Signal::Ready)
            }
            "busy" if self.submitted => {
                self.submitted = false;
                out.signal(Signal::Returned);
                out.signal(Signal::Occupied);
            }
            "idle" if self.turn.is_none() => out.signal(Signal::Ready),
            "signed_out" => out.push(Effect::Alarm(REFUSAL_DRAWN_AFTER)),
            "user" => self.user_message(&message, out),
            "no_model" if self.submitted => {
                self.submitted = false;
                let why =
                    format!("pi has no model {} that it is signed in to", message["model"].text());
                out.signal(Signal::Ended(FailureKind::Launch.because(why).into()));
                out.signal(Signal::Ready);
            }
            "response" | "assistant" | "session_compact" => self.turn_event(message, out),
            "agent_settled" => self.settled(&message, out),
            "steered" => out.signal(Signal::Steered(message["taken"] == true)),
            "ui_prompt_start" => {
                self.open_dialogs += 1;
                out.signal(Signal::Dialog(Some(message["title"].text().into())));
            }
            "ui_prompt_end" => {
                self.open_dialogs = self.open_dialogs.saturating_sub(1);
                if self.open_dialogs == 0 {
                    out.signal(Signal::Dialog(None));
                }
            }
            _ => {}
        }
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        let expected = std::mem::take(&mut self.is_restarting);
        if expected {
            self.start(out);
        }
        expected
    }

    fn observe(&mut self, observation: HarnessObservation, out: &mut Effects) {
        match observation {
            HarnessObservation::Alarm if self.submitted => {
                out.signal(Signal::Broken(
                    FailureKind::Auth.because("pi has no credentials for its model"),
                ));
            }
            // Not all that keeps pi busy ends with an event.
            HarnessObservation::ScreenStill if self.turn.is_none() && !self.submitted => {
                out.send(json!({"op": "idle?"}))
            }
            _ => {}
        }
    }
}
