//! File operations on the state directory and on the user's files. A test can make each of the
//! writes here fail.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::error::{ErrorContext, Kind, Result};
use crate::platform::fs::{Lock, create_private_dir, lock_within};
use crate::platform::paths::canonical;
use crate::platform::testing::point;

/// How long to wait for a lock. This is far longer than any change to our own files takes.
pub const LOCK_WITHIN: Duration = Duration::from_secs(60);

/// Creates a directory that only the user can read, with its parents.
pub fn create_dir(dir: &Path) -> Result<()> {
    point("file.mkdir").and_then(|()| create_private_dir(dir)).at("create", dir)
}

/// Writes a whole file.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    point("file.write").and_then(|()| fs::write(path, content)).at("write", path)
}

/// Gives a file new content by a rename, so that it is whole whenever we are killed. It keeps its
/// permissions, and a link to it stays a link.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let path = &canonical(path).unwrap_or(path.into());
    let before = if_present(fs::metadata(path)).at("read", path)?;
    // Such as `/dev/stdout`.
    if before.as_ref().is_some_and(|before| !before.is_file()) {
        return write(path, content);
    }
    // The name is always the same, so what a kill leaves is gone after the next try.
    let draft = path.with_file_name(format!(".{}.multi-harness", file_name(path)));
    let write_draft = || {
        point("file.write")?;
        if_present(fs::remove_file(&draft))?;
        let mut file = File::create_new(&draft)?;
        before.map_or(Ok(()), |before| file.set_permissions(before.permissions()))?;
        file.write_all(content.as_ref())?;
        sync_data(&file)
    };
    write_draft()
        .and_then(|()| rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .at("write", path)
}

/// Appends bytes. A debug build writes them in two halves, so that a test can tear the write.
pub fn append(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    // In two parts where a test is watching, so that it can tear the line.
    if cfg!(debug_assertions) {
        let (start, end) = bytes.split_at(bytes.len() / 2);
        point("file.append")?;
        file.write_all(start)?;
        point("file.append.rest")?;
        return file.write_all(end);
    }
    file.write_all(bytes)
}

/// Flushes a file's content to disk.
pub fn sync_data(file: &File) -> io::Result<()> {
    point("file.sync")?;
    file.sync_data()
}

/// Makes a file's content, or a directory's entries, survive a power cut.
pub fn sync(path: &Path) -> Result<()> {
    point("file.sync").and_then(|()| crate::platform::fs::sync(path)).at("sync", path)
}

/// Renames a file or a directory.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    point("file.rename")?;
    fs::rename(from, to)
}

/// Opens a file for locking or appending, and creates it if need be. A lock file must not be
/// deleted or replaced while its lock matters.
pub fn lock_file(path: &Path) -> Result<File> {
    File::options().read(true).append(true).create(true).open(path).at("open", path)
}

/// Opens a file that exists, for its exclusive lock. NFS gives that only on a file that is open for
/// writing.
pub fn open_to_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

/// Takes the exclusive lock of `file`, which is at `path`, and holds it until the file is dropped.
pub fn lock(file: File, path: &Path) -> Result<File> {
    lock_as(file, path, Lock::Exclusive, LOCK_WITHIN)
}

/// Takes a lock on `file`, which is at `path`, or fails after `limit`.
pub fn lock_as(file: File, path: &Path, lock: Lock, limit: Duration) -> Result<File> {
    match lock_within(file, lock, limit) {
        Err(error) if error.kind() == io::ErrorKind::TimedOut => {
            let cause = format!(
                "{} has been locked for {}",
                path.display(),
                humantime::format_duration(limit)
            );
            Err(Kind::Conflict.error(
                cause,
                "resume or end the multi-harness process that holds it, then try again",
            ))
        }
        locked => locked.at("lock", path),
    }
}

/// Lists a directory, sorted and without hidden entries. A missing directory is empty.
pub fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let Some(entries) = if_present(fs::read_dir(dir)).at("read", dir)? else {
        return Ok(Vec::new());
    };
    let visible =
        entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

/// Returns a file's SHA-256, or `None` if it cannot be read. It holds little of the file in memory.
pub fn digest(path: &Path) -> Option<String> {
    let (mut reader, mut hasher) = (BufReader::new(File::open(path).ok()?), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf().ok()? {
        let length = chunk.len();
        hasher.update(chunk);
        reader.consume(length);
    }
    Some(crate::text::hex(&hasher.finalize()))
}

/// Turns a "not found" error into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Returns the size of all the files in `dir`. It follows no link, and skips what it cannot read.
pub fn size(dir: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(dir).standard_filters(false).build().flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok()).filter(fs::Metadata::is_file);
    files.map(|file| file.len()).sum()
}

/// Returns the time since a file last changed, or zero if that cannot be told.
pub fn age(path: &Path) -> Duration {
    let modified = fs::symlink_metadata(path).and_then(|metadata| metadata.modified());
    modified.ok().and_then(|modified| modified.elapsed().ok()).unwrap_or_default()
}

/// Returns a path's last component, or an empty text if it has none in UTF-8.
pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
