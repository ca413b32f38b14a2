//! The route that drives the TUI without our mod: a bracketed paste while it is idle and nobody has
//! typed, and command hooks for the rest. A paste is not exact, and a Stop hook can come early, so
//! a turn ends only once Claude is idle as well.

use std::time::Duration;

use serde_json::Value;

use super::pasted_turn::PastedTurn;
use super::status_file::{ClaudeStatus, StatusFile};
use super::{as_plain_text, launch, transcript};
use crate::adapters::model_choice::ModelChoice;
use crate::adapters::{
    Effect, Effects, HarnessObservation, LenientJson, Route, Setup, Signal, TurnEnd, Wiring,
};
use crate::error::Kind;

const COMPOSER_DRAWN_AFTER: Duration = Duration::from_secs(1);
const DRAFT: &str = "its pane may hold a draft that a person has typed, and Claude's mod is off, \
                     so the task is not pasted until a person sends a prompt there";

/// Drives the TUI by pasting, and follows it by command hooks and its status file.
pub struct Paste {
    setup: Setup,
    status_file: Option<StatusFile>,
    /// The time of the last idle status that was acted on.
    idle_since: Option<u64>,
    /// That time, while a prompt that came after it has had no last hook. Claude writes its status
    /// a moment after the prompt's hook, so until then the file still says that it is idle.
    stale_idle: Option<u64>,
    pasted: bool,
    may_hold_draft: bool,
    turn: Option<PastedTurn>,
    models: ModelChoice,
    /// The model that this Claude was started on, in place of the worker's.
    started_on: Option<String>,
    is_restarting: bool,
}

impl Paste {
    /// Makes the route.
    pub fn new(setup: Setup) -> Self {
        Self {
            models: ModelChoice::new(&setup),
            setup,
            status_file: None,
            idle_since: None,
            stale_idle: None,
            pasted: false,
            may_hold_draft: false,
            turn: None,
            started_on: None,
            is_restarting: false,
        }
    }

    /// Restarts Claude, which is the one way to change its model or leave a dialog without pressing
    /// keys.
    fn restart(&mut self, out: &mut Effects) {
        self.is_restarting = true;
        self.status_file = None;
        out.signal(Signal::Dialog(None));
        out.push(Effect::Terminate);
    }

    fn status(&self) -> Option<ClaudeStatus> {
        self.status_file.as_ref()?.read()
    }

    fn look_at_status(&mut self, out: &mut Effects) {
        let Some(status) = self.status() else { return };
        out.signal(Signal::Dialog(status.is_waiting.then(String::new)));
        let is_stale = status.since.is_some() && status.since == self.stale_idle;
        if !status.is_idle || is_stale || self.pasted {
            return;
        }
        self.idle_since = status.since;
        if let Some(turn) = &mut self.turn {
            turn.is_over = true;
            // An interrupted prompt is put back into the composer.
            self.may_hold_draft |= !turn.has_had_last_hook();
        }
        self.end_if_over(out);
        if self.turn.is_none() && !self.is_restarting {
            out.signal(if self.may_hold_draft {
                Signal::Paused(DRAFT.into())
            } else {
                Signal::Ready
            });
        }
    }

    fn end_if_over(&mut self, out: &mut Effects) {
        let Some(turn) = self.turn.take_if(|turn| turn.catch_up(out)) else {
            if self.turn.as_ref().is_some_and(|turn| turn.is_over) {
                out.push(Effect::Alarm(transcript::BATCH));
            }
            return;
        };
        let turn = turn.finish();
        self.models.turn_ended(&turn, out);
        let opens_limit_dialog =
            matches!(&turn.end, TurnEnd::Failed(failure) if failure.resets_at.is_some());
        out.signal(Signal::Ended(turn));
        if opens_limit_dialog && !self.may_hold_draft {
            self.restart(out);
        }
    }

    fn session_started(&mut self, hook: &Value, out: &mut Effects) {
        self.status_file =
            hook["harness_pid"].as_u64().map(|pid| StatusFile::of(pid as u32, &self.setup.env));
        self.may_hold_draft = false;
        self.setup.conversation.take_if(|_| hook["source"] == "clear");
        self.models.harness_has(hook["model"].owned_text());
        if self.turn.is_none() {
            // The composer comes later than this hook.
            out.signal(Signal::Occupied);
            out.push(Effect::Alarm(COMPOSER_DRAWN_AFTER));
        }
    }

    fn prompt_submitted(&mut self, hook: &Value, out: &mut Effects) {
        self.stale_idle = self.idle_since;
        if self.pasted {
            self.pasted = false;
            self.turn = Some(PastedTurn::new(hook));
            self.setup.conversation = hook["session_id"].owned_text();
            out.signal(Signal::Accepted);
            out.signal(Signal::Conversation(hook["session_id"].text().into()));
            return;
        }
        let joins_our_turn = self.turn.as_ref().is_some_and(|turn| !turn.has_had_last_hook());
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
        self.started_on = self.models.wanted().map(str::to_owned);
        out.push(Effect::Start(launch::claude(
            &self.setup,
            Wiring::Terminal,
            Some("paste"),
            self.models.wanted(),
        )));
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.models.choose(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        if self.models.wanted().is_some_and(|wanted| self.started_on.as_deref() != Some(wanted)) {
            out.signal(Signal::Returned);
            return self.restart(out);
        }
        // Any other control character could end the paste, and a last backslash would swallow the
        // Enter.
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
        if let (Some(turn), "PostToolUse") = (&mut self.turn, hook["hook_event_name"].text()) {
            turn.tool_used(&hook);
        }
        // A sub-agent's failure is not the turn's.
        if !hook["agent_id"].is_null() {
            return;
        }
        if matches!(hook["hook_event_name"].text(), "Stop" | "StopFailure") {
            self.stale_idle = None;
        }
        match (hook["hook_event_name"].text(), &mut self.turn) {
            ("SessionStart", _) => self.session_started(&hook, out),
            ("UserPromptSubmit", _) => self.prompt_submitted(&hook, out),
            // The transcript has the words before the call a moment later.
            ("PostToolUse", Some(_)) => out.push(Effect::Alarm(transcript::BATCH)),
            ("Stop", Some(turn)) if !turn.is_over => {
                turn.stopped(&hook);
                self.models.harness_has(hook["model"].owned_text());
            }
            ("StopFailure", Some(turn)) if !turn.is_over => {
                turn.failed(&hook);
                self.end_if_over(out);
            }
            _ => {}
        }
    }

    fn observe(&mut self, observation: HarnessObservation, out: &mut Effects) {
        if observation == HarnessObservation::PersonTyped {
            self.may_hold_draft = true;
        }
        if observation == HarnessObservation::Alarm {
            self.end_if_over(out);
        }
        self.look_at_status(out);
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        let expected = std::mem::take(&mut self.is_restarting);
        if expected {
            self.start(out);
        }
        expected
    }

    fn explains_stall(&mut self, pid: u32, out: &mut Effects) -> bool {
        let is_up =
            StatusFile::of(pid, &self.setup.env).read().is_some_and(|status| status.is_idle);
        if is_up {
            let cause = "claude calls none of our hooks, and a worker in a pane cannot work \
                         without them";
            let remedy = "lift `disableAllHooks` or `allowManagedHooksOnly`; `multi-harness \
                          doctor` tells which is set";
            out.signal(Signal::Refused(Kind::Config.error(cause, remedy)));
        }
        is_up
    }
}
