//! What a later launch must know about a conversation, and the agent does not tell it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::adapters::{Effect, Effects, Setup, read_json};

/// The notes on one conversation, which are kept in the worker's directory.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionNotes {
    /// Whether a prompt with the worker's instructions has been answered. An agent may forget one
    /// that failed.
    pub is_briefed: bool,
    /// The session's total cost, in dollars.
    pub cost: f64,
}

impl SessionNotes {
    /// Reads the worker's notes, or returns empty ones.
    pub fn load(setup: &Setup) -> Self {
        Self::deserialize(read_json(&file(setup))).unwrap_or_default()
    }

    /// Replaces the notes, and has them saved if they changed.
    pub fn change_to(&mut self, new: Self, setup: &Setup, out: &mut Effects) {
        if *self != new {
            *self = new;
            out.push(Effect::Keep(file(setup), json!(new).to_string()));
        }
    }
}

fn file(setup: &Setup) -> PathBuf {
    setup.worker_dir.join("acp-notes.json")
}
