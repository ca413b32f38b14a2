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

/// What is known about a worktree. Commands go by this, and not by what they find there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckoutState {
    /// The newest commit of the user's that the worker has built on.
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
    pub fn ids(&self) -> [&str; 3] {
        [&self.base, &self.head, &self.tree]
    }
}

impl CheckoutState {
    pub fn new(base: CommitId) -> Self {
        Self { base, verified: None, merged: None, is_set_up: false }
    }

    /// `None` if that task was not completed, or was by a build that recorded no tree.
    pub fn verified_by(&self, task: u32) -> Option<&Snapshot> {
        self.verified
            .as_ref()
            .filter(|verified| verified.task == task)
            .map(|verified| &verified.snapshot)
    }
}
