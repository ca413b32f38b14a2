//! What "done" means for a worker, and what was found when it was checked.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::checkout::Snapshot;

/// The part of a contract that `amend` may change. The rest is fixed in the worker's `Spec`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contract {
    pub version: u32,
    /// Globs of the paths that may change. With none, any path that is not forbidden may.
    pub allow: Vec<String>,
    pub checks: Vec<String>,
    pub fix_rounds: u32,
    #[serde(with = "humantime_serde")]
    pub check_timeout: Duration,
}

/// The result of verifying a turn's work against the contract.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    pub contract_version: u32,
    pub fix_rounds_used: u32,
    /// The changed paths, relative to the worker's directory.
    pub changed: Vec<String>,
    pub lines_added: u64,
    pub lines_removed: u64,
    pub dirty_before: Vec<String>,
    pub violations: Vec<Violation>,
    pub checks: Vec<Check>,
    /// The files in which a test was removed or skipped, or a check was changed. They may be why
    /// the checks pass.
    #[serde(default)]
    pub touched_checks: Vec<String>,
    /// Why the work could not be examined, which counts against it.
    pub error: Option<String>,
    /// The content that was verified, if the worker has a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
}

impl Verification {
    /// Returns whether the contract is met: no error, no violation and no failed check.
    pub fn holds(&self) -> bool {
        self.error.is_none()
            && self.violations.is_empty()
            && self.checks.iter().all(|check| check.passed)
    }
}

/// A path that was changed against the contract.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub path: String,
    pub reason: String,
}

/// The result of running one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub passed: bool,
    /// `None` after a signal or the time limit.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub duration_ms: u64,
    /// The start and the end of stdout and stderr together, without colour codes.
    pub output: String,
    /// The file that has all of it, if it printed anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_file: Option<PathBuf>,
}

impl Check {
    /// Says how the command ended, such as `exit 1` or `timed out`.
    pub fn verdict(&self) -> String {
        match self.exit_code {
            _ if self.timed_out => "timed out".into(),
            Some(code) => format!("exit {code}"),
            None => "killed by a signal".into(),
        }
    }
}
