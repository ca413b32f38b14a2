//! Files on Unix.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{
    DirBuilderExt, FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt,
};
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{O_ACCMODE, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, O_WRONLY};

use crate::platform::fs::Lock;

/// The file that is always empty.
pub const NULL_DEVICE: &str = "/dev/null";

/// Creates a directory with its parents, for this user alone.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Deletes a directory with all that is in it.
pub fn remove_tree(dir: &Path) -> io::Result<()> {
    std::fs::remove_dir_all(dir)
}

/// Lets the user run a file.
pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

/// Makes a symbolic link.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Returns whether `path` still names the file that was opened, which may have been removed while
/// we waited for its lock.
pub fn still_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), fs::metadata(path)) {
        (Ok(opened), Ok(named)) => opened.dev() == named.dev() && opened.ino() == named.ino(),
        _ => false,
    }
}

/// Fills `buffer` from a position in the file.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Opens what someone else may have put there, if it is a plain file. A link is not followed, nor a
/// pipe waited on.
pub fn open_plain_file(path: &Path) -> Option<File> {
    let file = File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

/// Returns a text that changes whenever the file does, even if its time of modification is set
/// back.
pub fn fingerprint(metadata: &Metadata) -> String {
    format!("{} {} {}.{}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

/// Returns whether the file is a block device.
pub fn is_disk(metadata: &Metadata) -> bool {
    metadata.file_type().is_block_device()
}

/// Converts a path as a program printed it.
pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// Returns the folder in which programs keep their state.
pub fn state_dir() -> Option<PathBuf> {
    dirs::state_dir().or_else(|| Some(dirs::home_dir()?.join(".local/state")))
}

/// Makes a file's content, or a directory's entries, survive a power cut.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Frees a directory's name, even if files in it are open.
pub fn move_dir(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Makes `alias` show the files of `target`, which starts at the directory that `alias` is in.
/// Programs that are running from it go on.
pub fn point_at(alias: &Path, target: &Path) -> io::Result<()> {
    let draft = alias.with_file_name(format!(".{}", uuid::Uuid::new_v4()));
    symlink(target, &draft)?;
    fs::rename(&draft, alias)
}

/// Returns the path to open in order to lock a directory.
pub fn lock_path_of_dir(dir: &Path) -> io::Result<PathBuf> {
    Ok(dir.into())
}

/// Takes a lock, or fails at once if it is held.
pub fn try_lock(file: &File, lock: Lock) -> Result<(), TryLockError> {
    debug_assert!(
        suits_nfs(file, lock),
        "NFS would refuse this lock, for the way that its file was opened"
    );
    match lock {
        Lock::Exclusive => file.try_lock(),
        Lock::Shared => file.try_lock_shared(),
    }
}

/// Returns whether the file is open for what NFS asks: writing for an exclusive lock, and reading
/// for a shared one. A directory's lock never reaches the server.
fn suits_nfs(file: &File, lock: Lock) -> bool {
    let unsuited = if matches!(lock, Lock::Exclusive) { O_RDONLY } else { O_WRONLY };
    fcntl(file, FcntlArg::F_GETFL).is_ok_and(|flags| flags & O_ACCMODE != unsuited)
        || file.metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// Takes a lock, and blocks for as long as that takes.
pub fn wait_for_lock(file: &File, lock: Lock) -> io::Result<()> {
    match lock {
        Lock::Exclusive => file.lock(),
        Lock::Shared => file.lock_shared(),
    }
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
        assert_eq!(
            [plain, link, pipe].map(|path| open_plain_file(&path).is_some()),
            [true, false, false]
        );
    }
}
