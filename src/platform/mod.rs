//! What differs between Linux and macOS, and all unsafe code.
#![allow(unsafe_code)]

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
pub mod processes;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::unistd::{ForkResult, fork, setsid};
pub use os::{ProcessHandle, adopt_orphans, end_with_parent, leave_watchers_to_a_child, watcher_limit};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Starts a program that is not our child, has no terminal, and holds none of our streams.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
    // SAFETY: setsid, fork and _exit are async-signal-safe, and the process has one thread here.
    unsafe {
        command.pre_exec(|| {
            setsid()?;
            match fork()? {
                ForkResult::Parent { .. } => libc::_exit(0),
                ForkResult::Child => Ok(()),
            }
        });
    }
    command.spawn()?.wait().map(drop)
}

/// Lets go of any pipe beyond the standard three that the caller leaked to us, which someone may be waiting on.
/// This must come before anything is opened.
pub fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(fd) };
    }
}

/// Rows and columns.
pub fn terminal_size(terminal: impl AsFd) -> io::Result<(u16, u16)> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCGWINSZ writes one winsize.
    nix::errno::Errno::result(unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) })?;
    Ok((size.ws_row, size.ws_col))
}

/// One end of a terminal, read and written without blocking the thread.
pub struct Tty(AsyncFd<File>);

impl Tty {
    pub fn new(terminal: impl AsFd) -> io::Result<Self> {
        let file = File::from(terminal.as_fd().try_clone_to_owned()?);
        let flags = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?);
        fcntl(&file, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
        // SAFETY: the `File` owns its descriptor, and is never replaced.
        Ok(Self(unsafe { AsyncFd::register(file) }?))
    }

    pub fn of_pty(master: &dyn portable_pty::MasterPty) -> io::Result<Self> {
        let fd = master.as_raw_fd().ok_or(io::ErrorKind::Unsupported)?;
        // SAFETY: `master` keeps the descriptor open while it is borrowed.
        Self::new(unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// `None` once the other end has hung up.
    pub async fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let count = self.0.async_io(Interest::READABLE, |mut file| file.read(buffer)).await.ok()?;
        (count > 0).then(|| &buffer[..count])
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.0.async_io(Interest::WRITABLE, |mut file| file.write(bytes)).await?..];
        }
        Ok(())
    }
}
