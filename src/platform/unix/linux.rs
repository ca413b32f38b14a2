//! What only Linux has: subreapers, pidfds, timerfds and the limits of inotify.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

/// Makes our descendants stay our descendants, however they fork.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

/// Has the program get SIGTERM when we die. The signal comes when the spawning *thread* ends, so
/// spawn from the main one.
pub fn end_with_parent(command: &mut Command) {
    // SAFETY: prctl is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGTERM)?)) };
}

/// Returns a descriptor that is readable from this time of day on.
pub fn alarm_at(since_epoch: Duration) -> io::Result<impl AsFd> {
    let timer =
        TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::TFD_CLOEXEC | TimerFlags::TFD_NONBLOCK)?;
    timer.set(Expiration::OneShot(since_epoch.into()), TimerSetTimeFlags::TFD_TIMER_ABSTIME)?;
    Ok(timer)
}

/// What a user can do when no more files can be watched.
pub const MORE_WATCHERS: &str = "no inotify instance or watch is left: close other watchers, or \
                                 raise fs.inotify.max_user_instances and max_user_watches with \
                                 sysctl";

/// Does nothing, since only root can raise the limit on watchers.
pub fn make_room_for_watchers() {}

/// Returns how many file watchers a user may have at once.
pub fn watcher_limit() -> Option<u32> {
    std::fs::read_to_string("/proc/sys/fs/inotify/max_user_instances").ok()?.trim().parse().ok()
}

/// Speeds up the exit of a process that has watchers. The last close of an inotify instance waits 5
/// to 20 ms for the kernel, so this has a child hold our descriptors until we are gone. Without
/// one, the exit is only slower.
pub fn leave_watchers_to_a_child() {
    let Ok((until_exit, held_until_exit)) = io::pipe() else { return };
    let held_until_exit = held_until_exit.into_raw_fd();
    // SAFETY: close, read and _exit are async-signal-safe, and the child runs nothing else.
    unsafe {
        if libc::fork() == 0 {
            for fd in [0, 1, 2, held_until_exit] {
                libc::close(fd);
            }
            libc::read(until_exit.as_raw_fd(), [0_u8].as_mut_ptr().cast(), 1);
            libc::_exit(0);
        }
    }
}

/// One process, even if its pid is later reused. The descriptor is readable once it has exited.
pub struct ProcessHandle(OwnedFd);

impl ProcessHandle {
    /// Opens a handle to the process with this pid.
    pub fn open(pid: u32) -> io::Result<Self> {
        // SAFETY: pidfd_open takes no pointer, and returns a descriptor that is ours alone.
        let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as RawFd) }))
    }

    /// Sends a signal. A process that has gone already needs no signal, so failure is not reported.
    pub(super) fn signal(&self, signal: Signal) {
        let no_info = std::ptr::null::<libc::siginfo_t>();
        // SAFETY: the only pointer may be null.
        unsafe {
            libc::syscall(
                libc::SYS_pidfd_send_signal,
                self.0.as_raw_fd(),
                signal as i32,
                no_info,
                0,
            )
        };
    }
}

impl AsFd for ProcessHandle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
