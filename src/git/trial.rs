//! Checks out the merge of a worker's commit with a target that has moved, so that checks can run on it first.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::furnish::{Source, check_out_submodules};
use super::merge::Target;
use super::{Git, RepoPrograms, worktree};
use crate::error::{Kind, Result};
use crate::model::spec::Worktree;

/// A checkout of the combination, which is taken back when this is dropped.
pub struct Trial<'a> {
    worktree: &'a Worktree,
    git: Git,
}

impl<'a> Trial<'a> {
    /// In the worker's own worktree, which has what it installed and built. That must hold nothing but its commit.
    /// `None` if git cannot switch there.
    pub fn in_place(worktree: &'a Worktree, target: &Target) -> Result<Option<Self>> {
        let git = Git::at(&worktree.root, RepoPrograms::Run)?;
        let can_return = git.branch()?.as_ref() == Some(&worktree.branch);
        let has_switched = can_return && git.line_if_any(["switch", "--quiet", "--detach", &target.commit])?.is_some();
        Ok(has_switched.then(|| Self { worktree, git }))
    }

    /// In a new worktree, furnished like any other.
    pub fn aside(worktree: &'a Worktree, target: &Target) -> Result<Self> {
        let origin = worktree::origin(worktree, RepoPrograms::Run)?;
        let root = root_aside(worktree);
        worktree::remove_checkout(&origin, &root)?;
        let trial = Self { worktree, git: Git::at(&root, RepoPrograms::Run)? };
        let add = ["worktree", "add", "--quiet", "--detach"].map(OsStr::new);
        origin.bytes(add.into_iter().chain([root.as_os_str(), target.commit.as_ref()]))?;
        Source::survey(&origin)?.furnish(&origin, &root)?;
        Ok(trial)
    }

    /// Returns the merge commit.
    pub fn merge(&self, commit: &str, expected_files: &[String]) -> Result<String> {
        self.git.require_identity()?;
        self.git.merge(commit, "--no-ff", &self.worktree.branch)?;
        check_out_submodules(&self.git, &self.worktree.origin, &mut Vec::new())?;
        if self.git.differing("HEAD^", "HEAD")? != expected_files {
            return Err(Kind::Refused.error("a hook changed the merge", "use `--force` to merge without the checks"));
        }
        self.git.line(["rev-parse", "HEAD"])
    }

    pub fn root(&self) -> &Path {
        &self.git.dir
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if self.git.dir == self.worktree.root {
            // Only the checks have written here since, so what is in the way is theirs.
            let back = |how| self.git.bytes(["switch", "--quiet", how, &self.worktree.branch]);
            drop(back("--no-guess").or_else(|_| back("--discard-changes")));
            drop(check_out_submodules(&self.git, &self.worktree.origin, &mut Vec::new()));
        } else if let Ok(origin) = worktree::origin(self.worktree, RepoPrograms::Run) {
            drop(worktree::remove_checkout(&origin, &self.git.dir));
        }
    }
}

/// Takes back a trial in the worker's own worktree whose process was killed.
pub fn recover(worktree: &Worktree, programs: RepoPrograms) -> Result<()> {
    let git = Git::at(&worktree.root, programs)?;
    if git.branch()?.is_none()
        && git.commit("HEAD^2")?.is_some_and(|merged| Ok(Some(merged)) == git.commit(&worktree.branch))
    {
        git.bytes(["switch", "--quiet", &worktree.branch])?;
        check_out_submodules(&git, &worktree.origin, &mut Vec::new())?;
    }
    Ok(())
}

pub(super) fn root_aside(worktree: &Worktree) -> PathBuf {
    worktree.root.with_extension("trial")
}
