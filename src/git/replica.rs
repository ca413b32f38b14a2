//! Synchronizes a worktree with its replica on another machine.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::pack::require_id;
use super::refs::full_name;
use super::{Git, RepoPrograms, nested};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::checkout::Snapshot;
use crate::model::object_id::{CommitId, TreeId};
use crate::model::spec::Worktree;
use crate::store::files;
use crate::text;

/// The part of a worktree's state that its replica shares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplicaContent {
    /// Its files, committed or not.
    pub tree: TreeId,
    pub position: Position,
}

/// Where in the history a worktree is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub head: CommitId,
    /// The commit whose merge is under way.
    pub merging: Option<CommitId>,
}

/// Either of the two worktrees: the one on this machine, or the one on the host.
pub struct Replica {
    git: Git,
    /// `None` for a run's worktree, whose branch only the run moves.
    branch: Option<String>,
    baseline: Baseline,
}

impl ReplicaContent {
    /// Returns the content of a clean checkout of `commit`.
    pub fn of_commit(git: &Git, commit: &CommitId) -> Result<Self> {
        Ok(Self {
            tree: git.tree_of(commit)?,
            position: Position { head: commit.clone(), merging: None },
        })
    }

    /// Returns the ids of the objects that it names.
    pub fn ids(&self) -> Vec<String> {
        [&*self.tree, &self.position.head]
            .into_iter()
            .chain(self.position.merging.as_deref())
            .map(Into::into)
            .collect()
    }
}

impl Replica {
    /// Opens a worker's own worktree, or with `is_lent` a run's.
    pub fn open(
        worktree: &Worktree,
        is_lent: bool,
        baseline_dir: &Path,
        programs: RepoPrograms,
    ) -> Result<Self> {
        let git = Git::at(&worktree.root, programs)?.without_hooks();
        Ok(Self {
            git,
            branch: (!is_lent).then(|| worktree.branch.clone()),
            baseline: Baseline::load(baseline_dir, programs)?,
        })
    }

    /// Returns what the worktree holds now, and stores those objects in the repository.
    pub fn content(&self) -> Result<ReplicaContent> {
        let snapshot = self.baseline.snapshot(&self.git.head()?)?;
        self.publish(&snapshot)?;
        let position = Position { head: snapshot.head, merging: self.git.commit("MERGE_HEAD")? };
        Ok(ReplicaContent { tree: snapshot.tree, position })
    }

    /// Copies a snapshot's objects into the repository.
    pub fn publish(&self, snapshot: &Snapshot) -> Result<()> {
        self.baseline.publish(snapshot)
    }

    /// Returns why `content` is not all of the work, such as commits in a nested repository, if it
    /// is not.
    pub fn stranded(
        &self,
        worktree: &Worktree,
        content: &ReplicaContent,
    ) -> Result<Option<String>> {
        let base = require_id(&worktree.base_commit)?;
        match nested::require_deliverable(&self.git, worktree, &self.baseline, base, &content.tree)
        {
            Err(error) if error.kind == Kind::Conflict => return Ok(Some(error.message)),
            checked => checked?,
        }
        let holder = nested::with_only_copy(&self.git, &worktree.origin, base)?;
        Ok(holder.map(|path| format!("{path} has commits that exist nowhere else")))
    }

    /// Makes it hold exactly `content`, and returns what it is then found to hold.
    pub fn overwrite(&self, content: &ReplicaContent) -> Result<ReplicaContent> {
        let own = self.content()?;
        self.follow(&own, &own, content)
    }

    /// Makes the change that the other replica has made, from `from` to `to`. `own` is what this
    /// one held when that one held `from`, and the result is the same for `to`. What else has
    /// changed here stays, unless both have changed files.
    pub fn follow(
        &self,
        own: &ReplicaContent,
        from: &ReplicaContent,
        to: &ReplicaContent,
    ) -> Result<ReplicaContent> {
        let mut own = own.clone();
        if from == to {
            return Ok(own);
        }
        to.ids().iter().try_for_each(|id| require_id(id).map(drop))?;
        let ReplicaContent { tree: present, position } = self.content()?;
        if to.position != from.position
            && ![&own.position.head, &to.position.head].contains(&&position.head)
        {
            let dir = self.git.dir.display();
            let cause = format!(
                "the work has changed on both machines; in {dir}, that is the commit {:.10}",
                position.head
            );
            let remedy = format!(
                "nothing was overwritten; undo it with `git reset {:.10}`, and try again",
                own.position.head
            );
            return Err(Kind::Conflict.error(cause, remedy));
        }
        let moves_files = to.tree != from.tree;
        if moves_files && present != own.tree && present != to.tree {
            let paths = text::some(&self.git.differing(&own.tree, &present)?);
            let cause = format!(
                "the work has changed on both machines; in {}, that is {paths}",
                self.git.dir.display()
            );
            return Err(Kind::Conflict
                .error(cause, "nothing was overwritten; set those changes aside, and try again"));
        }
        // Only what the index lists is deleted, so ignored files and those of a set-up stay.
        self.git.bytes(["read-tree", "--reset", &present])?;
        if moves_files {
            self.git.bytes(["read-tree", "--reset", "-u", &to.tree])?;
        }
        if to.position != from.position {
            self.move_to(&to.position)?;
            own.position = to.position.clone();
        }
        if moves_files {
            own.tree = self.content()?.tree;
        }
        Ok(own)
    }

    fn move_to(&self, Position { head, merging }: &Position) -> Result<()> {
        // A confined worker stays off its branch.
        let was_on_a_branch = self.git.branch()?.is_some();
        self.git.detach_at(head)?;
        if let Some(branch) = self.branch.as_deref().map(full_name) {
            self.git.bytes(["update-ref", &branch, head])?;
            if was_on_a_branch {
                self.git.bytes(["symbolic-ref", "HEAD", &branch])?;
            }
        }
        let path = self.git.path(["rev-parse", "--git-path", "MERGE_HEAD"])?;
        match merging {
            Some(commit) => files::write(&path, format!("{commit}\n")),
            None => files::if_present(fs::remove_file(&path)).at("remove", &path).map(drop),
        }
    }
}
