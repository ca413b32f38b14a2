//! Runs the user's `notify` command for a journal's line, in a process that nobody waits for.

use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use super::Home;
use crate::platform::{env, process};

/// Starts that process for the line that the worker or run in `dir` got at this time.
///
/// It reads the line once the journal's lock is free, and so tells nothing that was not recorded.
pub fn start(home: &Home, dir: &Path, at: SystemTime) {
    let at = humantime::format_rfc3339_nanos(at).to_string();
    let started = std::env::current_exe().and_then(|exe| {
        let mut command = Command::new(exe);
        command
            .arg("notify")
            .arg(dir)
            .arg(at)
            .env(env::HOME, home.root())
            .env_remove(env::LAUNCH_MARK);
        process::spawn_detached(&mut command)
    });
    if let Err(error) = started {
        tracing::error!(%error, "`notify` was not started");
    }
}
