//! Decides what a run does next. The rules read from top to bottom, in the order in which a run
//! goes.

use std::time::SystemTime;

use super::attempts::{AttemptStage, next_action_for};
use super::event::{Goal, RunEnding, RunEvent};
use super::facts::{Basis, ChangeOwner, Holder, Saved};
use super::orders::Assignee;
use super::person::BlockingPoint;
use super::pull::rules::{self as pull, PullAction};
use super::state::RunState;
use crate::error::Result;
use crate::git::refs::Branch;
use crate::model::object_id::{CommitId, Range};
use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::frame::{Frame, FrameAction, PLAN_TOPIC, Patch};
use crate::text;

/// The facts outside the journal, which are read just before each decision.
pub struct Observation {
    /// The run's branch, if it exists.
    pub branch: Option<Branch>,
    /// Where the user's branch is, unless it is gone.
    pub target: Option<CommitId>,
    /// The run's earlier ranges that are the same work as its present one: each changes the same
    /// files from the same content to the same content. The plan's and the ticket's files do not
    /// count.
    pub same_work: Vec<Range>,
    /// Whether the plan's file is no longer as it was read.
    pub is_plan_edited: bool,
    /// The run's frame, with the draft or the ticket as it is now.
    pub frame: Box<dyn Frame>,
}

impl Observation {
    /// Returns whether an answer with this basis is about the present work and plan.
    pub fn is_about(&self, basis: &Basis, state: &RunState) -> bool {
        self.same_work.contains(&basis.range) && basis.plan == state.plan_version
    }

    /// Returns whether a review or a verification still holds. One that `objects` is asked for
    /// again once there is something new to read. One that approves holds until the work changes,
    /// which it does if a later decision calls for that.
    pub fn still_holds(&self, basis: &Basis, objects: bool, state: &RunState) -> bool {
        self.is_about(basis, state) && !(objects && state.has_news_since(basis))
    }
}

/// Something for the runner to do. Each ends in events, and may be begun again after a crash.
pub enum RunnerAction {
    Record(RunEvent),
    /// Put the branch on the work that it needs, or leave the run to its batch's scheduler until
    /// that is there.
    Stack,
    /// Save the checkout, and take it back from a worker or a person.
    Save,
    Locate,
    /// Put the branch, which has no work that the target lacks, at this commit.
    Restart(CommitId),
    ReadPlan,
    SetAside(Saved),
    /// Take the step at this index, and those after it, off the branch.
    Rewind(usize),
    /// Commit a person's edits on their own.
    CommitEdits(Saved),
    /// Run the plan's checks before a step's work begins.
    CheckBase,
    /// Run the final checks in the clean checkout.
    CheckClean,
    /// Look for concerns in the finished work.
    Examine,
    Assign(Goal, Assignee),
    /// Give the last worker this as its next task.
    FollowUp(String),
    /// Send the task that was assigned, unless it has been sent, and wait for it.
    Work,
    /// Verify the last worker's work again, since that could not be done.
    Reverify,
    /// Take a completed task: its answer, or a commit of its work.
    Accept,
    /// Move the branch on to the commit of an attempt.
    Advance(CommitId),
    Write(Patch),
    Sleep(SystemTime),
    Land,
    Pull(PullAction),
    End(RunEnding),
}

