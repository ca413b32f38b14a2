//! Runs one check, with a time limit and bounded output, and leaves nothing of it running.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Context, Result};
use crate::model::contract::Check;
use crate::platform::paths::with_slashes;
use crate::platform::process::{self, Force};
use crate::text::Tail;

/// Something that the sweep spares, such as a tmux server, may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(250);

/// `end_leftovers` ends whatever it has started.
pub fn run(command: &str, cwd: &Path, limit: Duration, end_leftovers: fn()) -> Result<Check> {
    let started = Instant::now();
    let (mut reader, writer) = std::io::pipe().doing("open a pipe")?;
    let mut shell = process::shell(command);
    process::end_with_parent(&mut shell);
    let mut child = process::in_own_group(&mut shell)
        .current_dir(cwd)
        .stdin(Stdio::null())
        .stdout(writer.try_clone().doing("open a pipe")?)
        .stderr(writer)
        .spawn()
        .at(&format!("run {} in", process::shell_name()), cwd)?;
    // It holds the pipe open, so the output would never end.
    drop(shell);
    let group = child.id();

    let output = Arc::new(Mutex::new(Tail::default()));
    let tail = output.clone();
    let (exited, exit) = mpsc::channel();
    let (reading, read_to_end) = mpsc::channel::<()>();
    thread::spawn(move || exited.send(child.wait()));
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let (Ok(count @ 1..), Ok(mut tail)) = (reader.read(&mut buffer), tail.lock()) {
            tail.push(&buffer[..count]);
        }
        drop(reading);
    });

    let status = exit.recv_timeout(limit).ok().transpose().doing("wait for a check")?;
    let duration_ms = started.elapsed().as_millis() as u64;
    // Where orphans are not adopted, the group is how they are found.
    process::end_group(group, Force::Ask);
    end_leftovers();
    read_to_end.recv_timeout(DRAIN).ok();
    Ok(Check {
        command: command.into(),
        passed: status.is_some_and(|status| status.success()),
        exit_code: status.and_then(|status| status.code()),
        timed_out: status.is_none(),
        duration_ms,
        output: output.lock().map(|tail| tail.text()).unwrap_or_default(),
    })
}

pub fn first_failure(commands: &[String], cwd: &Path, limit: Duration, end_leftovers: fn()) -> Result<Option<Check>> {
    let mut ran = commands.iter().map(|command| run(command, cwd, limit, end_leftovers));
    ran.find(|check| !check.as_ref().is_ok_and(|check| check.passed)).transpose()
}

/// Those of `changed` that are words of a command. Both start at the worker's directory.
pub fn touched(commands: &[String], changed: &[String]) -> Vec<String> {
    let pieces = |command: &String| {
        let unquoted = shlex::split(command).unwrap_or_default();
        let bare = command.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=:".contains(c)).map(str::to_owned);
        unquoted.into_iter().chain(bare).collect::<Vec<_>>()
    };
    let words: HashSet<_> =
        commands.iter().flat_map(pieces).map(|word| with_slashes(&word).trim_start_matches("./").to_owned()).collect();
    changed.iter().filter(|path| words.contains(*path)).cloned().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_is_touched_only_if_a_command_names_that_very_file() {
        let commands = ["./check.sh&&pytest tests/a.py::one --cfg=x.ini", "sh 'my check.sh'"].map(String::from);
        let changed =
            ["a.py", "check.sh", "eck.sh", "my check.sh", "src/check.sh", "tests/a.py", "x.ini"].map(String::from);
        assert_eq!(super::touched(&commands, &changed), ["check.sh", "my check.sh", "tests/a.py", "x.ini"]);
    }
}
