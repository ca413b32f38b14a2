//! Reasoning efforts, which each harness names in its own way, on one scale.

use serde::{Deserialize, Serialize};

use crate::model::options::display_as_json;

/// The least effort that a worker may have. These are the levels that every harness has a name for.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffortFloor {
    Low,
    Medium,
    High,
}

display_as_json!(EffortFloor);

impl EffortFloor {
    /// Returns whether an effort is at least this high. A name that is not on the scale meets no
    /// floor.
    pub fn is_met_by(self, effort: &str) -> bool {
        match effort {
            "low" => self <= Self::Low,
            "medium" => self <= Self::Medium,
            "high" | "xhigh" | "max" | "ultra" => true,
            _ => false,
        }
    }
}

/// Returns whether this argument for a harness sets the effort, bypassing our option.
pub fn is_set_by(arg: &str) -> bool {
    ["--effort", "--thinking", "--variant"].iter().any(|flag| arg.starts_with(flag))
        || arg.contains("reasoning_effort")
}
