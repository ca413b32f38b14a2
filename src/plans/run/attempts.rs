//! The attempts at one goal: who takes it, and what follows when they fail. Every kind of retry is
//! counted, so none goes on for ever.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::decide::RunnerAction;
use super::event::{Assignment, Goal, RunEnding, TaskResult, TaskStatus};
use super::facts::{Basis, ChangeOwner, Holder};
use super::orders::{Assignee, Orders};
use super::person::for_worker;
use super::queue::TotalBudget;
use super::state::RunState;
use crate::model::brief;
use crate::model::lifecycle::backoff;
use crate::model::object_id::CommitId;
use crate::model::options::OnLimit;
use crate::model::outcome::{Failure, FailureKind, Outcome};
use crate::model::sign_off::SignOff;

const MAX_MISHAPS: u32 = 1;
const MAX_OBJECTIONS: u32 = 2;

/// The newest task for a goal that is not done yet.
#[derive(Clone)]
pub struct Attempt {
    pub assignment: Assignment,
    pub began: SystemTime,
    pub stage: AttemptStage,
    /// The commit that its changes are measured from.
    pub start: CommitId,
    /// The commit that has been made of its work, until the branch has moved there.
    pub commit: Option<CommitId>,
    pub basis: Basis,
    /// What its worker has said of the work, since it was last given something new to do.
    pub sign_off: SignOff,
    /// The index of the first decision that this goal is to act on.
    pub first_decision: usize,
    /// The checks that its worker was given.
    pub checks: Vec<String>,
    /// The options that its worker was given.
    terms: serde_json::Value,
    /// Whether the run was stopped during it, so that how it ended is nobody's fault.
    pub was_stopped: bool,
    /// The launch in which it began.
    pub launch: u32,
    /// The launch in which it failed. A later one tries again.
    failed_in: u32,
}

impl Attempt {
    /// Returns its task's result, once there is one.
    pub fn result(&self) -> Option<&TaskResult> {
        if let AttemptStage::Returned(result) = &self.stage { Some(result) } else { None }
    }

    /// Returns its task's result, if that is `completed`.
    pub fn completed(&self) -> Option<&TaskResult> {
        self.result().filter(|result| result.outcome == Outcome::Completed)
    }

    /// Returns whether all that its worker was told still holds, so that it can be given a
    /// follow-up.
    fn is_current(&self, state: &RunState) -> bool {
        self.basis.range == state.range
            && self.basis.plan == state.plan_version
            && self.start == state.start_of(&self.assignment.goal)
            && self.terms == state.terms()
    }
}

/// How far an attempt has come.
#[derive(Clone)]
pub enum AttemptStage {
    Working(TaskStatus),
    Returned(Box<TaskResult>),
    Objected(String),
}

/// What has gone wrong in this launch.
#[derive(Clone, Default)]
pub struct Setbacks {
    mishaps: u32,
    pub objections: u32,
    /// How many workers have spent their fix rounds on this goal.
    rejections: usize,
    /// The usage limits that have been met, by assignee.
    limits: BTreeMap<String, Limit>,
}

impl Setbacks {
    /// Lists the assignees that the run has found at a usage limit, each with the time to try it
    /// again.
    pub fn limited_until(&self) -> impl Iterator<Item = (&String, SystemTime)> {
        self.limits.iter().filter_map(|(assignee, limit)| Some((assignee, limit.until?)))
    }
}

/// An assignee's usage limit.
#[derive(Clone)]
struct Limit {
    /// How often in a row it has been met.
    met: u32,
    /// When to try again, or `None` once waiting has been given up.
    until: Option<SystemTime>,
}

/// Returns whether a task failed by an accident, such as a crash, that another worker may well not
/// meet.
fn is_mishap(result: &TaskResult) -> bool {
    let kinds = [FailureKind::Crash, FailureKind::Api, FailureKind::Launch, FailureKind::Delivery];
    result.outcome == Outcome::Crashed
        || result.error.as_ref().is_some_and(|error| kinds.contains(&error.kind))
}

fn limit_in(result: &TaskResult) -> Option<&Failure> {
    result.error.as_ref().filter(|error| error.kind == FailureKind::RateLimit)
}

impl RunState {
    /// Returns whether the goal that is under way has gone to another harness, since its fix rounds
    /// were spent.
    pub fn is_escalated(&self) -> bool {
        self.current.setbacks.rejections > 0
    }