/// Returns the action that supplies the first fact that is missing.
pub fn decide(state: &RunState, observed: &Observation, now: SystemTime) -> Result<RunnerAction> {
    let frame = &*observed.frame;
    let follow = |step: FrameAction| match step {
        FrameAction::Ask(question) => next_action_for(state, Goal::Ask(Box::new(question)), now),
        FrameAction::Write(patch) => RunnerAction::Write(patch),
        FrameAction::End(ending) => RunnerAction::End(ending),
    };
    if let Some(action) =
        finish_what_was_begun(state, observed).or_else(|| find_the_branch(state, observed))
    {
        return Ok(action);
    }
    if state.current.is_asked_to_stop && state.attempt.is_none() {
        return Ok(RunnerAction::End(Outcome::Stopped.into()));
    }
    if let Some(action) = pull::conclude(state).or_else(|| pull::end_if_closed(state)) {
        return Ok(action);
    }
    let is_read =
        state.current.plan_read_at.as_ref() == Some(&state.range.tip) && !observed.is_plan_edited;
    if !is_read && !state.keeps_plan() {
        return Ok(frame.before_plan(state)?.map_or(RunnerAction::ReadPlan, follow));
    }
    let readying = || {
        drop_what_is_not_wanted(state, observed)
            .or_else(|| redo_from(state).map(RunnerAction::Rewind))
            .or_else(|| nothing_to_do(state))
            .or_else(|| get_ready(state, observed))
    };
    let working = || {
        work(state, observed, now)
            .or_else(|| pull::respond(state, now))
            .or_else(|| check(state, observed, now))
            .or_else(|| review(state, observed, now))
    };
    if let Some(action) = readying().or_else(working) {
        return Ok(action);
    }
    if let Some(next) = frame.after_review(state, observed)? {
        return Ok(follow(next));
    }
    // Nobody asks its question any more. Any advice that was for its worker now calls for a fix.
    if state.attempt.is_some() {
        return Ok(RunnerAction::Record(RunEvent::Abandoned));
    }
    if state.verified.as_ref() != Some(&state.range.tip) {
        return Ok(RunnerAction::Record(RunEvent::Verified));
    }
    if !state.orders().merges && !state.launch.only_merges && state.pull_orders().is_none() {
        return Ok(RunnerAction::End(Outcome::Completed.into()));
    }
    if let concerns @ [_, ..] = &state.open_concerns(!state.launch.only_merges)[..] {
        let listed =
            Vec::from_iter(concerns.iter().map(|concern| format!("- {concern}"))).join("\n");
        let what = if state.pull_orders().is_some() { "push" } else { "merge" };
        let summary = format!("the {what} waits for a person to accept this:\n{listed}");
        return Ok(RunnerAction::End(RunEnding { summary: Some(summary), ..RunEnding::default() }));
    }
    let deliver = || {
        if state.pull_orders().is_some() {
            pull::deliver(state, observed, now)
        } else {
            RunnerAction::Land
        }
    };
    Ok(frame.before_merge(state)?.map_or_else(deliver, follow))
}

fn finish_what_was_begun(state: &RunState, observed: &Observation) -> Option<RunnerAction> {
    let attempt = state.attempt.as_ref();
    // A task that is out comes first, so that no second worker is ever started beside it.
    if attempt.is_some_and(|attempt| matches!(attempt.stage, AttemptStage::Working(_))) {
        return Some(RunnerAction::Work);
    }
    if matches!(state.holder, Some(Holder::Worker | Holder::Person(_))) {
        return Some(RunnerAction::Save);
    }
    let attempt = attempt?;
    if attempt.completed().is_some()
        && !attempt.assignment.goal.writes()
        && state.unheard().is_empty()
    {
        return Some(RunnerAction::Accept);
    }
    let (commit, found) = (attempt.commit.as_ref()?, &observed.branch.as_ref()?.commit);
    [commit, &attempt.basis.range.tip]
        .contains(&found)
        .then(|| RunnerAction::Advance(commit.clone()))
}

fn find_the_branch(state: &RunState, observed: &Observation) -> Option<RunnerAction> {
    let is_known = state.current.is_located
        && observed.branch.as_ref().map(|branch| &branch.commit) == state.tip();
    let Some(target) = observed.target.as_ref().filter(|_| is_known) else {
        return Some(RunnerAction::Locate);
    };
    if state.branch.is_none() {
        return observed
            .frame
            .begins_on_the_branch()
            .then(|| RunnerAction::Restart(state.range.tip.clone()));
    }
    if let Some(edits) = state.saved.iter().find(|saved| saved.owner == ChangeOwner::Plan) {
        let cause = format!(
            "the plan was edited in the run's worktree, and the run reads {}; make the edit \
             there, and undo it in the worktree",
            observed.frame.plan_file().display()
        );
        let refusal =
            RunnerAction::End(RunEnding::with_error(Outcome::Failed, FailureKind::Git, cause));
        return Some(if observed.frame.begins_on_the_branch() {
            RunnerAction::CommitEdits(edits.clone())
        } else {
            refusal
        });
    }
    // Until something is done, each launch starts from where the user's branch is.
    let is_unused = state.range.is_empty()
        && state.saved.is_empty()
        && state.attempt.is_none()
        && state.merged.is_none();
    let has_own_start =
        state.orders().wanted.options.from.is_some() || !state.included.unmerged.is_empty();
    let may_restart = is_unused && state.current.catch_ups == 0 && !has_own_start;
    (may_restart && *target != state.range.tip).then(|| RunnerAction::Restart(target.clone()))
}

