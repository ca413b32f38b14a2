//! One worker's history, as JSON lines. Each line is one whole transaction with the state that it led to, so the
//! present is the last line, and its cost does not grow with the past.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::lines::Lines;
use super::unknown_fields;
use crate::error::{Context, Kind, Result};
use crate::model::FORMAT;
use crate::model::event::Event;
use crate::model::state::State;

pub const FILE: &str = "journal.jsonl";

/// One transaction.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub worker: Uuid,
    pub at: SystemTime,
    pub events: Vec<Event>,
    pub state: State,
}

impl Record {
    pub(super) fn parse(line: &[u8], path: &Path) -> Result<Self> {
        let mut line = parse(line, path, |line: &Line<State>| line.format)?;
        line.events.append(&mut line.newer_events);
        Ok(Self { worker: line.worker, at: line.at, events: line.events, state: line.state })
    }
}

/// A record as it is written.
#[derive(Serialize, Deserialize)]
struct Line<S> {
    format: u32,
    worker: Uuid,
    #[serde(with = "humantime_serde")]
    at: SystemTime,
    events: Vec<Event>,
    /// The events that the first release would take for damage. It skips this field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    newer_events: Vec<Event>,
    state: S,
}

/// Parses something that names its format, and tells a newer format from damage.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], path: &Path, format: impl Fn(&T) -> u32) -> Result<T> {
    /// Anything, of which only the format is read.
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let parsed = serde_json::from_slice::<T>(bytes);
    let found = parsed.as_ref().map(format).or_else(|_| serde_json::from_slice(bytes).map(|v: Versioned| v.format));
    if let Some(found) = found.ok().filter(|found| *found > FORMAT) {
        let message = format!("{} has format {found}, and this version reads format {FORMAT}", path.display());
        return Err(Kind::Refused.error(message, "upgrade multi-harness"));
    }
    parsed.map_err(|error| {
        let hint = "its prompts and answers are under tasks/ beside it; `rm --force` deletes the worker";
        Kind::State.error(format!("{} is damaged: {error}", path.display()), hint)
    })
}

/// An open journal. It holds the worker's lock until dropped.
pub struct Journal(Lines);

impl Journal {
    /// `None` if the worker has been removed.
    pub fn lock(path: PathBuf) -> Result<Option<Self>> {
        Ok(Lines::lock(path)?.map(Self))
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Result<Record>> {
        self.0.newest_first().map(|line| self.parse(&line?))
    }

    /// Passes on each record from `offset`, and returns the offset to go on from.
    pub fn read_from(&self, offset: u64, mut each: impl FnMut(Record)) -> Result<u64> {
        self.0.read_from(offset, |line| self.parse(line).map(&mut each))
    }

    /// Passes on each event with its time. It skips the states, and keeps no writer waiting.
    pub fn read_events(self, mut each: impl FnMut(SystemTime, Event)) -> Result<()> {
        let path = self.0.path().to_owned();
        self.0.read_unlocked(|line| {
            let line = parse(line, &path, |line: &Line<IgnoredAny>| line.format)?;
            line.events.into_iter().chain(line.newer_events).for_each(|event| each(line.at, event));
            Ok(())
        })
    }

    /// Has the next record vouch for a file of the worker's.
    pub fn seal(&mut self, path: &str, content: impl AsRef<[u8]>) {
        self.0.seal(path, content);
    }

    /// All or nothing: after an error, the journal is as it was.
    pub fn append(&mut self, record: Record) -> Result<()> {
        // What a power cut takes of the host's lines is fetched again.
        let is_only_here = |event: &&Event| {
            record.state.mirror.is_none() || matches!(event, Event::Entrusted { .. } | Event::Merged(_))
        };
        let must_survive = record.events.iter().filter(is_only_here).any(Event::must_survive);
        let state = self.with_unknown_fields(&record.state)?;
        let (events, newer_events) = record.events.into_iter().partition(Event::is_known_to_first_release);
        let line = Line { format: FORMAT, worker: record.worker, at: record.at, events, newer_events, state };
        self.0.append(&line, must_survive)
    }

    fn parse(&self, line: &[u8]) -> Result<Record> {
        Record::parse(line, self.0.path())
    }

    /// `state`, with whatever a later build has put into the last one.
    fn with_unknown_fields(&self, state: &State) -> Result<Value> {
        /// A line, of which only the state is read.
        #[derive(Deserialize)]
        struct Written {
            state: Value,
        }
        let mut next = json!(state);
        if let Some(last) = self.0.newest_first().next() {
            let written: Written = serde_json::from_slice(&last?).at("read", self.0.path())?;
            let understood = State::deserialize(&written.state).at("read", self.0.path())?;
            unknown_fields::carry_over(&written.state, &json!(understood), &mut next);
        }
        Ok(next)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn record(text: &str) -> Record {
        let events = vec![Event::Activity { task: 1, activity: Some(text.into()) }];
        Record { worker: Uuid::nil(), at: SystemTime::UNIX_EPOCH, events, state: State::default() }
    }

    fn open(file: &tempfile::NamedTempFile) -> Journal {
        Journal::lock(file.path().into()).unwrap().unwrap()
    }

    proptest! {
        #![proptest_config(crate::platform::testing::seeded(60))]

        #[test]
        fn a_cut_anywhere_loses_only_the_torn_line(
            texts in prop::collection::vec("(?s).{0,3000}", 1..6),
            cut in any::<prop::sample::Index>(),
        ) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut records: Vec<_> = texts.iter().map(|text| record(text)).collect();
            records.iter().for_each(|record| open(&file).append(record.clone()).unwrap());
            let bytes = std::fs::read(file.path()).unwrap();
            let kept = &bytes[..cut.index(bytes.len())];
            std::fs::write(file.path(), kept).unwrap();
            records.truncate(kept.iter().filter(|byte| **byte == b'\n').count());

            records.push(record("after"));
            open(&file).append(record("after")).unwrap();

            let mut forward = Vec::new();
            open(&file).read_from(0, |record| forward.push(record)).unwrap();
            prop_assert_eq!(&forward, &records);
            records.reverse();
            prop_assert_eq!(open(&file).newest_first().collect::<Result<Vec<_>>>().unwrap(), records);
        }

        #[test]
        fn a_whole_line_of_junk_is_reported_as_damage(junk in prop::collection::vec(11..=255_u8, 0..200)) {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), [&junk[..], b"\n"].concat()).unwrap();
            prop_assert_eq!(open(&file).newest_first().next().unwrap().unwrap_err().kind, Kind::State);
        }
    }
}
