//! Reads the repository's history and its other branches: logs, diffs and files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Git, slashed, split};
use crate::error::Result;
use crate::model::object_id::{CommitId, Range};
use crate::text;

/// A commit, and its message.
pub struct LoggedCommit {
    pub commit: CommitId,
    pub message: String,
}

/// Which part of a diff is wanted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DiffOptions {
    /// Only the files, and how much each changed.
    pub stat: bool,
    /// Git's pathspecs, from the root. With none, it is of every file.
    #[serde(default)]
    pub paths: Vec<String>,
}

impl DiffOptions {
    /// The summary of every file, as from `--stat`.
    pub const STAT: Self = Self { stat: true, paths: Vec::new() };
    /// The full patch of every file.
    pub const PATCH: Self = Self { stat: false, paths: Vec::new() };

    /// Returns git's option for this format.
    pub(super) fn format(&self) -> &'static str {
        if self.stat { "--stat" } else { "--patch" }
    }

    /// Returns the paths for the repository at `within`, or `None` if none of them is about it.
    pub(super) fn paths_in(&self, within: &Path) -> Option<Vec<String>> {
        if self.paths.is_empty() || self.paths.iter().any(|path| within.starts_with(path)) {
            return Some(Vec::new());
        }
        let inside = self.paths.iter().filter_map(|path| Path::new(path).strip_prefix(within).ok());
        Some(Vec::from_iter(inside.map(slashed))).filter(|paths| !paths.is_empty())
    }
}

impl Git {
    /// Lists the commits of `revisions` whose messages hold `words`, oldest first.
    pub fn log(&self, revisions: &str, words: &str) -> Result<Vec<LoggedCommit>> {
        let log = [
            "log",
            "-z",
            "--reverse",
            "--no-show-signature",
            "--format=%H %B",
            "--fixed-strings",
            "-i",
        ];
        let entries =
            self.list(log.into_iter().chain([&format!("--grep={words}"), revisions, "--"]))?;
        let parse = |(commit, message): (&str, &str)| LoggedCommit {
            commit: CommitId::new(commit),
            message: message.into(),
        };
        Ok(entries.iter().filter_map(|entry| entry.split_once(' ')).map(parse).collect())
    }

    /// Returns a commit's whole message.
    pub fn message_of(&self, commit: &CommitId) -> Result<String> {
        self.line(["log", "-1", "--no-show-signature", "--format=%B", commit, "--"])
    }

    /// Returns the first `limit` bytes of what `git diff` prints for a range, whatever the user's
    /// settings for it. The files under `left_out` are left out.
    pub fn diff(
        &self,
        range: &str,
        options: &DiffOptions,
        left_out: &[PathBuf],
        limit: u64,
    ) -> Result<Vec<u8>> {
        let plain = [
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            "--no-relative",
            "--src-prefix=a/",
            "--dst-prefix=b/",
        ];
        let what = ["--find-renames", options.format(), "--end-of-options", range, "--"];
        let excluded = left_out.iter().map(|path| format!(":(exclude,literal){}", slashed(path)));
        let paths = options.paths.iter().cloned().chain(excluded);
        self.first_bytes(
            ["diff"].into_iter().chain(plain).chain(what).map(String::from).chain(paths),
            limit,
        )
    }

    /// Returns a digest of each file that a range changes, as it was before and after. Two ranges
    /// with the same digest are the same work. The files under `left_out` are left out.
    pub fn digest_of_changes(
        &self,
        Range { base, tip }: &Range,
        left_out: &[PathBuf],
    ) -> Result<String> {
        let fields = split(&self.diff_tree(&["--raw", base, tip])?);
        let counts =
            |[_, path]: &&[String; 2]| !left_out.iter().any(|own| Path::new(path).starts_with(own));
        Ok(text::sha256(
            Vec::from_iter(fields.as_chunks().0.iter().filter(counts).flatten().cloned())
                .join("\0"),
        ))
    }

    /// Lists the ignored files and folders in this checkout.
    pub fn ignored(&self) -> Result<Vec<String>> {
        self.list(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
    }

    /// Lists the local branches that have commits which HEAD lacks.
    pub fn unmerged_branches(&self) -> Result<Vec<String>> {
        if self.commit("HEAD")?.is_none() {
            return Ok(Vec::new());
        }
        let listed = self.line([
            "for-each-ref",
            "--no-merged=HEAD",
            "--format=%(refname:lstrip=2)",
            "refs/heads",
        ])?;
        Ok(listed.lines().map(Into::into).collect())
    }

    /// Reads each of these files, given by its branch and its path from the root, with one process.
    /// A missing file is `None`.
    pub fn files_on(&self, wanted: &[(&str, PathBuf)]) -> Result<Vec<Option<Vec<u8>>>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let names: String = wanted
            .iter()
            .map(|(branch, path)| format!("refs/heads/{branch}:{}\n", slashed(path)))
            .collect();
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

    /// Lists every file that any branch, local or fetched, has ever had in `dir`.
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
        self.reading_worktrees(|| self.list(log.into_iter().chain(["--", &slashed(dir)])))
    }

    /// Returns the last commit under HEAD that changed the file.
    pub fn last_change(&self, path: &Path) -> Result<Option<String>> {
        Ok(Some(self.line(["rev-list", "-1", "HEAD", "--", &slashed(path)])?)
            .filter(|commit| !commit.is_empty()))
    }

    /// Lists each path that HEAD has changed since `commit`, with whether it was added or deleted.
    /// Returns `None` if git lacks the commit.
    pub fn changes_since(&self, commit: &str) -> Result<Option<Vec<(String, bool)>>> {
        let Some(commit) = self.commit(commit)? else { return Ok(None) };
        let fields = split(&self.diff_tree(&["--name-status", &commit, "HEAD"])?);
        Ok(Some(
            fields.chunks_exact(2).map(|change| (change[1].clone(), change[0] != "M")).collect(),
        ))
    }

    /// Returns whether HEAD has been at the commit, as far as its reflog goes back.
    pub(super) fn has_had_checked_out(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.line(["rev-list", "--walk-reflogs", "HEAD"])?.contains(&**commit))
    }
}