    /// Returns the commit that a goal's worker starts from.
    pub fn start_of(&self, goal: &Goal) -> CommitId {
        self.conflict
            .as_ref()
            .filter(|_| *goal == Goal::Resolve)
            .map_or(&self.range.tip, |conflict| &conflict.start)
            .clone()
    }

    fn terms(&self) -> serde_json::Value {
        serde_json::json!([
            self.orders().for_workers(),
            self.place,
            self.text_digest,
            self.accepted_paths()
        ])
    }

    /// Applies the event that begins an attempt.
    pub(super) fn assigned(&mut self, assignment: &Assignment, at: SystemTime) {
        self.is_review_outdated |= assignment.goal == Goal::Review;
        let same_goal =
            self.attempt.as_ref().filter(|earlier| earlier.assignment.goal == assignment.goal);
        let first_decision =
            same_goal.map_or(self.decisions_given, |earlier| earlier.first_decision);
        let sign_off = same_goal.map_or_else(SignOff::default, |earlier| match earlier.stage {
            AttemptStage::Objected(_)
                if earlier.assignment.uid == assignment.uid
                    && self.saved_by(&ChangeOwner::Goal(assignment.goal.clone())).is_some() =>
            {
                earlier.sign_off.clone()
            }
            _ => SignOff::default(),
        });
        if let Some(earlier) =
            self.attempt.take().filter(|earlier| earlier.assignment.uid != assignment.uid)
        {
            if earlier.assignment.goal != assignment.goal {
                self.remarks.retain(|_| {
                    matches!(
                        (&earlier.assignment.goal, &assignment.goal),
                        (Goal::Step(_), Goal::Step(_))
                    )
                });
            }
            self.retired = Some(earlier.assignment.worker);
        }
        // One that was never made leaves its name to the next.
        self.retired.take_if(|retired| *retired == assignment.worker);
        self.current.has_assigned = true;
        let decisions = assignment.decisions.unwrap_or(self.decisions.len());
        if assignment.goal.writes() {
            (self.holder, self.decisions_given) =
                (Some(Holder::Worker), self.decisions_given.max(decisions));
        }
        if let Goal::Step(id) = &assignment.goal
            && let Some(at) = self.index_of(id)
        {
            self.steps[at].tasks.push(assignment.task_id());
        }
        self.attempt = Some(Attempt {
            assignment: assignment.clone(),
            began: at,
            stage: AttemptStage::Working(TaskStatus::default()),
            start: self.start_of(&assignment.goal),
            commit: None,
            basis: Basis { decisions, ..self.basis() },
            sign_off,
            first_decision,
            checks: self.checks_for(&assignment.goal),
            terms: self.terms(),
            was_stopped: false,
            launch: self.launches,
            failed_in: 0,
        });
    }

    /// Sets the stage of the current attempt.
    pub(super) fn set_stage(&mut self, stage: AttemptStage) {
        if let Some(attempt) = &mut self.attempt {
            attempt.stage = stage;
        }
    }

    /// Applies the event that brings an attempt's result, and counts what went wrong.
    pub(super) fn returned(&mut self, result: &TaskResult, at: SystemTime) {
        let Some(attempt) = &self.attempt else { return };
        // Whoever stopped it while no runner was there has since started one.
        let is_settled = attempt.was_stopped
            || result.outcome == Outcome::Stopped && attempt.launch < self.launches;
        let took = at.duration_since(attempt.began).unwrap_or_default();
        let Assignment { goal, assignee, .. } = attempt.assignment.clone();
        self.take_result(result, if is_settled { 0 } else { self.launches });
        if let Some(attempt) = &mut self.attempt {
            let (earlier, later) = (std::mem::take(&mut attempt.sign_off), result.sign_off.clone());
            attempt.sign_off =
                if earlier == SignOff::default() { later } else { earlier.then(later) };
        }

        self.usage += result.usage;
        let has_cost = result.outcome == Outcome::Completed || result.usage.tokens().is_some();
        self.tasks_of_unknown_cost += usize::from(has_cost && result.usage.cost_usd.is_none());
        if let Goal::Step(id) = &goal
            && let Some(at) = self.index_of(id)
        {
            self.steps[at].usage += result.usage;
            self.steps[at].took += took;
        }
        let setbacks = &mut self.current.setbacks;
        setbacks.mishaps += u32::from(is_mishap(result));
        setbacks.rejections +=
            usize::from(result.outcome == Outcome::Rejected && goal.writes() && !is_settled);
        let earlier = setbacks.limits.remove(&assignee.to_string()).map_or(0, |limit| limit.met);
        if let Some(Failure { resets_at, .. }) = limit_in(result) {
            let until = backoff(resets_at.is_some(), earlier)
                .map(|least| resets_at.unwrap_or(at).max(at + least));
            setbacks.limits.insert(assignee.to_string(), Limit { met: earlier + 1, until });
        }
    }

