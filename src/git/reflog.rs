//! Reads where a ref has been, which for the stash is its list of entries.

use super::{Git, split};
use crate::error::Result;
use crate::model::object_id::CommitId;

/// One move of a ref.
pub struct ReflogEntry {
    pub commit: CommitId,
    /// In seconds since 1970.
    pub time: u64,
    /// Such as `checkout: moving from main to topic`, or `WIP on main: …`.
    pub subject: String,
}

impl Git {
    /// Lists the moves of a ref, newest first, or returns `None` if there is no such ref.
    pub fn reflog(&self, name: &str) -> Result<Option<Vec<ReflogEntry>>> {
        if self.commit(name)?.is_none() {
            return Ok(None);
        }
        let log = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "-z",
            "--date=unix",
            "--format=%H %gd %gs",
            name,
            "--",
        ];
        let parse = |entry: &String| {
            let (commit, rest) = entry.split_once(' ')?;
            let (time, subject) = rest.split_once("@{")?.1.split_once("} ")?;
            Some(ReflogEntry {
                commit: CommitId::new(commit),
                time: time.parse().ok()?,
                subject: subject.into(),
            })
        };
        Ok(Some(split(&self.bytes(log)?).iter().filter_map(parse).collect()))
    }

    /// Returns whether `git stash` would find something to save under these pathspecs, or anywhere
    /// if there are none.
    pub fn has_changes(&self, pathspecs: &[&str], with_untracked: bool) -> Result<bool> {
        let untracked =
            if with_untracked { "--untracked-files=normal" } else { "--untracked-files=no" };
        let status = ["status", "--porcelain", "--ignore-submodules=all", untracked, "--"];
        Ok(!self.first_bytes(status.iter().chain(pathspecs), 1)?.is_empty())
    }

    /// Returns whether the index has any of these files.
    pub fn tracks_any(&self, paths: &[&str]) -> Result<bool> {
        Ok(!paths.is_empty()
            && !self.first_bytes(["ls-files", "--"].iter().chain(paths), 1)?.is_empty())
    }
}
