//! Names what an author may have meant as a step, and is none.

use std::collections::HashSet;
use std::ops::Range;

use super::label::Kind;
use super::markdown::Markdown;
use super::outline::{Heading, within};
use super::progress::{Progress, speaks_of_done};
use super::reading::{Part, gaps};
use super::topic::Topic;
use crate::settings::front_matter::FrontMatter;
use crate::text;

/// Gives the notes on what lies outside these parts, which are in the order of the text.
pub fn left_out(markdown: &Markdown, parts: &[Part]) -> Vec<String> {
    let gaps = gaps(&markdown.outline.body, parts);
    let boxes = gaps.iter().flat_map(|gap| markdown.outline.boxes_in(gap));
    let open =
        boxes.filter(|checkbox| checkbox.is_open() && markdown.topic_at(checkbox.start) != Some(Topic::Criteria));
    let notes = [
        naming(open.map(|checkbox| markdown.outline.words_of(checkbox)))
            .map(|boxes| format!("no step has the open box {boxes}")),
        naming(headings(markdown, parts, &gaps))
            .map(|headings| format!("no step has the section {headings}, which workers get as background")),
        finished_status(markdown, parts).map(|status| {
            format!("the plan's status is {:?}, and its steps are not marked as done", text::line(&status, 60))
        }),
        naming(ticked_elsewhere(markdown, parts, &gaps).into_iter())
            .map(|boxes| format!("no step is marked as done, and outside them the plan ticks {boxes}")),
        naming(repeated_phases(markdown, parts))
            .map(|phases| format!("an earlier step has the same number as {phases}")),
    ];
    notes.into_iter().flatten().collect()
}

/// Gives the headings that hold no step, and that are numbered or stand in a row with the steps.
fn headings<'a>(markdown: &'a Markdown, parts: &[Part], gaps: &[Range<usize>]) -> impl Iterator<Item = &'a str> {
    let has_steps = |range: &Range<usize>| !within(parts, range, |part| part.range.start).is_empty();
    let is_in_gap =
        |offset| gaps.get(gaps.partition_point(|gap| gap.end <= offset)).is_some_and(|gap| gap.contains(&offset));
    let all = &markdown.outline.headings;
    let left_out = markdown.headings().filter(move |(_, heading, meaning)| {
        if !is_in_gap(heading.start) || has_steps(&heading.section()) {
            return false;
        }
        let around = heading.parent.map_or(0..markdown.text.len(), |parent| all[parent].section());
        let is_among_steps = has_steps(&(around.start..heading.start)) && has_steps(&(heading.end..around.end));
        let is_beside_steps = has_steps(&around) && meaning.topic.is_none();
        match &meaning.label {
            Some(label) if label.kind == Kind::Other => is_beside_steps,
            Some(label) if matches!(label.kind, Kind::Task | Kind::Phase) => true,
            Some(_) => meaning.inherited.is_none_or(|topic| topic == Topic::Work),
            None => is_among_steps && meaning.topic.is_none(),
        }
    });
    left_out.map(|(_, heading, _)| heading.text.as_str())
}

/// Gives the ticked boxes outside the steps, if they may be the record of progress that the steps lack.
fn ticked_elsewhere<'a>(markdown: &'a Markdown, parts: &[Part], gaps: &[Range<usize>]) -> Vec<&'a str> {
    let ticked = gaps.iter().flat_map(|gap| markdown.work_boxes(gap)).filter(|checkbox| checkbox.is_ticked);
    let ticked: Vec<_> = ticked.map(|checkbox| markdown.outline.words_of(checkbox)).collect();
    let may_be_record = ticked.len() >= parts.len().max(2) && parts.iter().all(|part| part.progress == Progress::Open);
    if may_be_record { ticked } else { Vec::new() }
}

/// Gives the steps that are a phase which an earlier step is too, as in a file that lists its phases twice.
fn repeated_phases<'a>(markdown: &'a Markdown, parts: &[Part]) -> impl Iterator<Item = &'a str> {
    let is_step =
        |heading: &Heading| !within(parts, &(heading.start..heading.start + 1), |part| part.range.start).is_empty();
    let phases = markdown.headings().filter(move |(_, heading, meaning)| meaning.is(Kind::Phase) && is_step(heading));
    let mut seen = HashSet::new();
    phases.filter_map(move |(_, heading, meaning)| {
        (!seen.insert(meaning.label.as_ref()?.key())).then_some(&*heading.text)
    })
}

/// Gives the status of the whole plan, if it speaks of work that is done and the steps show none.
fn finished_status(markdown: &Markdown, parts: &[Part]) -> Option<String> {
    let mut statuses =
        FrontMatter::of(markdown.text).and_then(|front| front.text("status")).into_iter().chain(markdown.status());
    let has = |progress| parts.iter().any(|part| part.progress == progress);
    statuses.find(|status| {
        has(Progress::Open)
            && (Progress::of_status(status) == Progress::Done || !has(Progress::Done) && speaks_of_done(status))
    })
}

/// Gives `"First" and 2 more`, unless there are none.
pub fn naming<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let first = text::line(names.next()?, 100);
    Some(match names.count() {
        0 => format!("{first:?}"),
        more => format!("{first:?} and {more} more"),
    })
}
