//! What a run does about its pull request. [`judge`] reads what the watcher has seen, and both the
//! runner and the watcher go by it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{PullEvent, PullRequest, PullView};
use crate::forge::comments::Comment;
use crate::forge::{CiJob, CiJobState, PullState};
use crate::model::options::display_as_json;
use crate::model::outcome::{Failure, FailureKind, Outcome};
use crate::plans::run::event::{RunEnding, RunEvent};
use crate::plans::run::facts::{ChangeOwner, Saved};
use crate::plans::run::person::BlockingPoint;
use crate::plans::run::state::RunState;
use crate::plans::run::{Observation, RunnerAction};
use crate::text;

/// All the rounds that follow one command, so that no reviewing bot keeps a run going for ever.
pub const MAX_ROUNDS: u32 = 10;
/// The rest wait for the next round.
const MAX_COMMENTS: usize = 50;
/// With no job by then, and no sign of any, the repository is taken to have no CI.
pub const NO_CI_AFTER: Duration = Duration::from_mins(2);
/// A CI that is known to exist has this long to start.
pub const LATE_AFTER: Duration = Duration::from_mins(15);
/// The longest that a job may take on GitHub's own machines.
pub const STALLED_AFTER: Duration = Duration::from_hours(6);

/// Something for the runner to do about the pull request.
pub enum PullAction {
    /// Push the tip, and open the pull request or bring it up to date. One that is stacked follows
    /// the one under it.
    Publish,
    /// Build on what someone else has pushed.
    TakeIn,
    /// Merge the base into the branch.
    CatchUp,
    /// Fetch the logs of these jobs, and begin a round.
    BeginRound(Vec<CiJob>, Vec<Comment>),
    Reply,
    /// Wait for the watcher's news, or until this time. The words say for what.
    Await(SystemTime, String),
    /// Take in that it has been merged.
    Conclude,
}

/// What an open pull request needs.
#[derive(Debug, PartialEq)]
pub enum PullNeed {
    Round(Vec<CiJob>, Vec<Comment>),
    CatchUp,
    /// A new base.
    Move,
    /// Nothing is known to be needed before this time.
    Time(SystemTime, String),
    Person(Failure),
    Nothing,
}

/// How CI stands on the pull request's head.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiStatus {
    Pending,
    Passed,
    Failed,
    /// The repository seems to have no CI.
    None,
}

display_as_json!(CiStatus);

impl PullRequest {
    pub fn checks(&self, now: SystemTime) -> CiStatus {
        let Some(view) = &self.view else { return CiStatus::Pending };
        let is_any = |state| view.jobs.iter().any(|job| job.state == state);
        match () {
            () if is_any(CiJobState::Failed) || is_any(CiJobState::Aborted) => CiStatus::Failed,
            () if is_any(CiJobState::Pending) => CiStatus::Pending,
            () if !view.jobs.is_empty() => CiStatus::Passed,
            () if self.expects_jobs(view)
                || self.since.is_some_and(|since| now < since + NO_CI_AFTER) =>
            {
                CiStatus::Pending
            }
            () => CiStatus::None,
        }
    }

    fn expects_jobs(&self, view: &PullView) -> bool {
        self.has_had_jobs || view.base_has_jobs
    }

    /// Says why a job that has not passed gets no round, if it gets none.
    fn excuse(&self, job: &CiJob, view: &PullView, fix_rounds: u32) -> Option<String> {
        let fixes = self.fixes.get(&job.name).copied().unwrap_or(0);
        Some(match () {
            () if job.state == CiJobState::Aborted => {
                format!("was not run to its end: {}", text::line(&job.summary, 200))
            }
            () if view.failing_on_base.contains(&job.name) => format!("fails on {} too", view.base),
            () if self.handled.contains(&job.id) => {
                "fails, and its worker has changed nothing".into()
            }
            () if fixes >= fix_rounds => {
                format!("fails after {}", text::count(fixes as usize, "fix round"))
            }
            () => return None,
        })
    }
}

