//! The TUI without our mod: a bracketed paste while it is idle and nobody has typed, and command hooks for the rest.
//! A paste is not exact, and a Stop hook can come early, so a turn ends only once Claude is idle as well.

use std::time::Duration;

use serde_json::Value;

use super::status_file::{Status, StatusFile};
use super::transcript::Transcript;
use super::{api_failure, as_plain_text, launch, non_blank};
use crate::adapters::{Effect, Effects, LenientJson, Observation, Route, Setup, Signal, Turn, TurnEnd, Wiring};
use crate::model::outcome::FailureKind;

const COMPOSER_DRAWN_AFTER: Duration = Duration::from_secs(1);
/// Claude may keep no transcript, so it is looked for only this many times, at this interval.
const TRANSCRIPT_LOOKS: u32 = 20;
const TRANSCRIPT_BATCH: Duration = Duration::from_millis(100);
const DRAFT: &str =
    "its pane may hold a draft, and Claude's mod is off, so nothing is pasted until a person sends a prompt there";

/// Drives the TUI by pasting, and follows it by command hooks and its status file.
pub struct Paste {
    pub setup: Setup,
    status_file: Option<StatusFile>,
    pasted: bool,
    may_hold_draft: bool,
    turn: Option<PastedTurn>,
}

/// The turn that our paste began.
struct PastedTurn {
    transcript: Transcript,
    looks_at_transcript: u32,
    stop_hooks: usize,
    /// If so, later hooks are of someone else's turn, and only the transcript is waited for.
    is_over: bool,
    /// As the last hook left it. None runs for an Esc.
    so_far: Turn,
}

impl PastedTurn {
    fn new(hook: &Value) -> Self {
        let transcript = Transcript::from_prompt(hook);
        Self { transcript, looks_at_transcript: 0, stop_hooks: 0, is_over: false, so_far: Turn::default() }
    }

    /// Returns false if it is worth another try.
    fn complete_answer(&mut self) -> bool {
        if self.so_far.end != TurnEnd::Answered {
            return true;
        }
        self.looks_at_transcript += 1;
        let Some(answer) = self.transcript.answer_at_stop(self.stop_hooks) else {
            return self.looks_at_transcript >= TRANSCRIPT_LOOKS;
        };
        self.so_far.answer = answer.into_text().or(self.so_far.answer.take());
        true
    }
}

impl Paste {
    pub fn new(setup: Setup) -> Self {
        Self { setup, status_file: None, pasted: false, may_hold_draft: false, turn: None }
    }

    fn status(&self) -> Option<Status> {
        self.status_file.as_ref()?.read()
    }

    fn look_at_status(&mut self, out: &mut Effects) {
        let Some(status) = self.status() else { return };
        out.signal(Signal::Dialog(status.is_waiting.then(String::new)));
        if !status.is_idle || self.pasted {
            return;
        }
        if let Some(turn) = &mut self.turn {
            turn.is_over = true;
            // An interrupted prompt is put back into the composer.
            self.may_hold_draft |= turn.so_far.end == TurnEnd::Interrupted;
        }
        self.end_if_over(out);
        if self.turn.is_none() {
            out.signal(if self.may_hold_draft { Signal::Paused(DRAFT.into()) } else { Signal::Ready });
        }
    }

    fn end_if_over(&mut self, out: &mut Effects) {
        let Some(mut turn) = self.turn.take_if(|turn| turn.is_over) else { return };
        if turn.complete_answer() {
            out.signal(Signal::Ended(turn.so_far));
        } else {
            self.turn = Some(turn);
            out.push(Effect::Alarm(TRANSCRIPT_BATCH));
        }
    }

    fn session_started(&mut self, hook: &Value, out: &mut Effects) {
        self.status_file = hook["harness_pid"].as_u64().map(|pid| StatusFile::of(pid as u32, &self.setup.env));
        self.may_hold_draft = false;
        if self.turn.is_none() {
            // The composer comes later than this hook.
            out.signal(Signal::Occupied);
            out.push(Effect::Alarm(COMPOSER_DRAWN_AFTER));
        }
    }

    fn prompt_submitted(&mut self, hook: &Value, out: &mut Effects) {
        if self.pasted {
            self.pasted = false;
            self.turn = Some(PastedTurn::new(hook));
            out.signal(Signal::Accepted);
            out.signal(Signal::Conversation(hook["session_id"].text().into()));
            return;
        }
        let joins_our_turn = self.turn.as_ref().is_some_and(|turn| turn.so_far.end == TurnEnd::Interrupted);
        if joins_our_turn {
            return;
        }
        self.may_hold_draft = false;
        if let Some(turn) = &mut self.turn {
            turn.is_over = true;
        }
        self.end_if_over(out);
        out.signal(Signal::Occupied);
    }
}

impl Route for Paste {
    fn start(&mut self, out: &mut Effects) {
        out.push(Effect::Start(launch::claude(&self.setup, Wiring::Terminal, Some("paste"))));
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        // Any other control character could end the paste, and a last backslash would swallow the Enter.
        let printable = prompt.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
        let mut text = as_plain_text(printable, &['/', '!']);
        if text.ends_with('\\') {
            text.push(' ');
        }
        self.pasted = true;
        out.push(Effect::Type(format!("\x1b[200~{text}\x1b[201~\r")));
    }

    fn steer(&mut self, _text: String, out: &mut Effects) {
        out.signal(Signal::Steered(false));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        if !self.status().is_some_and(|status| status.is_waiting) {
            out.push(Effect::Type("\x1b".into()));
        }
    }

    fn receive(&mut self, hook: Value, out: &mut Effects) {
        // A sub-agent's failure is not the turn's.
        if !hook["agent_id"].is_null() {
            return;
        }
        match (hook["hook_event_name"].text(), &mut self.turn) {
            ("SessionStart", _) => self.session_started(&hook, out),
            ("UserPromptSubmit", _) => self.prompt_submitted(&hook, out),
            ("Stop", Some(turn)) if !turn.is_over => {
                turn.stop_hooks += 1;
                let answer = non_blank(hook["last_assistant_message"].owned_text());
                turn.so_far = Turn { end: TurnEnd::Answered, answer, ..Turn::default() };
            }
            ("StopFailure", Some(turn)) if !turn.is_over => {
                turn.so_far = api_failure(hook["error"].text(), None, hook["last_assistant_message"].text()).into();
            }
            _ => {}
        }
    }

    fn observe(&mut self, observation: Observation, out: &mut Effects) {
        if observation == Observation::PersonTyped {
            self.may_hold_draft = true;
        }
        if observation == Observation::Alarm {
            self.end_if_over(out);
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
