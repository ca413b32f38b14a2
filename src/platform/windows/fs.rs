//! Files on Windows.

use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::os::windows::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};

use same_file::{Handle, is_same_file};
use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::{
    CreateDirectoryW, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::handle::{check, is_code, wide};
use super::security;
use crate::platform::fs::Lock;

/// The file that is always empty.
pub const NULL_DEVICE: &str = "NUL";
/// The high half of the offset of the one byte that we lock. A locked byte cannot be read, and no
/// file reaches this one.
const BEYOND_CONTENT: u32 = 1 << 30;
const MIRROR_LOCK: &str = ".lock";

/// Creates a directory with its parents, for this user alone.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    let dir = std::path::absolute(dir)?;
    let Some(parent) = dir.parent().filter(|_| !dir.is_dir()) else { return Ok(()) };
    create_private_dir(parent)?;
    let long = wide(verbatim(&dir));
    // SAFETY: the path ends in a zero, and the attributes outlive the call.
    let created = security::privately(|attributes| {
        check(unsafe { CreateDirectoryW(long.as_ptr(), attributes) })
    });
    if dir.is_dir() { Ok(()) } else { created }
}

/// Returns an absolute path in the form in which it may have more than 260 characters.
fn verbatim(path: &Path) -> String {
    let path = path.to_string_lossy();
    match path.strip_prefix(r"\\") {
        Some(rest) if rest.starts_with(['?', '.']) => path.into(),
        Some(share) => format!(r"\\?\UNC\{share}"),
        None => format!(r"\\?\{path}"),
    }
}

/// Deletes a directory with all that is in it. Git's objects are read-only, and not every volume
/// lets such a file be deleted.
pub fn remove_tree(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_writable(dir).and_then(|()| fs::remove_dir_all(dir))
        }
        removed => removed,
    }
}

#[expect(clippy::permissions_set_readonly_false, reason = "that warning is about Unix")]
fn make_writable(path: &Path) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    let mut permissions = metadata.permissions();
    if metadata.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| make_writable(&entry?.path()))?;
    } else if metadata.is_file() && permissions.readonly() {
        permissions.set_readonly(false);
        fs::set_permissions(path, permissions)?;
    }
    Ok(())
}

/// Does nothing, since a file's name decides here whether it can be run.
pub fn make_executable(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// Makes a symbolic link. That takes a right that few users have, so the product makes none here.
#[cfg(test)]
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if target.as_ref().is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

/// Returns whether `path` still names the file that was opened, which may have been removed while
/// we waited for its lock.
pub fn still_at(file: &File, path: &Path) -> bool {
    match (file.try_clone().and_then(Handle::from_file), Handle::from_path(path)) {
        (Ok(opened), Ok(named)) => opened == named,
        _ => false,
    }
}

/// Fills `buffer` from a position in the file. It also moves the file's own position.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.seek_read(&mut buffer[filled..], offset + filled as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => filled += count,
        }
    }
    Ok(())
}

/// Opens what someone else may have put there, if it is a plain file. A link is not followed.
pub fn open_plain_file(path: &Path) -> Option<File> {
    let file =
        File::options().read(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

/// Returns a text that changes whenever the file does, unless its size stays and its times are set
/// back.
pub fn fingerprint(metadata: &Metadata) -> String {
    format!("{} {} {}", metadata.creation_time(), metadata.len(), metadata.last_write_time())
}

/// Returns `false`: a disk has no metadata here, and is known by its name.
pub fn is_disk(_metadata: &Metadata) -> bool {
    false
}

/// Converts a path as a program printed it, which git does in UTF-8.
pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Returns the folder in which programs keep their state.
pub fn state_dir() -> Option<PathBuf> {
    std::env::var_os("LOCALAPPDATA")
        .filter(|dir| !dir.is_empty())
        .map(PathBuf::from)
        .or_else(dirs::data_local_dir)
}

/// Makes a file's content, or a directory's entries, survive a power cut.
pub fn sync(path: &Path) -> io::Result<()> {
    let synced = File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    let synced = synced.and_then(|file| file.sync_all());
    // Not every file system can flush a directory.
    if path.is_dir() { Ok(()) } else { synced }
}

/// Frees a directory's name, even if files in it are open. Windows then refuses to move it, but
/// moves each of them.
pub fn move_dir(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if is_in_use(&error) && from.is_dir() => move_entries(from, to),
        moved => moved,
    }
}

fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    create_private_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        move_dir(&from.join(&name), &to.join(&name))?;
    }
    fs::remove_dir(from)
}

fn is_in_use(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied || is_code(error, ERROR_SHARING_VIOLATION)
}

