//! A task's `events.jsonl`: what its harness said, up to a limit. It is for people, and nothing
//! depends on it.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde_json::json;

const MAX_EVENT: usize = 16 << 10;
const MAX_LOG: usize = 8 << 20;

/// Returns a message as one line of JSON, cut short if it is long.
pub fn excerpt(message: &[u8]) -> String {
    let start = String::from_utf8_lossy(&message[..message.len().min(MAX_EVENT)]);
    if message.len() <= MAX_EVENT {
        start.into()
    } else {
        json!({"cut": start, "bytes": message.len()}).to_string()
    }
}

/// The log of the current task. The default one discards everything.
#[derive(Default)]
pub struct EventLog {
    file: Option<File>,
    room: usize,
}

impl EventLog {
    /// Creates the log in a task's folder.
    pub fn create(task_dir: &Path) -> Self {
        Self { file: File::create(task_dir.join("events.jsonl")).ok(), room: MAX_LOG }
    }

    /// Appends a line, unless the log is full.
    pub fn append(&mut self, mut line: String) {
        line.push('\n');
        self.room = self.room.saturating_sub(line.len());
        self.file.take_if(|file| self.room == 0 || file.write_all(line.as_bytes()).is_err());
    }
}
