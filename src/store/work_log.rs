//! A task's `work.jsonl`, which lists what the worker said, ran and edited. It is kept apart from
//! the journal, so that it does not wake whoever only waits for the outcome.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use super::{Worker, files};
use crate::error::{ErrorContext, Result};
use crate::model::work::{WorkEntry, WorkKind};
use crate::text;

/// The work log's file name.
pub(super) const FILE: &str = "work.jsonl";
const MAX_TEXT: usize = 4 << 10;
const MAX_BYTES: u64 = 16 << 20;

/// Returns the path of a task's work log.
pub(super) fn path(worker: &Worker, task: u32) -> PathBuf {
    worker.task_dir(task).join(FILE)
}

/// Appends an entry, unless the log is full.
pub fn append(worker: &Worker, task: u32, kind: WorkKind, text: &str) -> Result<()> {
    let path = path(worker, task);
    let work =
        WorkEntry { at: SystemTime::now(), task, kind, text: text::head(text, MAX_TEXT).into() };
    let line = serde_json::to_string(&work).at("write", &path)? + "\n";
    let mut file = files::lock_file(&path)?;
    if file.metadata().at("read", &path)?.len() < MAX_BYTES {
        file.write_all(line.as_bytes()).at("write", &path)?;
    }
    Ok(())
}

/// Returns the entries from `offset` on, and moves `offset` past them.
pub fn read_on(worker: &Worker, task: u32, offset: &mut u64) -> Result<Vec<WorkEntry>> {
    let path = path(worker, task);
    let Some(mut file) = files::if_present(File::open(&path)).at("open", &path)? else {
        return Ok(Vec::new());
    };
    file.seek(SeekFrom::Start(*offset)).at("read", &path)?;
    let mut reader = BufReader::new(file);
    let mut found = Vec::new();
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line).at("read", &path)? > 0 && line.ends_with(b"\n") {
        *offset += line.len() as u64;
        // What cannot be read is a later build's, or was torn by a full disk.
        found.extend(serde_json::from_slice::<WorkEntry>(&line));
        line.clear();
    }
    Ok(found)
}
