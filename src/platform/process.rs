//! Starts, waits for and ends one process.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

pub use super::os::process::*;
use super::sweep;

/// How a process is ended.
#[derive(Clone, Copy)]
pub enum Force {
    /// It is asked to, and may clean up first. Windows has no way to ask, and kills it.
    Ask,
    Kill,
}

/// Runs a program to its end, or ends it and its descendants after `limit` with [`io::ErrorKind::TimedOut`].
///
/// Its streams are files, since a pipe stays open for as long as any daemon that the program has started.
pub fn output_within(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<Output> {
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    let stdin = if input.is_empty() { Stdio::null() } else { file_holding(input)?.into() };
    let mut child = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    // Only a process that has exited already can have no handle.
    let is_late = ProcessHandle::open(child.id()).is_ok_and(|handle| !handle.exits_within(limit));
    if is_late {
        sweep::end_tree(child.id());
    }
    let status = child.wait()?;
    if is_late {
        return Err(io::ErrorKind::TimedOut.into());
    }
    Ok(Output { status, stdout: content_of(stdout)?, stderr: content_of(stderr)? })
}

/// A nameless file, ready to be read.
pub fn file_holding(bytes: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

fn content_of(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
