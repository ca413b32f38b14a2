//! The file in which a running TUI says which conversation it shows, and whether it is busy.

use std::path::PathBuf;

use crate::adapters::{LenientJson, read_json};
use crate::platform::env::Env;

/// The path of one Claude process's status file.
pub struct StatusFile(pub PathBuf);

/// What that file says.
pub struct ClaudeStatus {
    pub conversation: String,
    pub is_idle: bool,
    /// Whether it waits for a person, in a dialog.
    pub is_waiting: bool,
    /// When the status was set, in milliseconds of Claude's clock.
    pub since: Option<u64>,
}

impl StatusFile {
    /// Returns the path of the status file of the Claude with this pid.
    pub fn of(pid: u32, env: &Env) -> Self {
        Self(super::config_dir(env).join("sessions").join(format!("{pid}.json")))
    }

    /// Returns whether that Claude is the TUI, and not a `claude -p`, which ends with its turn.
    pub fn is_interactive(&self) -> bool {
        read_json(&self.0)["entrypoint"] == "cli"
    }

    /// Reads the file. Returns `None` before the TUI is up, and while the file is being written.
    pub fn read(&self) -> Option<ClaudeStatus> {
        let file = read_json(&self.0);
        Some(ClaudeStatus {
            conversation: file["sessionId"].owned_text()?,
            is_idle: matches!(file["status"].text(), "idle" | "shell"),
            is_waiting: file["status"] == "waiting",
            since: file["statusUpdatedAt"].as_u64(),
        })
    }
}