    /// Sets the attempt's result. A failure counts in the launch `failed_in`, and a later one tries
    /// again.
    pub(super) fn take_result(&mut self, result: &TaskResult, failed_in: u32) {
        let Some(attempt) = &mut self.attempt else { return };
        attempt.stage = AttemptStage::Returned(Box::new(result.clone()));
        attempt.failed_in = failed_in;
        match (result.outcome, attempt.assignment.goal.clone()) {
            (Outcome::NeedsInput, _) => {
                self.remarks.push(format!("An earlier worker asked:\n{}", result.said))
            }
            (Outcome::Rejected, _) => self.remark_on_rejection(&result.evidence),
            (Outcome::Completed, goal) => {
                self.touched_checks.extend(result.touched_checks.iter().cloned());
                if let Goal::Step(id) = &goal
                    && let Some(at) = self.index_of(id)
                {
                    self.steps[at].summary.clone_from(&result.said);
                }
            }
            _ => {}
        }
    }

    /// Forgets that the attempt was completed. Its work stays, for the next worker.
    pub(super) fn forget_verdict(&mut self) {
        if self.attempt.as_ref().is_some_and(|attempt| attempt.completed().is_some()) {
            self.take_result(&Outcome::Stopped.into(), 0);
        }
    }

    /// Applies the event by which the runner refuses a completed task.
    pub(super) fn objected(&mut self, reason: &str) {
        if let Some(attempt) = &mut self.attempt {
            attempt.stage = AttemptStage::Objected(reason.into());
            attempt.failed_in = self.launches;
        }
        self.current.setbacks.objections += 1;
        self.remark_on_rejection(reason);
    }

    /// Keeps the reason for a rejection, for the next worker. It replaces any earlier one, which no
    /// longer describes the work.
    fn remark_on_rejection(&mut self, reason: &str) {
        const OPENING: &str = "The last attempt was rejected:\n";
        self.remarks.retain(|remark| !remark.starts_with(OPENING));
        self.remarks.push(format!("{OPENING}{reason}"));
    }

    /// Ends the goal. Returns its attempt, if that has a result.
    pub(super) fn retire(&mut self) -> Option<(Attempt, TaskResult)> {
        let attempt = self.attempt.take()?;
        self.retired = Some(attempt.assignment.worker.clone());
        self.finished = Some(attempt.assignment.goal.clone());
        self.remarks.clear();
        self.current.setbacks.mishaps = 0;
        self.current.setbacks.objections = 0;
        self.current.setbacks.rejections = 0;
        attempt.result().cloned().map(|result| (attempt, result))
    }
}

/// Returns the next thing to do for `goal`, on which no task is open.
pub fn next_action_for(state: &RunState, goal: Goal, now: SystemTime) -> RunnerAction {
    let earlier = state.attempt.as_ref().filter(|attempt| attempt.assignment.goal == goal);
    if let Some(attempt) = earlier.filter(|_| state.unheard().is_empty()) {
        let is_unverified = attempt.result().is_some_and(|result| result.is_unverified);
        if attempt.completed().is_some() {
            return RunnerAction::Accept;
        } else if is_unverified && attempt.failed_in != state.launches && attempt.is_current(state)
        {
            return RunnerAction::Reverify;
        }
    }
    if let Some(ending) = state.budget().and_then(TotalBudget::ending_if_spent) {
        return RunnerAction::End(ending);
    }
    let reaction = earlier.and_then(|attempt| match state.unheard() {
        [] if attempt.failed_in == state.launches => react(state, attempt),
        [] => None,
        unheard => {
            let words =
                Vec::from_iter(unheard.iter().map(|decision| decision.text.as_str())).join("\n\n");
            attempt.is_current(state).then(|| RunnerAction::FollowUp(for_worker(&words, &goal)))
        }
    });
    reaction.unwrap_or_else(|| assign(state, goal, now))
}

