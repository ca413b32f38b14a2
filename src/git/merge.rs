//! Merges a commit into the checkout that its worktree came from.

use super::baseline::Baseline;
use super::{Git, RepoPrograms, worktree};
use crate::error::{Kind, Result};
use crate::model::checkout::Merge;
use crate::model::spec::Worktree;

/// What git keeps while each of these is under way.
const UNDER_WAY: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisection"),
];

/// The user's checkout as it was found, in a state to be merged into.
pub struct Target {
    git: Git,
    pub commit: String,
    /// `None` if its HEAD is detached.
    pub branch: Option<String>,
}

impl Target {
    pub fn of(worktree: &Worktree, programs: RepoPrograms) -> Result<Self> {
        let git = worktree::origin(worktree, programs)?;
        let git_dir = git.path(["rev-parse", "--git-dir"])?;
        if let Some((_, what)) = UNDER_WAY.iter().find(|(file, _)| git_dir.join(file).exists()) {
            let cause = format!("a {what} is under way in {}", git.dir.display());
            return Err(Kind::Conflict.error(cause, "finish or abort it first"));
        }
        Ok(Self { commit: git.line(["rev-parse", "HEAD"])?, branch: git.branch()?, git })
    }

    /// As `git merge` takes it.
    pub fn name(&self) -> String {
        self.branch.clone().unwrap_or_else(|| format!("{:.10}", self.commit))
    }

    /// Whether each has commits that the other lacks, so that their merge is something new.
    pub fn has_diverged_from(&self, commit: &str) -> Result<bool> {
        Ok(!self.git.is_ancestor(&self.commit, commit)? && !self.git.is_ancestor(commit, &self.commit)?)
    }

    pub fn has_moved(&self) -> Result<bool> {
        Ok(self.git.commit("HEAD")?.as_ref() != Some(&self.commit) || self.git.branch()? != self.branch)
    }

    /// Refuses work whose merge would bring back what the user has dropped from their history since `base`.
    pub fn require_base(&self, base: &str) -> Result<()> {
        if self.git.is_ancestor(base, &self.commit)? || !self.git.has_had_checked_out(base)? {
            return Ok(());
        }
        let is_on_a_branch =
            self.git.line(["rev-list", "-1", base, "--not", "--exclude=mh/*", "--branches"])?.is_empty();
        let merged = self.git.line_if_any(["merge-tree", "--write-tree", "--no-messages", &self.commit, base])?;
        if is_on_a_branch || merged == Some(self.git.tree_of(&self.commit)?) {
            return Ok(());
        }
        let name = self.name();
        let cause = format!("the work began at {base:.10}, which {name} no longer has, and would bring it back");
        let remedy =
            format!("nothing was merged; have the worker commit, and run `git rebase --onto {name} {base:.10}`");
        Err(Kind::Conflict.error(cause, remedy))
    }

    /// Finds out whether `commit` can be merged, without touching the checkout. Returns the files that would change.
    pub fn try_out(&self, commit: &str, branch: &str) -> Result<Vec<String>> {
        let trial = self.git.output([
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
            &self.commit,
            commit,
        ])?;
        let listed = super::split(&trial.stdout);
        let Some((tree, conflicts)) = listed.split_first() else {
            let cause = format!("git: {}", String::from_utf8_lossy(&trial.stderr).trim());
            return Err(Kind::Git.error(cause, "merging needs git 2.38 or newer, and a history that both sides share"));
        };
        if !trial.status.success() {
            let remedy = format!(
                "nothing was merged; have the worker run `git merge {}`, or run `git merge {branch}`",
                self.name()
            );
            return Err(Kind::Conflict.error(format!("the merge would conflict in {}", conflicts.join(", ")), remedy));
        }
        let files = self.git.differing(&self.commit, tree)?;
        let in_the_way: Vec<_> =
            self.git.dirty()?.into_iter().filter(|path| files.binary_search(path).is_ok()).collect();
        if !in_the_way.is_empty() {
            let cause = format!("the merge would touch your uncommitted changes to {}", in_the_way.join(", "));
            return Err(Kind::Conflict.error(cause, "commit or stash them first"));
        }
        Ok(files)
    }

    /// Returns the new HEAD. A commit that has the target in it is only ever fast-forwarded to.
    pub fn land(&self, commit: &str, branch: &str) -> Result<String> {
        let lock = self.git.path(["rev-parse", "--git-path", "index.lock"])?;
        if lock.exists() {
            let remedy = "try again once the other git command has ended; if none is running, delete that file";
            return Err(Kind::Conflict.error(format!("git's index is locked by {}", lock.display()), remedy));
        }
        let needs_commit = self.has_diverged_from(commit)?;
        if needs_commit {
            self.git.require_identity()?;
            if !self.git.output(["diff-index", "--cached", "--quiet", "HEAD"])?.status.success() {
                let cause = "you have staged changes, over which git makes no merge commit";
                return Err(Kind::Conflict.error(cause, "commit, stash or unstage them first"));
            }
        }
        self.git.merge(commit, if needs_commit { "--ff" } else { "--ff-only" }, branch)?;
        self.git.line(["rev-parse", "HEAD"])
    }

    pub fn record(&self, commit: String, result: String) -> Result<Merge> {
        Ok(Merge { tree: self.git.tree_of(&commit)?, commit, result })
    }
}

impl Git {
    /// Whatever the user's settings for merges are. After an error, no merge is under way.
    pub(super) fn merge(&self, commit: &str, how: &str, branch: &str) -> Result<()> {
        let plainly = ["merge", "--quiet", "--commit", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        let merged = self.bytes(plainly.into_iter().chain([how, "--message", &format!("Merge {branch}"), commit]));
        // A hook has refused the commit. A merge of anything else is the user's own, begun meanwhile.
        if merged.is_err() && self.commit("MERGE_HEAD")?.is_some_and(|merging| merging == commit) {
            self.bytes(["merge", "--abort"])?;
        }
        merged.map(drop)
    }
}

/// What a worktree holds beyond `commit`.
pub fn left_out(worktree: &Worktree, baseline: &Baseline, commit: &str) -> Result<Vec<String>> {
    let own = Git::at(&worktree.root, baseline.programs)?;
    let mut paths = [own.differing(commit, "HEAD")?, baseline.uncommitted(&own)?].concat();
    paths.sort();
    paths.dedup();
    Ok(paths)
}
