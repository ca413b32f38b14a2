//! Reads a BMAD story. Its steps are under "Tasks / Subtasks", and the boxes of its other sections
//! are not work.

use super::{numbered_list, plain};
use crate::plans::document::markdown::Markdown;
use crate::plans::document::outline::within;
use crate::plans::document::progress::StepMark;
use crate::plans::document::reading::{Format, Reading};
use crate::plans::document::topic::plain_words;

/// Reads the file as a BMAD story, if it is one.
pub fn read(markdown: &Markdown) -> Option<Reading> {
    let headings = &markdown.outline.headings;
    let named =
        |words: &[&str]| headings.iter().find(|heading| plain_words(&heading.text) == words);
    let tasks = named(&["tasks", "subtasks"])
        .or_else(|| named(&["dev", "notes"]).and_then(|_| named(&["tasks"])))?;
    let mut reading = if markdown.work_boxes(&tasks.section()).next().is_some() {
        Reading { format: Format::Bmad, ..plain::likeliest(markdown, &tasks.section()) }
    } else {
        let items = within(&markdown.outline.items, &tasks.section(), |item| item.start);
        if items.is_empty() || markdown.outline.next_heading(tasks.start) < tasks.end {
            return None;
        }
        Reading::of_markdown(
            markdown,
            Format::Bmad,
            items.iter().map(|item| numbered_list::part(markdown, item)).collect(),
        )
    };
    // A story is closed by its status, whatever its boxes say.
    if markdown.status().is_some_and(|status| StepMark::of_status(&status) == StepMark::Done) {
        reading.parts.iter_mut().for_each(|part| part.progress = StepMark::Done);
        reading = Reading::of_markdown(markdown, Format::Bmad, reading.parts);
    }
    Some(reading)
}
