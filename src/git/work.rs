//! Commits exactly the content that was verified, for a worker that belongs to no run.

use std::collections::HashSet;

use super::baseline::Baseline;
use super::commit::CommitOutcome;
use super::{Git, nested};
use crate::error::{Kind, Result};
use crate::model::checkout::{CheckoutState, Snapshot};
use crate::model::object_id::CommitId;
use crate::model::spec::Worktree;
use crate::sandbox::Sandbox;
use crate::text;

/// A worktree's content, ready to be committed.
pub struct WorktreeContent<'a> {
    pub worktree: &'a Worktree,
    pub checkout: &'a CheckoutState,
    pub baseline: &'a Baseline,
    pub snapshot: Snapshot,
    /// Whether the content was verified. If so, a hook may not change it.
    pub is_verified: bool,
    /// The sandbox in which a confined worker's hooks run.
    pub sandbox: Option<Sandbox>,
}

impl WorktreeContent<'_> {
    /// Returns a commit that has the snapshot's tree, on top of the worker's commits up to then.
    /// `message` is for what the worker has left uncommitted.
    pub fn commit(mut self, message: &str) -> Result<CommitId> {
        let own = Git::at(&self.worktree.root, self.baseline.programs)?
            .with_hooks_in(self.sandbox.as_ref())?;
        self.baseline.publish(&self.snapshot)?;
        nested::require_deliverable(
            &own,
            self.worktree,
            self.baseline,
            &self.snapshot.base,
            &self.snapshot.tree,
        )?;
        if let Some(commit) = self.existing(&own)? {
            return Ok(commit);
        }
        own.require_identity()?;
        self.drop_commits_with_secrets(&own)?;
        let Snapshot { base, head, tree } = &self.snapshot;
        // The worker may have ended its turn in the middle of merging the base.
        let second_parent = (!own.is_ancestor(base, head)?).then_some(base);
        if own.commit("HEAD")?.as_ref() != Some(head)
            || own.commit("MERGE_HEAD")?.as_ref() != second_parent
        {
            // Its branch has moved on since the verdict, and stays where it is.
            return own.commit_tree(
                tree,
                &Vec::from_iter([head].into_iter().chain(second_parent)),
                message,
            );
        }
        match own.commit_with_hooks(tree, message)? {
            CommitOutcome::Rewritten(_, paths) if self.is_verified => {
                own.bytes(["reset", "--quiet", "--soft", head])?;
                let cause = format!(
                    "a commit hook changed {} after the work was verified",
                    text::some(&paths)
                );
                Err(Kind::Refused.error(
                    cause,
                    "`send` a task so that those changes are verified, or use `--force` to merge \
                     them anyway",
                ))
            }
            CommitOutcome::Exactly(commit) | CommitOutcome::Rewritten(commit, _) => Ok(commit),
            CommitOutcome::Refused(said) => Err(own.refusal(&said)),
        }
    }

    fn existing(&self, own: &Git) -> Result<Option<CommitId>> {
        let earlier = self.checkout.merged.as_ref().map(|merge| merge.commit.clone());
        for candidate in
            earlier.into_iter().chain([self.snapshot.head.clone()]).chain(own.commit("HEAD")?)
        {
            if own.tree_of(&candidate)? == self.snapshot.tree
                && own.is_ancestor(&self.snapshot.base, &candidate)?
                && !self.has_secrets(own, &candidate)?
            {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// Returns whether a commit has a file that we copied into the worktree, or one that a set-up
    /// wrote and that is no part of the work.
    fn has_secrets(&self, own: &Git, tip: &str) -> Result<bool> {
        if self.baseline.withheld.is_empty() && self.baseline.dirty().is_empty() {
            return Ok(false);
        }
        let mut of_set_up: HashSet<_> = self.baseline.dirty().iter().collect();
        for path in own.differing(&self.snapshot.base, &self.snapshot.tree)? {
            of_set_up.remove(&own.dir.join(path));
        }
        let range = format!("{}..{tip}", self.snapshot.base);
        let touched = own.paths([
            "log",
            "--format=",
            "--no-show-signature",
            "-z",
            "-m",
            "--name-only",
            "--no-renames",
            &range,
        ])?;
        Ok(touched.iter().any(|path| {
            self.baseline.withheld.contains(path) || of_set_up.contains(&own.dir.join(path))
        }))
    }

    /// Takes back the worker's commits if any has such a file. Their other content is in the
    /// snapshot, so it all becomes one commit.
    fn drop_commits_with_secrets(&mut self, own: &Git) -> Result<()> {
        if self.has_secrets(own, &self.snapshot.head)? {
            if own.commit("HEAD")?.as_ref() == Some(&self.snapshot.head) {
                own.bytes(["update-ref", "HEAD", &self.snapshot.base])?;
            }
            self.snapshot.head = self.snapshot.base.clone();
        }
        Ok(())
    }
}

/// Lists the files in which a worktree differs from `commit`.
pub fn left_out(
    worktree: &Worktree,
    baseline: &Baseline,
    commit: &CommitId,
) -> Result<Vec<String>> {
    let own = Git::at(&worktree.root, baseline.programs)?;
    let mut paths = [own.differing(commit, "HEAD")?, baseline.uncommitted(&own)?].concat();
    paths.sort();
    paths.dedup();
    Ok(paths)
}
