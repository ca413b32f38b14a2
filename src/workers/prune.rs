//! Keeps count of what one `prune` or `rm --merged` deletes, or in a dry run would delete.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::{RepoPrograms, worktree};
use crate::model::spec::Worktree;
use crate::store::{Worker, files};

/// What became of the runs and workers that were to go.
#[derive(Default, Serialize, Deserialize)]
pub struct Pruned {
    pub removed: Vec<String>,
    /// The reason why each stays.
    pub kept: Vec<String>,
    /// The size of the files that went.
    pub freed_bytes: u64,
    /// Whether all this is only what would have happened.
    pub dry_run: bool,
}

/// A run or a worker that is about to go.
pub struct Footprint {
    name: String,
    bytes: u64,
    worktrees: Vec<Worktree>,
}

impl Footprint {
    /// Measures these workers with their worktrees, and a run's folder and worktree if given.
    pub fn measure(name: String, workers: &[Worker], run: Option<(&PathBuf, &Worktree)>) -> Self {
        let own = workers.iter().flat_map(|worker| &worker.spec.worktree);
        let worktrees = Vec::from_iter(own.chain(run.map(|(_, worktree)| worktree)).cloned());
        let dirs = workers.iter().map(|worker| &worker.dir).chain(run.map(|(dir, _)| dir));
        let dirs = dirs.chain(worktrees.iter().map(|worktree| &worktree.root));
        Self { name, bytes: dirs.map(|dir| files::size(dir)).sum(), worktrees }
    }
}

/// A removal of many that is under way.
#[derive(Default)]
pub struct Pruning {
    pruned: Pruned,
    removed_worktrees: Vec<PathBuf>,
    /// The clean checkouts that may go with them: each one's size, and a worktree of its repository.
    clean_checkouts: BTreeMap<PathBuf, (u64, Worktree)>,
}

impl Pruning {
    /// Begins one.
    pub fn new(dry_run: bool) -> Self {
        Self { pruned: Pruned { dry_run, ..Pruned::default() }, ..Self::default() }
    }

    /// Returns whether nothing may be changed.
    pub fn is_dry_run(&self) -> bool {
        self.pruned.dry_run
    }

    /// Carries out `removal`, unless this is a dry run, and counts what it has freed.
    pub async fn remove(
        &mut self,
        footprint: Footprint,
        removal: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        for worktree in &footprint.worktrees {
            self.clean_checkouts
                .entry(worktree::clean_checkout(worktree))
                .or_insert_with_key(|root| (files::size(root), worktree.clone()));
        }
        if !self.is_dry_run() {
            removal.await?;
        }
        self.pruned.removed.push(footprint.name);
        self.pruned.freed_bytes += footprint.bytes;
        self.removed_worktrees.extend(footprint.worktrees.into_iter().map(|tree| tree.root));
        Ok(())
    }

    /// Notes why one stays, if it does.
    pub fn note(&mut self, removal: Result<()>) {
        self.pruned.kept.extend(removal.err().map(|error| error.message));
    }

    /// Counts files that belong to no worker or run.
    pub fn add_freed(&mut self, bytes: u64) {
        self.pruned.freed_bytes += bytes;
    }

    /// Counts each clean checkout that goes with its repository's last worktree, and ends.
    pub fn finish(mut self, programs: RepoPrograms) -> Pruned {
        for (root, (bytes, worktree)) in &self.clean_checkouts {
            let would_go = || {
                let others = worktree::origin(worktree, programs)
                    .and_then(|origin| worktree::siblings(&origin, worktree));
                others.is_ok_and(|all| all.iter().all(|one| self.removed_worktrees.contains(one)))
            };
            if !root.exists() || self.pruned.dry_run && would_go() {
                self.pruned.freed_bytes += bytes;
            }
        }
        self.pruned
    }
}
