//! Pieces the result of one prompt together from the mod's events.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::answer::{ClaudeAnswer, first_text};
use super::denials::{self, EditCalls};
use super::transcript::{Transcript, TurnEndRow};
use super::{api_failure, meter};
use crate::adapters::{Effects, LenientJson, Signal, Turn, TurnEnd, failures};
use crate::model::outcome::{Failure, FailureKind};

const INTERRUPTION_NOTE: &str = "[Request interrupted by user";
/// How many of the transcript's batches to wait for the details of a turn's end. An error's text
/// comes by a hook, and a limit's reset or an edit's denial by the transcript, each in its own
/// time.
const LOOKS_FOR_DETAILS: u32 = 50;

/// The turn that our prompt began, and those of steers that came too late for it.
#[derive(Default)]
pub struct ModTurn {
    /// The id of the running turn, or `None` between two turns of ours.
    turn: Option<String>,
    /// The session's cost when the first began.
    cost_before: Option<f64>,
    /// Steers that no turn has taken yet. Claude gives them one however the running turn ends.
    waiting_steers: u32,
    /// Whether a steer's turn is about to start. Claude says that it has taken such a steer just
    /// before that turn starts, or just after.
    is_turn_due: bool,
    /// Whether we have asked for an interrupt. A steer's turn is then aborted as it begins.
    is_stopping: bool,
    /// Whether the task counts as interrupted, however the turn ends.
    is_cut_short: bool,
    /// Whether a person pressed Esc or "No" at a permission dialog, which ends the turn as if it
    /// were answered.
    was_refused: bool,
    answer: ClaudeAnswer,
    edits: EditCalls,
    /// How many more times to look for the details of how the turn ended.
    looks_left: u32,
    failure: Option<Failure>,
    resets_at: Option<SystemTime>,
    so_far: Turn,
}

impl ModTurn {
    /// Begins with the turn of this id, in a session that has cost `cost_before` so far.
    pub fn new(turn: String, cost_before: Option<f64>) -> Self {
        Self { turn: Some(turn), cost_before, ..Self::default() }
    }

    /// Sends a steer.
    pub fn steer(&mut self, text: &str, out: &mut Effects) {
        self.waiting_steers += 1;
        out.send(json!({"op": "steer", "text": text}));
    }

    /// Notes whether Claude took a steer.
    pub fn steer_answered(&mut self, is_taken: bool) {
        self.is_turn_due |= is_taken && self.turn.is_none();
        self.waiting_steers = self.waiting_steers.saturating_sub(1);
    }

    /// Interrupts the turn through the mod. After an Esc, Claude would take no more prompts from
    /// us.
    pub fn interrupt(&mut self, out: &mut Effects) {
        match &self.turn {
            Some(turn) => out.send(json!({"op": "interrupt", "turnId": turn})),
            // Asked twice, we wait no longer for a steer's turn.
            None if self.is_stopping => self.abandon(),
            None => self.is_cut_short = true,
        }
        self.is_stopping = true;
    }

    /// Ends the turn as interrupted, without waiting for any more events.
    pub fn abandon(&mut self) {
        self.turn = None;
        self.waiting_steers = 0;
        self.is_turn_due = false;
        self.looks_left = 0;
        self.is_cut_short = true;
    }

    /// Handles the start of a turn in the main conversation.
    pub fn turn_started(&mut self, turn: &str, out: &mut Effects) {
        if !self.expects_turn() {
            return;
        }
        self.is_turn_due = false;
        self.turn = Some(turn.into());
        self.answer.end_of_message();
        self.looks_left = 0;
        self.failure = None;
        self.edits.last_failed = None;
        if self.is_stopping {
            self.is_cut_short = true;
            self.interrupt(out);
        }
    }

    /// Handles a new row of the main conversation. Rows do not say which message they are from, so
    /// any other kind of row ends the message.
    pub fn row_added(&mut self, row: &Value, out: &mut Effects) {
        if self.turn.is_none() {
            return;
        }
        let message = &row["message"];
        match row["door"].text() {
            "response" => self.answer.add_reply(message, out),
            "note" => {
                self.answer.add_note(message);
                self.was_refused |= first_text(message).starts_with(INTERRUPTION_NOTE);
            }
            _ => self.answer.end_of_message(),
        }
    }

    /// Handles a tool's result. Why a sub-agent's edit failed is not in the transcript.
    pub fn tool_returned(&mut self, result: &Value) {
        if denials::is_editor(&result["tool"])
            && (result["agentId"].is_null() || result["is_error"] != true)
        {
            self.edits.note_result(result, &Value::Null);
        }
    }

