//! Reads Markdown that has neither numbered headings nor boxes of work.

use super::{caveats, headings, numbered_list, table};
use crate::plans::document::label::{Label, LabelKind};
use crate::plans::document::markdown::{Markdown, line_start};
use crate::plans::document::outline::ParagraphLine;
use crate::plans::document::progress::StepMark;
use crate::plans::document::reading::{Format, Reading, StepSection};
use crate::plans::document::topic::{Topic, hints_at_work, plain_words};

/// Past this many bytes, a text with no marks may hold several steps.
const LONG_STEP: usize = 4000;

/// Reads the steps from numbered lines, sections, a numbered list or a table, or else takes the
/// whole file for one step.
pub fn read(markdown: &Markdown) -> Reading {
    let readers = [lines, sections, numbered_list::read, table::read];
    readers.into_iter().find_map(|read| read(markdown)).unwrap_or_else(|| {
        let (outline, part) = (&markdown.outline, whole(markdown));
        let items = outline.lines.iter().filter(|line| line.depth == 1).count();
        let may_be_several = part.progress == StepMark::Open
            && (outline.headings.len() > 1 || items > 1 || part.text.len() > LONG_STEP);
        let mut reading = Reading::of_markdown(markdown, Format::OneStep, vec![part]);
        if may_be_several {
            reading.notes.push(
                "no steps are marked, so one worker gets the whole file; `plan draft` can divide \
                 it"
                .into(),
            );
        }
        reading
    })
}

/// Reads steps that start with such a line as `**Step 1: ...**`, where those count up by one.
pub fn lines(markdown: &Markdown) -> Option<Reading> {
    let outline = &markdown.outline;
    let may_be_work = |offset| markdown.topic_at(offset).is_none_or(|topic| topic == Topic::Work);
    // In a design, a list's items often speak of the product's own phases.
    let is_placed = |line: &ParagraphLine| match line.depth {
        0 => true,
        1 => markdown.sections_over(line.start).last().is_none_or(hints_at_work),
        _ => false,
    };
    let candidates = outline.lines.iter().filter(|line| is_placed(line) && may_be_work(line.start));
    let labelled: Vec<_> =
        candidates.filter_map(|line| Some((line, Label::of(line.words())?))).collect();
    let of_kind = |kind| Vec::from_iter(labelled.iter().filter(|(_, label)| label.kind == kind));
    let found =
        [LabelKind::Phase, LabelKind::Task].into_iter().map(of_kind).find_map(|mut found| {
            let ordinals: Vec<_> =
                found.iter().map(|(_, label)| label.ordinal()).collect::<Option<_>>()?;
            let row = ordinals.chunk_by(|one, next| next.checked_sub(*one) == Some(1)).next()?;
            found.truncate(row.len());
            // Later lines may speak of the same steps again.
            (matches!(row, [0 | 1, _, ..]) && ordinals.iter().max() == row.last()).then_some(found)
        })?;
    let starts: Vec<_> = found
        .iter()
        .map(|(line, _)| line_start(markdown.text, line.start).max(outline.body.start))
        .collect();
    let part = |(at, (line, label)): (usize, &&(&ParagraphLine, Label))| {
        let end =
            outline.next_heading(line.start).min(starts.get(at + 1).copied().unwrap_or(usize::MAX));
        let title = if label.title.is_empty() { line.words().into() } else { label.title.clone() };
        let mut part = StepSection::of_markdown(markdown, starts[at]..end, title);
        let statuses = outline
            .lines_in(&part.range)
            .iter()
            .take(4)
            .map(|line| StepMark::of_line(line.words()));
        let said = statuses
            .chain([StepMark::of_heading(line.words())])
            .find(|said| *said != StepMark::Open);
        part.progress = said.unwrap_or(part.progress);
        part
    };
    let mut reading = Reading::of_markdown(
        markdown,
        Format::NumberedLines,
        found.iter().enumerate().map(part).collect(),
    );
    reading.notes.extend(caveats::guessed(&reading.parts, "lines"));
    Some(reading)
}

/// Reads the headings under one such as "Steps" or "Tasks".
fn sections(markdown: &Markdown) -> Option<Reading> {
    let lists_steps = |title: &str| {
        plain_words(title).last().is_some_and(|last| ["steps", "tasks"].contains(&last.as_str()))
    };
    let (list, ..) = markdown.headings().find(|(_, heading, meaning)| {
        meaning.topic_below() == Some(Topic::Work) && lists_steps(&heading.text)
    })?;
    let is_work = |at: &usize| {
        markdown.meanings[*at]
            .topic
            .is_none_or(|topic| matches!(topic, Topic::Work | Topic::Testing))
    };
    let steps: Vec<_> = markdown.outline.headings_under(Some(list)).filter(is_work).collect();
    (steps.len() > 1).then(|| {
        Reading::of_markdown(markdown, Format::Sections, headings::parts(markdown, &steps))
    })
}

/// Makes one step of the whole file.
pub fn whole(markdown: &Markdown) -> StepSection {
    let outline = &markdown.outline;
    let heading = outline.headings.first().map(|heading| heading.text.as_str());
    let title =
        heading.or(outline.lines.first().map(|line| line.words())).unwrap_or("Carry out the plan");
    StepSection::of_markdown(markdown, outline.body.clone(), title.into())
}
