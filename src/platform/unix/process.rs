//! Processes on Unix.

use std::io;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{ForkResult, Pid, fork, geteuid, setsid};

pub use super::kernel::{ProcessHandle, adopt_orphans, end_with_parent};
use crate::platform::process::Force;

impl Force {
    fn signal(self) -> Signal {
        match self {
            Self::Ask => Signal::SIGTERM,
            Self::Kill => Signal::SIGKILL,
        }
    }
}

impl ProcessHandle {
    /// Ends the process, and wakes it if it is stopped, so that it can act on that.
    pub fn end(&self, force: Force) {
        self.signal(force.signal());
        // A stopped process would never act on the request.
        self.signal(Signal::SIGCONT);
    }

    /// Blocks until it has exited, or for `limit`.
    pub fn exits_within(&self, limit: Duration) -> bool {
        let timeout = PollTimeout::try_from(limit.saturating_add(Duration::from_millis(1)))
            .unwrap_or(PollTimeout::MAX);
        loop {
            match poll(&mut [PollFd::new(self.as_fd(), PollFlags::POLLIN)], timeout) {
                Err(nix::Error::EINTR) => {}
                ready => return ready == Ok(1),
            }
        }
    }
}

/// Keeps the terminal's Ctrl-C from the program, and lets [`end_group`] reach all that it starts.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Ends the group of a `leader` that was started [`in_own_group`]. A group that has gone already is
/// no error.
pub fn end_group(leader: u32, force: Force) {
    killpg(Pid::from_raw(leader as i32), force.signal()).ok();
}

/// Returns the shell for scripts: bash, which people write for, or `sh` where there is none.
pub fn shell_name() -> &'static str {
    if which::which("bash").is_ok() { "bash" } else { "sh" }
}

/// Builds a command that runs `script` in the shell.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new(shell_name());
    command.args(["-c", script]);
    command
}

/// Becomes the program. Returns only if that fails.
pub fn become_program(command: &mut Command) -> io::Error {
    command.exec()
}

/// Returns the exit code as a shell would report it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Returns our parent's pid.
pub fn parent_pid() -> u32 {
    std::os::unix::process::parent_id()
}

/// Returns the user's number.
pub fn user_id() -> Option<u32> {
    Some(geteuid().as_raw())
}

/// Returns whether we run as root.
pub fn is_administrator() -> bool {
    geteuid().is_root()
}

/// Lets the descendants that are still running outlive this process.
pub fn release_descendants() {}

/// Returns `reported`, which is right here, since the system gives each orphan a new parent.
pub(in crate::platform) fn true_parent(_pid: u32, reported: Option<u32>) -> Option<u32> {
    reported
}

/// Runs the whole program on the main thread, which has stack enough, and which [`end_with_parent`]
/// needs.
pub fn with_ample_stack(main: fn() -> u8) -> u8 {
    main()
}

/// Starts a program that is not our child, has no terminal, and holds none of our streams.
/// `command` may set and remove variables, but Windows does not heed `env_clear`.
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

/// Lets go of any pipe beyond the standard three that the caller leaked to us, which someone may be
/// waiting on. This must come before anything is opened.
pub fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(fd) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::process::output_within;
    use crate::platform::process_list;

    const AMPLE: Duration = Duration::from_secs(60);

    #[test]
    fn a_program_past_its_limit_is_ended_with_all_that_it_started() {
        let late =
            output_within(&mut shell("sleep 86401 | sleep 86401"), b"", Duration::from_millis(100));
        assert_eq!(late.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert!(!process_list::all().iter().any(|process| process.has_arg("86401")));
    }

    #[test]
    fn a_daemon_that_keeps_the_streams_open_holds_nothing_up() {
        let output =
            output_within(&mut shell("sleep 86402 & echo $!; cat >&2"), b"input", AMPLE).unwrap();
        let daemon =
            ProcessHandle::open(String::from_utf8(output.stdout).unwrap().trim().parse().unwrap())
                .unwrap();
        daemon.end(Force::Kill);
        assert_eq!(output.stderr, b"input");
    }
}
