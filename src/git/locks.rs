//! Removes the lock files that a git of ours has left by being killed.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Git;
use super::refs::{full_name, saved_refs};
use crate::error::{Context, Result};
use crate::model::spec::Worktree;
use crate::platform::fs::fingerprint;
use crate::platform::process::ProcessHandle;
use crate::platform::process_list;
use crate::store::files;

/// How long a git that may hold a lock is given to finish.
const PATIENCE: Duration = Duration::from_secs(2);

/// Clears the locks of a worktree of ours and of its refs. Nothing of ours may be at work there.
pub fn clear_for(origin: &Git, worktree: &Worktree) -> Result<()> {
    let common = origin.common_dir();
    let mut locks = locks_in(&common.join("worktrees").join(files::file_name(&worktree.root)))?;
    locks.extend(locks_in(&common.join(saved_refs(worktree)))?);
    locks.extend([common.join(full_name(&worktree.branch) + ".lock"), common.join("packed-refs.lock")]);
    clear(locks, &[&origin.dir, &worktree.root])
}

pub(super) fn locks_in(dir: &Path) -> Result<Vec<PathBuf>> {
    Ok(files::list(dir)?.into_iter().filter(|path| path.extension() == Some("lock".as_ref())).collect())
}

/// Removes those of `locks` that outlast every git that is running in `checkouts`. Git's locks name no owner.
pub(super) fn clear(locks: Vec<PathBuf>, checkouts: &[&Path]) -> Result<()> {
    let identify = |lock: &Path| lock.symlink_metadata().ok().map(|metadata| fingerprint(&metadata));
    let found: Vec<_> = locks.into_iter().filter_map(|lock| Some((identify(&lock)?, lock))).collect();
    if found.is_empty() {
        return Ok(());
    }
    for process in process_list::all().iter().filter(|process| process.name == "git") {
        let cwd = process.surroundings().and_then(|(cwd, _)| cwd);
        let is_here = cwd.is_some_and(|cwd| checkouts.iter().any(|checkout| cwd.starts_with(checkout)));
        let is_daemon = process.has_arg("fsmonitor--daemon");
        if is_here && !is_daemon && ProcessHandle::open(process.pid).is_ok_and(|git| !git.exits_within(PATIENCE)) {
            return Ok(());
        }
    }
    for (_, lock) in found.iter().filter(|(before, lock)| identify(lock).as_ref() == Some(before)) {
        files::if_present(fs::remove_file(lock)).at("remove", lock)?;
    }
    Ok(())
}
