//! The record of a worker's own worktree: what it is compared with, what was verified, and what was merged.

use serde::{Deserialize, Serialize};

/// A worktree at one moment, by git's ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The commit that it was compared with.
    pub base: String,
    /// The commit that it had checked out.
    pub head: String,
    /// Its files, committed or not.
    pub tree: String,
}

/// What is known about a worktree. Commands go by this, and not by what they find there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkout {
    /// The newest commit of the user's that the worker has built on.
    pub base: String,
    pub verified: Option<Verified>,
    pub merged: Option<Merge>,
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
pub struct Merge {
    pub tree: String,
    /// The worker's commit, which has that tree.
    pub commit: String,
    /// The user's HEAD afterwards.
    pub result: String,
}

/// Whether it is an object's full id. Git might read other words as an option or a range.
pub fn is_object_id(id: &str) -> bool {
    matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Snapshot {
    pub fn ids(&self) -> [&String; 3] {
        [&self.base, &self.head, &self.tree]
    }
}

impl Checkout {
    pub fn new(base: String) -> Self {
        Self { base, verified: None, merged: None, is_set_up: false }
    }

    /// `None` if that task was not completed, or was by a build that recorded no tree.
    pub fn verified_by(&self, task: u32) -> Option<&Snapshot> {
        self.verified.as_ref().filter(|verified| verified.task == task).map(|verified| &verified.snapshot)
    }
}
