//! Reads Claude's transcript file. Hooks tell little of a turn, so the paste route reads its words,
//! its usage and a limit's reset from the transcript. The mod's route reads only a reset there, and
//! why an edit failed.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::answer::ClaudeAnswer;
use super::denials::EditCalls;
use super::meter::ClaudeMeter;
use crate::adapters::{Effects, LenientJson, Signal};

/// How long Claude may hold rows back before it writes them.
pub const BATCH: Duration = Duration::from_millis(100);

/// The part of a conversation's transcript that one prompt leads to, as far as it has been read.
#[derive(Default)]
pub struct Transcript {
    path: PathBuf,
    offset: u64,
    prompt_id: String,
    /// Whether our prompt's row has been seen. The end of the turn before may lie past the offset.
    has_begun: bool,
    stops: usize,
    has_error: bool,
    /// Why a hook of the user's has blocked the prompt, which then has no row.
    pub blocked: Option<String>,
    pub answer: ClaudeAnswer,
    pub edits: EditCalls,
    pub meter: ClaudeMeter,
    pub resets_at: Option<SystemTime>,
}

/// The row at which a turn ends.
#[derive(Clone, Copy)]
pub enum TurnEndRow {
    /// The row of the turn's `Stop` hook with this number.
    Stop(usize),
    Error,
    /// The row of the prompt, or of its being blocked. A turn with no last hook may have no other.
    Prompt,
}

impl Transcript {
    /// Starts at the transcript's present end, given a `UserPromptSubmit` hook, which runs before
    /// the prompt is recorded.
    pub fn from_prompt(hook: &Value) -> Self {
        let path = PathBuf::from(hook["transcript_path"].text());
        let offset = path.metadata().map_or(0, |file| file.len());
        Self { path, offset, prompt_id: hook["prompt_id"].text().into(), ..Self::default() }
    }

    /// Returns whether a hook belongs to the same prompt, as that of a message which joins a
    /// running turn does.
    pub fn is_of(&self, hook: &Value) -> bool {
        hook["prompt_id"] == self.prompt_id.as_str()
    }

    /// Returns whether the row at which the turn ends has been read. Claude writes rows in batches,
    /// so it arrives a moment after its hook.
    pub fn has_reached(&self, mark: TurnEndRow) -> bool {
        match mark {
            TurnEndRow::Stop(number) => self.stops >= number,
            TurnEndRow::Error => self.has_error,
            TurnEndRow::Prompt => self.has_begun || self.blocked.is_some(),
        }
    }

    /// Reads the new rows, and stops early at `until`.
    pub fn read_on(&mut self, until: Option<TurnEndRow>, out: &mut Effects) {
        let Ok(mut file) = File::open(&self.path) else { return };
        if file.seek(SeekFrom::Start(self.offset)).is_err() {
            return;
        }
        let used_before = self.meter.usage();
        let mut reader = BufReader::new(file);
        let mut line = Vec::new();
        while !until.is_some_and(|mark| self.has_reached(mark))
            && reader.read_until(b'\n', &mut line).is_ok()
            && line.ends_with(b"\n")
        {
            self.offset += line.len() as u64;
            self.take(&serde_json::from_slice(&line).unwrap_or_default(), out);
            line.clear();
        }
        if self.meter.usage() != used_before {
            out.signal(Signal::Used(self.meter.usage()));
        }
    }

    fn take(&mut self, row: &Value, out: &mut Effects) {
        self.has_begun |= row["promptId"] == self.prompt_id.as_str();
        let ending = &row["promptSubmitEnding"]["ending"];
        if !self.has_begun && ending["kind"] == "blocked_by_hook" {
            self.blocked = Some(ending["reason"].text().into());
        }
        if !self.has_begun || row["isSidechain"] == true {
            return;
        }
        self.edits.note_row(row);
        match row["type"].text() {
            "assistant" => {
                self.has_error = row["isApiErrorMessage"] == true;
                self.resets_at = super::reset_in(&row["quotaLimits"]);
                self.answer.add_reply(&row["message"], out);
                self.meter.note_message(&row["message"], true);
            }
            "user" if row["isMeta"] == true => self.answer.add_note(&row["message"]),
            "system" if row["subtype"] == "stop_hook_summary" => self.stops += 1,
            _ => {}
        }
    }
}
