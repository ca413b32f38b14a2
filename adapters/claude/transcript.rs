//! The `Stop` hook has only the last block of the last message, so the paste route reads the rest from the transcript.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::Value;

use super::answer::Answer;
use crate::adapters::LenientJson;

/// The part of a conversation's transcript that one prompt leads to.
pub struct Transcript {
    path: PathBuf,
    offset: u64,
    prompt_id: String,
}

impl Transcript {
    /// From a `UserPromptSubmit` hook, which runs before the prompt is recorded.
    pub fn from_prompt(hook: &Value) -> Self {
        let path = PathBuf::from(hook["transcript_path"].text());
        let offset = path.metadata().map_or(0, |file| file.len());
        Self { path, offset, prompt_id: hook["prompt_id"].text().into() }
    }

    /// The answer as it stood when the `Stop` hooks ran for the `stops`th time. Claude writes its rows in batches, so
    /// this is `None` for a moment after that.
    pub fn answer_at_stop(&self, stops: usize) -> Option<Answer> {
        let mut file = File::open(&self.path).ok()?;
        file.seek(SeekFrom::Start(self.offset)).ok()?;
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        let rows = lines.filter_map(|line| serde_json::from_slice::<Value>(&line).ok());
        let mut answer = Answer::default();
        let mut stops_read = 0;
        // The end of the turn before may lie past the offset.
        for row in rows.skip_while(|row| row["promptId"] != self.prompt_id.as_str()) {
            match row["type"].text() {
                _ if row["isSidechain"] == true => {}
                "assistant" => answer.add_reply(&row["message"]),
                "user" if row["isMeta"] == true => answer.add_note(&row["message"]),
                "system" if row["subtype"] == "stop_hook_summary" => stops_read += 1,
                _ => {}
            }
            if stops_read == stops {
                return Some(answer);
            }
        }
        None
    }
}
