//! All that can happen in a run. Its journal is a list of these.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::facts::{
    ChangeOwner, CleanPass, Location, PlanPlace, Resolution, RunConflict, Saved, SetAside,
};
use super::orders::{Assignee, Launch};
use super::pull::PullEvent;
use super::queue::{BatchLimits, IncludedPrerequisites, Prerequisite, QueueWait};
use crate::landing::Landed;
use crate::model::Concern;
use crate::model::checkout::Snapshot;
use crate::model::ids::Name;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::model::options::Access;
use crate::model::outcome::{Attention, Failure, FailureKind, Outcome, Usage};
use crate::model::sign_off::SignOff;
use crate::plans::document::{Plan, StepId};
use crate::settings::options::Terms;
use crate::text;

const MAX_FINDING: usize = 4000;

/// One fact about a run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum RunEvent {
    Launched(Box<Launch>),
    /// The runner holds its lock.
    Claimed {
        pid: u32,
    },
    /// It has no runner until its batch's scheduler starts one.
    Queued(QueueWait),
    /// The run had to be queued, and is in this batch from now on.
    Joined {
        batch: Uuid,
    },
    /// The plan as it was when the run was queued. It is only for showing.
    Previewed(Box<Plan>),
    /// What the run depends on, except what is known to be merged.
    Needs {
        prerequisites: Vec<Prerequisite>,
    },
    /// The scheduler is starting a runner for it.
    Admitted {
        /// Whether that runner is only to get the plan approved, and then to queue the run again.
        #[serde(default)]
        only_prepares: bool,
        host: Option<String>,
        /// The scheduler's own access. The runner gets its environment, and so no more access than
        /// that.
        access: Option<Access>,
    },
    /// The branch has the work of its prerequisites.
    Stacked(IncludedPrerequisites),
    Shared(BatchLimits),
    Located(Location),
    /// The runner has made the branch, or has put it on a newer base.
    Moved {
        branch: String,
        range: Range,
    },
    /// The plan has been read. `plan` is given only if it has changed. `digest` is of its text.
    PlanRead {
        file: PathBuf,
        plan: Option<Box<Plan>>,
        digest: String,
        place: PlanPlace,
    },
    Approved {
        digest: String,
        by: String,
    },
    /// A person has given a decision to a run that is going.
    Decided {
        text: String,
        by: String,
    },
    /// This task has been steered with the decision at this index.
    Heard {
        uid: Uuid,
        task: u32,
        decision: usize,
    },
    /// The run has been amended, and these terms replace those of its orders.
    Amended {
        terms: Terms,
        by: String,
        reason: String,
    },
    /// The run is to stop once the goal that is under way is done.
    StopAsked,
    /// The step at this index and those after it are no longer on the branch.
    Rewound {
        from: usize,
        range: Range,
    },
    /// The checkout has been made or reset.
    CheckedOut,
    SetUp {
        command: Option<String>,
    },
    /// The checkout is the runner's. `saved` is all that these owners now have, if anything.
    Saved {
        owners: Vec<ChangeOwner>,
        saved: Vec<Saved>,
    },
    SetAside(SetAside),
    /// The checkout is the person's, and has the saved work of this goal in it.
    Released {
        #[serde(rename = "job")]
        goal: Option<Goal>,
    },
    /// The runner has begun something slow of its own.
    Busy {
        with: String,
    },
    /// These checks have passed in the run's checkout.
    Checked {
        tree: TreeId,
        checks: Vec<String>,
    },
    /// The tip fails a check. The work that a step has begun may be what puts that right.
    BaseFailed,
    CheckedClean(CleanPass),
    /// The finished work fails a check, in a way that a worker can put right.
    CheckFailed {
        evidence: String,
    },
    /// The finished work has been examined, and these are all its concerns.
    Examined {
        range: Range,
        concerns: Vec<Concern>,
    },
    /// A task has been assigned. This is written before the task is sent.
    Assigned(Box<Assignment>),
    Progressed(TaskStatus),
    Returned(Box<TaskResult>),
    /// A completed task cannot be taken as it is.
    Objected {
        reason: String,
    },
    /// The attempt's work is back in the checkout, to be verified with no new task.
    Reverifying,
    /// The work has been verified again, and this replaces the attempt's result.
    Reverified(Box<TaskResult>),
    /// The attempt's verdict is of other work than there is now, so its goal needs a worker again.
    Outdated,
    /// The attempt's commit has been made, and the branch is about to move.
    Prepared {
        commit: CommitId,
    },
    /// The checks passed on the work, which is `tree`. `commit` is `None` if it changed nothing.
    Committed {
        commit: Option<CommitId>,
        tree: TreeId,
        checks: Vec<String>,
    },
    Resolved(Resolution),
    /// The answer of a worker that only reads has been taken.
    Answered,
    /// The attempt's goal is no longer wanted.
    Abandoned,
    /// A frame's patch or a person's edit has been written. `source` is the digest of a person's
    /// text that it takes up.
    Wrote {
        name: String,
        commit: Option<CommitId>,
        source: Option<String>,
        /// Whether a later commit may take this one's place.
        #[serde(default)]
        is_loose: bool,
    },
    /// Every harness is at a usage limit.
    Waiting {
        #[serde(with = "humantime_serde")]
        until: SystemTime,
    },
    /// Nothing is left but to merge.
    Verified,
    Conflicted(RunConflict),
    Merged(Landed),
    PullRequest(PullEvent),
    Note {
        text: String,
    },
    Ended(RunEnding),
    /// The run's ending has been given to its reader.
    Read,
    /// An event that a later build wrote.
    #[serde(other)]
    Unknown,
}

