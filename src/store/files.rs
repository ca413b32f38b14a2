//! Every write to the state directory goes through here, so that a test can fail any one of them.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::testing::point;

pub fn create_dir(dir: &Path) -> Result<()> {
    point("file.mkdir").and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(dir)).at("create", dir)
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    point("file.write").and_then(|()| fs::write(path, content)).at("write", path)
}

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

pub fn sync_data(file: &File) -> io::Result<()> {
    point("file.sync")?;
    file.sync_data()
}

/// Makes a file's content, or a directory's entries, survive a power cut.
pub fn sync(path: &Path) -> Result<()> {
    point("file.sync").and_then(|()| File::open(path)?.sync_all()).at("sync", path)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    point("file.rename")?;
    fs::rename(from, to)
}

/// A file that exists only to be locked. It is never deleted or replaced while it matters.
pub fn lock_file(path: &Path) -> Result<File> {
    File::options().append(true).create(true).open(path).at("open", path)
}

/// Whether `path` still names the file that was opened, which may have been removed while we waited for its lock.
pub fn still_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    fs::metadata(path).map(identity).is_ok_and(|there| file.metadata().map(identity).is_ok_and(|own| own == there))
}

/// Sorted, without hidden entries. A missing directory is empty.
pub fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let Some(entries) = if_present(fs::read_dir(dir)).at("read", dir)? else { return Ok(Vec::new()) };
    let visible = entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
