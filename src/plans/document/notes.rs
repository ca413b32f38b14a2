//! Names what an author may have meant as a step, and is none.

use std::ops::Range;

use super::label::LabelKind;
use super::markdown::Markdown;
use super::outline::within;
use super::reading::{StepSection, gaps};
use super::topic::Topic;
use crate::text;

/// Returns the notes on what lies outside these parts, which are in the order of the text.
pub fn left_out(markdown: &Markdown, parts: &[StepSection]) -> Vec<String> {
    let gaps = gaps(&markdown.outline.body, parts);
    let boxes = gaps.iter().flat_map(|gap| markdown.outline.boxes_in(gap));
    let open = boxes.filter(|checkbox| {
        checkbox.is_open() && markdown.topic_at(checkbox.start) != Some(Topic::Criteria)
    });
    let notes = [
        naming(open.map(|checkbox| markdown.outline.words_of(checkbox)))
            .map(|boxes| format!("no step has the open box {boxes}")),
        naming(headings(markdown, parts, &gaps)).map(|headings| {
            format!("no step has the section {headings}, which workers get as background")
        }),
    ];
    notes.into_iter().flatten().collect()
}

/// Returns the headings that hold no step, and that are numbered or stand in a row with the steps.
fn headings<'a>(
    markdown: &'a Markdown,
    parts: &[StepSection],
    gaps: &[Range<usize>],
) -> impl Iterator<Item = &'a str> {
    let has_steps =
        |range: &Range<usize>| !within(parts, range, |part| part.range.start).is_empty();
    let is_in_gap = |offset| {
        gaps.get(gaps.partition_point(|gap| gap.end <= offset))
            .is_some_and(|gap| gap.contains(&offset))
    };
    let all = &markdown.outline.headings;
    let left_out = markdown.headings().filter(move |(_, heading, meaning)| {
        if !is_in_gap(heading.start) || has_steps(&heading.section()) {
            return false;
        }
        let around = heading.parent.map_or(0..markdown.text.len(), |parent| all[parent].section());
        let is_among_steps =
            has_steps(&(around.start..heading.start)) && has_steps(&(heading.end..around.end));
        let is_beside_steps = has_steps(&around) && meaning.topic.is_none();
        match &meaning.label {
            Some(label) if label.kind == LabelKind::Other => is_beside_steps,
            Some(label) if matches!(label.kind, LabelKind::Task | LabelKind::Phase) => true,
            Some(_) => meaning.inherited.is_none_or(|topic| topic == Topic::Work),
            None => is_among_steps && meaning.topic.is_none(),
        }
    });
    left_out.map(|(_, heading, _)| heading.text.as_str())
}

/// Returns `"First" and 2 more`, unless there are none.
pub fn naming<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let first = text::line(names.next()?, 100);
    Some(match names.count() {
        0 => format!("{first:?}"),
        more => format!("{first:?} and {more} more"),
    })
}
