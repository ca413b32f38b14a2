//! What commands print, and how they exit. Answers go to stdout, and all else to stderr.

use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};

use serde::Serialize;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::error::{Error, ErrorContext, Kind, Result};
use crate::text;

/// Where several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    NotCompleted,
    StillOpen,
    TimedOut,
    Failed,
    Usage,
    /// Another program's.
    Code(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::NotCompleted => 3,
            Self::StillOpen => 4,
            Self::TimedOut => 124,
            Self::Code(code) => code,
        }
    }
}

/// Our standard streams, for a person or as JSON.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Exact in a pipe, and harmless on a terminal.
    pub fn bytes(self, bytes: &[u8]) -> Result<()> {
        let mut stdout = stdout();
        let written = if stdout.is_terminal() {
            stdout.write_all(text::printable(&String::from_utf8_lossy(bytes)).as_bytes())
        } else {
            stdout.write_all(bytes)
        };
        match written.and_then(|()| stdout.flush()) {
            // As if by SIGPIPE, and before anything is marked as read.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(141),
            written => written.doing("write to stdout"),
        }
    }

    pub fn line(self, line: &str) -> Result<()> {
        self.bytes(line.as_bytes())?;
        if line.ends_with('\n') { Ok(()) } else { self.bytes(b"\n") }
    }

    pub fn json_line(self, value: &impl Serialize) -> Result<()> {
        let mut json = serde_json::to_string(value).doing("write JSON")?;
        // JSON leaves DEL and the C1 controls as they are.
        if json.contains(char::is_control) {
            json = json
                .chars()
                .map(|c| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() })
                .collect();
        }
        self.line(&json)
    }

    /// For a command whose outcome is no answer: JSON on stdout, or words on stderr.
    pub fn done(self, value: &impl Serialize, words: &str) -> Result<Exit> {
        if self.json {
            self.json_line(value)?
        } else {
            self.say(words)
        }
        Ok(Exit::Done)
    }

    /// For a command that prints something: JSON or text, on stdout.
    pub fn show(self, value: &impl Serialize, words: &str) -> Result<Exit> {
        if self.json { self.json_line(value) } else { self.line(words) }.map(|()| Exit::Done)
    }

    pub fn say(self, words: &str) {
        // There is nowhere left to report a broken stderr.
        drop(writeln!(stderr(), "{}", text::printable(words)));
    }

    /// Rings the terminal's bell, if there is one.
    pub fn ring(self) {
        if stderr().is_terminal() {
            drop(stderr().write_all(b"\x07"));
        }
    }

    pub fn error(self, error: &Error) -> Exit {
        if !self.json || self.json_line(&json!({"error": error})).is_err() {
            self.say(&format!("error: {}\nhint: {}", error.message, error.hint));
        }
        if error.kind == Kind::Usage { Exit::Usage } else { Exit::Failed }
    }

    /// For a command that goes on past one worker's error.
    pub fn worst(self, results: impl IntoIterator<Item = Result<Exit>>) -> Exit {
        results
            .into_iter()
            .map(|result| result.unwrap_or_else(|error| self.error(&error)))
            .max()
            .unwrap_or(Exit::Done)
    }
}

/// Returns the width of the terminal that stdout is, if it is one.
pub fn terminal_width() -> Option<usize> {
    let size = stdout().is_terminal().then(ratatui::crossterm::terminal::size)?;
    size.ok().map(|(columns, _)| columns.into()).filter(|columns| *columns > 0)
}

/// Breaks a text's lines between words, so that they fit `width`. `first` is put before its first
/// line, and `others` before the rest. An indented line stays so, and a path or an id stays whole.
pub fn wrap(words: &str, width: usize, first: &str, others: &str) -> String {
    let mut lines = Vec::new();
    for line in words.lines() {
        let (own, rest) = line.split_at(line.len() - line.trim_start().len());
        let start = format!("{}{own}", if lines.is_empty() { first } else { others });
        let indent = format!("{others}{own}");
        let options = textwrap::Options::new(width)
            .initial_indent(&start)
            .subsequent_indent(&indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        lines.extend(textwrap::wrap(rest, options).iter().map(|line| line.trim_end().to_owned()));
    }
    lines.join("\n")
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    table_within(None, rows)
}

/// Lays out a table. With a `width`, its last column is wrapped to fit: beside the others, or under
/// them if they leave too little room.
pub fn table_within<const N: usize>(
    width: Option<usize>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    const LEAST_ROOM: usize = 24;
    let rows: Vec<_> =
        rows.into_iter().map(|row| row.map(|cell| text::words(&cell, 300))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| {
            format!("{cell}{}", " ".repeat(width + 2 - cell.width()))
        };
        let (start, last) =
            (row[..N - 1].iter().zip(widths).map(padded).collect::<String>(), &row[N - 1]);
        match width.filter(|width| !last.is_empty() && start.width() + last.width() > *width) {
            None => format!("{start}{last}").trim_end().to_owned(),
            Some(width) if start.width() + LEAST_ROOM > width => {
                format!("{}\n{}", start.trim_end(), wrap(last, width, "    ", "    "))
            }
            Some(width) => {
                let indent = " ".repeat(start.width());
                start + &wrap(last, width, &indent, &indent)[indent.len()..]
            }
        }
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn millis(millis: Option<u64>) -> String {
    millis
        .map(|millis| text::duration(std::time::Duration::from_millis(millis)))
        .unwrap_or_default()
}

pub fn tokens(usage: &crate::model::outcome::Usage) -> String {
    usage.tokens().map_or("unknown".into(), |tokens| tokens.to_string())
}

pub fn cost(usage: &crate::model::outcome::Usage) -> String {
    usage.cost_usd.map_or("unknown".into(), text::dollars)
}

#[test]
fn a_tables_last_column_is_wrapped_between_words() {
    let rows = || [["name", "waits for T-001, but T-001 was rejected"].map(String::from)];
    assert_eq!(
        table_within(Some(30), rows()),
        "name  waits for T-001, but\n      T-001 was rejected"
    );
    assert_eq!(
        table_within(Some(29), rows()),
        "name\n    waits for T-001, but\n    T-001 was rejected"
    );
    assert_eq!(table(rows()), "name  waits for T-001, but T-001 was rejected");
}
