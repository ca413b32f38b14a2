//! Reads steps that are the rows of a table, under a heading such as "Steps".

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::caveats;
use crate::plans::document::markdown::Markdown;
use crate::plans::document::progress::{StepMark, is_tick, names_status};
use crate::plans::document::reading::{Format, Reading, StepSection};
use crate::plans::document::topic::{Topic, names_a_list};

/// A cell of up to this many characters, with a digit among them, only numbers its row.
const LONGEST_ID: usize = 8;

struct TableRow {
    range: Range<usize>,
    cells: Vec<Cell>,
}

struct Cell {
    range: Range<usize>,
    /// Without its emphasis.
    text: String,
}

/// Reads the table if it is the only one of its kind. Under "Changes", one with no column of
/// statuses lists files.
pub fn read(markdown: &Markdown) -> Option<Reading> {
    let of_work =
        markdown.headings().filter(|(_, _, meaning)| meaning.topic_below() == Some(Topic::Work));
    let mut tables = of_work.flat_map(|(_, heading, _)| {
        let tables =
            tables(markdown.text, heading.start..markdown.outline.next_heading(heading.start));
        tables.into_iter().filter(|rows| {
            rows.len() > 2 && (names_a_list(&heading.text) || status_column(rows).is_some())
        })
    });
    let rows = tables.next().filter(|_| tables.next().is_none())?;
    let status = status_column(&rows);
    let parts = rows[1..].iter().map(|row| part(markdown, row, status)).collect();
    let mut reading = Reading::of_markdown(markdown, Format::Table, parts);
    reading.notes.extend(caveats::guessed(&reading.parts, "rows"));
    Some(reading)
}

fn status_column(rows: &[TableRow]) -> Option<usize> {
    rows.first()?.cells.iter().position(|cell| names_status(&cell.text))
}

fn part(markdown: &Markdown, row: &TableRow, status: Option<usize>) -> StepSection {
    let others = row
        .cells
        .iter()
        .enumerate()
        .filter(|(at, _)| Some(*at) != status)
        .map(|(_, cell)| &cell.text);
    let is_id = |text: &str| {
        text.chars().count() <= LONGEST_ID && text.contains(|c: char| c.is_ascii_digit())
    };
    let title =
        others.filter(|text| text.contains(char::is_alphanumeric)).min_by_key(|text| is_id(text));
    let mut part =
        StepSection::of_markdown(markdown, row.range.clone(), title.cloned().unwrap_or_default());
    // The parser fills a short row with cells that have no place in the text.
    if let Some(cell) =
        status.and_then(|at| row.cells.get(at)).filter(|cell| !cell.range.is_empty())
    {
        let is_ticked = cell.text.starts_with(is_tick) && !cell.text.contains(char::is_alphabetic);
        let progress = if is_ticked { StepMark::Done } else { StepMark::of_status(&cell.text) };
        part.take_status(progress, cell.range.clone(), " done ");
    }
    part
}

/// Returns the rows of each table in this range, the header first.
fn tables(text: &str, range: Range<usize>) -> Vec<Vec<TableRow>> {
    let (mut tables, mut rows, mut cells, mut words) =
        (Vec::new(), Vec::new(), Vec::new(), String::new());
    for (event, own) in
        Parser::new_ext(&text[range.clone()], Options::ENABLE_TABLES).into_offset_iter()
    {
        let range = range.start + own.start..range.start + own.end;
        match event {
            Event::Start(Tag::TableCell) => words.clear(),
            Event::Text(text) => words += &text,
            Event::Code(code) => words.extend(["`", &code, "`"]),
            Event::End(TagEnd::TableCell) => cells.push(Cell { range, text: words.trim().into() }),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                rows.push(TableRow { range, cells: std::mem::take(&mut cells) })
            }
            Event::End(TagEnd::Table) => tables.push(std::mem::take(&mut rows)),
            _ => {}
        }
    }
    tables
}
