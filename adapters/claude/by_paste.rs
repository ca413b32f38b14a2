//! The TUI without our mod: a bracketed paste while it is idle and nobody has typed, and command hooks for the rest.
//! A paste is not exact, and a Stop hook can come early, so a turn ends only once Claude is idle as well.

use std::time::Duration;

use serde_json::Value;

use super::status_file::StatusFile;
use super::{api_failure, as_plain_text, launch};
use crate::adapters::{Effect, Effects, LenientJson, Observation, Route, Setup, Signal, Turn, TurnEnd, Wiring};
use crate::model::outcome::FailureKind;

const COMPOSER_DRAWN_AFTER: Duration = Duration::from_secs(1);
const DRAFT: &str =
    "its pane may hold a draft, and Claude's mod is off, so nothing is pasted until a person sends a prompt there";

pub struct Paste {
    pub setup: Setup,
    status_file: Option<StatusFile>,
    pasted: bool,
    may_hold_draft: bool,
    turn: Option<Turn>,
    awaits_sub_agent: bool,
}

impl Paste {
    pub fn new(setup: Setup) -> Self {
        Self { setup, status_file: None, pasted: false, may_hold_draft: false, turn: None, awaits_sub_agent: false }
    }

    fn look_at_status(&mut self, out: &mut Effects) {
        let Some(status) = self.status_file.as_ref().and_then(StatusFile::read) else { return };
        out.signal(Signal::Dialog(status.is_waiting.then(String::new)));
        if !status.is_idle || self.pasted || self.awaits_sub_agent {
            return;
        }
        if let Some(turn) = self.turn.take() {
            // An interrupted prompt is put back into the composer.
            self.may_hold_draft |= turn.end == TurnEnd::Interrupted;
            out.signal(Signal::Ended(turn));
        }
        out.signal(if self.may_hold_draft { Signal::Paused(DRAFT.into()) } else { Signal::Ready });
    }
}

impl Route for Paste {
    fn start(&mut self, out: &mut Effects) {
        out.push(Effect::Start(launch::claude(&self.setup, Wiring::Terminal, Some("paste"))));
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        // Any other control character could end the paste, and a last backslash would swallow the Enter.
        let mut text =
            as_plain_text(prompt.replace(|c: char| c.is_control() && c != '\n' && c != '\t', ""), &['/', '!']);
        text.extend(text.ends_with('\\').then_some(' '));
        self.pasted = true;
        out.push(Effect::Type(format!("\x1b[200~{text}\x1b[201~\r")));
    }

    fn steer(&mut self, _text: String, out: &mut Effects) {
        out.signal(Signal::Steered(false));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        if !self.status_file.as_ref().and_then(StatusFile::read).is_some_and(|status| status.is_waiting) {
            self.awaits_sub_agent = false;
            out.push(Effect::Type("\x1b".into()));
        }
    }

    fn receive(&mut self, mut event: Value, out: &mut Effects) {
        let last_message = event.take_text("/last_assistant_message");
        match (event["hook_event_name"].text(), &mut self.turn) {
            ("SessionStart", _) => {
                self.status_file = event["harness_pid"].as_u64().map(|pid| StatusFile::of(pid as u32, &self.setup.env));
                self.may_hold_draft = false;
                if self.turn.is_none() {
                    // The composer comes later than this hook.
                    out.signal(Signal::Occupied);
                    out.push(Effect::Alarm(COMPOSER_DRAWN_AFTER));
                }
            }
            ("UserPromptSubmit", _) if std::mem::take(&mut self.pasted) => {
                self.turn = Some(Turn::default());
                out.signal(Signal::Accepted);
                out.signal(Signal::Conversation(event["session_id"].text().into()));
            }
            ("UserPromptSubmit", Some(turn)) if turn.end == TurnEnd::Interrupted || self.awaits_sub_agent => {}
            ("UserPromptSubmit", turn) => {
                self.may_hold_draft = false;
                if let Some(turn) = turn.take() {
                    out.signal(Signal::Ended(turn));
                }
                out.signal(Signal::Occupied);
            }
            ("Stop", Some(turn)) => {
                self.awaits_sub_agent = awaits_sub_agent(&event);
                *turn = Turn { end: TurnEnd::Answered, answer: last_message, ..Turn::default() };
            }
            ("StopFailure", Some(turn)) => {
                self.awaits_sub_agent = false;
                *turn = api_failure(event["error"].text(), None, &last_message.unwrap_or_default()).into();
            }
            _ => {}
        }
    }

    fn observe(&mut self, observation: Observation, out: &mut Effects) {
        if observation == Observation::PersonTyped {
            self.may_hold_draft = true;
        }
        self.look_at_status(out);
    }

    fn explains_stall(&mut self, pid: u32, out: &mut Effects) -> bool {
        let is_up = StatusFile::of(pid, &self.setup.env).read().is_some_and(|status| status.is_idle);
        if is_up {
            let message =
                "claude runs none of our hooks: remove `disableAllHooks` from its settings, or use `--backend process`";
            out.signal(Signal::Broken(FailureKind::Launch.because(message)));
        }
        is_up
    }
}

fn awaits_sub_agent(stop_hook: &Value) -> bool {
    stop_hook["background_tasks"].items().iter().any(|task| task["type"] == "subagent" && task["status"] == "running")
}
