//! Removes the lock files that one of our git processes left behind when it was killed.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Git;
use super::baseline::fingerprint_at;
use super::refs::{full_name, saved_refs, scratch_branch};
use crate::error::{ErrorContext, Result};
use crate::model::spec::Worktree;
use crate::platform::paths::canonical;
use crate::platform::process::ProcessHandle;
use crate::platform::process_list;
use crate::store::files;

/// How long a git that may hold a lock is given to finish.
const PATIENCE: Duration = Duration::from_secs(2);
/// Commands that take no lock, and may stay open for hours in a pager or an editor.
const READERS: [&str; 6] = ["log", "show", "blame", "diff", "cat-file", "fsmonitor--daemon"];

/// Clears the locks of a worktree of ours and of its refs. Nothing of ours may be at work there.
pub fn clear_for(origin: &Git, worktree: &Worktree) -> Result<()> {
    let common = origin.common_dir();
    let mut locks = locks_in(&common.join("worktrees").join(files::file_name(&worktree.root)))?;
    locks.extend(locks_in(&common.join(saved_refs(worktree)))?);
    let refs = [full_name(&worktree.branch), scratch_branch(worktree), "packed-refs".into()];
    locks.extend(refs.map(|name| common.join(name + ".lock")));
    clear(locks, origin)
}

/// Lists the `.lock` files in `dir`.
pub(super) fn locks_in(dir: &Path) -> Result<Vec<PathBuf>> {
    Ok(files::list(dir)?
        .into_iter()
        .filter(|path| path.extension() == Some("lock".as_ref()))
        .collect())
}

/// Removes those of `locks` that still exist once every git now running in the repository has
/// ended. Git's locks name no owner, so there is no other way to tell.
pub(super) fn clear(locks: Vec<PathBuf>, repository: &Git) -> Result<()> {
    let mut found: Vec<_> = locks.into_iter().map(|lock| (fingerprint_at(&lock), lock)).collect();
    found.retain(|(fingerprint, _)| !fingerprint.is_empty());
    if found.is_empty() {
        return Ok(());
    }
    let common = canonical(repository.common_dir()).ok();
    let is_here = |cwd: PathBuf| {
        let root = cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&cwd);
        canonical(Git { dir: root.into(), ..repository.clone() }.common_dir()).ok() == common
    };
    let all = process_list::all();
    for git in all.iter().filter(|process| {
        process.name == "git" && !READERS.iter().any(|verb| process.has_arg(verb))
    }) {
        let may_hold = git.surroundings().and_then(|(cwd, _)| cwd).is_some_and(is_here);
        if may_hold && ProcessHandle::open(git.pid).is_ok_and(|git| !git.exits_within(PATIENCE)) {
            return Ok(());
        }
    }
    for (_, lock) in found.iter().filter(|(before, lock)| fingerprint_at(lock) == *before) {
        files::if_present(fs::remove_file(lock)).at("remove", lock)?;
    }
    Ok(())
}
