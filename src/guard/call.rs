//! A tool call, in the form in which every adapter passes it to the guard.

use std::path::PathBuf;

/// What a harness is about to do. Relative paths start at the worker's directory.
#[derive(Debug, PartialEq)]
pub enum GuardedCall {
    Shell { command: String, cwd: PathBuf },
    PowerShell { command: String, cwd: PathBuf },
    Write(PathBuf),
    Read(PathBuf),
}

impl GuardedCall {
    /// Returns the call that runs `command` in the worker's directory.
    pub fn shell(command: &str) -> Self {
        Self::Shell { command: command.into(), cwd: PathBuf::new() }
    }

    /// Returns a write for each file that a patch in OpenAI's format touches.
    pub fn of_patch(patch: &str) -> Vec<Self> {
        let headers = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
        let path = |line: &str| {
            headers.iter().find_map(|header| Some(line.trim().strip_prefix(header)?.trim().into()))
        };
        patch.lines().filter_map(path).map(Self::Write).collect()
    }

    /// Describes the call, for a message or the record.
    pub(super) fn subject(&self) -> String {
        match self {
            Self::Shell { command, .. } | Self::PowerShell { command, .. } => command.clone(),
            Self::Write(path) => format!("write {}", path.display()),
            Self::Read(path) => format!("read {}", path.display()),
        }
    }
}