impl RunEvent {
    /// Returns whether a command may add it while the runner is busy with something else.
    pub fn is_from_outside(&self) -> bool {
        matches!(
            self,
            Self::Decided { .. }
                | Self::Heard { .. }
                | Self::Amended { .. }
                | Self::Approved { .. }
                | Self::StopAsked
        ) || matches!(self, Self::PullRequest(event) if event.is_from_outside())
    }

    /// Returns whether losing it in a power cut could have a prompt sent twice, or lose a person's
    /// word or edits.
    pub fn must_survive(&self) -> bool {
        matches!(
            self,
            Self::Launched(_)
                | Self::Approved { .. }
                | Self::Decided { .. }
                | Self::Amended { .. }
                | Self::Assigned(_)
                | Self::Ended(_)
                | Self::Released { .. }
                | Self::PullRequest(PullEvent::Pushed { .. } | PullEvent::Unwatched)
        )
    }
}

/// What a run's worker is to achieve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Step(StepId),
    Review,
    /// To act on a failed check, a review's findings or advice, once no step is left.
    Fix,
    /// To resolve a conflict with the target.
    Resolve,
    Ask(Box<Question>),
}

impl Goal {
    /// Returns whether its worker changes files.
    pub fn writes(&self) -> bool {
        matches!(self, Self::Step(_) | Self::Fix | Self::Resolve)
    }
}

/// What a frame wants to know from a worker that cannot write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// One word, for the worker's name.
    pub topic: String,
    /// A number that tells its answer from earlier ones on the topic.
    pub round: usize,
    pub prompt: String,
    pub schema: Map<String, Value>,
    pub needs_diff: bool,
    /// Whether its worker gets the steps' access after all, in a checkout that is thrown away.
    #[serde(default)]
    pub needs_shell: bool,
}

/// One task of one worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    #[serde(rename = "job")]
    pub goal: Goal,
    #[serde(rename = "seat")]
    pub assignee: Assignee,
    pub worker: Name,
    pub uid: Uuid,
    pub task: u32,
    /// The prompt of any task but the first.
    pub follow_up: Option<String>,
    /// How many decisions there were when the task was decided on. `None` stands for all.
    pub decisions: Option<usize>,
}

impl Assignment {
    /// Returns the task's id, `NAME.N`.
    pub fn task_id(&self) -> String {
        format!("{}.{}", self.worker, self.task)
    }
}

/// An open task, as it was last seen.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskStatus {
    pub activity: Option<String>,
    pub attention: Option<Attention>,
    pub usage: Usage,
}

/// What a run keeps of a task's result.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskResult {
    pub outcome: Outcome,
    pub error: Option<Failure>,
    /// Its summary, its question, or the start of its answer.
    pub said: String,
    /// Why it was rejected.
    pub evidence: String,
    pub data: Option<Value>,
    pub snapshot: Option<Snapshot>,
    /// Whether its worker said that it was done, and the work could not be examined.
    #[serde(default)]
    pub is_unverified: bool,
    #[serde(default)]
    pub sign_off: SignOff,
    /// The paths that it changed against its contract.
    #[serde(default)]
    pub violations: Vec<String>,
    pub touched_checks: Vec<String>,
    pub usage: Usage,
}

impl From<Outcome> for TaskResult {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            error: None,
            said: String::new(),
            evidence: String::new(),
            data: None,
            snapshot: None,
            is_unverified: false,
            sign_off: SignOff::default(),
            violations: Vec::new(),
            touched_checks: Vec::new(),
            usage: Usage::default(),
        }
    }
}

impl From<Failure> for TaskResult {
    fn from(failure: Failure) -> Self {
        Self { error: Some(failure), ..Outcome::Failed.into() }
    }
}

/// How a launch of a run ended. Any ending can be followed by another launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunEnding {
    /// The outcome, or `None` while the plan waits for approval.
    pub outcome: Option<Outcome>,
    pub error: Option<Failure>,
    pub summary: Option<String>,
    /// The frame's topic to which a `send` now replies.
    pub topic: Option<String>,
}

impl RunEnding {
    /// Returns an ending with a summary.
    pub fn saying(outcome: Outcome, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..outcome.into() }
    }

    /// Returns an ending with an error.
    pub fn with_error(outcome: Outcome, kind: FailureKind, message: impl Into<String>) -> Self {
        Self { error: Some(kind.because(message)), ..outcome.into() }
    }
}

impl From<Outcome> for RunEnding {
    fn from(outcome: Outcome) -> Self {
        Self { outcome: Some(outcome), ..Self::default() }
    }
}

/// A reviewer's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    #[serde(default)]
    pub harness: String,
    pub verdict: ReviewVerdict,
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What need not change before a merge.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A reviewer's verdict on the whole work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approve,
    Revise,
}

/// One problem that a reviewer has found in the work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub path: Option<String>,
    pub line: Option<serde_json::Number>,
    pub problem: String,
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self
            .path
            .iter()
            .cloned()
            .chain(self.line.iter().map(ToString::to_string))
            .map(|part| part + ":");
        f.write_str(&text::line(
            &format!("{} {}", place.collect::<String>(), self.problem),
            MAX_FINDING,
        ))
    }
}

impl Review {
    /// Lists its findings and its notes, one on each line.
    pub fn listed(&self) -> String {
        let notes =
            self.notes.iter().map(|note| format!("- Note: {}", text::line(note, MAX_FINDING)));
        Vec::from_iter(self.findings.iter().map(|finding| format!("- {finding}")).chain(notes))
            .join("\n")
    }
}
