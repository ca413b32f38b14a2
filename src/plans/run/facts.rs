//! What a run knows of its branch, its checkout and the work that is in no commit yet.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::event::Goal;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::plans::document::StepId;

/// What git says of the run's branch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Location {
    /// Its name, or `None` if it does not exist.
    pub branch: Option<String>,
    /// The name of the user's branch, which may have been renamed.
    pub target: Option<String>,
    /// The run's own commits. With no branch, it is empty, and is where the branch would start.
    pub range: Range,
    /// The target's commit, if that has all the work.
    pub merged_in: Option<CommitId>,
    /// The commit of each of the plan's steps, if it has one.
    pub steps: Vec<Option<StepCommit>>,
    /// The commits whose trailers name a step, for steps that the run is yet to read.
    pub trailers: Vec<Trailer>,
}

/// Where a step's work is.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepCommit {
    pub commit: CommitId,
    /// A commit of the target's that has the work.
    pub merged_in: Option<CommitId>,
}

/// A commit's claim to have a step's work.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trailer {
    #[serde(flatten)]
    pub found: StepCommit,
    pub number: usize,
    /// `None` in a commit that a person has made.
    pub id: Option<StepId>,
}

/// Where the workers find the plan.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanPlace {
    /// At this path from the worktree's root. It is ticked with each step's commit.
    Branch(PathBuf),
    /// In the run's folder, since the branch has no such text. The user's file is ticked after the
    /// merge.
    Copy,
}

/// Who may be writing in the run's checkout, and so owns any change that is found there.
#[derive(Clone, PartialEq)]
pub enum Holder {
    /// The runner holds it, and all that matters in it has been saved.
    Runner,
    /// The worker of the run's attempt.
    Worker,
    /// A person holds it, on the run's branch. It was left with the saved work of this goal, if of
    /// any.
    Person(Option<Goal>),
}

/// Whose uncommitted changes these are.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeOwner {
    #[serde(rename = "job")]
    Goal(Goal),
    Person,
    /// A person's changes to the plan or the ticket.
    Plan,
}

/// Changes that have been saved from the checkout, and that the branch does not have.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    pub owner: ChangeOwner,
    /// The commit that holds them, which a private ref keeps. Its parent is what the changes were
    /// made to.
    pub commit: CommitId,
}

/// Changes that are kept under a ref, and will be in none of the run's commits.
#[derive(Clone, Serialize, Deserialize)]
pub struct SetAside {
    /// Whose they are, in words.
    pub what: String,
    pub commit: CommitId,
    /// The ref that keeps them.
    #[serde(rename = "ref")]
    pub name: String,
}

impl Display for SetAside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "set aside: {}; `git show {}` prints it", self.what, self.name)
    }
}

/// The record that checks have passed in the clean checkout.
#[derive(Clone, Serialize, Deserialize)]
pub struct CleanPass {
    pub range: Range,
    pub tree: TreeId,
    pub set_up: Option<String>,
    pub checks: Vec<String>,
}

/// What a worker was told, and so what its answer is about.
#[derive(Clone, PartialEq)]
pub struct Basis {
    pub range: Range,
    /// The plan's version, as in [`RunState::plan_version`](super::state::RunState::plan_version).
    pub plan: String,
    /// How many of the person's decisions it has been told.
    pub decisions: usize,
    /// As in [`RunState::is_disputed`](super::state::RunState::is_disputed).
    pub is_disputed: bool,
}

/// A merge with the target that needs a worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunConflict {
    pub tip: CommitId,
    pub target: CommitId,
    /// The commit that the worker starts from, which has the two as git has merged them.
    pub start: CommitId,
    pub paths: Vec<String>,
    /// Where git found no conflict, the check that fails on the two together.
    pub failed_check: Option<String>,
    /// A commit under the work that the user has dropped. If there is one, `tip` must be no parent
    /// of the resolution.
    pub dropped: Option<CommitId>,
    /// Where the work begins, if `target` is no base but what someone has pushed to the run's own
    /// branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<CommitId>,
}

/// A conflict that a worker has resolved.
#[derive(Clone, Serialize, Deserialize)]
pub struct Resolution {
    pub commit: CommitId,
    /// The files that had conflicts. There are none if a check failed on the two sides together.
    pub conflicts: Vec<String>,
    /// The files that its worker changed.
    pub changed: Vec<String>,
    /// What its worker said.
    pub summary: String,
}
