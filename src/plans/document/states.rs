//! Weighs the signs, outside a step's own marks, that it is done or put off. Most are only enough
//! for a note.

use std::collections::HashSet;
use std::ops::Range;

use super::label::Label;
use super::markdown::Markdown;
use super::notes::naming;
use super::outline::{Checkbox, within};
use super::progress::{StepMark, is_tick, speaks_of_done, speaks_of_later, status_in};
use super::reading::{Reading, StepSection, gaps};
use crate::settings::front_matter::FrontMatter;
use crate::text;

/// Marks every step as done if the plan's title or status says so, and no step has a box or a mark
/// of its own.
pub fn closed_by_status(markdown: &Markdown, mut reading: Reading) -> Reading {
    let title = markdown.outline.headings.first().filter(|first| first.end == markdown.text.len());
    let in_title = title
        .map(|title| title.text.clone())
        .filter(|title| StepMark::of_heading(title) == StepMark::Done);
    // "Complete, ready for work" speaks of the document.
    let is_closed = |status: &String| {
        StepMark::of_status(status) == StepMark::Done && !status.to_lowercase().contains("ready")
    };
    let are_unmarked =
        reading.parts.iter().all(|part| part.progress == StepMark::Open && !part.is_tickable);
    let Some(status) = statuses(markdown).find(is_closed).or(in_title).filter(|_| are_unmarked)
    else {
        return reading;
    };
    reading.parts.iter_mut().for_each(|part| part.progress = StepMark::Done);
    let mut reading = Reading::of_markdown(markdown, reading.format, reading.parts);
    reading.notes.insert(
        0,
        format!("the plan's status is {:?}, so its steps count as done", text::line(&status, 60)),
    );
    reading
}

fn statuses(markdown: &Markdown) -> impl Iterator<Item = String> {
    FrontMatter::of(markdown.text)
        .and_then(|front| front.text("status"))
        .into_iter()
        .chain(markdown.status())
}

/// Returns the notes on the progress of these parts, which are in the order of the text.
pub fn unsure(markdown: &Markdown, parts: &[StepSection]) -> Vec<String> {
    let gaps = gaps(&markdown.outline.body, parts);
    let notes = [
        finished_status(markdown, parts).map(|status| {
            format!(
                "the plan's status is {:?}, and its steps are not marked as done",
                text::line(&status, 60)
            )
        }),
        naming(ticked_elsewhere(markdown, parts, &gaps).into_iter()).map(|boxes| {
            format!("no step is marked as done, and outside them the plan ticks {boxes}")
        }),
        naming(may_be_done(markdown, parts, &gaps)).map(|steps| {
            format!("{steps} will be run, and may be done already; `[DONE]` in a heading says so")
        }),
        naming(
            parts
                .iter()
                .filter(|part| is_kept_open(markdown, part))
                .map(|part| part.title.as_str()),
        )
        .map(|steps| {
            format!(
                "{steps} will be run for an open box, though marked as done; tick every box to \
                 skip that"
            )
        }),
        naming(may_be_put_off(markdown, parts).into_iter()).map(|headings| {
            format!(
                "the work of {headings} will be run, and may be meant for later; `[SKIPPED]` in a \
                 step's heading or `[ ]*` says so"
            )
        }),
    ];
    notes.into_iter().flatten().collect()
}

/// Returns the status of the whole plan, if it speaks of work that is done and the steps show none.
fn finished_status(markdown: &Markdown, parts: &[StepSection]) -> Option<String> {
    let has = |progress| parts.iter().any(|part| part.progress == progress);
    statuses(markdown).find(|status| {
        has(StepMark::Open)
            && (StepMark::of_status(status) == StepMark::Done
                || !has(StepMark::Done) && speaks_of_done(status))
    })
}

/// Returns the ticked boxes outside the steps, if they may be the record of progress that the steps
/// lack.
fn ticked_elsewhere<'a>(
    markdown: &'a Markdown,
    parts: &[StepSection],
    gaps: &[Range<usize>],
) -> Vec<&'a str> {
    let ticked =
        gaps.iter().flat_map(|gap| markdown.work_boxes(gap)).filter(|checkbox| checkbox.is_ticked);
    let ticked: Vec<_> = ticked.map(|checkbox| markdown.outline.words_of(checkbox)).collect();
    let may_be_record = ticked.len() >= parts.len().max(2)
        && parts.iter().all(|part| part.progress == StepMark::Open);
    if may_be_record { ticked } else { Vec::new() }
}

