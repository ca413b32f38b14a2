//! Processes on Windows.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use windows_sys::Win32::Foundation::{FALSE, FILETIME, TRUE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, GetExitCodeProcess, GetProcessTimes, INFINITE, OpenProcess,
    PROCESS_QUERY_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
    PROCESS_TERMINATE, TerminateProcess, WaitForSingleObject,
};
use windows_sys::core::BOOL;

pub use super::detached::spawn_detached;
use super::handle::{check, own, signalled};
use super::job;
pub use super::job::{adopt_orphans, release_descendants};
use crate::platform::process::Force;
use crate::platform::{process_list, sweep};

/// The exit code of a process that we end, as a Unix shell would report it.
pub(super) const KILLED: u32 = 137;

/// What goes before a script, so that it prints plain UTF-8. It takes no line, so that errors name
/// the script's own.
const SCRIPT_START: &str = "[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); \
                            $PSStyle.OutputRendering = 'PlainText'; ";
/// What goes after a script, so that it keeps a failing program's exit code. By itself, PowerShell
/// turns every such code into 1.
const SCRIPT_END: &str = "\n\nif (-not $?) { exit ($LASTEXITCODE ? $LASTEXITCODE : 1) }";

/// One process, whose pid is not reused while this exists.
pub struct ProcessHandle(OwnedHandle);

impl ProcessHandle {
    /// Opens a handle to the process with this pid.
    pub fn open(pid: u32) -> io::Result<Self> {
        open(pid, PROCESS_SYNCHRONIZE | PROCESS_TERMINATE).map(Self)
    }

    /// Kills the process. A process that has gone already needs no ending, so failure is not
    /// reported.
    pub fn end(&self, _force: Force) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.0.as_raw_handle(), KILLED) };
    }

    /// Blocks until it has exited, or for `limit`.
    pub fn exits_within(&self, limit: Duration) -> bool {
        let milliseconds = u32::try_from(limit.as_millis() + 1).unwrap_or(INFINITE);
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.0.as_raw_handle(), milliseconds) == WAIT_OBJECT_0 }
    }

    /// Waits for the process to exit.
    pub(super) async fn exit(&self) -> io::Result<ExitStatus> {
        signalled(self.0.try_clone()?).await?;
        let mut code = 0;
        // SAFETY: the handle is open, and it writes one number.
        check(unsafe { GetExitCodeProcess(self.0.as_raw_handle(), &mut code) })?;
        Ok(ExitStatus::from_raw(code))
    }
}

fn open(pid: u32, rights: u32) -> io::Result<OwnedHandle> {
    // SAFETY: it takes no pointer.
    unsafe { own(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | rights, FALSE, pid)) }
}

fn created(process: &OwnedHandle) -> Option<(u32, u32)> {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and it writes four times.
    check(unsafe {
        GetProcessTimes(process.as_raw_handle(), &mut created, &mut exited, &mut kernel, &mut user)
    })
    .ok()?;
    Some((created.dwHighDateTime, created.dwLowDateTime))
}

/// Returns a process's real parent. Windows goes on reporting a dead parent's pid, which is soon a
/// stranger's. An orphan in our job counts as our child.
pub(in crate::platform) fn true_parent(pid: u32, reported: Option<u32>) -> Option<u32> {
    // Wine tells of a job only with the wider right.
    let child = open(pid, PROCESS_QUERY_INFORMATION).or_else(|_| open(pid, 0)).ok()?;
    let is_parent = |candidate: &u32| {
        let Ok(parent) = open(*candidate, PROCESS_SYNCHRONIZE) else { return false };
        // SAFETY: the handle is open.
        let is_alive = unsafe { WaitForSingleObject(parent.as_raw_handle(), 0) } != WAIT_OBJECT_0;
        is_alive
            && created(&parent).zip(created(&child)).is_some_and(|(parent, child)| parent <= child)
    };
    let own_pid = std::process::id();
    reported.filter(is_parent).or_else(|| (pid != own_pid && job::holds(&child)).then_some(own_pid))
}

/// Does nothing. Windows has no parent-death signal, and the job of [`adopt_orphans`] ends every
/// descendant with us.
pub fn end_with_parent(_command: &mut Command) {}

/// Keeps the terminal's Ctrl-C from the program, by giving it a hidden console of its own.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NO_WINDOW)
}

