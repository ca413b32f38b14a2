//! Starts a process that inherits no handle. The standard library passes on every one that our own
//! caller has leaked to us, and whoever reads that caller's output would then wait for as long as
//! the new process lives.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::process::Command;
use std::ptr::null;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, FALSE};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW, CREATE_UNICODE_ENVIRONMENT, CreateProcessW,
    PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOW,
};

use super::handle::{check, is_code, own, wide};

const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;

/// Starts a program, by its whole path, that has no terminal and holds none of our streams.
/// `command` may set and remove variables, but `env_clear` is not heeded.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    // The job of a terminal or an SSH session would end it, and may or may not let it out.
    match create(command, CREATE_BREAKAWAY_FROM_JOB) {
        Err(error) if is_code(&error, ERROR_ACCESS_DENIED) => create(command, 0),
        created => created,
    }
}

fn create(command: &Command, flags: u32) -> io::Result<()> {
    let program = wide(command.get_program());
    let mut line = command_line(command);
    let variables = environment_block(command);
    // A folder cannot be removed while it is anyone's working directory.
    let cwd = wide(std::env::var_os("SystemRoot").unwrap_or("\\".into()));
    // Its three streams are named as none, or it may be given copies of ours.
    let startup = STARTUPINFOW {
        cb: size_of::<STARTUPINFOW>() as u32,
        dwFlags: STARTF_USESTDHANDLES,
        ..Default::default()
    };
    let mut started = PROCESS_INFORMATION::default();
    // A hidden console, not none: without one, each program that it starts would open a window.
    let flags = flags | CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT;
    // SAFETY: each string ends in a zero and outlives the call, and the two new handles are ours.
    unsafe {
        check(CreateProcessW(
            program.as_ptr(),
            line.as_mut_ptr(),
            null(),
            null(),
            FALSE,
            flags,
            variables.as_ptr().cast(),
            cwd.as_ptr(),
            &startup,
            &mut started,
        ))?;
        own(started.hThread).and(own(started.hProcess)).map(drop)
    }
}

fn command_line(command: &Command) -> Vec<u16> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let mut line = words.map(quoted).collect::<Vec<_>>().join(&u16::from(b' '));
    line.push(0);
    line
}

/// Quotes an argument as the C runtime reads it: backslashes count double only before a quote.
fn quoted(word: &OsStr) -> Vec<u16> {
    let mut quoted = vec![QUOTE];
    let mut backslashes = 0;
    for unit in word.encode_wide() {
        if unit == QUOTE {
            quoted.extend(std::iter::repeat_n(BACKSLASH, backslashes + 1));
        }
        backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
        quoted.push(unit);
    }
    quoted.extend(std::iter::repeat_n(BACKSLASH, backslashes));
    quoted.push(QUOTE);
    quoted
}

/// Builds the environment block, which Windows wants sorted by name, whatever the case.
fn environment_block(command: &Command) -> Vec<u16> {
    let ours = std::env::vars_os().map(|(name, value)| (name, Some(value)));
    let changes = command.get_envs().map(|(name, value)| (name.into(), value.map(Into::into)));
    let sorted: BTreeMap<_, _> =
        ours.chain(changes).map(|pair| (pair.0.to_ascii_uppercase(), pair)).collect();
    let entries = sorted
        .into_values()
        .filter_map(|(name, value)| Some(wide([name, value?].join("=".as_ref()))));
    entries.flatten().chain([0, 0]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_survive_the_command_line() {
        let mut command = Command::new(r"C:\a b\x.exe");
        command.args(["", r"dir\", r#"say \"%x%""#]);
        let line = String::from_utf16(&command_line(&command)).unwrap();
        assert_eq!(line.trim_end_matches('\0'), r#""C:\a b\x.exe" "" "dir\\" "say \\\"%x%\"""#);
    }
}
