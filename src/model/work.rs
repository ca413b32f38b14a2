//! What a worker does during a task, in one form for every harness.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::options::display_as_json;

/// One thing that a worker has done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkEntry {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub task: u32,
    pub kind: WorkKind,
    /// The words, the command, the path or the tool's name. Never what a tool returned, which may
    /// hold secrets.
    pub text: String,
}

/// The kind of a [`WorkEntry`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    Says,
    Runs,
    Edits,
    Reads,
    /// Any other tool.
    Uses,
}

display_as_json!(WorkKind);
