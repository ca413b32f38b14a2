//! Handles a usage limit or an outage, by a fallback model or by waiting, and enforces the limit on
//! tool calls.

use std::time::Duration;

use super::{Halt, LifecycleStep, Prompt, SupervisorAction, Task, TaskStage, Timer};
use crate::model::outcome::{Attention, AttentionKind, Failure, FailureKind};
use crate::text;

/// How long a harness may keep retrying before a fallback model is tried. Some harnesses never give
/// up by themselves.
const OUTAGE_AFTER: Duration = Duration::from_secs(30);
/// How long after a reset the first retry comes. A clock may be ahead of the provider's.
const FIRST_WAIT_PAST_RESET: Duration = Duration::from_secs(1);
const FIRST_WAIT_WITHOUT_RESET: Duration = Duration::from_secs(15);
const LONGEST_BACKOFF: Duration = Duration::from_mins(30);
/// How often a task waits for a usage limit. With no reset given, these add up to about a day.
const MAX_WAITS: u32 = 55;

/// Returns the least time to wait at a usage limit, which doubles with each of the `earlier` waits.
/// `None` means give up.
pub fn backoff(knows_reset: bool, earlier: u32) -> Option<Duration> {
    let first = if knows_reset { FIRST_WAIT_PAST_RESET } else { FIRST_WAIT_WITHOUT_RESET };
    (earlier < MAX_WAITS)
        .then(|| first.saturating_mul(2_u32.saturating_pow(earlier)).min(LONGEST_BACKOFF))
}

impl LifecycleStep<'_> {
    /// Counts a tool call, and refuses it if the task has reached its limit.
    pub(super) fn count_tool_call(&mut self) {
        let Some(Task {
            stage: TaskStage::Sent { halt, .. } | TaskStage::Running { halt },
            tool_calls,
            ..
        }) = &mut self.life.task
        else {
            return;
        };
        *tool_calls += 1;
        if self.spec.limits.max_tool_calls.is_some_and(|limit| *tool_calls > limit) {
            self.actions.push(SupervisorAction::RefuseToolCall);
            if *halt < Some(Halt::TooManyToolCalls) {
                self.halt(Halt::TooManyToolCalls);
            }
        }
    }

    /// Runs the outage timer while the harness is retrying and a fallback model is left.
    pub(super) fn watch_for_outage(&mut self, is_retrying: bool) {
        let has_fallback = self
            .life
            .task
            .as_ref()
            .is_some_and(|task| task.fallbacks_used < self.spec.fallback_models.len());
        self.run_while(is_retrying && has_fallback, Timer::Outage, OUTAGE_AFTER);
    }

    /// Handles a failed turn: goes on with a fallback model, waits for the usage limit to reset, or
    /// fails the task.
    pub(super) fn go_on_or_fail(&mut self, mut failure: Failure) {
        let Some(task) = &mut self.life.task else { return };
        let is_limit = failure.kind == FailureKind::RateLimit;
        task.earliest_reset = task.earliest_reset.into_iter().chain(failure.resets_at).min();
        let why = text::line(&failure.message, 200);
        if let Some(model) = self
            .spec
            .fallback_models
            .get(task.fallbacks_used)
            .filter(|_| is_limit || failure.is_outage)
        {
            task.fallbacks_used += 1;
            task.stage = TaskStage::Waiting { prompt: Prompt::Continue };
            let verdict = format!("goes on with {model} after: {why}");
            self.actions.push(SupervisorAction::Note {
                rule: "fallback",
                task: task.number,
                verdict,
            });
            self.life.is_on_fallback = true;
            self.ask(SupervisorAction::UseModel(Some(model.clone())));
            return self.set_activity(None);
        }
        let resets_at = task.earliest_reset.take();
        let may_wait = self.spec.limits.waits_for_reset
            && (is_limit || failure.is_outage && resets_at.is_some());
        let Some(at_least) = backoff(resets_at.is_some(), task.waits).filter(|_| may_wait) else {
            failure.resets_at = resets_at.filter(|_| is_limit);
            return self.fail(failure);
        };
        task.waits += 1;
        task.stage =
            TaskStage::Limited(Attention { resets_at, ..AttentionKind::Limited.because(why) });
        self.life.timers.insert(Timer::Reset);
        self.ask(SupervisorAction::PauseTimer(Timer::Deadline));
        self.ask(SupervisorAction::AwaitReset { at: resets_at, at_least });
        self.set_activity(None);
    }

    /// Continues the task on the worker's own model, after a usage limit has reset.
    pub(super) fn go_on_after_reset(&mut self) {
        let Some(task) = &mut self.life.task else { return };
        task.fallbacks_used = 0;
        task.stage = TaskStage::Waiting { prompt: Prompt::Continue };
        self.ask(SupervisorAction::ResumeTimer(Timer::Deadline));
        self.return_to_own_model();
    }

    /// Switches back from a fallback model, if one is in use.
    pub(super) fn return_to_own_model(&mut self) {
        if std::mem::take(&mut self.life.is_on_fallback) {
            self.ask(SupervisorAction::UseModel(None));
        }
    }
}