/// Returns what an open pull request needs now. `fix_rounds` is for each job.
pub fn judge(pull: &PullRequest, fix_rounds: u32, now: SystemTime) -> PullNeed {
    let trouble = pull.trouble.as_ref();
    if let Some(trouble) = trouble.filter(|trouble| trouble.is_lasting) {
        return PullNeed::Person(trouble.failure.clone());
    }
    let person = |cause: String| PullNeed::Person(FailureKind::Forge.because(cause));
    let wait = |limit: Duration, what: &str, otherwise: PullNeed| {
        let until = pull.since.unwrap_or(now) + limit;
        let words = trouble
            .map_or(format!("waiting for {what}"), |trouble| trouble.failure.message.clone());
        if now < until { PullNeed::Time(until, words) } else { otherwise }
    };
    let Some(view) = &pull.view else {
        return wait(
            STALLED_AFTER,
            "CI",
            person("the forge has shown nothing of the pull request for 6 hours".into()),
        );
    };
    if view.must_move {
        return PullNeed::Move;
    }
    let is_pending = view.jobs.iter().any(|job| job.state == CiJobState::Pending);
    let unpassed = || {
        view.jobs.iter().filter(|job| matches!(job.state, CiJobState::Failed | CiJobState::Aborted))
    };
    // One round takes all that fails, so it waits for every job. Comments wait for none.
    let failed =
        unpassed().filter(|job| !is_pending && pull.excuse(job, view, fix_rounds).is_none());
    let comments = view.comments.iter().filter(|comment| !pull.handled.contains(&comment.id));
    let (failed, comments) =
        (Vec::from_iter(failed.cloned()), Vec::from_iter(comments.take(MAX_COMMENTS).cloned()));
    let needs_base = view.has_conflicts || view.is_base_mended;
    if needs_base || !failed.is_empty() || !comments.is_empty() {
        return match () {
            () if pull.rounds >= MAX_ROUNDS => {
                person(format!("after {MAX_ROUNDS} rounds, there is more to act on"))
            }
            () if needs_base => PullNeed::CatchUp,
            () => PullNeed::Round(failed, comments),
        };
    }
    if is_pending {
        return wait(STALLED_AFTER, "CI", person("CI has shown no progress for 6 hours".into()));
    }
    let line = |job: &CiJob| {
        let excuse = pull.excuse(job, view, fix_rounds).unwrap_or_default();
        format!("\n- {} {excuse} {}", text::line(&job.name, 100), text::line(&job.url, 300))
            .trim_end()
            .to_owned()
    };
    match unpassed().map(line).collect::<String>() {
        listed if !listed.is_empty() => {
            person(format!("CI has not passed on {:.10}:{listed}", view.head))
        }
        _ if !view.jobs.is_empty() => PullNeed::Nothing,
        _ if pull.expects_jobs(view) => wait(
            LATE_AFTER,
            "CI to start",
            person(format!("no CI job has started on {:.10}", view.head)),
        ),
        _ => wait(NO_CI_AFTER, "CI to start, if there is any", PullNeed::Nothing),
    }
}

/// Returns what is left to do once the pull request is merged or closed.
pub fn conclude(state: &RunState) -> Option<RunnerAction> {
    state.pull_orders().and(state.pull.open())?;
    let is_a_goals = |saved: &&Saved| matches!(saved.owner, ChangeOwner::Goal(_));
    Some(match state.pull.state() {
        PullState::Open => return None,
        PullState::Closed => RunnerAction::Record(RunEvent::PullRequest(PullEvent::Concluded)),
        PullState::Merged if state.attempt.is_some() => RunnerAction::Record(RunEvent::Abandoned),
        PullState::Merged => state
            .saved
            .iter()
            .find(is_a_goals)
            .cloned()
            .map_or(RunnerAction::Pull(PullAction::Conclude), RunnerAction::SetAside),
    })
}

/// Returns the ending of a launch in which the pull request was found closed. A later one opens
/// another.
pub fn end_if_closed(state: &RunState) -> Option<RunnerAction> {
    let ending =
        || RunEnding::saying(Outcome::Stopped, "its pull request was closed, and not merged");
    (state.current.has_concluded && state.pull.state() == PullState::Closed)
        .then(|| RunnerAction::End(ending()))
}

/// Returns whether the forge has all the run's work, and no worker has more to do on it.
fn is_at_rest(state: &RunState) -> bool {
    let is_pushed =
        state.pull.open().is_some() && state.pull.pushed.as_ref() == Some(&state.range.tip);
    is_pushed
        && state.attempt.is_none()
        && state.pull.round.is_none()
        && state.next_step().is_none()
}

