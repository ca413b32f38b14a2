//! Updates the refs that a confined worker's own git cannot write.
//!
//! Git changes a ref by making a lock file beside it, so whoever may move one branch may move its
//! neighbours. A confined worker is therefore on a detached HEAD, which is its worktree's alone,
//! and its branch follows.

use std::fs;
use std::path::Path;

use super::checkout::git_dir_of;
use super::{Git, RepoPrograms};
use crate::error::Result;
use crate::model::spec::Worktree;

/// Takes a worktree off its branch, if it is on one.
pub fn detach(worktree: &Worktree, programs: RepoPrograms) -> Result<()> {
    if fs::read(git_dir_of(&worktree.root).join("HEAD")).is_ok_and(|head| head.starts_with(b"ref:"))
    {
        Git::at(&worktree.root, programs)?.without_hooks().bytes([
            "update-ref",
            "--no-deref",
            "HEAD",
            "HEAD",
        ])?;
    }
    Ok(())
}

/// Moves a worktree's branch to its detached HEAD, unless a person has taken the branch up
/// elsewhere.
pub fn update_branch(worktree: &Worktree, programs: RepoPrograms) -> Result<()> {
    forget_finished_picks(&worktree.root);
    let own = Git::at(&worktree.root, programs)?.without_hooks();
    let ([Some(branch)], Some(head)) = (own.branches([&worktree.branch])?, own.commit("HEAD")?)
    else {
        return Ok(());
    };
    let is_behind = branch.commit != head && branch.checkout.is_none() && own.branch()?.is_none();
    if is_behind
        && (own.is_ancestor(&branch.commit, &head)? || own.has_had_checked_out(&branch.commit)?)
    {
        own.move_branch(&worktree.branch, Some(&branch.commit), &head, "follow the worker")?;
    }
    Ok(())
}

/// Deletes the mark of a cherry-pick, a revert or a rebase that is over, and that would block the
/// next merge.
///
/// Git deletes it only under the lock of all packed refs, which a confined process cannot take. It
/// does delete the message that goes with it.
pub fn forget_finished_picks(root: &Path) {
    let git_dir = git_dir_of(root);
    if !git_dir.join("MERGE_MSG").exists() {
        for mark in ["CHERRY_PICK_HEAD", "REVERT_HEAD"] {
            fs::remove_file(git_dir.join(mark)).ok();
        }
    }
}
