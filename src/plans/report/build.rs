//! Builds a run's report from its state.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::model::outcome::Outcome;
use crate::plans::draft;
use crate::plans::run::attempts::Attempt;
use crate::plans::run::event::{Goal, RunEvent};
use crate::plans::run::facts::PlanPlace;
use crate::plans::run::orders::Subject;
use crate::plans::run::queue::QueueWait;
use crate::plans::run::state::{RunState, RunnerState};
use crate::plans::store::Run;
use crate::plans::story;

use super::{PullReport, RunReport, StepReport, StepState};

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

fn since(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

fn step_report(state: &RunState, at: usize) -> StepReport {
    let (step, own) = (&state.plan_steps()[at], &state.steps[at]);
    let attempt = state
        .attempt
        .as_ref()
        .filter(|attempt| matches!(&attempt.assignment.goal, Goal::Step(id) if *id == step.id));
    let open = attempt.zip(state.task_status()).filter(|_| state.ending().is_none());
    let unfinished =
        attempt.and_then(Attempt::result).filter(|result| result.sign_off.is_unfinished());
    let reason = unfinished.map(|result| &result.said);
    let step_state = match (attempt, state.ending().map(|ending| ending.outcome)) {
        _ if own.is_unchanged => StepState::Unchanged,
        _ if step.is_skipped && !own.is_done() => StepState::Skipped,
        _ if own.is_done() || step.is_ticked => StepState::Done,
        (Some(_), None) => StepState::Running,
        (Some(_), Some(Some(Outcome::NeedsInput))) if reason.is_some() => StepState::Blocked,
        (None, _) | (_, Some(None | Some(Outcome::Stopped | Outcome::NeedsInput))) => {
            StepState::Todo
        }
        (Some(_), Some(_)) => StepState::Failed,
    };
    StepReport {
        number: at + 1,
        title: step.title.clone(),
        state: step_state,
        checks: step.checks.clone(),
        lifts_checks: step.lifts_checks,
        commit: own.found.as_ref().map(|found| found.commit.clone()),
        edited: own.found.is_some()
            && own.done_as.as_ref().is_some_and(|body| *body != step.id.body),
        tasks: own.tasks.clone(),
        summary: Some(reason.unwrap_or(&own.summary).clone()).filter(|summary| !summary.is_empty()),
        usage: own.usage + open.map(|(_, status)| status.usage).unwrap_or_default(),
        duration_ms: millis(
            own.took + open.map(|(attempt, _)| since(attempt.began)).unwrap_or_default(),
        ),
    }
}

/// Returns what a worker has said that explains how the run has ended.
fn workers_words(state: &RunState) -> Option<String> {
    let writer = state.attempt.as_ref().filter(|attempt| attempt.assignment.goal.writes());
    let words = match (state.ending()?.outcome?, writer) {
        (Outcome::Completed, _) => state.current.reply.as_ref()?,
        (Outcome::Rejected, Some(attempt)) => &attempt.sign_off.last_words,
        (Outcome::Rejected, None) if state.has_changed_nothing() => {
            &state.steps.iter().rfind(|step| step.is_unchanged)?.sign_off.last_words
        }
        (Outcome::Rejected, None) => &state.last_fix,
        _ => return None,
    };
    Some(words.clone()).filter(|words| !words.is_empty())
}

impl Run {
    /// Returns the run's report as of the last look.
    pub fn report(&self) -> RunReport {
        let Self { spec, state, .. } = self;
        if let Some(plan) = state.preview.clone() {
            let mut previewed = self.clone();
            let read = RunEvent::PlanRead {
                file: PathBuf::new(),
                plan: Some(plan),
                digest: String::new(),
                place: PlanPlace::Copy,
            };
            previewed.state.apply(&read, spec.created);
            return previewed.report();
        }
        let ending = state.ending().cloned().unwrap_or_default();
        let file =
            if let Subject::File(file) = &spec.subject { Some(file) } else { state.file.as_ref() };
        RunReport {
            plan: spec.name.clone(),
            session: spec.session.clone(),
            adopted_by: state.adopted_by.clone(),
            uid: spec.uid,
            created_at: spec.created,
            launches: state.launches,
            file: file.map(|file| file.strip_prefix(&spec.worktree.origin).unwrap_or(file).into()),
            format: state.plan.as_ref().map(|plan| plan.format),
            outcome: ending.outcome,
            attention: state.attention(),
            error: ending.error,
            summary: ending.summary.or_else(|| workers_words(state)),
            activity: state
                .wait()
                .map(QueueWait::words)
                .or_else(|| story::standing(state).map(|(words, _)| words)),
            waits_for: state.wait().map(|wait| wait.waits_for.clone()).unwrap_or_default(),
            held_up: state.is_held_up(),
            was_waiting: state.current.was_waiting,
            batch: state.orders().batch,
            hint: self.next_command(),
            branch: self.worktree().branch,
            worktree: state.holder.as_ref().map(|_| spec.worktree.root.clone()),
            merged: state.merged.is_some(),
            awaits_merge: state.awaits_merge(),
            target: state.orders().target.clone(),
            pull_request: state.pull.opened.as_ref().map(|opened| PullReport {
                url: opened.url.clone(),
                number: opened.number,
                state: state.pull.state(),
                checks: state.pull.checks(SystemTime::now()),
                watched: state.is_watched(),
            }),
            resolutions: state.resolutions.clone(),
            set_aside: state.set_aside.clone(),
            harness: state.orders().assignees.first().map(ToString::to_string),
            reviewer: state.orders().reviewer.as_ref().map(ToString::to_string),
            setup: state.orders().wanted.terms.setup.clone(),
            teardown: state.orders().wanted.terms.teardown.clone(),
            parallel_checks: state.orders().parallel_checks,
            checks: state.checks(),
            touched_checks: Vec::from_iter(state.touched_checks.clone()),
            concerns: state.concerns.clone(),
            decisions: state.decisions.iter().map(|decision| decision.text.clone()).collect(),
            for_person: state.for_person(),
            steps: (0..state.steps.len()).map(|at| step_report(state, at)).collect(),
            review: state.standing_review().cloned(),
            draft: draft::newest(state).cloned(),
            usage: state.usage_so_far(),
            tasks_of_unknown_cost: state.tasks_of_unknown_cost,
            duration_ms: millis(state.took + state.current.began.map(since).unwrap_or_default()),
            pid: if let RunnerState::Live { pid } = state.runner { Some(pid) } else { None },
            unread: state.is_unread,
            artifacts: self.dir.clone(),
        }
    }

    fn next_command(&self) -> Option<String> {
        let Self { spec, state, .. } = self;
        let name = spec.name.for_commands(&spec.session);
        let is_ticket = matches!(spec.subject, Subject::Ticket { .. });
        let command = match state.ending().filter(|_| state.launches > 0)?.outcome {
            None => format!("approve {name}"),
            Some(Outcome::Completed) if state.merged.is_some() || state.range.is_empty() => {
                format!("rm {name}")
            }
            Some(Outcome::Completed) if state.is_watched() || state.pull.offer.is_some() => {
                return None;
            }
            // The drafter advises against it.
            Some(Outcome::Completed) if state.verified.is_none() => format!("send {name} ADVICE"),
            Some(Outcome::Completed) if !state.open_concerns(false).is_empty() => {
                format!("approve {name}")
            }
            Some(Outcome::Completed) if state.pull.open().is_some() => format!("pr {name}"),
            Some(Outcome::Completed) if is_ticket => format!("ticket done {}", spec.name),
            Some(Outcome::Completed) => format!("merge {name}"),
            Some(Outcome::NeedsInput) => format!("send {name} ANSWER"),
            Some(Outcome::Rejected) => format!("send {name} ADVICE"),
            Some(_) if state.pull_orders().is_some() && state.is_past_its_steps() => {
                format!("pr {name}")
            }
            Some(_) if is_ticket => format!("ticket run {}", spec.name),
            Some(_) if state.verified.is_some() && state.next_step().is_none() => {
                format!("merge {name}")
            }
            Some(_) => {
                let file = if let Subject::File(file) = &spec.subject {
                    Some(file)
                } else {
                    state.file.as_ref()
                };
                match file.and_then(|file| shlex::try_quote(file.to_str()?).ok()) {
                    Some(file) => format!("plan run {file}"),
                    None => format!("send {name} continue"),
                }
            }
        };
        Some(format!("multi-harness {command}"))
    }
}