/// Returns the open steps that have no box to settle it, and that their own words or the rest of
/// the file call done.
fn may_be_done<'a>(
    markdown: &'a Markdown,
    parts: &'a [StepSection],
    gaps: &[Range<usize>],
) -> impl Iterator<Item = &'a str> {
    let called_done = called_done(markdown, gaps);
    // A run ticks boxes, so only a step that is done without one shows how far the author had come.
    let last_done =
        parts.iter().rposition(|part| part.progress == StepMark::Done && !part.is_tickable);
    let unmarked = parts
        .iter()
        .enumerate()
        .filter(|(_, part)| part.progress == StepMark::Open && !part.is_tickable);
    let suspects = unmarked.filter(move |(at, part)| {
        let label = markdown.label_at(part.range.start);
        last_done.is_some_and(|last| *at < last)
            || label.is_some_and(|label| called_done.contains(&(label.word, label.number.clone())))
            || markdown
                .sections_over(part.range.start)
                .skip(1)
                .any(|over| speaks_of_done(over) || over.ends_with(is_tick))
            || reports_work(markdown, part)
    });
    suspects.map(|(_, part)| part.title.as_str())
}

/// Returns whether a blank box keeps a step open that its title, its status or its top-level boxes
/// call done.
fn is_kept_open(markdown: &Markdown, part: &StepSection) -> bool {
    let boxes = markdown.outline.boxes_in(&part.range);
    let mut first_lines = markdown.outline.lines_in(&part.range).iter().take(3);
    // `[-]` is a choice to leave it open.
    let is_blank = |checkbox: &Checkbox| markdown.text[checkbox.mark.clone()].trim().is_empty();
    part.progress == StepMark::Open
        && boxes.iter().any(|checkbox| checkbox.is_open() && is_blank(checkbox))
        && (part.title.contains(is_tick)
            || first_lines.any(|line| StepMark::of_line(line.words()) == StepMark::Done)
            || boxes.iter().all(|checkbox| !checkbox.is_top_level || !checkbox.is_open()))
}

/// Returns the labels that a heading, a line or a table's row outside the steps marks, as `| Phase
/// 1 | done |` does.
fn called_done(markdown: &Markdown, gaps: &[Range<usize>]) -> HashSet<(&'static str, String)> {
    let outline = &markdown.outline;
    let texts = gaps.iter().flat_map(|gap| {
        let headings = within(&outline.headings, gap, |heading| heading.start)
            .iter()
            .map(|heading| &*heading.text);
        headings.chain(outline.lines_in(gap).iter().map(|line| line.words()))
    });
    let says_done = |text: &&str| {
        text.contains(is_tick)
            || StepMark::of_heading(text) == StepMark::Done
            || text.split('|').any(|cell| StepMark::of_status(cell) == StepMark::Done)
    };
    let labels =
        texts.filter(says_done).filter_map(Label::of).filter(|label| !label.word.is_empty());
    labels.map(|label| (label.word, label.number)).collect()
}

/// Returns whether a step reads like a report: its status or a remark in its title speaks of done,
/// or most items are ticked off.
fn reports_work(markdown: &Markdown, part: &StepSection) -> bool {
    let lines = markdown.outline.lines_in(&part.range);
    let remark = part.title.split_once(['(', '（', '[', '—']).map(|(_, remark)| remark);
    let mut statuses = lines.iter().filter_map(|line| status_in(line.words())).chain(remark);
    let items = || lines.iter().filter(|line| line.depth == 1);
    statuses.any(speaks_of_done)
        || items().filter(|line| line.text.contains(is_tick)).count() * 2 > items().count()
}

/// Returns the headings, of open steps or over them, that speak of work for later.
fn may_be_put_off<'a>(markdown: &'a Markdown, parts: &[StepSection]) -> Vec<&'a str> {
    let open =
        parts.iter().filter(|part| part.progress == StepMark::Open && !part.range.is_empty());
    let mut seen = HashSet::new();
    let over = open.flat_map(|part| markdown.outline.headings_over(part.range.start));
    let text = |at: usize| markdown.outline.headings[at].text.as_str();
    let words =
        |at: usize| markdown.meanings[at].label.as_ref().map_or(text(at), |label| &label.title);
    over.filter(|at| seen.insert(*at) && !markdown.is_title(*at) && speaks_of_later(words(*at)))
        .map(text)
        .collect()
}