/// Ends our child `leader` and its descendants. Once it has gone, its pid may be a stranger's, and
/// nothing is ended.
pub fn end_group(leader: u32, _force: Force) {
    let Ok(_keeps_the_pid) = ProcessHandle::open(leader) else { return };
    if process_list::upwards_from(leader)
        .next()
        .is_some_and(|found| found.parent == Some(std::process::id()))
    {
        sweep::end_tree(leader);
    }
}

/// Returns the shell for scripts, which is PowerShell 7.
pub fn shell_name() -> &'static str {
    "pwsh"
}

/// Builds a command that runs `script` in the shell. It has a console of its own, since it changes
/// that console's encoding.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new(shell_name());
    in_own_group(&mut command).args([
        "-NoProfile",
        "-NonInteractive",
        "-ExecutionPolicy",
        "Bypass",
        "-Command",
    ]);
    command.arg([SCRIPT_START, script, SCRIPT_END].concat());
    command
}

/// Runs the program, leaves Ctrl-C to it, and exits as it does. Returns only if that fails.
pub fn become_program(command: &mut Command) -> io::Error {
    match outlive_ctrl_c().and_then(|()| command.status()) {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Keeps Ctrl-C from ending this process. It uses a handler, since children would inherit the
/// setting that ignores it.
fn outlive_ctrl_c() -> io::Result<()> {
    extern "system" fn handled(_event: u32) -> BOOL {
        TRUE
    }
    // SAFETY: the handler does nothing.
    check(unsafe { SetConsoleCtrlHandler(Some(handled), TRUE) })
}

/// Returns the exit code, or 1 if it does not fit a byte.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}

/// Returns our parent's pid, or 0 once the parent has gone.
pub fn parent_pid() -> u32 {
    process_list::upwards_from(std::process::id()).next().and_then(|own| own.parent).unwrap_or(0)
}

/// Returns the user's number, which only Unix has.
pub fn user_id() -> Option<u32> {
    None
}

/// Returns `false`, since Windows has no root.
pub fn is_administrator() -> bool {
    false
}

/// Does nothing, since [`spawn_detached`] passes no handle on.
pub fn close_inherited_descriptors() {}

/// Runs the whole program with the 8 MiB of stack that a main thread has on Unix. Here it has only
/// 1 MiB.
pub fn with_ample_stack(main: fn() -> u8) -> u8 {
    match std::thread::Builder::new().stack_size(8 << 20).spawn(main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => main(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::children::Children;
    use crate::platform::process::output_within;

    fn run(script: &str) -> (Option<i32>, String) {
        let output = output_within(&mut shell(script), b"", Duration::from_secs(60)).unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap().trim().into())
    }

    #[test]
    fn a_script_runs_as_written_and_gives_its_exit_code() {
        assert_eq!(
            run("'é 世 \"%PATH%\" ^&\\' # a comment"),
            (Some(0), "é 世 \"%PATH%\" ^&\\".into())
        );
        assert_eq!(run("cmd /c exit 7").0, Some(7));
        assert_eq!(run("cmd /c exit 3 && echo unreached"), (Some(3), String::new()));
        assert_eq!(run("no-such-program").0, Some(1));
    }

    #[test]
    fn a_program_past_its_limit_is_ended_with_all_that_it_started() {
        let mut command = Command::new("cmd");
        command.raw_arg("/c node -e \"setInterval(Date, 1e9)\" 86401");
        let late = output_within(&mut command, b"", Duration::from_secs(2));
        assert_eq!(late.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert!(!process_list::all().iter().any(|process| process.has_arg("86401")));
    }

    #[tokio::test]
    async fn a_child_is_heard_of_when_it_exits_and_when_it_is_ended() {
        let children = Children::start().unwrap();
        for (script, code) in [("process.exit(5)", 5), ("setInterval(Date, 1e9)", KILLED)] {
            let mut child =
                in_own_group(&mut Command::new("node")).args(["-e", script]).spawn().unwrap();
            let exit = children.exit_of(child.id());
            if code == KILLED {
                children.terminate(child.id());
            }
            child.wait().unwrap();
            drop(child);
            assert_eq!(exit.await.code(), Some(code as i32));
        }
    }

    #[test]
    fn a_younger_process_with_the_parents_pid_is_not_the_parent() {
        let mut younger = Command::new("cmd").stdin(std::process::Stdio::piped()).spawn().unwrap();
        let own_pid = std::process::id();
        assert_eq!(true_parent(younger.id(), Some(own_pid)), Some(own_pid));
        assert_eq!(true_parent(own_pid, Some(younger.id())), None);
        younger.wait().unwrap();
    }
}
