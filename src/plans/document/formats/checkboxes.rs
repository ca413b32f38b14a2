//! Reads steps that are top-level boxes.

use std::ops::Range;

use super::caveats;
use crate::plans::document::label::without_task_label;
use crate::plans::document::markdown::{Markdown, line_start};
use crate::plans::document::outline::{Checkbox, within};
use crate::plans::document::reading::{Format, Reading, StepSection};
use crate::plans::document::shared::Passage;
use crate::plans::document::tidy;
use crate::plans::document::topic::Topic;

/// Makes a step of each box of work within `scope`.
pub fn read(markdown: &Markdown, scope: &Range<usize>) -> Reading {
    let topic = |checkbox: &Checkbox| markdown.topic_at(checkbox.start);
    let has_list_of_work =
        markdown.work_boxes(scope).any(|checkbox| topic(checkbox) == Some(Topic::Work));
    // Beside a list of tasks, the boxes under "Goals" say what those are for.
    let boxes = markdown
        .work_boxes(scope)
        .filter(|checkbox| !has_list_of_work || topic(checkbox) != Some(Topic::Background));
    let mut reading = Reading::of_markdown(markdown, Format::Checkboxes, parts(markdown, boxes));
    reading.shared.passages.extend(closing_words(markdown, &reading.parts));
    reading.notes.extend(caveats::may_be_checklist(markdown, &reading.parts));
    reading
}

/// Makes a step of each box, with its children and the text up to the next step, heading or aside.
pub fn parts<'a>(
    markdown: &Markdown,
    boxes: impl Iterator<Item = &'a Checkbox>,
) -> Vec<StepSection> {
    parts_named(markdown, boxes, &markdown.asides, without_task_label)
}

/// Does the same with other `asides`, and with `title_of` for the words after a box's number.
pub fn parts_named<'a>(
    markdown: &Markdown,
    boxes: impl Iterator<Item = &'a Checkbox>,
    asides: &[(Range<usize>, Topic)],
    title_of: fn(&str) -> String,
) -> Vec<StepSection> {
    let mut found: Vec<(Range<usize>, String)> = Vec::new();
    let mut child_prefix = None;
    for checkbox in boxes {
        let words = markdown.outline.words_of(checkbox);
        let end = markdown.outline.next_heading(checkbox.start);
        let end = within(asides, &(checkbox.start..end), |(aside, _)| aside.start)
            .first()
            .map_or(end, |(aside, _)| aside.start);
        let number = words
            .split(char::is_whitespace)
            .next()
            .filter(|word| word.chars().all(|c| c.is_ascii_digit() || c == '.'));
        let is_child =
            number.zip(child_prefix.as_ref()).is_some_and(|(number, prefix): (&str, &String)| {
                number.len() > prefix.len() && number.starts_with(prefix)
            });
        if let Some((last, _)) = found.last_mut() {
            last.end = if is_child { end } else { last.end.min(checkbox.start) };
        }
        if !is_child {
            child_prefix = number.map(|number| format!("{}.", number.trim_end_matches('.')));
            let title = title_of(
                &words[number.filter(|number| number.contains('.')).map_or(0, str::len)..],
            );
            let title = if title.is_empty() { words.into() } else { title };
            found.push((checkbox.start..end, title));
        }
    }
    found
        .into_iter()
        .map(|(range, title)| StepSection::of_markdown(markdown, range, title))
        .collect()
}

/// Finds the paragraphs that close a list of bare boxes. They are in its last step, and are meant
/// for the others too.
fn closing_words(markdown: &Markdown, parts: &[StepSection]) -> Vec<Passage> {
    let after_list = |part: &StepSection| {
        markdown.outline.lines_in(&part.range).iter().find(|line| line.depth == 0)
    };
    let (mut passages, mut first) = (Vec::new(), 0);
    for list in parts.chunk_by(|one, next| one.range.end == next.range.start) {
        if let [others @ .., last] = list
            && !others.is_empty()
            && others.iter().all(|part| after_list(part).is_none())
            && let Some(line) =
                after_list(last).filter(|line| !line.words().to_lowercase().starts_with("check:"))
        {
            let text = tidy(&markdown.text[line_start(markdown.text, line.start)..last.range.end]);
            passages.push(Passage { text, steps: first..first + others.len() });
        }
        first += list.len();
    }
    passages
}
