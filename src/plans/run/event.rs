//! All that can happen in a run. Its journal holds one of these a line.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::orders::{Launch, Seat};
use crate::model::checkout::Snapshot;
use crate::model::ids::Name;
use crate::model::outcome::{Attention, Failure, FailureKind, Outcome, Usage};
use crate::plans::document::{Plan, StepId};

/// One fact about a run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Launched(Box<Launch>),
    /// The runner holds its lock.
    Claimed {
        pid: u32,
    },
    /// The runs before it have made room.
    Admitted,
    Located(Location),
    /// `plan` is given only if it has changed. `digest` is of its text.
    PlanRead {
        file: PathBuf,
        plan: Option<Box<Plan>>,
        digest: String,
        place: Place,
    },
    Approved {
        digest: String,
        by: String,
    },
    CheckedOut,
    /// The branch's own version of the plan is as it should be, by `commit` if that took one.
    Prepared {
        commit: Option<String>,
    },
    /// The runner has begun something slow of its own.
    Busy {
        with: String,
    },
    /// These pass at the tip.
    Checked {
        checks: Vec<String>,
    },
    /// Which of the steps' own checks still pass, now that all steps are done.
    Surveyed {
        standing: Vec<String>,
        lapsed: Vec<String>,
    },
    /// Written before the task is sent.
    Assigned(Box<Assignment>),
    Progressed(Sighting),
    Returned(Box<Return>),
    /// A completed task cannot be taken as it is.
    Objected {
        reason: String,
    },
    /// `commit` is `None` if the work changed nothing. `digest` is the plan's, if the tick has changed that.
    Committed {
        commit: Option<String>,
        checks: Vec<String>,
        digest: Option<String>,
    },
    /// The answer of a worker that only reads has been taken.
    Answered,
    /// `source` is the digest of a person's text that it has taken up.
    Wrote {
        chore: String,
        commit: Option<String>,
        source: Option<String>,
    },
    /// Every seat is at a usage limit.
    Waiting {
        #[serde(with = "humantime_serde")]
        until: SystemTime,
    },
    /// Nothing is left but to merge.
    Verified,
    /// The target has been merged in, and the checks pass on `commit`.
    Combined {
        commit: String,
        target: String,
    },
    Conflicted(Conflict),
    Merged {
        commit: String,
        files: Vec<String>,
    },
    Note {
        text: String,
    },
    /// Nothing of the run is at work in its worktree, so whatever changes there from now on is a person's.
    Vacated,
    Ended(Ending),
    /// Its ending has been handed over.
    Read,
    /// A later build's.
    #[serde(other)]
    Unknown,
}

impl Event {
    /// Whether losing it in a power cut could have a prompt sent twice, or a person's word forgotten.
    pub fn must_survive(&self) -> bool {
        matches!(self, Self::Launched(_) | Self::Approved { .. } | Self::Assigned(_) | Self::Ended(_))
    }
}

/// What git says of the branch.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Location {
    /// The newest commit on it that is not the run's.
    pub base: String,
    pub tip: String,
    pub held: Vec<Held>,
    /// The target has all that the run had committed.
    pub is_merged: bool,
    pub is_checked_out: bool,
    /// The worktree has changes that no commit of ours has.
    pub has_work: bool,
    /// What a person has changed there since the work was verified. Trying it out leaves files too, so it is no work.
    pub left_out: Vec<String>,
    /// The merge of a conflict is still under way there.
    pub is_merging: bool,
    pub has_branch: bool,
}

/// A commit whose trailers name a step.
#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    pub commit: String,
    pub number: usize,
    /// `None` in a commit that someone else has made.
    pub id: Option<StepId>,
}

/// Where the workers find the plan.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// At this path from the worktree's root. It is ticked with each step's commit.
    Branch(PathBuf),
    /// In the run's folder, since the branch has no such text. The user's file is ticked after the merge.
    Copy,
}

/// What a worker is wanted for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Step(StepId),
    Review,
    /// To act on a review's findings or on advice, once no step is left.
    Fix,
    /// To finish merging the target in.
    Resolve,
    Ask(Box<Question>),
}

impl Job {
    pub fn writes(&self) -> bool {
        matches!(self, Self::Step(_) | Self::Fix | Self::Resolve)
    }
}

/// What a frame wants to know from a worker that cannot write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// One word, for the worker's name.
    pub topic: String,
    /// Tells its answer from earlier ones on the topic.
    pub round: usize,
    pub prompt: String,
    pub schema: Map<String, Value>,
    pub needs_diff: bool,
}

/// One task of one worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub job: Job,
    pub seat: Seat,
    pub worker: Name,
    pub uid: Uuid,
    pub task: u32,
    /// The prompt of any task but the first.
    pub follow_up: Option<String>,
}

impl Assignment {
    pub fn task_id(&self) -> String {
        format!("{}.{}", self.worker, self.task)
    }
}

/// An open task, as it was last seen.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub activity: Option<String>,
    pub attention: Option<Attention>,
    pub usage: Usage,
}

/// What a run keeps of a task's result.
#[derive(Clone, Serialize, Deserialize)]
pub struct Return {
    pub outcome: Outcome,
    pub error: Option<Failure>,
    /// Its summary, its question, or the start of its answer.
    pub said: String,
    /// Why it was rejected.
    pub evidence: String,
    pub data: Option<Value>,
    pub snapshot: Option<Snapshot>,
    pub has_changes: bool,
    pub touched_checks: Vec<String>,
    pub usage: Usage,
}

impl From<Outcome> for Return {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            error: None,
            said: String::new(),
            evidence: String::new(),
            data: None,
            snapshot: None,
            has_changes: false,
            touched_checks: Vec::new(),
            usage: Usage::default(),
        }
    }
}

impl From<Failure> for Return {
    fn from(failure: Failure) -> Self {
        Self { error: Some(failure), ..Outcome::Failed.into() }
    }
}

/// A merge of the target that is under way in the worktree, and needs a worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conflict {
    pub target: String,
    pub paths: Vec<String>,
    /// Where git found no conflict, the check that fails on the combination.
    pub failed_check: Option<String>,
}

/// Why the runner has left. Any ending can be followed by another launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// `None` while the plan waits for approval.
    pub outcome: Option<Outcome>,
    pub error: Option<Failure>,
    pub summary: Option<String>,
    /// The frame's topic to which a `send` now replies.
    pub topic: Option<String>,
}

impl Ending {
    /// Whether the runner was ended wherever it was.
    pub fn is_kill(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Crashed | Outcome::Stopped))
    }

    pub fn saying(outcome: Outcome, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..outcome.into() }
    }

    pub fn with_error(outcome: Outcome, kind: FailureKind, message: impl Into<String>) -> Self {
        Self { error: Some(kind.because(message)), ..outcome.into() }
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome: Some(outcome), ..Self::default() }
    }
}

/// A reviewer's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    #[serde(default)]
    pub harness: String,
    pub verdict: Verdict,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

/// What a reviewer makes of the whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approve,
    Revise,
}

/// One thing that a reviewer holds against the work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub path: Option<String>,
    pub line: Option<serde_json::Number>,
    pub problem: String,
}

impl Review {
    /// One line for each.
    pub fn listed(&self) -> String {
        let line = |Finding { path, line, problem }: &Finding| {
            let place = path.iter().cloned().chain(line.iter().map(ToString::to_string)).map(|part| part + ":");
            format!("- {}", crate::text::line(&format!("{} {problem}", place.collect::<String>()), 2000))
        };
        self.findings.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
