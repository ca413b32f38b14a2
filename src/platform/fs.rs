//! Files: permissions, identity, links and locks.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

/// The file that is always empty.
pub const NULL_DEVICE: &str = "/dev/null";

/// With its parents, for this user alone.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Whether `path` still names the file that was opened, which may have been removed while we waited for its lock.
pub fn still_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), fs::metadata(path)) {
        (Ok(opened), Ok(named)) => opened.dev() == named.dev() && opened.ino() == named.ino(),
        _ => false,
    }
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Opens what someone else may have put there, if it is a plain file. A link is not followed, nor a pipe waited on.
pub fn open_plain_file(path: &Path) -> Option<File> {
    let file = File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

/// Changes whenever the file does, even if its time of modification is set back.
pub fn fingerprint(metadata: &Metadata) -> String {
    format!("{} {} {}.{}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

pub fn is_disk(metadata: &Metadata) -> bool {
    metadata.file_type().is_block_device()
}

/// A path as a program printed it.
pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// Whether a lock keeps out everyone, or only those who want it for themselves.
#[derive(Clone, Copy)]
pub enum Lock {
    Exclusive,
    Shared,
}

/// Returns the file, locked, or gives up after `limit` with [`io::ErrorKind::TimedOut`].
pub fn lock_within(file: File, lock: Lock, limit: Duration) -> io::Result<File> {
    let attempt = match lock {
        Lock::Exclusive => file.try_lock(),
        Lock::Shared => file.try_lock_shared(),
    };
    match attempt {
        Ok(()) => return Ok(file),
        Err(TryLockError::Error(error)) => return Err(error),
        Err(TryLockError::WouldBlock) => {}
    }
    // The system's own wait has no limit. A thread that gets the lock too late drops it at once.
    let (sender, locked) = mpsc::sync_channel(0);
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        let waited = match lock {
            Lock::Exclusive => file.lock(),
            Lock::Shared => file.lock_shared(),
        };
        drop(sender.send(waited.map(|()| file)));
    })?;
    locked.recv_timeout(limit).unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_pipes_are_no_plain_files() {
        let dir = tempfile::tempdir().unwrap();
        let [plain, link, pipe] = ["plain", "link", "pipe"].map(|name| dir.path().join(name));
        fs::write(&plain, "key").unwrap();
        symlink(&plain, &link).unwrap();
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert_eq!([plain, link, pipe].map(|path| open_plain_file(&path).is_some()), [true, false, false]);
    }

    #[test]
    fn a_wait_for_a_lock_ends_and_leaves_the_lock_free() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lock = |limit| lock_within(file.reopen().unwrap(), Lock::Exclusive, limit);
        let held = lock(Duration::ZERO).unwrap();
        assert_eq!(lock(Duration::from_millis(20)).unwrap_err().kind(), io::ErrorKind::TimedOut);
        drop(held);
        lock(Duration::from_secs(60)).unwrap();
    }
}
