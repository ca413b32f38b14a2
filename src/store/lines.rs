//! A file of JSON objects, one a line, that only grows. A line is there whole or not at all, and
//! ends in the hash that [`chain`]s it to those before.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{chain, files};
use crate::error::{ErrorContext, Result};
use crate::platform::fs::{Lock, read_exact_at, still_at};
use crate::text;

/// The SHA-256 of some files, by their paths from the journal's directory. A line has them as
/// `sealed`.
pub type Seals = BTreeMap<String, String>;

/// The open file. It holds the file's lock until dropped.
pub struct Lines {
    file: File,
    path: PathBuf,
    /// Where the last whole line ends. Anything beyond is torn, and is dropped.
    end: u64,
    torn: bool,
    /// The seals that the next line will carry.
    seals: Seals,
}

impl Lines {
    /// Opens and locks the file. Returns `None` if it has been removed.
    pub fn lock(path: PathBuf) -> Result<Option<Self>> {
        let (opened, lock) = match files::open_to_lock(&path) {
            // A copy that cannot be written is still read.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                ) =>
            {
                (File::open(&path), Lock::Shared)
            }
            opened => (opened, Lock::Exclusive),
        };
        let Some(file) = files::if_present(opened).at("open", &path)? else { return Ok(None) };
        let file = files::lock_as(file, &path, lock, files::LOCK_WITHIN)?;
        if !still_at(&file, &path) {
            return Ok(None);
        }
        let length = file.metadata().at("read", &path)?.len();
        let end = line_start(&file, length).at("read", &path)?;
        Ok(Some(Self { file, path, end, torn: end < length, seals: Seals::new() }))
    }

    /// Returns the file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the offset at which the next line will start.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Reads the lines backwards from the end.
    pub fn newest_first(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        let mut end = self.end;
        std::iter::from_fn(move || {
            let newline = std::mem::take(&mut end).checked_sub(1)?;
            let line = line_start(&self.file, newline).and_then(|start| {
                end = start;
                let mut line = vec![0; (newline - start) as usize];
                read_exact_at(&self.file, &mut line, start).map(|()| line)
            });
            Some(line.at("read", &self.path))
        })
    }

    /// Passes on each line from `offset`, and returns the offset to go on from.
    pub fn read_from(&self, offset: u64, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset)).at("read", &self.path)?;
        for line in BufReader::new(file.take(self.end.saturating_sub(offset))).split(b'\n') {
            each(&line.at("read", &self.path)?)?;
        }
        Ok(self.end)
    }

    /// Passes on each line that is there now, and keeps no writer waiting meanwhile.
    pub fn read_unlocked(mut self, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.file = File::open(&self.path).at("open", &self.path)?;
        self.read_from(0, each).map(drop)
    }

    /// Adds a file's hash to the next line. `path` is relative to the journal's directory. A later
    /// seal of that path replaces this one.
    pub fn seal(&mut self, path: &str, content: impl AsRef<[u8]>) {
        self.seals.insert(path.into(), text::sha256(content));
    }

    /// Appends a line, or after an error leaves the file as it was. With `must_survive`, the line
    /// is synced to disk.
    pub fn append(&mut self, line: &impl Serialize, must_survive: bool) -> Result<()> {
        let line = self.chained(line)?;
        // Not for appending, since Windows could not then shorten it.
        let mut file = File::options().write(true).open(&self.path).at("write", &self.path)?;
        file.seek(SeekFrom::Start(self.end)).at("write", &self.path)?;
        if self.torn {
            file.set_len(self.end).at("write", &self.path)?;
        }
        let mut written = files::append(&mut file, &line);
        if must_survive {
            written = written.and_then(|()| files::sync_data(&file));
        }
        self.torn = written.is_err() && file.set_len(self.end).is_err();
        written.at("write", &self.path)?;
        self.end += line.len() as u64;
        self.seals.clear();
        Ok(())
    }

    fn chained(&self, object: &impl Serialize) -> Result<Vec<u8>> {
        let mut line = serde_json::to_vec(object).at("write", &self.path)?;
        assert!(line.pop() == Some(b'}') && line.len() > 1, "a line is an object that has fields");
        if !self.seals.is_empty() {
            line.extend(b",\"sealed\":");
            serde_json::to_writer(&mut line, &self.seals).at("write", &self.path)?;
        }
        chain::close(&mut line, &self.last_hash()?);
        line.push(b'\n');
        Ok(line)
    }

    /// Returns the hash of the last line. It reads one line, unless the first release wrote the
    /// last ones.
    fn last_hash(&self) -> Result<String> {
        let mut hash = chain::START.to_owned();
        let mut unchained = Vec::new();
        for line in self.newest_first() {
            let line = line?;
            if let (_, Some(claimed)) = chain::split(&line) {
                hash = claimed.into();
                break;
            }
            unchained.push(line);
        }
        Ok(unchained.iter().rev().fold(hash, |before, line| chain::next(&before, line)))
    }
}

/// Returns the offset just after the last newline before `end`, or 0.
fn line_start(file: &File, mut end: u64) -> io::Result<u64> {
    let mut buffer = [0; 4096];
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        read_exact_at(file, chunk, start)?;
        if let Some(index) = chunk.iter().rposition(|byte| *byte == b'\n') {
            return Ok(start + index as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
