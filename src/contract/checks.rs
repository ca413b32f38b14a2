//! Runs one check, with a time limit and bounded output, and leaves nothing of it running.

use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::Containment;
use crate::error::{ErrorContext, Kind, Result};
use crate::model::contract::Check;
use crate::platform::paths::canonical;
use crate::platform::process::{self, Force};
use crate::store::Home;
use crate::store::check_log::CheckLog;

/// How long output is read after a check has ended. Something that the sweep spares, such as a tmux
/// server, may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(250);

/// A check that took this much longer than it was allowed, or by the clock than by our timer, was
/// suspended.
const SUSPENDED_AFTER: Duration = Duration::from_secs(5);
/// What a shell reports for a hang-up, an interrupt, a kill and a request to end.
const ENDED_FROM_OUTSIDE: [u8; 4] = [129, 130, 137, 143];
/// The commands and options whose argument is the directory to work in.
const MOVES: [&str; 9] = [
    "cd",
    "pushd",
    "-C",
    "--prefix",
    "--cwd",
    "--dir",
    "--directory",
    "--manifest-path",
    "--rootdir",
];

/// Runs a check. One that fails because it was killed or suspended has found nothing out, and gets
/// one more try.
///
/// Its output goes into a file in `logs`.
pub fn run(
    command: &str,
    cwd: &Path,
    limit: Duration,
    logs: &Path,
    containment: &Containment,
) -> Result<Check> {
    let mut check = match run_once(command, cwd, limit, logs, containment)? {
        (check, true) if !check.passed => run_once(command, cwd, limit, logs, containment)?.0,
        (check, _) => check,
    };
    containment.explain(&mut check);
    Ok(check)
}

/// Runs a check once, and also returns whether it was killed or suspended from outside.
fn run_once(
    command: &str,
    cwd: &Path,
    limit: Duration,
    logs: &Path,
    containment: &Containment,
) -> Result<(Check, bool)> {
    let log = Arc::new(Mutex::new(CheckLog::create(logs, command)?));
    let (started, started_by_clock) = (Instant::now(), SystemTime::now());
    let (mut reader, writer) = std::io::pipe().doing("open a pipe")?;
    let mut shell = containment.shell(command);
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

    let shared = log.clone();
    let (exited, exit) = mpsc::channel();
    let (reading, read_to_end) = mpsc::channel::<()>();
    thread::spawn(move || exited.send(child.wait()));
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let (Ok(count @ 1..), Ok(mut log)) = (reader.read(&mut buffer), shared.lock()) {
            log.push(&buffer[..count]);
        }
        drop(reading);
    });

    let status = exit.recv_timeout(limit).ok().transpose().doing("wait for a check")?;
    let took = started.elapsed();
    let was_suspended = started_by_clock.elapsed().unwrap_or_default()
        > took.min(limit).saturating_add(SUSPENDED_AFTER);
    let was_killed =
        status.is_some_and(|status| ENDED_FROM_OUTSIDE.contains(&process::exit_code(status)));
    // Where orphans are not adopted, the group is how they are found.
    process::end_group(group, Force::Ask);
    (containment.end_leftovers)();
    read_to_end.recv_timeout(DRAIN).ok();
    let (output, output_file) = log.lock().map(|log| log.finish()).unwrap_or_default();
    let check = Check {
        command: command.into(),
        passed: status.is_some_and(|status| status.success()),
        exit_code: status.and_then(|status| status.code()),
        timed_out: status.is_none(),
        duration_ms: took.as_millis() as u64,
        output,
        output_file,
    };
    Ok((check, was_killed || was_suspended))
}

/// Runs commands in order, and returns the first that fails.
pub fn first_failure(
    commands: &[String],
    cwd: &Path,
    limit: Duration,
    logs: &Path,
    containment: &Containment,
) -> Result<Option<Check>> {
    let mut ran = commands.iter().map(|command| run(command, cwd, limit, logs, containment));
    ran.find(|check| !check.as_ref().is_ok_and(|check| check.passed)).transpose()
}

/// Refuses a check that moves into the user's `checkout`, where it would pass or fail on other
/// files than the work's. One that only takes a tool from there is fine.
pub fn require_outside(commands: &[String], checkout: &Path, home: &Home) -> Result<()> {
    let is_inside = |dir: &String| {
        let from_home = ["~/", "$HOME/", "${HOME}/"]
            .iter()
            .find_map(|home| Some(dirs::home_dir()?.join(dir.strip_prefix(home)?)));
        let dir = from_home.unwrap_or(dir.into());
        dir.is_absolute()
            && canonical(dir)
                .is_ok_and(|dir| dir.starts_with(checkout) && !dir.starts_with(home.root()))
    };
    let Some(command) =
        commands.iter().find(|command| directories_entered(command).iter().any(is_inside))
    else {
        return Ok(());
    };
    let cause = format!(
        "the check `{}` moves into your checkout, which does not have the work",
        crate::text::line(command, 300)
    );
    Err(Kind::Usage.error(cause, "checks start in the work's own checkout, so use a relative path"))
}

/// Lists the directories that a command line names as the place to work in, in the scripts that it
/// quotes too.
fn directories_entered(command: &str) -> Vec<String> {
    let words = shlex::split(command).unwrap_or_default();
    let scripts = words.iter().filter(|word| word.contains(' ') && word.len() < command.len());
    let mut entered: Vec<_> = scripts.flat_map(|script| directories_entered(script)).collect();
    let pieces = words.iter().flat_map(|word| word.split([';', '&', '|', '(', ')', '=']));
    let pieces: Vec<_> = pieces.filter(|piece| !["", "--", "-P"].contains(piece)).collect();
    entered.extend(
        pieces.windows(2).filter(|pair| MOVES.contains(&pair[0])).map(|pair| pair[1].to_owned()),
    );
    entered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::paths::with_slashes;

    #[test]
    fn a_check_may_take_a_tool_from_the_users_checkout_and_may_not_move_there() {
        let dir = tempfile::tempdir().unwrap();
        let checkout = canonical(dir.path()).unwrap().join("my project");
        std::fs::create_dir_all(checkout.join("web")).unwrap();
        let home = Home::at(dir.path().join("state"));
        let is_refused = |command: &str| {
            require_outside(
                &[command.replace('@', &with_slashes(&checkout.to_string_lossy()))],
                &checkout,
                &home,
            )
            .is_err()
        };
        let moving = [
            "cd '@' && make",
            "(cd '@/web'; make)",
            "make -C '@'",
            "npm --prefix='@/web' test",
            r#"sh -c "true;cd '@'""#,
        ];
        let staying =
            ["'@/bin/pytest' tests", "cd web && make", "PATH='@/bin':$PATH make", "cd / && true"];
        assert_eq!((moving.map(is_refused), staying.map(is_refused)), ([true; 5], [false; 4]));
    }

    #[test]
    fn a_check_that_is_killed_gets_one_more_try_and_one_that_fails_gets_none() {
        for (end, tries) in [("kill -9 $$", "x\nx\n"), ("exit 1", "x\n")] {
            let dir = tempfile::tempdir().unwrap();
            let check = run(
                &format!("echo x >>tries; {end}"),
                dir.path(),
                Duration::from_mins(1),
                dir.path(),
                &Containment { sandbox: None, variables: Vec::new(), end_leftovers: || {} },
            )
            .unwrap();
            assert_eq!(
                (check.passed, &*std::fs::read_to_string(dir.path().join("tries")).unwrap()),
                (false, tries)
            );
        }
    }
}