/// Returns the index of the first step that is still to be taken off the branch.
fn redo_from(state: &RunState) -> Option<usize> {
    state.launch.redo.filter(|_| !state.current.is_rewound)
}

/// Returns whether a goal's work could still be committed.
fn is_wanted(goal: &Goal, state: &RunState, observed: &Observation) -> bool {
    match goal {
        Goal::Step(id) => state
            .index_of(id)
            .is_some_and(|at| state.is_open(at) && redo_from(state).is_none_or(|from| at < from)),
        _ if redo_from(state).is_some() => false,
        // The person has just accepted what it was to put right.
        Goal::Fix => {
            state.current.has_assigned
                || !state.launch.accepts.iter().any(BlockingPoint::is_a_verdict)
        }
        // One that this launch has found is seen through, even if the target moves on meanwhile.
        Goal::Resolve => state.conflict.as_ref().is_some_and(|conflict| {
            conflict.tip == state.range.tip
                && (observed.target.as_ref() == Some(&conflict.target)
                    || state.current.conflicts > 0)
        }),
        Goal::Review | Goal::Ask(_) => true,
    }
}

fn drop_what_is_not_wanted(state: &RunState, observed: &Observation) -> Option<RunnerAction> {
    if state
        .attempt
        .as_ref()
        .is_some_and(|attempt| !is_wanted(&attempt.assignment.goal, state, observed))
    {
        return Some(RunnerAction::Record(RunEvent::Abandoned));
    }
    let is_unwanted = |saved: &&Saved| match &saved.owner {
        ChangeOwner::Goal(goal) => !is_wanted(goal, state, observed),
        ChangeOwner::Person | ChangeOwner::Plan => false,
    };
    state.saved.iter().find(is_unwanted).cloned().map(RunnerAction::SetAside)
}

/// Returns whether a fix has been asked for, or has been begun and is not finished.
fn is_fix_open(state: &RunState) -> bool {
    match state.attempt.as_ref().map(|attempt| &attempt.assignment.goal) {
        // Advice after a reader's question or failure is for that reader.
        Some(goal) if !goal.writes() => false,
        goal => {
            goal == Some(&Goal::Fix)
                || state.has_advice()
                || state.saved_by(&ChangeOwner::Goal(Goal::Fix)).is_some()
                || state.pull.round_to_fix().is_some()
        }
    }
}

/// Returns a person's edits that are to be committed. Edits to verified work are left out, since
/// merely trying that work out leaves files too.
fn edits_to_take(state: &RunState) -> Option<&Saved> {
    state.saved.iter().find(|saved| {
        saved.owner == ChangeOwner::Person && state.verified.is_none() && state.merged.is_none()
    })
}

fn nothing_to_do(state: &RunState) -> Option<RunnerAction> {
    if state.next_step().is_some() || is_fix_open(state) || edits_to_take(state).is_some() {
        return None;
    }
    let ending = if state.merged.is_some() {
        Outcome::Completed.into()
    } else if state.has_changed_nothing() {
        RunEnding::with_error(Outcome::Rejected, FailureKind::Contract, "no step changed anything")
    } else if state.range.is_empty() {
        RunEnding::saying(Outcome::Completed, "every step is done already")
    } else {
        return None;
    };
    Some(RunnerAction::End(ending))
}

