//! Reads and moves branches, and keeps commits that are on none.

use std::path::PathBuf;

use super::Git;
use crate::error::{Kind, Result};
use crate::model::object_id::{CommitId, TreeId};
use crate::model::spec::Worktree;
use crate::store::files::file_name;

/// A branch as it was read.
#[derive(Clone)]
pub struct Branch {
    pub commit: CommitId,
    pub tree: TreeId,
    /// The root of the checkout that is on it.
    pub checkout: Option<PathBuf>,
}

/// Returns `refs/heads/BRANCH`.
pub(super) fn full_name(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// Returns the prefix of the refs that keep a worktree's saved commits.
pub fn saved_refs(worktree: &Worktree) -> String {
    format!("refs/multi-harness/{}", file_name(&worktree.root))
}

/// Returns the ref that keeps one saved commit.
pub fn saved_ref(worktree: &Worktree, commit: &CommitId) -> String {
    format!("{}/{commit:.12}", saved_refs(worktree))
}

/// Returns the branch on which a run's commit is made, before the run's own moves there. Hooks
/// often read the name of the branch, so it starts with that of the run's.
pub(super) fn scratch_branch(worktree: &Worktree) -> String {
    full_name(&format!(
        "{}-{}",
        worktree.branch,
        file_name(&worktree.root).rsplit('-').next().unwrap_or_default()
    ))
}

impl Git {
    /// Puts this checkout's HEAD on the worktree's scratch branch, at the same commit.
    pub fn attach_to_scratch_branch(&self, worktree: &Worktree) -> Result<()> {
        let (git, name) = (self.clone().without_hooks(), scratch_branch(worktree));
        git.bytes(["update-ref", &name, "HEAD"])
            .and_then(|_| git.bytes(["symbolic-ref", "HEAD", &name]))
            .map(drop)
    }

    /// Deletes the worktree's scratch branch, if it exists.
    pub fn delete_scratch_branch(&self, worktree: &Worktree) -> Result<()> {
        let name = scratch_branch(worktree);
        // A deletion takes a lock that the whole repository shares, even if there is nothing to
        // delete.
        if self.commit(&name)?.is_some() {
            self.clone().without_hooks().bytes(["update-ref", "-d", &name])?;
        }
        Ok(())
    }

    /// Reads these branches in one call. One that does not exist is `None`.
    pub fn branches<const N: usize>(&self, names: [&str; N]) -> Result<[Option<Branch>; N]> {
        let names = names.map(full_name);
        let format = "--format=%(refname)%00%(objectname)%00%(tree)%00%(worktreepath)%00";
        let list = ["for-each-ref", format].into_iter().chain(names.iter().map(String::as_str));
        let fields = self.reading_worktrees(|| self.list(list))?;
        Ok(names.map(|wanted| {
            let [_, commit, tree, checkout] =
                fields.as_chunks::<4>().0.iter().find(|[name, ..]| name.trim() == wanted)?;
            let checkout = (!checkout.is_empty()).then(|| checkout.into());
            Some(Branch { commit: CommitId::new(commit), tree: TreeId::new(tree), checkout })
        }))
    }

    /// Moves a branch, and fails if it is no longer at `from`. With `None`, it must not exist yet.
    pub fn move_branch(
        &self,
        name: &str,
        from: Option<&CommitId>,
        to: &CommitId,
        reason: &str,
    ) -> Result<()> {
        self.bytes(["update-ref", "-m", reason, &full_name(name), to, from.map_or("", |from| from)])
            .map(drop)
    }

    /// Fast-forwards a branch, and with it the checkout that is on it.
    pub fn advance_branch(&self, name: &str, found: &Branch, to: &CommitId) -> Result<()> {
        match found.checkout.as_ref().filter(|root| root.exists()) {
            Some(root) => Git::at(root, self.programs)?
                .without_hooks()
                .bytes(["merge", "--quiet", "--ff-only", to])
                .map(drop),
            None => self.move_branch(name, Some(&found.commit), to, "take in more work"),
        }
    }

    /// Returns the present name of a branch that has been renamed, as far as the reflogs tell.
    pub fn renamed(&self, name: &str) -> Result<Option<String>> {
        let entry = format!("--grep-reflog=renamed {} to ", full_name(name));
        let search = [
            "log",
            "--walk-reflogs",
            "--branches",
            "-1",
            "--no-show-signature",
            "--fixed-strings",
            &entry,
        ];
        let found = self.line(search.into_iter().chain(["--format=%gD"]))?;
        Ok(found.split_once("@{").map(|(name, _)| name.trim_start_matches("refs/heads/").into()))
    }

    /// Keeps a commit from git's garbage collection, under its [`saved_ref`].
    pub fn save(&self, worktree: &Worktree, commit: &CommitId) -> Result<()> {
        self.clone()
            .without_hooks()
            .bytes(["update-ref", &saved_ref(worktree, commit), commit])
            .map(drop)
    }

    /// Deletes the refs of a worktree's saved commits, except those of `kept`.
    pub fn forget_saved(&self, worktree: &Worktree, kept: &[&CommitId]) -> Result<()> {
        let kept: Vec<_> = kept.iter().map(|commit| saved_ref(worktree, commit)).collect();
        let all = self.line(["for-each-ref", "--format=%(refname)", &saved_refs(worktree)])?;
        let unwanted = all.lines().filter(|name| !kept.iter().any(|kept| kept == name));
        let script: String = unwanted.map(|name| format!("delete {name}\n")).collect();
        self.clone()
            .without_hooks()
            .bytes_given(["update-ref", "--stdin"], script.as_bytes())
            .map(drop)
    }

    /// Returns whether any branch has the commit.
    pub fn is_on_a_branch(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.line(["rev-list", "-1", commit, "--not", "--branches"])?.is_empty())
    }

    /// Returns whether no branch but this one, no remote's and no tag has the commit.
    pub fn is_only_on(&self, commit: &CommitId, branch: &str) -> Result<bool> {
        let contains = format!("--contains={commit}");
        let holders = self.line([
            "for-each-ref",
            "--format=%(refname)",
            &contains,
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        ])?;
        Ok(holders == full_name(branch))
    }

    /// Refuses a name from a file that git could take for an option or a revision.
    pub fn require_branch_name(&self, name: &str) -> Result<()> {
        let is_valid = !name.starts_with('-')
            && self.answer(["check-ref-format", &full_name(name)])?.is_some();
        let invalid = || {
            Kind::Config
                .error(format!("{name:?} cannot be a branch"), "correct the ticket's `branch`")
        };
        is_valid.then_some(()).ok_or_else(invalid)
    }
}
