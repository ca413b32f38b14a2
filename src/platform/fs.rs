//! Files: permissions, identity, links and locks.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::mpsc;
use std::time::Duration;

pub use super::os::fs::*;

/// Whether a lock keeps out everyone, or only those who want it for themselves.
#[derive(Clone, Copy)]
pub enum Lock {
    Exclusive,
    Shared,
}

/// Returns the file, locked, or gives up after `limit` with [`io::ErrorKind::TimedOut`]. It must be
/// open for reading.
///
/// The lock keeps nobody from reading or writing, which on Windows the standard library's would.
pub fn lock_within(file: File, lock: Lock, limit: Duration) -> io::Result<File> {
    match try_lock(&file, lock) {
        Ok(()) => return Ok(file),
        Err(TryLockError::Error(error)) => return Err(error),
        Err(TryLockError::WouldBlock) => {}
    }
    // The system's own wait has no limit. A thread that gets the lock too late drops it at once.
    let (sender, locked) = mpsc::sync_channel(0);
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        drop(sender.send(wait_for_lock(&file, lock).map(|()| file)));
    })?;
    locked.recv_timeout(limit).unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    #[test]
    fn a_wait_for_a_lock_ends_and_leaves_the_lock_free() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lock = |limit| lock_within(file.reopen().unwrap(), Lock::Exclusive, limit);
        let held = lock(Duration::ZERO).unwrap();
        assert_eq!(lock(Duration::from_millis(20)).unwrap_err().kind(), io::ErrorKind::TimedOut);
        drop(held);
        lock(Duration::from_secs(60)).unwrap();
    }

    #[test]
    fn a_locked_file_can_be_read_and_written_through_another_handle() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let held = lock_within(file.reopen().unwrap(), Lock::Exclusive, Duration::ZERO).unwrap();
        fs::write(file.path(), "one two").unwrap();
        let mut word = [0; 3];
        read_exact_at(&held, &mut word, 4).unwrap();
        assert_eq!(&word, b"two");
        assert_eq!(
            read_exact_at(&held, &mut word, 5).unwrap_err().kind(),
            io::ErrorKind::UnexpectedEof
        );
        assert!(matches!(file.as_file().try_lock_shared(), Err(TryLockError::WouldBlock)));
    }

    #[test]
    fn a_directory_with_an_open_file_can_give_way_to_a_namesake() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("worker");
        let journal = dir.join("journal");
        let create = || create_private_dir(&dir).and_then(|()| fs::write(&journal, "")).unwrap();
        create();
        [&dir, &journal].into_iter().try_for_each(|path| sync(path)).unwrap();
        let open = File::open(&journal).unwrap();
        assert!(still_at(&open, &journal));
        move_dir(&dir, &root.path().join("trash")).unwrap();
        assert!(!dir.exists());
        create();
        assert!(!still_at(&open, &journal));
    }

    #[test]
    fn an_alias_shows_the_files_of_its_newest_target_alone() {
        let root = tempfile::tempdir().unwrap();
        let alias = root.path().join("current");
        for build in ["old", "new"] {
            let plugins = root.path().join(build).join("plugins");
            create_private_dir(&plugins).unwrap();
            fs::write(plugins.join("shared"), build).unwrap();
            fs::write(plugins.join(build), "").unwrap();
            point_at(&alias, Path::new(build)).unwrap();
        }
        assert_eq!(fs::read_to_string(alias.join("plugins/shared")).unwrap(), "new");
        assert_eq!(
            ["old", "new"].map(|name| alias.join("plugins").join(name).exists()),
            [false, true]
        );
        assert_eq!(fs::read_to_string(root.path().join("old/plugins/shared")).unwrap(), "old");
    }

    #[test]
    fn a_directory_is_locked_by_one_at_a_time() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("session");
        create_private_dir(&dir).unwrap();
        let open = || File::open(lock_path_of_dir(&dir).unwrap()).unwrap();
        let _held = lock_within(open(), Lock::Exclusive, Duration::ZERO).unwrap();
        assert!(matches!(try_lock(&open(), Lock::Shared), Err(TryLockError::WouldBlock)));
    }

    #[test]
    fn a_private_directory_may_have_a_long_path() {
        let root = tempfile::tempdir().unwrap();
        let dir =
            (0..12).fold(root.path().to_owned(), |dir, _| dir.join("a folder with a long name é"));
        create_private_dir(&dir).unwrap();
        create_private_dir(&dir).unwrap();
        fs::write(dir.join("file"), "").unwrap();
        assert!(crate::platform::socket::is_private(&dir).unwrap());
    }
}
