//! Copies a worker's journal, its tasks' texts and the decisions about it from the host's state
//! directory into a mirror.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::decisions::{self, RuleDecision};
use super::journal::{self, JournalEntry};
use super::lines::Lines;
use super::{Transaction, Worker, files, work_log};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::model::decide::{MAX_OPEN_TASKS, WorkerChange};
use crate::model::event::WorkerEvent;
use crate::model::host::Host;
use crate::model::outcome::Text;
use crate::model::state::WorkerState;
use crate::platform::wire::MAX_MESSAGE;
use crate::text;

const PIECE_BYTES: usize = 256 << 10;
const MAX_DECISION_FIELD: usize = 600;
/// Holds the offset up to which the host's decisions have been taken in.
const DECIDED: &str = "decided";

/// How much of a worker its mirror has.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cursor {
    pub journal: u64,
    /// The first task whose work log may still grow.
    pub task: u32,
    work: u64,
    decisions: u64,
}

/// One thing that the host sends to bring a mirror up to date.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// A line of the journal, as it is written. The texts that it speaks of have come before it.
    Line {
        offset: u64,
        line: String,
        cwd: PathBuf,
    },
    Text {
        task: u32,
        file: TaskFile,
        offset: u64,
        text: String,
    },
    Decision {
        end: u64,
        decision: RuleDecision,
    },
}

/// The only files that a host can make us write.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskFile {
    Prompt,
    Answer,
    Diff,
    Work,
}

impl TaskFile {
    fn path(self, worker: &Worker, task: u32) -> PathBuf {
        match self {
            Self::Prompt => worker.prompt_path(task),
            Self::Answer => worker.answer_path(task),
            Self::Diff => worker.diff_path(task),
            Self::Work => work_log::path(worker, task),
        }
    }
}

/// Returns the task, the file and the text of the prompt or answer that an event carries.
fn text_in(event: &WorkerEvent) -> Option<(u32, TaskFile, &Text)> {
    match event {
        WorkerEvent::Queued { task, prompt, .. } => Some((*task, TaskFile::Prompt, prompt)),
        WorkerEvent::Ended { task, ending, .. } => {
            Some((*task, TaskFile::Answer, ending.answer.as_ref()?))
        }
        _ => None,
    }
}

fn decided(mirror: &Worker) -> u64 {
    fs::read_to_string(mirror.dir.join(DECIDED))
        .ok()
        .and_then(|offset| offset.parse().ok())
        .unwrap_or(0)
}

/// Reads a journal's lines from `offset` into memory, so that a slow connection keeps no writer
/// waiting.
fn lines_from(path: &Path, offset: u64) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    if let Some(file) = Lines::lock(path.into())? {
        file.read_from(offset, |line| {
            lines.push(
                String::from_utf8(line.into()).map_err(std::io::Error::other).at("read", path)?,
            );
            Ok(())
        })?;
    }
    Ok(lines)
}

impl Cursor {
    /// Returns how much a mirror already has.
    pub fn of(mirror: &Worker, state: &WorkerState) -> Self {
        let task = state.ended() + 1;
        let work = fs::metadata(work_log::path(mirror, task)).map_or(0, |file| file.len());
        let journal = state.mirror.as_ref().map_or(0, |mirror| mirror.offset);
        Self { journal, task, work, decisions: decided(mirror) }
    }

    /// Sends everything beyond the cursor, and moves the cursor past it. This runs on the host.
    pub fn advance(&mut self, worker: &Worker, send: &mut impl FnMut(Piece)) -> Result<()> {
        let path = worker.dir.join(journal::FILE);
        let lines = lines_from(&path, self.journal)?;
        self.advance_decisions(worker, send)?;
        for line in lines {
            let record = worker.own(JournalEntry::parse(line.as_bytes(), &path)?)?;
            while self.task <= record.state.ended() {
                self.advance_work(worker, send)?;
                send_file(worker, self.task, TaskFile::Diff, send)?;
                *self = Self { task: self.task + 1, work: 0, ..*self };
            }
            for (task, file, text) in record.events.iter().filter_map(text_in) {
                if matches!(text, Text::Filed { .. }) {
                    send_file(worker, task, file, send)?;
                }
            }
            let offset = self.journal;
            self.journal += line.len() as u64 + 1;
            send(Piece::Line { offset, line, cwd: worker.spec.cwd.clone() });
        }
        self.advance_work(worker, send)
    }

    fn advance_decisions(&mut self, worker: &Worker, send: &mut impl FnMut(Piece)) -> Result<()> {
        let path = decisions::journal(&worker.home, &worker.spec.session, Some(&worker.spec.name));
        for line in lines_from(&path, self.decisions)? {
            self.decisions += line.len() as u64 + 1;
            if let Ok(decision) = serde_json::from_str(&line) {
                send(Piece::Decision { end: self.decisions, decision });
            }
        }
        Ok(())
    }

