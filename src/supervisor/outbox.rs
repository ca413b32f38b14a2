//! The folder in which `harness-done` and `harness-ask` leave a worker's summary or question. A
//! sandboxed worker can write here, so nothing in it is trusted.

use std::fs;
use std::io::Read;
use std::path::Path;

use crate::error::{ErrorContext, Result};
use crate::platform::fs::open_plain_file;

const MAX_BYTES: u64 = 16 << 10;
const SUMMARY: &str = "done";
const QUESTION: &str = "ask";

/// What a shim can leave.
#[derive(Clone, Copy)]
pub enum Note {
    Summary,
    Question,
}

/// Writes a summary or a question.
pub fn leave(outbox: &Path, note: Note, text: &str) -> Result<()> {
    let path = outbox.join(match note {
        Note::Summary => SUMMARY,
        Note::Question => QUESTION,
    });
    fs::write(&path, text).at("write", &path)
}

/// Reads the worker's summary, if it left one.
pub fn summary(outbox: &Path) -> Option<String> {
    read(&outbox.join(SUMMARY))
}

/// Reads the worker's question, if it left one.
pub fn question(outbox: &Path) -> Option<String> {
    read(&outbox.join(QUESTION))
}

/// Empties the outbox, so that nothing from an earlier turn, or from a person's, counts for the
/// next.
pub fn clear(outbox: &Path) {
    for name in [SUMMARY, QUESTION] {
        fs::remove_file(outbox.join(name)).ok();
    }
}

fn read(path: &Path) -> Option<String> {
    let file = open_plain_file(path)?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    // Windows PowerShell 5 writes a byte order mark.
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_not_read_and_size_is_capped() {
        let dir = tempfile::tempdir().unwrap();
        let outbox = dir.path();
        fs::write(outbox.join("secret"), "key").unwrap();
        crate::platform::fs::symlink("secret", outbox.join(SUMMARY)).unwrap();
        assert_eq!((summary(outbox), question(outbox)), (None, None));

        clear(outbox);
        fs::write(outbox.join(SUMMARY), "x".repeat(100_000)).unwrap();
        assert_eq!(summary(outbox).unwrap().len(), 16 << 10);
    }
}
