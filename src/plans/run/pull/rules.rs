//! What a run does about its pull request. [`judge`] reads what the watcher has seen, and both the
//! runner and the watcher go by it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{PullEvent, PullRequest, View};
use crate::forge::comments::Comment;
use crate::forge::{Job, JobState, PullState};
use crate::model::options::display_as_json;
use crate::model::outcome::{Failure, FailureKind, Outcome};
use crate::plans::run::event::{Ending, Event};
use crate::plans::run::facts::{Owner, Saved};
use crate::plans::run::person::Point;
use crate::plans::run::state::State;
use crate::plans::run::{Action, Observation};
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
    BeginRound(Vec<Job>, Vec<Comment>),
    Reply,
    /// Wait for the watcher's news, or until this time. The words say for what.
    Await(SystemTime, String),
    /// Take in that it has been merged.
    Conclude,
}

/// What an open pull request needs.
#[derive(Debug, PartialEq)]
pub enum Need {
    Round(Vec<Job>, Vec<Comment>),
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
pub enum Checks {
    Pending,
    Passed,
    Failed,
    /// The repository seems to have no CI.
    None,
}

display_as_json!(Checks);

impl PullRequest {
    pub fn checks(&self, now: SystemTime) -> Checks {
        let Some(view) = &self.view else { return Checks::Pending };
        let is_any = |state| view.jobs.iter().any(|job| job.state == state);
        match () {
            () if is_any(JobState::Failed) || is_any(JobState::Aborted) => Checks::Failed,
            () if is_any(JobState::Pending) => Checks::Pending,
            () if !view.jobs.is_empty() => Checks::Passed,
            () if self.expects_jobs(view)
                || self.since.is_some_and(|since| now < since + NO_CI_AFTER) =>
            {
                Checks::Pending
            }
            () => Checks::None,
        }
    }

    fn expects_jobs(&self, view: &View) -> bool {
        self.has_had_jobs || view.base_has_jobs
    }