fn get_ready(state: &RunState, observed: &Observation) -> Option<RunnerAction> {
    if state.keeps_plan() && state.next_step().is_some() {
        let verb = if state.launch.only_merges { "`merge`" } else { "a pull request" };
        let cause = format!(
            "the branch no longer has every step, and {verb} does not do missing steps; run the \
             plan again"
        );
        return Some(RunnerAction::End(RunEnding::with_error(
            Outcome::Failed,
            FailureKind::Git,
            cause,
        )));
    }
    if state.approved != Some(state.digest()) && !state.launch.only_merges {
        return Some(if state.launch.is_trusted {
            RunnerAction::Record(RunEvent::Approved {
                digest: state.digest(),
                by: state.launch.starter.described.clone(),
            })
        } else {
            RunnerAction::End(RunEnding { topic: Some(PLAN_TOPIC.into()), ..RunEnding::default() })
        });
    }
    // What follows a merge builds on the user's branch.
    let target = observed
        .target
        .as_ref()
        .filter(|target| state.merged.is_some() && **target != state.range.base);
    let start = target
        .filter(|_| state.current.catch_ups == 0)
        .or(state.branch.is_none().then_some(&state.range.tip));
    let is_stacked =
        state.current.is_stacked || state.launch.only_merges && state.included.unmerged.is_empty();
    // An open pull request follows its own base.
    let is_stacked = is_stacked || state.pull.open().is_some();
    start.cloned().map(RunnerAction::Restart).or((!is_stacked).then_some(RunnerAction::Stack))
}

fn work(state: &RunState, observed: &Observation, now: SystemTime) -> Option<RunnerAction> {
    if let Some(next) = state.next_step() {
        let steps = state.plan_steps();
        let goal = Goal::Step(steps[next].id.clone());
        let has_passed = |check: String| {
            observed
                .branch
                .as_ref()
                .is_some_and(|tip| state.passed.contains(&(tip.tree.clone(), check)))
        };
        let is_begun = state.saved_by(&ChangeOwner::Goal(goal.clone())).is_some();
        // A person may have moved the branch under work that was begun, to a commit that fails.
        let is_moved =
            state.attempt.as_ref().is_some_and(|attempt| attempt.start != state.range.tip)
                && state.current.failing_base.as_ref() != Some(&state.range.tip);
        let may_fail = is_begun && !is_moved
            || next.checked_sub(1).is_some_and(|last| steps[last].lifts_checks);
        return Some(if may_fail || state.checks().into_iter().all(has_passed) {
            next_action_for(state, goal, now)
        } else {
            RunnerAction::CheckBase
        });
    }
    if is_wanted(&Goal::Resolve, state, observed) {
        return Some(next_action_for(state, Goal::Resolve, now));
    }
    if is_fix_open(state) {
        return Some(next_action_for(state, Goal::Fix, now));
    }
    edits_to_take(state).cloned().map(RunnerAction::CommitEdits)
}

fn check(state: &RunState, observed: &Observation, now: SystemTime) -> Option<RunnerAction> {
    if let Some(failed) = &state.current.failed_check {
        return Some(fix_or_reject(
            state,
            now,
            FailureKind::Contract,
            &format!("the finished work fails {failed}"),
        ));
    }
    let is_passed = state.final_pass().is_some_and(|pass| {
        pass.range.base == state.range.base && observed.same_work.contains(&pass.range)
    });
    let is_examined = state.examined.as_ref() == Some(&state.range);
    let unchecked =
        (!is_passed && !state.final_checks().is_empty()).then_some(RunnerAction::CheckClean);
    unchecked.or((!is_examined).then_some(RunnerAction::Examine))
}

fn review(state: &RunState, observed: &Observation, now: SystemTime) -> Option<RunnerAction> {
    state.orders().reviewer.as_ref()?;
    let last =
        state.review.as_ref().map(|(basis, review)| (basis, state.open_findings(review).len()));
    let Some((_, open)) =
        last.filter(|(basis, open)| observed.still_holds(basis, *open > 0, state))
    else {
        return Some(next_action_for(state, Goal::Review, now));
    };
    let cause = format!(
        "the review has {}, which a person may accept with `approve`",
        text::count(open, "finding")
    );
    (open > 0).then(|| fix_or_reject(state, now, FailureKind::Review, &cause))
}

fn fix_or_reject(
    state: &RunState,
    now: SystemTime,
    kind: FailureKind,
    cause: &str,
) -> RunnerAction {
    if state.current.fix_rounds < state.orders().fix_rounds() {
        return next_action_for(state, Goal::Fix, now);
    }
    let rounds = text::count(state.current.fix_rounds as usize, "fix round");
    RunnerAction::End(RunEnding::with_error(
        Outcome::Rejected,
        kind,
        format!("after {rounds}, {cause}"),
    ))
}
