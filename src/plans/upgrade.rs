//! Converts the lines of a run's journal that have format 1, as they are read. No other code knows that format.
//!
//! Such a line is one event, flattened, with no summary. Its bytes are never rewritten, since later hashes cover them.

use std::time::SystemTime;

use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::run::event::Event;
use super::run::state::State;
use super::store::Summary;
use crate::error::{Kind, Result};
use crate::store::journal::JournalState;

/// What a line of format 1 has beside its event.
#[derive(Deserialize)]
pub struct Header {
    format: u32,
    pub run: Uuid,
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
}

/// Parses a line of format 1. Returns `None` for any other.
pub fn parse(line: &[u8]) -> Option<(Header, Value)> {
    let line: Value = serde_json::from_slice(line).ok()?;
    Some((Header::deserialize(&line).ok().filter(|header| header.format == 1)?, line))
}

/// Converts one journal's lines, oldest first, and holds what it must remember between them.
#[derive(Clone, Default)]
pub struct Upgrade {}

impl Upgrade {
    /// Returns the events that a line stands for. `state` is the sum of the lines before it.
    pub fn events(&mut self, line: Value, _state: &State) -> Result<Vec<Event>> {
        let damaged = |error| Kind::State.error(format!("the run's journal is damaged: {error}"), Summary::IF_DAMAGED);
        Ok(vec![serde_json::from_value(line).map_err(damaged)?])
    }
}
