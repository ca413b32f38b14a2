//! The history of a worker or a run, as JSON lines. Each line is one whole transaction with the
//! state that it led to, so the present is the last line, and its cost does not grow with the past.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::lines::Lines;
use super::unknown_fields;
use crate::error::{ErrorContext, Kind, Result};
use crate::model::FORMAT;
use crate::model::event::WorkerEvent;
use crate::model::state::WorkerState;

/// The journal's file name.
pub const FILE: &str = "journal.jsonl";

/// The state that each line of one kind of journal carries.
pub trait JournalState: Serialize + DeserializeOwned {
    type Event: Serialize + DeserializeOwned;
    /// The format that is written, and the newest that is read.
    const FORMAT: u32;
    /// The remedy for a damaged file.
    const IF_DAMAGED: &str;

    /// Returns whether an event that has led to this state must outlast a power cut.
    fn must_survive(&self, event: &Self::Event) -> bool;
}

impl JournalState for WorkerState {
    type Event = WorkerEvent;
    const FORMAT: u32 = FORMAT;
    const IF_DAMAGED: &str =
        "its prompts and answers are under tasks/ beside it; `rm --force` deletes the worker";

    fn must_survive(&self, event: &WorkerEvent) -> bool {
        // What a power cut takes of the host's lines is fetched again.
        event.must_survive()
            && (self.mirror.is_none()
                || matches!(event, WorkerEvent::Entrusted { .. } | WorkerEvent::Merged(_)))
    }
}

/// One transaction.
#[derive(Clone, Debug, PartialEq)]
pub struct JournalEntry<S: JournalState = WorkerState> {
    /// The uid of the worker or the run.
    pub owner: Uuid,
    pub at: SystemTime,
    pub events: Vec<S::Event>,
    pub state: S,
}

impl<S: JournalState> JournalEntry<S> {
    /// Parses one line of the journal at `path`.
    pub fn parse(line: &[u8], path: &Path) -> Result<Self> {
        let JournalLine { owner, at, events, state, .. } = JournalLine::parse::<S>(line, path)?;
        Ok(Self { owner, at, events, state })
    }
}

/// A record as it is written.
#[derive(Serialize, Deserialize)]
struct JournalLine<E, T> {
    format: u32,
    #[serde(rename = "worker")]
    owner: Uuid,
    #[serde(with = "humantime_serde")]
    at: SystemTime,
    events: Vec<E>,
    /// Where the second release stored some of a line's events.
    #[serde(default = "Vec::new", skip_serializing)]
    newer_events: Vec<E>,
    state: T,
}

impl<E: DeserializeOwned, T: DeserializeOwned> JournalLine<E, T> {
    fn parse<S: JournalState>(line: &[u8], path: &Path) -> Result<Self> {
        let mut line = parse::<S, Self>(line, path, |line| line.format)?;
        line.events.append(&mut line.newer_events);
        Ok(line)
    }
}

/// Parses a line or a spec, which names its format, and tells a newer format from damage.
pub fn parse<S: JournalState, T: DeserializeOwned>(
    bytes: &[u8],
    path: &Path,
    format: fn(&T) -> u32,
) -> Result<T> {
    /// Anything, of which only the format is read.
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let parsed = serde_json::from_slice::<T>(bytes);
    let found = parsed
        .as_ref()
        .map(format)
        .or_else(|_| serde_json::from_slice(bytes).map(|v: Versioned| v.format));
    if let Some(found) = found.ok().filter(|found| *found > S::FORMAT) {
        let message = format!(
            "{} has format {found}, and this version reads format {}",
            path.display(),
            S::FORMAT
        );
        return Err(Kind::Refused.error(message, "upgrade multi-harness"));
    }
    parsed.map_err(|error| {
        Kind::State.error(format!("{} is damaged: {error}", path.display()), S::IF_DAMAGED)
    })
}

/// An open journal. It holds the file's lock until dropped.
pub struct Journal<S = WorkerState> {
    pub lines: Lines,
    state: PhantomData<S>,
}

impl<S: JournalState> Journal<S> {
    /// Opens and locks the journal. Returns `None` if it has been removed.
    pub fn lock(path: PathBuf) -> Result<Option<Self>> {
        Ok(Lines::lock(path)?.map(|lines| Self { lines, state: PhantomData }))
    }

    /// Reads the records backwards from the end.
    pub fn newest_first(&self) -> impl Iterator<Item = Result<JournalEntry<S>>> {
        self.lines.newest_first().map(|line| JournalEntry::parse(&line?, self.lines.path()))
    }

    /// Passes on each record from `offset`, and returns the offset to go on from.
    pub fn read_from(&self, offset: u64, mut each: impl FnMut(JournalEntry<S>)) -> Result<u64> {
        self.lines
            .read_from(offset, |line| JournalEntry::parse(line, self.lines.path()).map(&mut each))
    }

    /// Passes on each event with its time. It skips the states, and keeps no writer waiting.
    pub fn read_events(self, mut each: impl FnMut(SystemTime, S::Event)) -> Result<()> {
        let path = self.lines.path().to_owned();
        self.lines.read_unlocked(|line| {
            let line = JournalLine::<_, IgnoredAny>::parse::<S>(line, &path)?;
            line.events.into_iter().for_each(|event| each(line.at, event));
            Ok(())
        })
    }

    /// Appends one line, or after an error leaves the journal as it was.
    pub fn append(
        &mut self,
        JournalEntry { owner, at, events, state }: JournalEntry<S>,
    ) -> Result<()> {
        let must_survive = events.iter().any(|event| state.must_survive(event));
        let state = self.with_unknown_fields(&state)?;
        self.lines.append(
            &JournalLine { format: S::FORMAT, owner, at, events, newer_events: Vec::new(), state },
            must_survive,
        )
    }

    /// Returns `state`, with whatever a later build has put into the last one.
    fn with_unknown_fields(&self, state: &S) -> Result<Value> {
        /// A line, of which only the state is read.
        #[derive(Deserialize)]
        struct Written {
            state: Option<Value>,
        }
        let path = self.lines.path();
        let mut next = json!(state);
        if let Some(last) = self.lines.newest_first().next()
            && let Written { state: Some(written) } =
                serde_json::from_slice(&last?).at("read", path)?
        {
            let understood = S::deserialize(&written).at("read", path)?;
            unknown_fields::carry_over(&written, &json!(understood), &mut next);
        }
        Ok(next)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn record(text: &str) -> JournalEntry {
        let events = vec![WorkerEvent::Activity { task: 1, activity: Some(text.into()) }];
        JournalEntry {
            owner: Uuid::nil(),
            at: SystemTime::UNIX_EPOCH,
            events,
            state: WorkerState::default(),
        }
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
            prop_assert_eq!(
                open(&file).newest_first().collect::<Result<Vec<_>>>().unwrap(),
                records
            );
        }

        #[test]
        fn a_whole_line_of_junk_is_reported_as_damage(
            junk in prop::collection::vec(11..=255_u8, 0..200)
        ) {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), [&junk[..], b"\n"].concat()).unwrap();
            prop_assert_eq!(
                open(&file).newest_first().next().unwrap().unwrap_err().kind,
                Kind::State
            );
        }
    }
}
