//! Starts, waits for and ends one process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::{Command, ExitStatus, Output, Stdio};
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

/// A program that has ended, with what it printed.
pub struct ProcessOutput {
    pub status: ExitStatus,
    pub stdout: Printed,
    pub stderr: Printed,
}

/// One stream of a program's output. It is in a file, so its size costs no memory.
pub struct Printed(File);

impl Printed {
    /// Reads at most `limit` bytes from the start.
    pub fn head(&self, limit: u64) -> io::Result<Vec<u8>> {
        self.read_from(0, limit)
    }

    /// Reads at most `limit` bytes from the end.
    pub fn tail(&self, limit: u64) -> io::Result<Vec<u8>> {
        self.read_from(self.0.metadata()?.len().saturating_sub(limit), limit)
    }

    /// Returns the file, ready to be another program's input.
    pub fn into_input(mut self) -> io::Result<File> {
        self.0.rewind().map(|()| self.0)
    }

    fn read_from(&self, offset: u64, limit: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        file.seek(SeekFrom::Start(offset))?;
        file.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    }
}

/// Runs a program to its end, or ends it and its descendants after `limit` with
/// [`io::ErrorKind::TimedOut`].
///
/// Its streams are files, since a pipe stays open for as long as any daemon that the program has
/// started.
pub fn finish_within(
    command: &mut Command,
    stdin: Stdio,
    limit: Duration,
) -> io::Result<ProcessOutput> {
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    let mut child =
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    // Only a process that has exited already can have no handle.
    let is_late = ProcessHandle::open(child.id()).is_ok_and(|handle| !handle.exits_within(limit));
    if is_late {
        sweep::end_tree(child.id());
    }
    let status = child.wait()?;
    if is_late {
        return Err(io::ErrorKind::TimedOut.into());
    }
    Ok(ProcessOutput { status, stdout: Printed(stdout), stderr: Printed(stderr) })
}

/// Does as [`finish_within`], and reads all the output.
pub fn output_within(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<Output> {
    let stdin = if input.is_empty() { Stdio::null() } else { file_holding(input)?.into() };
    let ProcessOutput { status, stdout, stderr } = finish_within(command, stdin, limit)?;
    Ok(Output { status, stdout: stdout.head(u64::MAX)?, stderr: stderr.head(u64::MAX)? })
}

/// Runs a future to its end from code that cannot await. This thread's own runtime cannot be
/// entered again.
pub fn block_on<F: Future<Output: Send>>(make: impl FnOnce() -> F + Send) -> io::Result<F::Output> {
    let run =
        || Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(make()));
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Returns an anonymous file that holds `bytes`, ready to be read.
pub fn file_holding(bytes: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}
