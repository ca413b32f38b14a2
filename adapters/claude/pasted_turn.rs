//! Pieces the result of one pasted prompt together from command hooks and the transcript.

use serde_json::Value;

use super::transcript::{Transcript, TurnEndRow};
use super::{api_failure, denials, non_blank};
use crate::adapters::{Effects, LenientJson, Turn, TurnEnd, failures};
use crate::model::outcome::{FailureKind, Usage};

/// Claude may keep no transcript, so its end is looked for only this many times.
const TRANSCRIPT_LOOKS: u32 = 20;

/// The turn that our paste began.
pub struct PastedTurn {
    /// Whether the turn is over. If so, later hooks are of someone else's turn, and only the
    /// transcript is waited for.
    pub is_over: bool,
    transcript: Transcript,
    looks_at_transcript: u32,
    stop_hooks: usize,
    /// The turn as the last hook left it. No hook runs for an Esc.
    so_far: Turn,
}

impl PastedTurn {
    /// Begins a turn from its `UserPromptSubmit` hook.
    pub fn new(hook: &Value) -> Self {
        let transcript = Transcript::from_prompt(hook);
        Self {
            transcript,
            looks_at_transcript: 0,
            stop_hooks: 0,
            is_over: false,
            so_far: Turn::default(),
        }
    }

    /// Returns whether a hook has reported the end of the turn.
    pub fn has_had_last_hook(&self) -> bool {
        self.so_far.end != TurnEnd::Interrupted
    }

    /// Notes a call that has succeeded. Those of a sub-agent are not in the transcript.
    pub fn tool_used(&mut self, hook: &Value) {
        self.transcript.edits.has_succeeded |= denials::is_editor(&hook["tool_name"]);
    }

    /// Handles a `Stop` hook, which carries the answer.
    pub fn stopped(&mut self, hook: &Value) {
        self.stop_hooks += 1;
        self.so_far.end = TurnEnd::Answered;
        self.so_far.answer = non_blank(hook["last_assistant_message"].owned_text());
        self.so_far.usage.context_window = hook["context_window"]["context_window_size"].as_u64();
    }

    /// Handles the hook that reports an error.
    pub fn failed(&mut self, hook: &Value) {
        self.so_far =
            api_failure(hook["error"].text(), None, hook["last_assistant_message"].text()).into();
        // At a usage limit, a dialog may keep Claude from going idle.
        self.is_over = hook["error"] == "rate_limit";
    }

    /// Returns whether the turn is over, and the transcript has no more to tell.
    pub fn catch_up(&mut self, out: &mut Effects) -> bool {
        let end = match self.so_far.end {
            TurnEnd::Answered if self.is_over => Some(TurnEndRow::Stop(self.stop_hooks)),
            TurnEnd::Failed(_) if self.is_over => Some(TurnEndRow::Error),
            _ => None,
        };
        self.transcript.read_on(end, out);
        if !self.is_over {
            return false;
        }
        self.looks_at_transcript += 1;
        self.transcript.has_reached(end.unwrap_or(TurnEndRow::Prompt))
            || self.looks_at_transcript >= TRANSCRIPT_LOOKS
    }

    /// Returns the finished turn.
    pub fn finish(self) -> Turn {
        let is_read = self.transcript.has_reached(TurnEndRow::Stop(self.stop_hooks));
        let Transcript { answer, edits, meter, resets_at, blocked, .. } = self.transcript;
        let end = match self.so_far.end {
            TurnEnd::Failed(failure) => TurnEnd::Failed(failures::with_reset(failure, resets_at)),
            TurnEnd::Answered => edits.end_of_answered(),
            end => blocked.map_or(end, |reason| {
                let cause = format!("a hook has blocked the prompt: {reason}");
                TurnEnd::Failed(FailureKind::Delivery.because(cause))
            }),
        };
        let model = answer.model();
        let whole_answer = answer.into_text().filter(|_| is_read);
        let answer = whole_answer.or(self.so_far.answer).filter(|_| end == TurnEnd::Answered);
        let usage = Usage { context_window: self.so_far.usage.context_window, ..meter.usage() };
        Turn { end, answer, model, usage }
    }
}
