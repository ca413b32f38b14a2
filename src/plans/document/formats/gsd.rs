//! Reads a GSD plan. Its steps are `<task>` elements, whose text is too loose for a parser of XML.
//!
//! GSD records a finished task by its commit and leaves the plan as it is, so there is nothing to
//! tick.

use std::ops::Range;

use crate::plans::document::label::without_task_label;
use crate::plans::document::markdown::Markdown;
use crate::plans::document::notes::naming;
use crate::plans::document::progress::StepMark;
use crate::plans::document::reading::{Format, Reading, StepSection, gaps};
use crate::plans::document::shared::SharedText;
use crate::plans::document::{paragraphs, tidy};

/// Reads the file as a GSD plan, if it is one.
pub fn read(markdown: &Markdown) -> Option<Reading> {
    let (text, body) = (markdown.text, &markdown.outline.body);
    let tasks = tasks(text, body.start);
    tasks.iter().find(|task| {
        ["name", "action"].iter().any(|tag| element(&text[(*task).clone()], tag).is_some())
    })?;
    let parts: Vec<_> = tasks.into_iter().map(|range| part(text, range)).collect();

    let first = parts.first()?.range.start;
    let after: String =
        gaps(&(first..body.end), &parts).into_iter().map(|gap| &text[gap]).collect();
    let (introduction, remainder) = (tidy(&text[body.start..first]), tidy(&after));
    let criteria = ["must_haves", "verification", "success_criteria"]
        .map(|tag| element(&remainder, tag).or_else(|| element(&introduction, tag)));
    let criteria = paragraphs(criteria.into_iter().flatten());
    let checkpoints = parts.iter().filter(|part| {
        attribute(&part.text, "type").is_some_and(|kind| kind.starts_with("checkpoint"))
    });
    let notes = [
        naming(checkpoints.map(|part| part.title.as_str())).map(|steps| {
            format!("a worker gets the checkpoint {steps}, which is meant for a person")
        }),
        text.contains("<verify>").then(|| {
            "workers are given each <verify>, and it is not run as a check; `--check` adds one"
                .into()
        }),
    ];
    let shared = SharedText { introduction, passages: Vec::new(), remainder, criteria };
    Some(Reading {
        format: Format::Gsd,
        notes: notes.into_iter().flatten().collect(),
        parts,
        shared,
        doubt: None,
    })
}

/// Finds the elements that start a line outside code blocks. One that is not closed ends where the
/// next starts.
fn tasks(text: &str, mut end: usize) -> Vec<Range<usize>> {
    let (mut tasks, mut is_open, mut is_code) = (Vec::<Range<usize>>::new(), false, false);
    for line in text[end..].split_inclusive('\n') {
        let start = end;
        end += line.len();
        let line = line.trim();
        is_code ^= !is_open && (line.starts_with("```") || line.starts_with("~~~"));
        if !is_code && (line.starts_with("<task>") || line.starts_with("<task ")) {
            tasks.push(start..end);
            is_open = true;
        }
        is_open &= line != "</tasks>";
        if let Some(task) = tasks.last_mut().filter(|_| is_open) {
            task.end = end;
            is_open = !line.ends_with("</task>");
        }
    }
    tasks
}

fn part(text: &str, range: Range<usize>) -> StepSection {
    let task = tidy(&text[range.clone()]);
    let named = ["name", "title"]
        .iter()
        .find_map(|tag| element(&task, tag))
        .or_else(|| attribute(&task, "name"));
    let described = || {
        ["what-built", "decision", "action"]
            .iter()
            .find_map(|tag| element(&task, tag)?.lines().next())
    };
    let title = without_task_label(
        named.or_else(described).or_else(|| attribute(&task, "id")).unwrap_or("Task"),
    );
    let progress = attribute(&task, "status").map_or(StepMark::Open, StepMark::of_status);
    // Its name holds its number, which changes when a task is put before it.
    let body = named.map_or_else(|| task.clone(), |name| task.replacen(name, "", 1));
    StepSection { range, progress, body, ..StepSection::of_data(title, task) }
}

/// Returns the text of the first such element.
fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}

/// Returns an attribute of the tag that the text starts with.
fn attribute<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split_once('>')?.0.split_once(&format!(" {name}="))?.1.split(['"', '\'']).nth(1)
}
