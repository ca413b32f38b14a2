//! The JSON that callers get about a run. Fields may be added, never changed.
//!
//! [`build`] makes it from the run's state, and [`words`] describes it to a person.

mod build;
mod words;

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::document::Format;
use super::run::event::Review;
use super::run::facts::{Resolution, SetAside};
use super::run::pull::rules::CiStatus;
use super::run::queue::QueueWait;
use crate::forge::PullState;
use crate::model::Concern;
use crate::model::ids::{Name, Target, TaskKey};
use crate::model::object_id::CommitId;
use crate::model::options::display_as_json;
use crate::model::outcome::{Attention, AttentionKind, Failure, Outcome, Usage};
use crate::model::report::{Urgency, WorkerReport};
use crate::model::state::WorkerStatus;

/// A run's result, or what is known of it while it goes.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunReport {
    pub plan: Name,
    pub session: Name,
    /// The session of the parent that has taken it over from the shell, if one has.
    pub adopted_by: Option<Name>,
    pub uid: Uuid,
    #[serde(with = "humantime_serde")]
    pub created_at: SystemTime,
    /// How often it has been started.
    pub launches: u32,
    /// The plan's file, from the repository's root if it is inside that.
    pub file: Option<PathBuf>,
    /// What the file was taken for.
    pub format: Option<Format>,
    pub outcome: Option<Outcome>,
    pub attention: Option<Attention>,
    pub error: Option<Failure>,
    /// Its worker's question, reason or reply; or why it waits, or had nothing to do.
    pub summary: Option<String>,
    pub activity: Option<String>,
    /// The plans and tickets that it is waiting for.
    pub waits_for: Vec<String>,
    /// Whether one of those will not come until a person acts.
    pub held_up: bool,
    /// Whether it ended while it was queued.
    pub was_waiting: bool,
    /// The id that the runs of one command have in common.
    pub batch: Option<Uuid>,
    /// The command that most likely comes next.
    pub hint: Option<String>,
    pub branch: String,
    pub worktree: Option<PathBuf>,
    pub merged: bool,
    /// Whether its work is finished and verified, and has not been merged.
    pub awaits_merge: bool,
    /// The user's branch, which it is merged into. `None` for a detached HEAD.
    pub target: Option<String>,
    pub pull_request: Option<PullReport>,
    /// The conflicts with that branch that workers have resolved.
    pub resolutions: Vec<Resolution>,
    /// The changes that reached no commit, and the refs that keep them.
    pub set_aside: Vec<SetAside>,
    /// Who does the work, and who reviews it.
    pub harness: Option<String>,
    pub reviewer: Option<String>,
    pub setup: Option<String>,
    pub teardown: Option<String>,
    #[serde(default)]
    pub parallel_checks: bool,
    pub checks: Vec<String>,
    /// The files that decide how checks run, and that the work has changed.
    pub touched_checks: Vec<String>,
    pub concerns: Vec<Concern>,
    /// The person's answers, advice and steering, oldest first.
    pub decisions: Vec<String>,
    /// What its workers have left to a person.
    pub for_person: Vec<String>,
    pub steps: Vec<StepReport>,
    pub review: Option<Review>,
    /// The newest assessment, if a model has drafted the plan.
    pub draft: Option<Value>,
    /// The sum of what is known.
    pub usage: Usage,
    pub tasks_of_unknown_cost: usize,
    pub duration_ms: u64,
    pub pid: Option<u32>,
    pub unread: bool,
    pub artifacts: PathBuf,
}

/// The pull request of a [`RunReport`], as it was last seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct PullReport {
    pub url: String,
    pub number: u64,
    pub state: PullState,
    pub checks: CiStatus,
    pub watched: bool,
}

/// One step of a [`RunReport`].
#[derive(Clone, Serialize, Deserialize)]
pub struct StepReport {
    pub number: usize,
    pub title: String,
    pub state: StepState,
    /// The step's own checks.
    pub checks: Vec<String>,
    /// Whether the plan's checks do not hold for it.
    pub lifts_checks: bool,
    pub commit: Option<CommitId>,
    /// Whether its text has been edited since it was done.
    pub edited: bool,
    pub tasks: Vec<String>,
    pub summary: Option<String>,
    pub usage: Usage,
    pub duration_ms: u64,
}

/// How far a step has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Todo,
    Running,
    /// Its worker says that it cannot finish.
    Blocked,
    Done,
    Unchanged,
    Skipped,
    Failed,
}

display_as_json!(StepState);

impl RunReport {
    /// Returns the key of this launch's ending, by which it is marked as read.
    pub fn key(&self) -> TaskKey {
        TaskKey {
            session: self.session.clone(),
            worker: self.plan.clone(),
            uid: self.uid,
            number: self.launches,
        }
    }

    /// Returns the target that names this run from any session.
    pub fn target(&self) -> Target {
        Target { session: Some(self.session.clone()), worker: self.plan.clone(), task: None }
    }

    /// Returns whether its launch has ended, with an outcome or to wait for approval.
    pub fn has_ended(&self) -> bool {
        self.activity.is_none()
    }

    /// Returns whether it waits for nothing but a free job.
    pub fn is_queued(&self) -> bool {
        self.activity == Some(QueueWait::default().words())
    }

    /// Returns whether it has ended with a question, or waits for approval.
    pub fn asks(&self) -> bool {
        self.has_ended() && matches!(self.outcome, None | Some(Outcome::NeedsInput))
    }

    /// Returns whether a screen lists this worker under the run: it is at work for it. A run that
    /// has ended speaks for its workers.
    pub fn shows(&self, worker: &WorkerReport) -> bool {
        worker.plan.as_ref() == Some(&self.plan)
            && worker.session == self.session
            && worker.state != WorkerStatus::Closed
            && !self.has_ended()
    }

    /// Returns how much it asks of a person.
    pub fn urgency(&self) -> Urgency {
        match (self.outcome, self.attention.as_ref().map(|held| held.kind)) {
            _ if self.awaits_merge => Urgency::ToMerge,
            (Some(Outcome::Completed), _) if self.merged || self.worktree.is_none() => {
                Urgency::Done
            }
            // It has changed nothing. A summary is then a drafter's advice against the work.
            (Some(Outcome::Completed), _) if self.summary.is_none() => Urgency::Done,
            (Some(_), _) => Urgency::NeedsYou,
            _ if self.held_up => Urgency::HeldUp,
            (_, Some(AttentionKind::Dependency)) => Urgency::Queued,
            _ if self.is_queued() => Urgency::Queued,
            (_, None | Some(AttentionKind::Limited)) => Urgency::Working,
            (_, Some(_)) => Urgency::NeedsYou,
        }
    }

    /// Returns how many steps are done, including those that changed nothing.
    pub fn steps_done(&self) -> usize {
        self.steps
            .iter()
            .filter(|step| matches!(step.state, StepState::Done | StepState::Unchanged))
            .count()
    }
}
