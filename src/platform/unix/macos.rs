//! What macOS has in place of Linux's subreapers, pidfds and timerfds.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Does nothing, since macOS has no subreaper. Orphans are found by the mark in their environment,
/// which it hides for Apple's programs.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// Does nothing, since macOS has no parent-death signal. Whoever records a supervisor's death
/// sweeps up after it.
pub fn end_with_parent(_command: &mut Command) {}

/// Returns a descriptor that is readable from this time of day on.
pub fn alarm_at(since_epoch: Duration) -> io::Result<impl AsFd> {
    let queue = Kqueue::new()?;
    // An absolute timer stands still during sleep too, unless it is continuous.
    let continuous = FilterFlag::from_bits_retain(nix::libc::NOTE_MACH_CONTINUOUS_TIME);
    let clock = FilterFlag::NOTE_ABSOLUTE | FilterFlag::NOTE_USECONDS | continuous;
    let micros = isize::try_from(since_epoch.as_micros() + 1).unwrap_or(isize::MAX);
    let timer = KEvent::new(
        0,
        EventFilter::EVFILT_TIMER,
        EvFlags::EV_ADD | EvFlags::EV_ONESHOT,
        clock,
        micros,
        0,
    );
    queue.kevent(&[timer], &mut [], None)?;
    Ok(queue)
}

/// What a user can do when no more files can be watched.
pub const MORE_WATCHERS: &str = "raise the hard limit on open files, or `prune` old workers";

/// Raises the limit on open files. FSEvents allows one path for every twelve files that a process
/// may open. At the usual 256, that is 21 workers.
pub fn make_room_for_watchers() {
    /// `OPEN_MAX`, above which setrlimit(2) may refuse.
    const MOST: u64 = 10_240;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        setrlimit(Resource::RLIMIT_NOFILE, soft.max(MOST.min(hard)), hard).ok();
    }
}

/// Returns `None`, since macOS has no limit on watchers for each user.
pub fn watcher_limit() -> Option<u32> {
    None
}

/// Does nothing, since closing a watcher costs nothing here.
pub fn leave_watchers_to_a_child() {}

/// One process. The descriptor is readable once it has exited.
pub struct ProcessHandle {
    pid: Pid,
    exit: Kqueue,
}

impl ProcessHandle {
    /// Opens a handle to the process with this pid.
    pub fn open(pid: u32) -> io::Result<Self> {
        let exit = Kqueue::new()?;
        let watch = KEvent::new(
            pid as usize,
            EventFilter::EVFILT_PROC,
            EvFlags::EV_ADD,
            FilterFlag::NOTE_EXIT,
            0,
            0,
        );
        exit.kevent(&[watch], &mut [], None)?;
        Ok(Self { pid: Pid::from_raw(pid as i32), exit })
    }

    /// Sends a signal, unless the process has gone, when its pid may be another's.
    pub(super) fn signal(&self, signal: Signal) {
        if poll(&mut [PollFd::new(self.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(0) {
            kill(self.pid, signal).ok();
        }
    }
}

impl AsFd for ProcessHandle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.exit.as_fd()
    }
}