/// Begins on what has come from the forge. It goes before the checks, which would be spent on a
/// commit that is to change.
pub fn respond(state: &RunState, now: SystemTime) -> Option<RunnerAction> {
    state.pull_orders().filter(|_| {
        is_at_rest(state) && state.merged.is_none() && state.current.failed_check.is_none()
    })?;
    let is_described = state.pull.described.as_ref() == Some(&state.range.tip);
    let action = match judge(&state.pull, state.orders().fix_rounds(), now) {
        PullNeed::Round(jobs, comments) => PullAction::BeginRound(jobs, comments),
        PullNeed::CatchUp => PullAction::CatchUp,
        // It writes the description, which must not vouch for a commit that is yet to be checked.
        PullNeed::Move if is_described && state.open_pushes().is_empty() => PullAction::Publish,
        _ => return None,
    };
    let is_behind = state.pull.view.as_ref().is_some_and(|view| view.head != state.range.tip);
    Some(RunnerAction::Pull(if is_behind { PullAction::TakeIn } else { action }))
}

/// Returns the next thing to do with work that is verified and reviewed.
pub fn deliver(state: &RunState, observed: &Observation, now: SystemTime) -> RunnerAction {
    let (pull, tip) = (&state.pull, Some(&state.range.tip));
    if let points @ [_, ..] = &state.open_pushes()[..] {
        let listed = Vec::from_iter(points.iter().map(|point| format!("- {point}"))).join("\n");
        let summary = format!("the push waits for a person to accept this:\n{listed}");
        return RunnerAction::End(RunEnding { summary: Some(summary), ..RunEnding::default() });
    }
    if pull.pushed.as_ref() != tip || pull.described.as_ref() != tip {
        // A pass holds for the same work with other ticks or another ticket, but what is pushed has
        // passed itself.
        let tree = observed.branch.as_ref().map(|branch| &branch.tree);
        let is_passed =
            state.final_checks().is_empty() || state.final_pass().map(|pass| &pass.tree) == tree;
        return if is_passed {
            RunnerAction::Pull(PullAction::Publish)
        } else {
            RunnerAction::CheckClean
        };
    }
    if let Some(offer) = &pull.offer {
        return RunnerAction::End(RunEnding::saying(Outcome::Completed, offer));
    }
    if pull.round.is_some() {
        return RunnerAction::Pull(PullAction::Reply);
    }
    match judge(pull, state.orders().fix_rounds(), now) {
        PullNeed::Time(until, words) => RunnerAction::Pull(PullAction::Await(until, words)),
        PullNeed::Person(failure) => {
            let is_declined = pull
                .view
                .iter()
                .flat_map(|view| &view.jobs)
                .any(|job| pull.handled.contains(&job.id));
            let summary = (is_declined && !state.last_fix.is_empty())
                .then(|| format!("its worker says: {}", state.last_fix));
            RunnerAction::End(RunEnding { error: Some(failure), summary, ..Outcome::Failed.into() })
        }
        PullNeed::Nothing => RunnerAction::End(Outcome::Completed.into()),
        PullNeed::Round(jobs, comments) => {
            RunnerAction::Pull(PullAction::BeginRound(jobs, comments))
        }
        PullNeed::CatchUp => RunnerAction::Pull(PullAction::CatchUp),
        PullNeed::Move => RunnerAction::Pull(PullAction::Publish),
    }
}

/// Returns whether a run that has ended is to be launched, now that the watcher has added its news.
///
/// One that has parked for a reason of its own, such as a worker's question, is the person's until
/// it is merged or closed.
pub fn needs_a_runner(state: &RunState, now: SystemTime) -> bool {
    let Some(ending) = state.ending().filter(|_| state.is_watched()) else { return false };
    if state.pull.state() != PullState::Open {
        return true;
    }
    is_at_rest(state)
        && ending.outcome.is_some()
        && state.merged.is_none()
        && match judge(&state.pull, state.orders().fix_rounds(), now) {
            PullNeed::Nothing => ending.outcome != Some(Outcome::Completed),
            PullNeed::Person(failure) => ending.error != Some(failure),
            PullNeed::Round(..) | PullNeed::CatchUp | PullNeed::Move | PullNeed::Time(..) => true,
        }
}

impl RunState {
    /// Lists what a push needs a person's word for, beside its concerns.
    pub fn open_pushes(&self) -> Vec<BlockingPoint> {
        let Some(orders) = self.pull_orders() else { return Vec::new() };
        let of_agent =
            (!orders.may_push).then(|| BlockingPoint::Push(orders.upstream.push_remote.clone()));
        let unpushed = self
            .pull
            .unpushed
            .iter()
            .cloned()
            .map(|(commit, subject)| BlockingPoint::Unpushed { commit, subject });
        of_agent
            .into_iter()
            .chain(unpushed)
            .filter(|point| !self.accepted.contains(point))
            .collect()
    }
}
