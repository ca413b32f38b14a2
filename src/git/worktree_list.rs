//! Keeps our git commands from reading a repository's list of worktrees while one of ours changes
//! it.
//!
//! Git writes and deletes the record of a worktree file by file, under no lock. A command that
//! reads all the records dies if it meets half of one. Those that do are `worktree`, `branch`,
//! `fetch`, a `checkout` of a branch, `log --all`, and `for-each-ref` with `%(worktreepath)`.

use std::fs::File;
use std::path::PathBuf;

use super::Git;
use crate::error::Result;
use crate::platform::fs::Lock;
use crate::store::files;

/// An empty file in the folder that the worktrees share. Its name does not end in `.lock`, which
/// would mark it as left behind by a git that was killed.
const LOCK_FILE: &str = "multi-harness-worktrees";

impl Git {
    /// Calls `read` while no worktree is added or removed.
    pub(super) fn reading_worktrees<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let path = self.worktrees_lock();
        // A sandboxed caller may be unable to write there.
        let file = files::lock_file(&path).or_else(|_| File::open(&path)).ok();
        let lock = |file| files::lock_as(file, &path, Lock::Shared, self.limit);
        let _held = file.map(lock).transpose()?;
        read()
    }

    /// Calls `change` while nothing else reads the list or changes it. It must be quick.
    pub(super) fn changing_worktrees<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let path = self.worktrees_lock();
        let _held = files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, self.limit)?;
        change()
    }

    /// Lists the fields that `git worktree list --porcelain` prints. An empty one ends a record.
    pub(super) fn worktree_records(&self) -> Result<Vec<String>> {
        self.reading_worktrees(|| self.list(["worktree", "list", "--porcelain", "-z"]))
    }

    fn worktrees_lock(&self) -> PathBuf {
        self.at_root().0.common_dir().join(LOCK_FILE)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::error::Kind;
    use crate::git::{RepoPrograms, worktree};

    #[test]
    fn half_a_record_is_never_read_and_none_is_written_under_a_reader() {
        let dir = tempfile::tempdir().unwrap();
        let git = Git::at(dir.path(), RepoPrograms::Run).unwrap();
        let git = git.set(&["user.name=a", "user.email=a@example.invalid", "commit.gpgSign=false"]);
        git.bytes(["init", "-qb", "main"]).unwrap();
        git.bytes(["commit", "--allow-empty", "-m", "a"]).unwrap();
        let (head, root) = (git.head().unwrap(), dir.path().join("w"));
        let impatient = Git { limit: Duration::from_millis(20), ..git.clone() };
        let waits = |result: Result<()>| result.unwrap_err().kind == Kind::Conflict;

        let write_under_a_reader = || {
            assert!(waits(worktree::add(&impatient, &root, &head, &["--detach"]).map(drop)));
            assert!(waits(worktree::remove_checkout(&impatient, &root)));
            git.worktree_records()
        };
        git.reading_worktrees(write_under_a_reader).unwrap();

        worktree::add(&git, &root, &head, &["--detach"]).unwrap();
        let read_under_a_writer = || {
            files::write(&dir.path().join(".git/worktrees/w/commondir"), "")?;
            assert!(git.bytes(["worktree", "list"]).is_err());
            assert!(waits(impatient.worktree_records().map(drop)));
            assert!(waits(impatient.branches(["main"]).map(drop)));
            assert!(waits(impatient.ever_added("a".as_ref()).map(drop)));
            Ok(())
        };
        git.changing_worktrees(read_under_a_writer).unwrap();
    }
}
