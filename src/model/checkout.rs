//! The record of a worker's own worktree: what it is compared with, what was verified, and what was
//! merged.

use serde::{Deserialize, Serialize};

use super::object_id::{CommitId, TreeId};

/// A worktree at one moment, by git's ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The commit that it was compared with.
    pub base: CommitId,
    /// The commit that it had checked out.
    pub head: CommitId,
    /// Its files, committed or not.
    pub tree: TreeId,
}

/// What the journal says of a worker's worktree. Commands rely on this, and not on the files that
/// they find there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckoutState {
    /// The newest of the user's commits that the worker has built on.
    pub base: CommitId,
    pub verified: Option<Verified>,
    pub merged: Option<MergeRecord>,
    /// Whether its set-up command has succeeded.
    #[serde(default)]
    pub is_set_up: bool,
}

/// The work with which a task was `completed`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    pub task: u32,
    pub snapshot: Snapshot,
}

/// Work that has reached the user's branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergeRecord {
    pub tree: TreeId,
    /// The worker's commit, which has that tree.
    pub commit: CommitId,
    /// The user's HEAD afterwards.
    pub result: CommitId,
}

impl Snapshot {
    /// Returns its three ids.
    pub fn ids(&self) -> [&str; 3] {
        [&self.base, &self.head, &self.tree]
    }
}

impl CheckoutState {
    /// Returns the state of a new worktree that begins at `base`.
    pub fn new(base: CommitId) -> Self {
        Self { base, verified: None, merged: None, is_set_up: false }
    }

    /// Returns whether the tree with which that task was completed has been merged.
    pub fn has_merged(&self, task: u32) -> bool {
        let both = self.verified_by(task).zip(self.merged.as_ref());
        both.is_some_and(|(verified, merge)| verified.tree == merge.tree)
    }

    /// Returns the snapshot with which `task` was completed, if it is the last verified task. Older
    /// builds recorded none.
    pub fn verified_by(&self, task: u32) -> Option<&Snapshot> {
        self.verified
            .as_ref()
            .filter(|verified| verified.task == task)
            .map(|verified| &verified.snapshot)
    }
}
