//! Merges commits, and replays them on another base, with no checkout.

use super::commit::Authorship;
use super::{Git, split};
use crate::error::{ErrorContext, Result};
use crate::model::object_id::{CommitId, Range, TreeId};

/// The result of a three-way merge.
pub struct Combination {
    /// The merged tree. Those of `conflicts` that are text have conflict markers in it.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

impl Git {
    /// Returns git that does not move newly added files along with a renamed folder.
    pub fn without_directory_renames(self) -> Self {
        self.set(&["merge.directoryRenames=false"])
    }

    /// Merges two commits.
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Combination> {
        let merged = self.attempt([
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
            ours,
            theirs,
        ])?;
        let listed = split(&merged.stdout.head(u64::MAX).doing("read git's output")?);
        match (merged.status.code(), listed.split_first()) {
            (Some(0), Some((tree, _))) => {
                Ok(Combination { tree: TreeId::new(tree), conflicts: Vec::new() })
            }
            (Some(1), Some((tree, paths))) if !paths.is_empty() => {
                Ok(Combination { tree: TreeId::new(tree), conflicts: paths.into() })
            }
            _ => Err(self.failure(&merged)),
        }
    }

    /// Makes the changes of a range in another tree, as `git cherry-pick` would.
    pub fn apply(&self, Range { base, tip }: &Range, onto: &TreeId) -> Result<Combination> {
        if self.tree_of(base)? == *onto {
            return Ok(Combination { tree: self.tree_of(tip)?, conflicts: Vec::new() });
        }
        // A parent sets the merge base, since `merge-tree --merge-base` needs git 2.40.
        self.merge(&self.scratch_commit(onto, &[base], "Onto")?, tip)
    }

    /// Returns `onto` with each file that a range changes as the range leaves it. Nothing is
    /// merged, so nothing conflicts.
    pub fn overlay(&self, Range { base, tip }: &Range, onto: &TreeId) -> Result<TreeId> {
        if self.tree_of(base)? == *onto {
            self.tree_of(tip)
        } else {
            self.tree_with(onto, &self.differing_entries(base, tip)?)
        }
    }

    /// Returns the range that holds one commit alone.
    pub fn range_of(&self, commit: &CommitId) -> Result<Range> {
        Ok(Range {
            base: CommitId::new(self.line(["rev-parse", &format!("{commit}^")])?),
            tip: commit.clone(),
        })
    }

    /// Returns whether following first parents from `tip` leads to `commit`.
    pub fn leads_to(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        let line = self.line(["rev-list", "--first-parent", "--parents", tip, "--not", commit])?;
        Ok(line.lines().last().and_then(|oldest| oldest.split(' ').nth(1)) == Some(commit))
    }

    /// Copies a range's commits onto another commit, so that the last has `tree`. If they cannot be
    /// copied one by one, they become one commit that has all their messages.
    pub fn rebase(&self, range: &Range, onto: &CommitId, tree: &TreeId) -> Result<CommitId> {
        let mut copied = onto.clone();
        let mut copied_tree = self.tree_of(onto)?;
        let commits = self.own_commits(range, onto)?;
        for (commit, authorship) in &commits {
            let applied = self.apply(&self.range_of(commit)?, &copied_tree)?;
            if !applied.conflicts.is_empty() {
                return self.commit_tree(tree, &[onto], &self.squashed_message(range, onto)?);
            }
            if applied.tree != copied_tree {
                copied = self.clone().by(authorship).commit_tree(
                    &applied.tree,
                    &[&copied],
                    &authorship.message,
                )?;
                copied_tree = applied.tree;
            }
        }
        if copied_tree == *tree {
            Ok(copied)
        } else {
            self.commit_tree(tree, &[onto], &self.squashed_message(range, onto)?)
        }
    }

    /// Returns the messages of the commits that [`Self::rebase`] would copy, as one.
    pub fn squashed_message(&self, range: &Range, onto: &CommitId) -> Result<String> {
        let messages: Vec<_> =
            self.own_commits(range, onto)?.into_iter().map(|(_, own)| own.message).collect();
        Ok(messages.join("\n"))
    }

    /// Lists the commits of a range that `onto` lacks and that are no merges, oldest first.
    fn own_commits(&self, range: &Range, onto: &CommitId) -> Result<Vec<(CommitId, Authorship)>> {
        let log = [
            "log",
            "-z",
            "--reverse",
            "--topo-order",
            "--no-merges",
            "--no-show-signature",
            "--no-mailmap",
        ];
        let wanted =
            ["--format=%H%x00%an%x00%ae%x00%aI%x00%B", &range.tip, "--not", &range.base, onto];
        let fields = self.list(log.into_iter().chain(wanted))?;
        let parse = |[commit, name, email, date, message]: [String; 5]| {
            (CommitId::new(commit), Authorship { name, email, date, message })
        };
        Ok(fields.as_chunks().0.iter().cloned().map(parse).collect())
    }
}
