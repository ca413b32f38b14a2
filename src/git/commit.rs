//! Makes commits that hold exactly a given tree: as the user, with or without their hooks, or as
//! scratch.

use std::ffi::OsStr;

use super::process::{complaint, trimmed};
use super::{Git, remember_tree};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::model::object_id::{CommitId, TreeId};
use crate::platform::process::ProcessOutput;
use crate::store::files;

/// The hooks that `git commit` runs.
pub const COMMIT_HOOKS: [&str; 4] =
    ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
/// The hooks that can refuse a merge commit.
pub const MERGE_HOOKS: [&str; 3] = ["pre-merge-commit", "prepare-commit-msg", "commit-msg"];

/// The result of a commit on which the user's hooks ran.
pub enum CommitOutcome {
    Exactly(CommitId),
    /// The commit, and the paths that a hook has changed in it.
    Rewritten(CommitId, Vec<String>),
    /// A hook refused the commit, with this output.
    Refused(String),
}

/// The author, the date and the message, which a copy of a commit keeps.
pub(super) struct Authorship {
    pub name: String,
    pub email: String,
    pub date: String,
    pub message: String,
}

impl Git {
    /// Fails unless git has an identity to commit with.
    pub fn require_identity(&self) -> Result<()> {
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            if !self.attempt(["var", role])?.status.success() {
                let remedy = "set `user.name` and `user.email` with `git config`, and try again";
                return Err(Kind::Git.error("git has no identity to commit with", remedy));
            }
        }
        Ok(())
    }

    /// Returns git that commits with this author and date.
    pub(super) fn by(self, Authorship { name, email, date, .. }: &Authorship) -> Self {
        self.with("GIT_AUTHOR_NAME", name)
            .with("GIT_AUTHOR_EMAIL", email)
            .with("GIT_AUTHOR_DATE", date)
    }

    /// Makes a commit as the user, signed if theirs are. It is on no branch, and no hook runs.
    pub fn commit_tree(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        // Unlike `commit`, it does not read that setting.
        self.write_commit(tree, parents, message, self.is_on("commit.gpgSign")?)
    }

    /// Makes a commit that is never to land, and so needs no identity or signature.
    pub fn scratch_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let names =
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let git = names.into_iter().fold(self.clone(), |git, name| git.with(name, "multi-harness"));
        git.write_commit(tree, parents, message, false)
    }

    fn write_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
        signs: bool,
    ) -> Result<CommitId> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        let args = ["commit-tree", tree].into_iter().chain(parents).chain(signs.then_some("-S"));
        let commit = CommitId::new(trimmed(
            self.bytes_given(args, format!("{}\n", message.trim_end()).as_bytes())?,
        ));
        remember_tree(&commit, tree);
        Ok(commit)
    }

    /// Returns whether git may run any of these hooks in this checkout.
    pub fn has_hook(&self, names: &[&str]) -> Result<bool> {
        let dir = self.hooks_dir()?;
        Ok(names.iter().any(|name| dir.join(name).exists())
            || self.answer(["config", "--get-regexp", r"^hook\..*\.event$"])?.is_some())
    }

    /// Commits `tree` on top of HEAD with `git commit`, which runs the user's hooks. The checkout's
    /// files hold that tree.
    pub fn commit_with_hooks(&self, tree: &TreeId, message: &str) -> Result<CommitOutcome> {
        self.bytes(["read-tree", "--reset", tree])?;
        let message = crate::platform::process::file_holding(message.as_bytes())
            .doing("write a commit's message")?;
        let commit = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        // Maintenance would be killed with us, and leave its locks.
        let finished = self
            .finish(&mut self.clone().set(&["maintenance.auto=false"]).command(commit), message)?;
        match finished.status.code() {
            Some(0) => {}
            Some(1) => return Ok(CommitOutcome::Refused(self.hooks_words(&finished))),
            _ => return Err(self.failure(&finished)),
        }
        let commit = self.head()?;
        let rewritten = self.differing(tree, &commit)?;
        Ok(if rewritten.is_empty() {
            CommitOutcome::Exactly(commit)
        } else {
            CommitOutcome::Rewritten(commit, rewritten)
        })
    }

    /// Makes the next commit in this checkout a merge of `other`.
    pub fn begin_merge(&self, other: &CommitId) -> Result<()> {
        let git_dir = self.git_dir();
        files::write(&git_dir.join("MERGE_MODE"), "no-ff")?;
        files::write(&git_dir.join("MERGE_HEAD"), format!("{other}\n"))
    }

    /// Shows a message to these hooks, in order. Returns it as they leave it, or the words of the
    /// one that refuses.
    pub fn run_hooks(&self, names: &[&str], message: &str) -> Result<Result<String, String>> {
        let file = self.git_dir().join("COMMIT_EDITMSG");
        files::write(&file, format!("{message}\n"))?;
        for name in names {
            let arguments = match *name {
                "prepare-commit-msg" => vec![file.as_os_str(), "merge".as_ref()],
                "commit-msg" => vec![file.as_os_str()],
                _ => Vec::new(),
            };
            let run = ["hook", "run", "--ignore-missing", name, "--"].map(OsStr::new);
            let finished = self.attempt(run.into_iter().chain(arguments))?;
            if !finished.status.success() {
                return Ok(Err(self.hooks_words(&finished)));
            }
        }
        std::fs::read_to_string(&file).at("read", &file).map(Ok)
    }

    /// Returns the error for a commit that a hook has refused, and that no worker can put right.
    pub fn refusal(&self, said: &str) -> Error {
        let remedy =
            format!("fix what the hook complains about in {}, and try again", self.dir.display());
        Kind::Git.error(format!("a hook refused the commit: {said}"), remedy)
    }

    fn hooks_words(&self, finished: &ProcessOutput) -> String {
        let mut said = complaint(finished).unwrap_or("a hook failed".into());
        self.confined_hooks.iter().for_each(|hooks| hooks.sandbox.explain_in(&mut said));
        said
    }
}