    /// Counts a finished model request, of the main conversation or of a sub-agent.
    pub fn request_ended(&mut self, step: &Value, out: &mut Effects) {
        let is_main = step["agentId"].is_null();
        if step["usage"].is_null() || is_main && !self.is_ours(step) {
            return;
        }
        let mut usage = meter::usage(&step["usage"]);
        if is_main {
            usage.context_tokens = meter::context_tokens(&usage);
            self.so_far.usage.context_window = step["contextWindow"].as_u64();
            self.so_far.model = step["usage"]["model"].owned_text();
        }
        self.so_far.usage += usage;
        self.note_cost(step);
        out.signal(Signal::Used(self.so_far.usage));
    }

    /// Handles the end of a turn in the main conversation.
    pub fn turn_completed(&mut self, event: &Value) {
        if !self.is_ours(event) {
            return;
        }
        self.turn = None;
        self.note_cost(event);
        self.resets_at = reset(&event["rateLimits"]);
        self.so_far.end = match event["reason"].text() {
            "answer" if self.was_refused => TurnEnd::Interrupted,
            "answer" => TurnEnd::Answered,
            "aborted" => TurnEnd::Interrupted,
            reason => {
                TurnEnd::Failed(FailureKind::Api.because(format!("the turn ended in {reason}")))
            }
        };
        self.is_stopping |= self.so_far.end == TurnEnd::Interrupted;
        let lacks_details = event["reason"] == "error" || self.has_only_failed_edits();
        self.looks_left = if lacks_details { LOOKS_FOR_DETAILS } else { 0 };
    }

    /// Notes the hook's account of the error that ended the turn.
    pub fn error_explained(&mut self, event: &Value) {
        self.failure =
            Some(api_failure(event["error"].text(), None, event["last_assistant_message"].text()));
    }

    /// Returns whether details of the turn's end are still being waited for.
    pub fn awaits_details(&self) -> bool {
        let lacks_reset =
            |failure: &Failure| failure.kind == FailureKind::RateLimit && self.resets_at.is_none();
        self.looks_left > 0 && self.failure.as_ref().is_none_or(lacks_reset)
    }

    /// Reads what the mod is not told: why an edit failed, and the reset of a window that holds for
    /// one model only.
    pub fn look_for_details(&mut self, transcript: &mut Transcript) {
        // The mod has reported the turn's words and usage.
        transcript.read_on(None, &mut Effects::default());
        if self.has_only_failed_edits() && transcript.edits.last_failed == self.edits.last_failed {
            self.so_far.end = transcript.edits.end_of_answered();
            self.looks_left = 0;
        } else if self.failure.is_some() && transcript.has_reached(TurnEndRow::Error) {
            self.resets_at = transcript.resets_at;
            self.looks_left = 0;
        }
    }

    /// Uses up one of the looks for details.
    pub fn count_look(&mut self) {
        self.looks_left = self.looks_left.saturating_sub(1);
    }

    /// Returns whether the turn has ended, no steer's turn follows, and no detail is awaited.
    pub fn is_over(&self) -> bool {
        self.turn.is_none() && !self.expects_turn() && !self.awaits_details()
    }

    /// Returns the finished turn.
    pub fn finish(self) -> Turn {
        let end = match self.so_far.end {
            _ if self.is_cut_short => TurnEnd::Interrupted,
            TurnEnd::Failed(unexplained) => TurnEnd::Failed(failures::with_reset(
                self.failure.unwrap_or(unexplained),
                self.resets_at,
            )),
            end => end,
        };
        let answer = self.answer.into_text().filter(|_| end == TurnEnd::Answered);
        Turn { end, answer, ..self.so_far }
    }

    fn has_only_failed_edits(&self) -> bool {
        self.so_far.end == TurnEnd::Answered
            && self.edits.last_failed.is_some()
            && !self.edits.has_succeeded
    }

    fn expects_turn(&self) -> bool {
        self.waiting_steers > 0 || self.is_turn_due
    }

    fn is_ours(&self, event: &Value) -> bool {
        self.turn.as_deref().is_some_and(|turn| event["turnId"] == turn)
    }

    fn note_cost(&mut self, event: &Value) {
        self.so_far.usage.cost_usd = meter::cost_between(self.cost_before, event["cost"].as_f64());
    }
}

/// Returns when the last of the used-up limit windows resets.
fn reset(windows: &Value) -> Option<SystemTime> {
    let used_up =
        windows.items().iter().filter(|window| window["percentUsed"].as_f64() >= Some(100.0));
    used_up.filter_map(|window| humantime::parse_rfc3339(window["resetsAt"].text()).ok()).max()
}
