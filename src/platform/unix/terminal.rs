//! Terminals, as file descriptors.

use std::fs::File;
use std::io::{self, Read, Write, stdin};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::platform::terminal::Size;

/// Returns the size of the terminal on our standard input.
pub fn size_of_stdin() -> io::Result<Size> {
    size(stdin())
}

/// Returns the size of the terminal that we were started in, wherever our streams lead.
pub fn size_of_own() -> io::Result<Size> {
    size(File::open("/dev/tty")?)
}

fn size(terminal: impl AsFd) -> io::Result<Size> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCGWINSZ writes one winsize.
    nix::errno::Errno::result(unsafe {
        libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size)
    })?;
    Ok(Size { rows: size.ws_row, columns: size.ws_col })
}

/// Raw mode, in which our standard input passes every byte on as it is.
pub struct RawMode {
    before: Termios,
}

impl RawMode {
    /// Switches the terminal to raw mode.
    pub fn enter() -> io::Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut raw = before.clone();
        cfmakeraw(&mut raw);
        tcsetattr(stdin(), SetArg::TCSANOW, &raw)?;
        Ok(Self { before })
    }

    /// Restores the terminal's mode. A failure is ignored, since the terminal may be gone already.
    pub fn leave(&self) {
        tcsetattr(stdin(), SetArg::TCSANOW, &self.before).ok();
    }
}

/// One end of a terminal, read and written without blocking the thread.
pub struct Tty(AsyncFd<File>);

impl Tty {
    /// Opens the terminal on our standard input.
    pub fn of_stdin() -> io::Result<Self> {
        Self::new(stdin())
    }

    /// Opens the master end of a pseudoterminal.
    pub fn of_pty(master: &dyn portable_pty::MasterPty) -> io::Result<Self> {
        let fd = master.as_raw_fd().ok_or(io::ErrorKind::Unsupported)?;
        // SAFETY: `master` keeps the descriptor open while it is borrowed.
        Self::new(unsafe { BorrowedFd::borrow_raw(fd) })
    }

    fn new(terminal: impl AsFd) -> io::Result<Self> {
        let file = File::from(terminal.as_fd().try_clone_to_owned()?);
        let flags = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?);
        fcntl(&file, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
        // SAFETY: the `File` owns its descriptor, and is never replaced.
        Ok(Self(unsafe { AsyncFd::register(file) }?))
    }

    /// Reads some bytes. Returns `None` once the other end has hung up.
    pub async fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let count = self.0.async_io(Interest::READABLE, |mut file| file.read(buffer)).await.ok()?;
        (count > 0).then(|| &buffer[..count])
    }

    /// Writes all of `bytes`.
    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes =
                &bytes[self.0.async_io(Interest::WRITABLE, |mut file| file.write(bytes)).await?..];
        }
        Ok(())
    }
}
