//! The sandbox on macOS. It has been compiled, and never run.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

use super::process::become_program;
use crate::platform::sandbox::{Enforcement, Grants};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// Seatbelt cannot tell a program's own sockets from others', so it denies only those of the
/// multiplexers.
const PROFILE: &str = r#"(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny network-outbound (remote unix-socket (path-regex #"/(tmux|zellij)-[0-9]+/")))
(deny file-write*)
"#;

/// Returns what this system enforces, or why it cannot confine.
pub fn enforcement() -> Result<Enforcement, String> {
    if !Path::new(SANDBOX_EXEC).exists() {
        return Err(format!("it needs {SANDBOX_EXEC}"));
    }
    Ok(Enforcement {
        name: "Seatbelt (never run by this project)".into(),
        is_default: false,
        limits_truncation: true,
        limits_signals: true,
        limits_sockets: true,
    })
}

/// Becomes the program, confined. Returns only if that fails.
pub fn become_confined(grants: &Grants, command: &mut Command) -> io::Error {
    let mut confined = Command::new(SANDBOX_EXEC);
    let mut profile = PROFILE.to_owned();
    // Paths are parameters, so none is read as part of the profile. Seatbelt compares them with
    // links resolved.
    let writable = grants
        .writable
        .iter()
        .filter_map(|path| Some(("allow file-write*", path.canonicalize().ok()?)));
    let hidden = grants.hidden.iter().map(|path| ("deny file-read-data", path.clone()));
    for (number, (rule, path)) in writable.chain(hidden).enumerate() {
        profile += &format!("({rule} (subpath (param \"W{number}\")))\n");
        let mut parameter = OsString::from(format!("-DW{number}="));
        parameter.push(path);
        confined.arg(parameter);
    }
    confined.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    become_program(
        confined.args(["-p", &profile, "--"]).arg(command.get_program()).args(command.get_args()),
    )
}