/// Returns what follows from how an attempt ended. `None` leaves the goal to a fresh worker.
fn react(state: &RunState, attempt: &Attempt) -> Option<RunnerAction> {
    let goal = &attempt.assignment.goal;
    let label = state.label(goal);
    let setbacks = &state.current.setbacks;
    let result = match &attempt.stage {
        AttemptStage::Working(_) => return None,
        AttemptStage::Objected(reason) if setbacks.objections <= MAX_OBJECTIONS => {
            let request =
                if goal.writes() { brief::OR_STOP } else { "Put it right, then end your turn." };
            return Some(RunnerAction::FollowUp(format!("{reason}\n\n{request}")));
        }
        AttemptStage::Objected(reason) => {
            return Some(RunnerAction::End(RunEnding::with_error(
                Outcome::Rejected,
                FailureKind::Contract,
                format!("{label}: {reason}"),
            )));
        }
        AttemptStage::Returned(result) => result,
    };
    let waits = state.orders().wanted.options.on_limit != Some(OnLimit::Fail);
    let can_go_on = |assignee: &Assignee| {
        free_from(state, assignee).is_some_and(|from| waits || from == SystemTime::UNIX_EPOCH)
    };
    if limit_in(result).is_some() && assignees(state, goal).iter().any(can_go_on)
        || is_mishap(result) && setbacks.mishaps <= MAX_MISHAPS
        || result.outcome == Outcome::Rejected
            && (1..=state.orders().escalations.len()).contains(&setbacks.rejections)
    {
        return None;
    }
    Some(RunnerAction::End(match (result.outcome, &result.error) {
        (outcome, Some(error)) => {
            let message = format!("{label}, on {}: {}", attempt.assignment.assignee, error.message);
            RunEnding { error: Some(Failure { message, ..error.clone() }), ..outcome.into() }
        }
        (Outcome::NeedsInput, _) => RunEnding::saying(Outcome::NeedsInput, &result.said),
        (Outcome::Rejected, _) if *goal == Goal::Review => RunEnding::with_error(
            Outcome::Failed,
            FailureKind::Review,
            format!("the review is unreadable: {}", result.evidence),
        ),
        (Outcome::Rejected, _) => RunEnding::with_error(
            Outcome::Rejected,
            FailureKind::Contract,
            format!("{label}: {}", result.evidence),
        ),
        (outcome, _) => RunEnding::saying(outcome, format!("{label} ended as {outcome}")),
    }))
}

fn assignees<'a>(state: &'a RunState, goal: &Goal) -> &'a [Assignee] {
    let Orders { assignees, escalations, reviewer, .. } = state.orders();
    match state.current.setbacks.rejections.min(escalations.len()) {
        _ if *goal == Goal::Review => reviewer.as_slice(),
        0 => assignees,
        rejections => &escalations[rejections - 1..rejections],
    }
}

/// Returns from when an assignee can be given work, or `None` if it has been limited too often to
/// wait for.
fn free_from(state: &RunState, assignee: &Assignee) -> Option<SystemTime> {
    let assignee = assignee.to_string();
    let own = state
        .current
        .setbacks
        .limits
        .get(&assignee)
        .map_or(Some(SystemTime::UNIX_EPOCH), |limit| limit.until)?;
    Some(state.shared.limits.get(&assignee).map_or(own, |until| own.max(**until)))
}

fn assign(state: &RunState, goal: Goal, now: SystemTime) -> RunnerAction {
    let free = || {
        assignees(state, &goal)
            .iter()
            .filter_map(|assignee| Some((assignee, free_from(state, assignee)?)))
    };
    if let Some((assignee, _)) = free().find(|(_, from)| *from <= now) {
        return RunnerAction::Assign(goal, assignee.clone());
    }
    match free().map(|(_, from)| from).min() {
        Some(until) if state.orders().wanted.options.on_limit == Some(OnLimit::Fail) => {
            let cause =
                FailureKind::RateLimit.because("another run of its batch has met a usage limit");
            RunnerAction::End(RunEnding {
                error: Some(Failure { resets_at: Some(until), ..cause }),
                ..Outcome::Failed.into()
            })
        }
        Some(until) => RunnerAction::Sleep(until),
        None => RunnerAction::End(RunEnding::with_error(
            Outcome::Failed,
            FailureKind::RateLimit,
            "the usage limit was still in force after many waits; run the plan again later",
        )),
    }
}
