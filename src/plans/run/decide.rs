//! What a run does next. It reads from top to bottom, as a run goes.

use std::time::SystemTime;

use super::attempts::{Stage, pursue};
use super::event::{Ending, Event, Job, Verdict};
use super::orders::Seat;
use super::state::State;
use crate::error::Result;
use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::frame::{Chore, Frame, Move, PLAN_TOPIC};
use crate::text;

/// Something for the runner to do. Each ends in an event, and may be begun again after a crash.
pub enum Action {
    Record(Event),
    /// Wait for room among the runs that were started with this one.
    Queue,
    Locate,
    ReadPlan,
    CheckOut,
    Prepare,
    /// Run the plan's checks on the tip, and end like this if one fails.
    Check(Outcome, FailureKind, &'static str),
    Survey,
    Assign(Job, Seat),
    /// Give the last worker this as its next task.
    FollowUp(String),
    /// Send the task that was assigned, unless it has been sent, and wait for it.
    Work,
    Accept,
    Write(Chore),
    Sleep(SystemTime),
    Land,
    End(Ending),
}

const FAILS_AT_THE_START: Action = Action::Check(
    Outcome::Failed,
    FailureKind::Launch,
    "a check fails before the step's work has begun; make it pass, or give it to the step that will",
);
const FAILS_AT_THE_END: Action =
    Action::Check(Outcome::Rejected, FailureKind::Contract, "all steps are done, and a check fails");

pub fn decide(state: &State, frame: &dyn Frame, now: SystemTime) -> Result<Action> {
    // A task that is out comes first, so that no second worker is ever started beside it.
    match state.attempt.as_ref().map(|attempt| &attempt.stage) {
        Some(Stage::Working(_)) => return Ok(Action::Work),
        Some(Stage::Returned(result)) if result.outcome == Outcome::Completed => return Ok(Action::Accept),
        _ => {}
    }
    let follow = |step: Move| match step {
        Move::Ask(question) => pursue(state, Job::Ask(Box::new(question)), now),
        Move::Write(chore) => Action::Write(chore),
        Move::End(ending) => Action::End(ending),
    };
    if !state.pass.is_located {
        return Ok(Action::Locate);
    }
    // The plan is read first, so that a run that is queued shows its steps.
    let is_queued = state.launch.queue.is_some() && !state.pass.is_admitted;
    if is_queued && state.pass.is_plan_read {
        return Ok(Action::Queue);
    }
    if state.conflict.is_some() && !is_queued {
        return Ok(pursue(state, Job::Resolve, now));
    }
    if !state.pass.is_plan_read {
        if frame.begins_on_the_branch() && !state.is_checked_out {
            return Ok(Action::CheckOut);
        }
        return Ok(frame.before_plan(state)?.map_or(Action::ReadPlan, follow));
    }
    if let Some(action) = nothing_to_do(state).or_else(|| get_ready(state)).or_else(|| work(state, now)) {
        return Ok(action);
    }
    if !state.is_verified {
        let next = match review(state, now) {
            Some(action) => Some(action),
            None => frame.after_review(state)?.map(follow),
        };
        return Ok(next.unwrap_or(Action::Record(Event::Verified)));
    }
    if !state.orders().merges && !state.launch.only_merges {
        return Ok(Action::End(Outcome::Completed.into()));
    }
    Ok(frame.before_merge(state)?.map_or(Action::Land, follow))
}

fn nothing_to_do(state: &State) -> Option<Action> {
    if state.next_step().is_some() || state.advice.is_some() || state.has_work {
        return None;
    }
    let ending = if state.merged.is_some() {
        Outcome::Completed.into()
    } else if state.has_changed_nothing() {
        Ending::with_error(Outcome::Rejected, FailureKind::Contract, "no step changed anything")
    } else if state.tip == state.base {
        Ending::saying(Outcome::Completed, "every step is done already")
    } else {
        return None;
    };
    Some(Action::End(ending))
}

fn get_ready(state: &State) -> Option<Action> {
    if !state.pass.is_prepared && state.approved != Some(state.digest()) && !state.launch.only_merges {
        return Some(if state.launch.is_trusted {
            Action::Record(Event::Approved { digest: state.digest(), by: state.launch.starter.described.clone() })
        } else {
            Action::End(Ending { topic: Some(PLAN_TOPIC.into()), ..Ending::default() })
        });
    }
    if !state.is_checked_out {
        return Some(Action::CheckOut);
    }
    (!state.pass.is_prepared).then_some(Action::Prepare)
}

fn work(state: &State, now: SystemTime) -> Option<Action> {
    let is_unchecked = !state.has_work && state.checks().iter().any(|check| !state.passed.contains(check));
    if let Some(next) = state.next_step() {
        let steps = state.plan_steps();
        let may_fail = next.checked_sub(1).is_some_and(|last| steps[last].lifts_checks);
        return Some(if is_unchecked && !may_fail {
            FAILS_AT_THE_START
        } else {
            pursue(state, Job::Step(steps[next].id.clone()), now)
        });
    }
    if state.standing.is_none() {
        return Some(Action::Survey);
    }
    // Advice after a reader's question or failure is for that reader.
    let is_reading = state.attempt.as_ref().is_some_and(|attempt| !attempt.assignment.job.writes());
    if state.has_work || state.advice.is_some() && !is_reading {
        return Some(pursue(state, Job::Fix, now));
    }
    is_unchecked.then_some(FAILS_AT_THE_END)
}

/// `None` once it has approved, or if none is wanted.
fn review(state: &State, now: SystemTime) -> Option<Action> {
    state.orders().reviewer.as_ref()?;
    let Some(review) = state.review.as_ref().filter(|_| state.is_reviewed) else {
        return Some(pursue(state, Job::Review, now));
    };
    if review.verdict == Verdict::Approve {
        return None;
    }
    if state.pass.fix_rounds < state.orders().fix_rounds() {
        return Some(pursue(state, Job::Fix, now));
    }
    let rounds = text::count(state.pass.fix_rounds as usize, "fix round");
    let cause = format!("after {rounds}, the review has {}", text::count(review.findings.len(), "finding"));
    Some(Action::End(Ending::with_error(Outcome::Rejected, FailureKind::Review, cause)))
}
