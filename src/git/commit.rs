//! Makes the commit that holds exactly a snapshot's tree.

use std::collections::HashSet;

use super::baseline::Baseline;
use super::{Git, nested};
use crate::error::{Error, Kind, Result};
use crate::model::checkout::{Checkout, Snapshot};
use crate::model::spec::Worktree;
use crate::text;

/// A worktree's content, ready to be committed.
pub struct Work<'a> {
    pub worktree: &'a Worktree,
    pub checkout: &'a Checkout,
    pub baseline: &'a Baseline,
    pub snapshot: Snapshot,
    /// If so, a hook may not change it.
    pub is_verified: bool,
}

/// What came of a commit that the user's hooks had a say in.
pub enum Committed {
    Exactly(String),
    /// The commit, and the paths that a hook has changed in it.
    Rewritten(String, Vec<String>),
    /// With git's words.
    Refused(String),
}

impl Work<'_> {
    /// Returns a commit that has the snapshot's tree, on top of the worker's commits up to then. `message` is for what
    /// the worker has left uncommitted.
    pub fn commit(mut self, message: &str) -> Result<String> {
        let own = Git::at(&self.worktree.root, self.baseline.programs)?;
        self.baseline.publish(&self.snapshot)?;
        nested::require_deliverable(&own, self.worktree, self.baseline, &self.snapshot.base, &self.snapshot.tree)?;
        if let Some(commit) = self.existing(&own)? {
            return Ok(commit);
        }
        own.require_identity()?;
        self.drop_commits_with_secrets(&own)?;
        let Snapshot { base, head, tree } = &self.snapshot;
        // The worker may have ended its turn in the middle of merging the base.
        let second_parent = (!own.is_ancestor(base, head)?).then_some(base);
        if own.commit("HEAD")?.as_ref() != Some(head) || own.commit("MERGE_HEAD")?.as_ref() != second_parent {
            // Its branch has moved on since the verdict, and stays where it is.
            return own.commit_aside(tree, [head].into_iter().chain(second_parent), message);
        }
        match own.commit_as_the_user(tree, message)? {
            Committed::Rewritten(_, paths) if self.is_verified => {
                own.bytes(["reset", "--quiet", "--soft", head])?;
                let cause = format!("a commit hook changed {} after the verdict", text::some(&paths));
                Err(Kind::Refused
                    .error(cause, "`send` a task to have that verified, or use `--force` to take it anyway"))
            }
            Committed::Exactly(commit) | Committed::Rewritten(commit, _) => Ok(commit),
            Committed::Refused(said) => Err(refused(&said, &own)),
        }
    }

    fn existing(&self, own: &Git) -> Result<Option<String>> {
        let earlier = self.checkout.merged.as_ref().map(|merge| merge.commit.clone());
        for candidate in earlier.into_iter().chain([self.snapshot.head.clone()]).chain(own.commit("HEAD")?) {
            if own.tree_of(&candidate)? == self.snapshot.tree
                && own.is_ancestor(&self.snapshot.base, &candidate)?
                && !self.has_secrets(own, &candidate)?
            {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// Whether a commit has a file that we have copied, or one of a set-up's that is no part of the work.
    fn has_secrets(&self, own: &Git, tip: &str) -> Result<bool> {
        if self.baseline.withheld.is_empty() && self.baseline.dirty().is_empty() {
            return Ok(false);
        }
        let mut of_set_up: HashSet<_> = self.baseline.dirty().iter().collect();
        for path in own.differing(&self.snapshot.base, &self.snapshot.tree)? {
            of_set_up.remove(&own.dir.join(path));
        }
        let range = format!("{}..{tip}", self.snapshot.base);
        let touched =
            own.paths(["log", "--format=", "--no-show-signature", "-z", "-m", "--name-only", "--no-renames", &range])?;
        Ok(touched.iter().any(|path| self.baseline.withheld.contains(path) || of_set_up.contains(&own.dir.join(path))))
    }

    /// Their other content is in the snapshot, so it all becomes one commit.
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

pub(super) fn refused(said: &str, git: &Git) -> Error {
    let remedy = format!(
        "mend the hook or the signing that it names, or commit the work yourself in {}, and try again",
        git.dir.display()
    );
    Kind::Git.error(format!("git did not make the commit: {}", text::head(said, 3000)), remedy)
}

impl Git {
    pub(super) fn require_identity(&self) -> Result<()> {
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            if self.line_if_any(["var", role])?.is_none() {
                let remedy = "set `user.name` and `user.email` with `git config`, and try again";
                return Err(Kind::Git.error("git has no identity to commit with", remedy));
            }
        }
        Ok(())
    }

    /// On top of HEAD, with the user's hooks and signature. No file is touched.
    fn commit_as_the_user(&self, tree: &str, message: &str) -> Result<Committed> {
        self.bytes(["read-tree", "--reset", tree])?;
        self.commit_index(tree, message)
    }

    /// The index holds `tree`.
    pub(super) fn commit_index(&self, tree: &str, message: &str) -> Result<Committed> {
        let output =
            self.output(["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--message", message])?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
            return Ok(Committed::Refused(if said.is_empty() { "a hook failed".into() } else { said }));
        }
        let commit = self.line(["rev-parse", "HEAD"])?;
        let rewritten = self.differing(tree, &commit)?;
        Ok(if rewritten.is_empty() { Committed::Exactly(commit) } else { Committed::Rewritten(commit, rewritten) })
    }

    /// On no branch, and with no hook.
    pub(super) fn commit_aside<'a>(
        &self,
        tree: &'a str,
        parents: impl IntoIterator<Item = &'a String>,
        message: &'a str,
    ) -> Result<String> {
        let mut args = vec!["commit-tree", tree, "-m", message];
        args.extend(parents.into_iter().flat_map(|parent| ["-p", parent]));
        // Unlike `commit`, it does not read that setting.
        if self.line_if_any(["config", "--type=bool", "commit.gpgSign"])?.is_some_and(|signs| signs == "true") {
            args.push("-S");
        }
        self.line(args)
    }
}
