//! What the other branches and the past have, for a board of tickets and a map of the code.

use std::path::{Path, PathBuf};

use super::Git;
use super::branch::slashed;
use crate::error::{Kind, Result};

impl Git {
    /// The local branches that have commits which HEAD lacks.
    pub fn unmerged_branches(&self) -> Result<Vec<String>> {
        if self.commit("HEAD")?.is_none() {
            return Ok(Vec::new());
        }
        let listed = self.line(["for-each-ref", "--no-merged=HEAD", "--format=%(refname:lstrip=2)", "refs/heads"])?;
        Ok(listed.lines().map(Into::into).collect())
    }

    /// For each branch and path from the root, the file there, if there is one. One process reads them all.
    pub fn files_on(&self, wanted: &[(&str, PathBuf)]) -> Result<Vec<Option<Vec<u8>>>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let names: String =
            wanted.iter().map(|(branch, path)| format!("refs/heads/{branch}:{}\n", slashed(path))).collect();
        let output = self.bytes_given(["cat-file", "--batch=%(objectsize)"], names.as_bytes())?;
        let mut rest = &output[..];
        let mut next = || {
            let (header, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
            let size = String::from_utf8_lossy(header).trim_end().parse::<usize>().ok();
            rest = after.get(size.map_or(0, |size| size + 1)..)?;
            Some(after[..size?].to_vec())
        };
        Ok(wanted.iter().map(|_| next()).collect())
    }

    /// Every file that any branch, local or fetched, has ever had in `dir`.
    pub fn ever_added(&self, dir: &Path) -> Result<Vec<String>> {
        let log = [
            "log",
            "--all",
            "--full-history",
            "--no-renames",
            "--no-show-signature",
            "--diff-filter=A",
            "--format=",
            "--name-only",
            "-z",
        ];
        self.list(log.into_iter().chain(["--", &slashed(dir)]))
    }

    /// The last commit of HEAD's that changed the file.
    pub fn last_change(&self, path: &Path) -> Result<Option<String>> {
        Ok(Some(self.line(["rev-list", "-1", "HEAD", "--", &slashed(path)])?).filter(|commit| !commit.is_empty()))
    }

    /// Each path that HEAD has changed since, with whether it was added or deleted. `None` if git lacks the commit.
    pub fn changes_since(&self, commit: &str) -> Result<Option<Vec<(String, bool)>>> {
        let Some(commit) = self.resolve(commit)? else { return Ok(None) };
        let fields = self.list(["diff-tree", "-r", "-z", "--no-renames", "--name-status", &commit, "HEAD"])?;
        Ok(Some(fields.chunks_exact(2).map(|change| (change[1].clone(), change[0] != "M")).collect()))
    }

    /// As far as the log of HEAD goes back.
    pub(super) fn has_had_checked_out(&self, commit: &str) -> Result<bool> {
        Ok(self.line_if_any(["rev-list", "--walk-reflogs", "HEAD"])?.is_some_and(|log| log.contains(commit)))
    }

    /// For a name from a file, which git must not take for an option or a revision.
    pub fn require_branch_name(&self, name: &str) -> Result<()> {
        let is_valid = !name.starts_with('-')
            && self.output(["check-ref-format", &format!("refs/heads/{name}")])?.status.success();
        let invalid = || Kind::Config.error(format!("{name:?} cannot be a branch"), "correct the ticket's `branch`");
        is_valid.then_some(()).ok_or_else(invalid)
    }

    /// What all worktrees of the repository share.
    pub fn common_dir(&self) -> Result<PathBuf> {
        self.path(["rev-parse", "--path-format=absolute", "--git-common-dir"])
    }
}