    /// Says why a job that has not passed gets no round, if it gets none.
    fn excuse(&self, job: &Job, view: &View, fix_rounds: u32) -> Option<String> {
        let fixes = self.fixes.get(&job.name).copied().unwrap_or(0);
        Some(match () {
            () if job.state == JobState::Aborted => {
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
pub fn judge(pull: &PullRequest, fix_rounds: u32, now: SystemTime) -> Need {
    let trouble = pull.trouble.as_ref();
    if let Some(trouble) = trouble.filter(|trouble| trouble.is_lasting) {
        return Need::Person(trouble.failure.clone());
    }
    let person = |cause: String| Need::Person(FailureKind::Forge.because(cause));
    let wait = |limit: Duration, what: &str, otherwise: Need| {
        let until = pull.since.unwrap_or(now) + limit;
        let words = trouble
            .map_or(format!("waiting for {what}"), |trouble| trouble.failure.message.clone());
        if now < until { Need::Time(until, words) } else { otherwise }
    };
    let Some(view) = &pull.view else {
        return wait(
            STALLED_AFTER,
            "CI",
            person("the forge has shown nothing of the pull request for 6 hours".into()),
        );
    };
    if view.must_move {
        return Need::Move;
    }
    let is_pending = view.jobs.iter().any(|job| job.state == JobState::Pending);
    let unpassed =
        || view.jobs.iter().filter(|job| matches!(job.state, JobState::Failed | JobState::Aborted));
    // One round takes all that fails, so it waits for every job. Comments wait for none.
    let failed =
        unpassed().filter(|job| !is_pending && pull.excuse(job, view, fix_rounds).is_none());
    let comments = view.comments.iter().filter(|comment| !pull.handled.contains(&comment.id));
    let (failed, comments) =
        (Vec::from_iter(failed.cloned()), Vec::from_iter(comments.take(MAX_COMMENTS).cloned()));
    if view.has_conflicts || !failed.is_empty() || !comments.is_empty() {
        return match () {
            () if pull.rounds >= MAX_ROUNDS => {
                person(format!("after {MAX_ROUNDS} rounds, there is more to act on"))
            }
            () if view.has_conflicts => Need::CatchUp,
            () => Need::Round(failed, comments),
        };
    }
    if is_pending {
        return wait(STALLED_AFTER, "CI", person("CI has shown no progress for 6 hours".into()));
    }
    let line = |job: &Job| {
        let excuse = pull.excuse(job, view, fix_rounds).unwrap_or_default();
        format!("\n- {} {excuse} {}", text::line(&job.name, 100), text::line(&job.url, 300))
            .trim_end()
            .to_owned()
    };
    match unpassed().map(line).collect::<String>() {
        listed if !listed.is_empty() => {
            person(format!("CI has not passed on {:.10}:{listed}", view.head))
        }
        _ if !view.jobs.is_empty() => Need::Nothing,
        _ if pull.expects_jobs(view) => wait(
            LATE_AFTER,
            "CI to start",
            person(format!("no CI job has started on {:.10}", view.head)),
        ),
        _ => wait(NO_CI_AFTER, "CI to start, if there is any", Need::Nothing),
    }
}

/// Returns what is left to do once the pull request is merged or closed.
pub fn conclude(state: &State) -> Option<Action> {
    state.pull_orders().and(state.pull.open())?;
    let is_a_jobs = |saved: &&Saved| matches!(saved.owner, Owner::Job(_));
    Some(match state.pull.state() {
        PullState::Open => return None,
        PullState::Closed => Action::Record(Event::PullRequest(PullEvent::Concluded)),
        PullState::Merged if state.attempt.is_some() => Action::Record(Event::Abandoned),
        PullState::Merged => state
            .saved
            .iter()
            .find(is_a_jobs)
            .cloned()
            .map_or(Action::Pull(PullAction::Conclude), Action::SetAside),
    })
}

/// Returns the ending of a launch in which the pull request was found closed. A later one opens
/// another.
pub fn end_if_closed(state: &State) -> Option<Action> {
    let ending = || Ending::saying(Outcome::Stopped, "its pull request was closed, and not merged");
    (state.current.has_concluded && state.pull.state() == PullState::Closed)
        .then(|| Action::End(ending()))
}

/// Returns whether the forge has all the run's work, and no worker has more to do on it.
fn is_at_rest(state: &State) -> bool {
    let is_pushed =
        state.pull.open().is_some() && state.pull.pushed.as_ref() == Some(&state.range.tip);
    is_pushed
        && state.attempt.is_none()
        && state.pull.round.is_none()
        && state.next_step().is_none()
}

/// Begins on what has come from the forge. It goes before the checks, which would be spent on a
/// commit that is to change.
pub fn respond(state: &State, now: SystemTime) -> Option<Action> {
    state.pull_orders().filter(|_| {
        is_at_rest(state) && state.merged.is_none() && state.current.failed_check.is_none()
    })?;
    let action = match judge(&state.pull, state.orders().fix_rounds(), now) {
        Need::Round(jobs, comments) => PullAction::BeginRound(jobs, comments),
        Need::CatchUp => PullAction::CatchUp,
        Need::Move if state.open_pushes().is_empty() => PullAction::Publish,
        _ => return None,
    };
    let is_behind = state.pull.view.as_ref().is_some_and(|view| view.head != state.range.tip);
    Some(Action::Pull(if is_behind { PullAction::TakeIn } else { action }))
}

/// Returns the next thing to do with work that is verified and reviewed.
pub fn deliver(state: &State, observed: &Observation, now: SystemTime) -> Action {
    let (pull, tip) = (&state.pull, Some(&state.range.tip));
    if let points @ [_, ..] = &state.open_pushes()[..] {
        let listed = Vec::from_iter(points.iter().map(|point| format!("- {point}"))).join("\n");
        let summary = format!("the push waits for a person to accept this:\n{listed}");
        return Action::End(Ending { summary: Some(summary), ..Ending::default() });
    }
    if pull.pushed.as_ref() != tip || pull.described.as_ref() != tip {
        // A pass holds for the same work with other ticks or another ticket, but what is pushed has
        // passed itself.
        let tree = observed.branch.as_ref().map(|branch| &branch.tree);
        let is_passed =
            state.final_checks().is_empty() || state.final_pass().map(|pass| &pass.tree) == tree;
        return if is_passed { Action::Pull(PullAction::Publish) } else { Action::CheckClean };
    }
    if let Some(offer) = &pull.offer {
        return Action::End(Ending::saying(Outcome::Completed, offer));
    }
    if pull.round.is_some() {
        return Action::Pull(PullAction::Reply);
    }
    match judge(pull, state.orders().fix_rounds(), now) {
        Need::Time(until, words) => Action::Pull(PullAction::Await(until, words)),
        Need::Person(failure) => {
            let is_declined = pull
                .view
                .iter()
                .flat_map(|view| &view.jobs)
                .any(|job| pull.handled.contains(&job.id));
            let summary = (is_declined && !state.last_fix.is_empty())
                .then(|| format!("its worker says: {}", state.last_fix));
            Action::End(Ending { error: Some(failure), summary, ..Outcome::Failed.into() })
        }
        Need::Nothing => Action::End(Outcome::Completed.into()),
        Need::Round(jobs, comments) => Action::Pull(PullAction::BeginRound(jobs, comments)),
        Need::CatchUp => Action::Pull(PullAction::CatchUp),
        Need::Move => Action::Pull(PullAction::Publish),
    }
}

/// Returns whether a run that has ended is to be launched, now that the watcher has added its news.
///
/// One that has parked for a reason of its own, such as a worker's question, is the person's until
/// it is merged or closed.
pub fn needs_a_runner(state: &State, now: SystemTime) -> bool {
    let Some(ending) = state.ending().filter(|_| state.is_watched()) else { return false };
    if state.pull.state() != PullState::Open {
        return true;
    }
    is_at_rest(state)
        && ending.outcome.is_some()
        && state.merged.is_none()
        && match judge(&state.pull, state.orders().fix_rounds(), now) {
            Need::Nothing => ending.outcome != Some(Outcome::Completed),
            Need::Person(failure) => ending.error != Some(failure),
            Need::Round(..) | Need::CatchUp | Need::Move | Need::Time(..) => true,
        }
}

impl State {
    /// Lists what a push needs a person's word for, beside its concerns.
    pub fn open_pushes(&self) -> Vec<Point> {
        let Some(orders) = self.pull_orders() else { return Vec::new() };
        let of_agent = (!orders.may_push).then(|| Point::Push(orders.upstream.push_remote.clone()));
        let unpushed = self
            .pull
            .unpushed
            .iter()
            .cloned()
            .map(|(commit, subject)| Point::Unpushed { commit, subject });
        of_agent
            .into_iter()
            .chain(unpushed)
            .filter(|point| !self.accepted.contains(point))
            .collect()
    }
}