    fn advance_work(&mut self, worker: &Worker, send: &mut impl FnMut(Piece)) -> Result<()> {
        let path = work_log::path(worker, self.task);
        let Some(mut file) = files::if_present(File::open(&path)).at("open", &path)? else {
            return Ok(());
        };
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.work))
            .and_then(|_| file.read_to_end(&mut bytes))
            .at("read", &path)?;
        // The last character may be half written.
        let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        send_text(self.task, TaskFile::Work, self.work, text, send);
        self.work += text.len() as u64;
        Ok(())
    }
}

fn send_file(
    worker: &Worker,
    task: u32,
    file: TaskFile,
    send: &mut impl FnMut(Piece),
) -> Result<()> {
    let path = file.path(worker, task);
    let bytes = files::if_present(fs::read(&path)).at("read", &path)?.unwrap_or_default();
    send_text(task, file, 0, &String::from_utf8_lossy(&bytes), send);
    Ok(())
}

fn send_text(
    task: u32,
    file: TaskFile,
    mut offset: u64,
    mut text: &str,
    send: &mut impl FnMut(Piece),
) {
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        send(Piece::Text { task, file, offset, text: piece.into() });
        offset += piece.len() as u64;
        text = rest;
    }
}

impl Transaction<'_> {
    /// Makes a new worker a mirror. Its first task is open from now on, though only the host's line
    /// will record it.
    pub fn entrust(&mut self, host: Host) -> Result<()> {
        let checks =
            self.state.contract.iter().flat_map(|contract| contract.checks.clone()).collect();
        self.events.clear();
        self.decide(WorkerChange::Entrust { host, checks }).map(drop)
    }

    /// Takes in what the host has sent. A piece that it has already changes nothing.
    pub fn take(&mut self, piece: Piece) -> Result<()> {
        let known = self.state.mirror.as_ref().map_or(0, |mirror| mirror.offset);
        match piece {
            _ if self.state.is_gone_from_host() => Ok(()),
            Piece::Line { offset, .. } if offset < known => Ok(()),
            Piece::Line { offset, .. } if offset > known => {
                Err(self.unsound("a journal with a gap"))
            }
            Piece::Line { offset, line, cwd } => {
                self.state.mirror.get_or_insert_default().cwd = Some(cwd);
                self.take_line(&line, offset + line.len() as u64 + 1)
            }
            Piece::Text { task, .. } if task <= self.state.ended() => Ok(()),
            Piece::Text { task, file, offset, text } => self.take_text(task, file, offset, &text),
            Piece::Decision { end, .. } if end <= decided(self.worker) => Ok(()),
            Piece::Decision { end, decision } => self.take_decision(end, &decision),
        }
    }

    fn unsound(&self, what: &str) -> Error {
        Kind::State.error(
            format!("its host sent {what} for {}", self.worker.spec.name),
            "log in to the host, and run `multi-harness status --all` there",
        )
    }

    fn take_line(&mut self, line: &str, end: u64) -> Result<()> {
        let record = self
            .worker
            .own(JournalEntry::parse(line.as_bytes(), "its journal on the host".as_ref())?)?;
        let events = self.state.follow(record.events, record.state, end);
        let events =
            events.ok_or_else(|| self.unsound("a state that cannot follow from the last"))?;
        for (task, file, text) in events.iter().filter_map(text_in) {
            if task > self.state.tasks {
                return Err(self.unsound("a task that it does not have"));
            }
            let path = file.path(self.worker, task);
            let content = match text {
                Text::Inline(content) => content.clone(),
                Text::Filed { .. } => fs::read_to_string(&path).at("read", &path)?,
            };
            self.keep(task, files::file_name(&path), &content)?;
        }
        self.now = record.at;
        // The offset moves only with a line, and a line needs an event. Readers skip this one.
        self.events = if events.is_empty() { vec![WorkerEvent::Unknown] } else { events };
        Ok(())
    }

    fn take_text(&self, task: u32, file: TaskFile, offset: u64, text: &str) -> Result<()> {
        let is_near = task - self.state.ended() <= MAX_OPEN_TASKS as u32;
        if !is_near || offset.saturating_add(text.len() as u64) > MAX_MESSAGE as u64 {
            return Err(self.unsound("a text over 64 MiB, or of no open task"));
        }
        let path = file.path(self.worker, task);
        files::create_dir(&self.worker.task_dir(task))?;
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(offset == 0)
            .open(&path)
            .at("open", &path)?;
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.write_all(text.as_bytes()))
            .at("write", &path)
    }

    fn take_decision(&self, end: u64, theirs: &RuleDecision) -> Result<()> {
        let short = |words: &str| text::head(words, MAX_DECISION_FIELD).into_owned();
        let decision = RuleDecision {
            at: theirs.at,
            session: self.worker.spec.session.clone(),
            worker: Some(self.worker.spec.name.clone()),
            rule: short(&theirs.rule),
            subject: short(&theirs.subject),
            verdict: short(&theirs.verdict),
        };
        decisions::append(&self.worker.home, &decision)?;
        files::write(&self.worker.dir.join(DECIDED), end.to_string())
    }
}
