//! The lock by which the checks of one repository take turns, so that none meets another's server
//! or database.
//!
//! No other lock is waited for under it, so it is part of no cycle with the landing's or the clean
//! checkout's. A check may itself run multi-harness. The checks that this starts know the holder's
//! token from their environment, and take turns among themselves under a lock one level down.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use uuid::Uuid;

use crate::error::{ErrorContext, Result};
use crate::git::checkout::common_dir_of;
use crate::platform::env;
use crate::platform::fs::{Lock, try_lock};
use crate::platform::paths::canonical;
use crate::store::{Home, files};
use crate::text;

/// One process's handle on a repository's check lock.
pub struct CheckLock {
    path: PathBuf,
    /// The tokens of the checks that this process runs under, with spaces between them.
    inherited: String,
    token: String,
}

impl CheckLock {
    /// Returns the lock of the repository that `dir` is in, which all its checkouts share.
    pub fn of(home: &Home, dir: &Path) -> Self {
        let root = dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(dir);
        let repository = canonical(common_dir_of(root)).unwrap_or(root.into());
        Self {
            path: home
                .root()
                .join("checking")
                .join(text::sha256(repository.as_os_str().as_encoded_bytes())),
            inherited: std::env::var(env::CHECK_LOCK).unwrap_or_default(),
            token: Uuid::new_v4().simple().to_string(),
        }
    }

    /// Returns the variable for what runs under the lock.
    pub fn variable(&self) -> (&'static str, String) {
        (env::CHECK_LOCK, format!("{} {}", self.inherited, self.token).trim_start().into())
    }

    /// Waits for the lock, and holds it until the file is dropped. If there is a wait, `is_waiting`
    /// is told of its start and its end. It needs no limit, since each holder's checks have one.
    pub fn acquire(&self, is_waiting: impl Fn(bool)) -> Result<File> {
        files::create_dir(self.path.parent().unwrap_or(&self.path))?;
        let mut path = self.path.clone();
        let held = loop {
            let file = files::lock_file(&path)?;
            if try_lock(&file, Lock::Exclusive).is_ok() {
                break file;
            }
            let holder = fs::read_to_string(&path).at("read", &path)?;
            if holder.is_empty() || !self.inherited.contains(&holder) {
                is_waiting(true);
                let file = files::lock_as(file, &path, Lock::Exclusive, Duration::MAX)?;
                is_waiting(false);
                break file;
            }
            path.as_mut_os_string().push("+");
        };
        files::write(&path, &self.token).map(|()| held)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_check_waits_for_another_and_not_for_the_one_that_started_it() {
        let dir = tempfile::tempdir().unwrap();
        let lock = || CheckLock::of(&Home::at(dir.path().into()), dir.path());
        let under = |outer: &CheckLock| CheckLock { inherited: outer.variable().1, ..lock() };
        let at_once = |lock: &CheckLock| lock.acquire(|_| panic!("it waits")).unwrap();
        let outer = lock();
        let (inner, held) = (under(&outer), at_once(&outer));
        let inner_held = at_once(&inner);
        drop(at_once(&under(&inner)));

        for (rival, holder) in [(under(&outer), inner_held), (lock(), held)] {
            let (tell, told) = mpsc::channel();
            let rival = std::thread::spawn(move || {
                rival.acquire(|waits| tell.send(waits).unwrap()).map(drop)
            });
            assert_eq!((told.recv(), told.try_recv().ok()), (Ok(true), None));
            drop(holder);
            assert_eq!((rival.join().unwrap(), told.recv()), (Ok(()), Ok(false)));
        }
    }
}
