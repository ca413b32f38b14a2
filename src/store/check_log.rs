//! The output of checks and set-up commands: a file for each time that one runs.
//!
//! A file is locked while its command runs. Its name is the time at which that began, so the names
//! sort by age.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anstream::adapter::StripBytes;

use super::{files, liveness};
use crate::error::{ErrorContext, Result};
use crate::text::{self, Tail};

/// The folder's name, beside the baseline of the checkout that the commands are about.
pub const DIR: &str = "checks";
const MAX_BYTES: usize = 16 << 20;
const START_SHOWN: usize = 1000;

/// The log of one command's output, which is written without colour codes.
pub struct CheckLog {
    path: PathBuf,
    file: File,
    stripper: StripBytes,
    start: Vec<u8>,
    end: Tail,
    bytes: usize,
}

impl CheckLog {
    /// Begins a file in `dir`, whose first line is the command.
    pub fn create(dir: &Path, command: &str) -> Result<Self> {
        files::create_dir(dir)?;
        let began = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let path = dir.join(format!("{}.log", began.as_micros()));
        let mut file = files::lock_file(&path)?;
        file.lock().at("lock", &path)?;
        writeln!(file, "$ {}", text::line(command, usize::MAX)).at("write", &path)?;
        Ok(Self {
            path,
            file,
            stripper: StripBytes::new(),
            start: Vec::new(),
            end: Tail::default(),
            bytes: 0,
        })
    }

    /// Adds output. A file that cannot be written is no reason to end the command.
    pub fn push(&mut self, printed: &[u8]) {
        let plain = Vec::from_iter(self.stripper.strip_next(printed)).concat();
        let room = MAX_BYTES.saturating_sub(self.bytes);
        drop(self.file.write_all(&plain[..plain.len().min(room)]));
        if self.bytes <= MAX_BYTES && plain.len() > room {
            drop(writeln!(self.file, "\n[Cut short at {} MB.]", MAX_BYTES >> 20));
        }
        let (start, rest) = plain.split_at(plain.len().min(START_SHOWN - self.start.len()));
        self.start.extend(start);
        self.end.push(rest);
        self.bytes += plain.len();
    }

    /// Returns the start and the end of the output, and its file if there was any output.
    pub fn finish(&self) -> (String, Option<PathBuf>) {
        drop(self.file.unlock());
        if self.bytes == 0 {
            drop(fs::remove_file(&self.path));
            return (String::new(), None);
        }
        let gap = match self.bytes - self.start.len() - self.end.bytes().len() {
            0 => String::new(),
            left_out => {
                format!("\n[{left_out} bytes are left out here. See {}]\n", self.path.display())
            }
        };
        let shown = [&self.start, gap.as_bytes(), self.end.bytes()].concat();
        (String::from_utf8_lossy(&shown).trim().into(), Some(self.path.clone()))
    }
}

/// Reads what commands print, from the one that is running on.
pub struct Follower {
    dir: PathBuf,
    /// The newest file that has been seen, and how much of it has been read.
    position: (PathBuf, u64),
}

impl Follower {
    /// Starts at the beginning of the command that is running, or else after the last one.
    pub fn new(dir: PathBuf) -> Result<Self> {
        let newest = files::list(&dir)?.pop().unwrap_or_default();
        let file = files::if_present(File::open(&newest)).at("open", &newest)?;
        let offset = match file {
            Some(file) if !liveness::is_held(&file)? => file.metadata().at("read", &newest)?.len(),
            _ => 0,
        };
        Ok(Self { dir, position: (newest, offset) })
    }

    /// Passes on each line that is new.
    pub fn read_on(&mut self, each: &mut dyn FnMut(String) -> Result<()>) -> Result<()> {
        let mut paths = files::list(&self.dir)?;
        paths.retain(|path| *path >= self.position.0);
        for path in paths {
            let Some(mut file) = files::if_present(File::open(&path)).at("open", &path)? else {
                continue;
            };
            if path != self.position.0 {
                self.position = (path.clone(), 0);
            }
            let is_running = liveness::is_held(&file)?;
            file.seek(SeekFrom::Start(self.position.1)).at("read", &path)?;
            let (mut reader, mut line) = (BufReader::new(file), Vec::new());
            while reader.read_until(b'\n', &mut line).at("read", &path)? > 0
                && (line.ends_with(b"\n") || !is_running)
            {
                self.position.1 += line.len() as u64;
                each(String::from_utf8_lossy(&line).trim_end().into())?;
                line.clear();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_has_all_up_to_its_cap_and_the_excerpt_has_both_ends() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = CheckLog::create(dir.path(), "make").unwrap();
        for piece in [&b"\x1b[3"[..], b"1mfirst\x1b[0m\n", &vec![b'x'; MAX_BYTES], b"\nlast\n"] {
            log.push(piece);
        }
        let (shown, path) = log.finish();
        let kept = fs::read_to_string(path.as_ref().unwrap()).unwrap();
        assert!(
            shown.starts_with("first\nxx") && shown.ends_with("xx\nlast") && shown.len() < 4200,
            "{shown}"
        );
        assert!(shown.contains(path.unwrap().to_str().unwrap()));
        assert!(
            kept.starts_with("$ make\nfirst\nxx") && kept.ends_with("xx\n[Cut short at 16 MB.]\n")
        );
    }

    #[test]
    fn a_follower_passes_over_what_has_ended_and_reads_what_runs() {
        let dir = tempfile::tempdir().unwrap();
        let lines = |follower: &mut Follower| {
            let mut lines = Vec::new();
            let mut keep = |line| {
                lines.push(line);
                Ok(())
            };
            follower.read_on(&mut keep).unwrap();
            lines
        };
        let mut log = CheckLog::create(dir.path(), "make").unwrap();
        log.push(b"one\ntw");
        let mut early = Follower::new(dir.path().into()).unwrap();
        assert_eq!(lines(&mut early), ["$ make", "one"]);
        log.push(b"o");
        log.finish();
        assert_eq!(lines(&mut early), ["two"]);
        assert!(lines(&mut Follower::new(dir.path().into()).unwrap()).is_empty());
    }
}