/// Makes `alias` show the files of `target`, which starts at the directory that `alias` is in.
/// Programs that are running from it go on. Here it is a directory of hard links, which need no
/// special right.
pub fn point_at(alias: &Path, target: &Path) -> io::Result<()> {
    create_private_dir(alias)?;
    let one_at_a_time =
        File::options().read(true).append(true).create(true).open(alias.join(MIRROR_LOCK))?;
    wait_for_lock(&one_at_a_time, Lock::Exclusive)?;
    mirror(&alias.with_file_name("").join(target), alias)
}

fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    create_private_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            mirror(&entry.path(), &copy)?;
        } else if !is_same_file(entry.path(), &copy).unwrap_or(false) {
            replace_with_link(&entry.path(), &copy)?;
        }
    }
    let is_stale = |entry: &fs::DirEntry| {
        entry.file_name() != MIRROR_LOCK && !from.join(entry.file_name()).exists()
    };
    for entry in fs::read_dir(to)?.flatten().filter(is_stale) {
        // What is still running goes next time.
        drop(fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())));
    }
    Ok(())
}

/// Replaces a file with a hard link. A program that is running cannot be overwritten, but can be
/// renamed.
fn replace_with_link(file: &Path, link: &Path) -> io::Result<()> {
    let hidden = || link.with_file_name(format!(".{}", uuid::Uuid::new_v4()));
    let draft = hidden();
    fs::hard_link(file, &draft).or_else(|_| fs::copy(file, &draft).map(drop))?;
    match fs::rename(&draft, link) {
        Err(error) if is_in_use(&error) => {
            fs::rename(link, hidden()).and_then(|()| fs::rename(&draft, link))
        }
        replaced => replaced,
    }
}

/// Returns the path to open in order to lock a directory: a hidden file beside it, since it cannot
/// be locked itself.
pub fn lock_path_of_dir(dir: &Path) -> io::Result<PathBuf> {
    let path =
        dir.with_file_name(format!(".{}.lock", dir.file_name().unwrap_or_default().display()));
    File::options().append(true).create(true).open(&path)?;
    Ok(path)
}

/// Takes a lock, or fails at once if it is held.
pub fn try_lock(file: &File, lock: Lock) -> Result<(), TryLockError> {
    match lock_one_byte(file, lock, LOCKFILE_FAIL_IMMEDIATELY) {
        Err(error) if is_code(&error, ERROR_LOCK_VIOLATION) => Err(TryLockError::WouldBlock),
        locked => locked.map_err(TryLockError::Error),
    }
}

/// Takes a lock, and blocks for as long as that takes.
pub fn wait_for_lock(file: &File, lock: Lock) -> io::Result<()> {
    lock_one_byte(file, lock, 0)
}

fn lock_one_byte(file: &File, lock: Lock, flags: u32) -> io::Result<()> {
    let flags = match lock {
        Lock::Exclusive => flags | LOCKFILE_EXCLUSIVE_LOCK,
        Lock::Shared => flags,
    };
    let mut position = OVERLAPPED::default();
    position.Anonymous.Anonymous.OffsetHigh = BEYOND_CONTENT;
    // SAFETY: the file is not open for overlapped use, so the call is over when it returns.
    check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut position) })
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_directory_can_be_moved_entry_by_entry_around_an_open_file() {
        let root = tempfile::tempdir().unwrap();
        let [from, to] = ["from", "to"].map(|name| root.path().join(name));
        create_private_dir(&from.join("tasks")).unwrap();
        let _open = File::create(from.join("tasks/answer")).unwrap();
        move_entries(&from, &to).unwrap();
        assert!(!from.exists() && to.join("tasks/answer").exists());
    }

    #[test]
    fn a_program_is_replaced_while_it_runs() {
        let root = tempfile::tempdir().unwrap();
        let [old, new, current] = ["old", "new", "current"].map(|name| root.path().join(name));
        [&old, &new].into_iter().try_for_each(|dir| create_private_dir(dir)).unwrap();
        fs::copy(which::which("node").unwrap(), old.join("x.exe")).unwrap();
        fs::write(new.join("x.exe"), "new").unwrap();
        point_at(&current, "old".as_ref()).unwrap();
        let mut command = Command::new(current.join("x.exe"));
        let mut running =
            command.args(["-e", "process.stdin.resume()"]).stdin(Stdio::piped()).spawn().unwrap();

        point_at(&current, "new".as_ref()).unwrap();
        assert_eq!(fs::read(current.join("x.exe")).unwrap(), b"new");
        assert!(running.wait().unwrap().success());
    }
}
