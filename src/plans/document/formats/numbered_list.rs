//! Reads steps that are the items of a numbered list, under a heading or a line such as "Tasks".

use std::ops::Range;

use super::caveats;
use crate::plans::document::markdown::{Markdown, line_start};
use crate::plans::document::outline::within;
use crate::plans::document::progress::{StepMark, is_tick};
use crate::plans::document::reading::{Format, Reading, StepSection};
use crate::plans::document::topic::{Topic, names_a_list};

/// Reads the list if it is the only one, and most of its items have details. Bare lines are the
/// outline of a single step.
pub fn read(markdown: &Markdown) -> Option<Reading> {
    let [items] = lists_of_work(markdown)[..] else { return None };
    let has_details = |item: &&Range<usize>| markdown.text[(*item).clone()].trim().contains('\n');
    (items.iter().filter(has_details).count() * 2 > items.len()).then(|| {
        let parts = items.iter().map(|item| part(markdown, item)).collect();
        let mut reading = Reading::of_markdown(markdown, Format::NumberedList, parts);
        reading.notes.extend(caveats::guessed(&reading.parts, "items"));
        reading
    })
}

/// Makes a step of a list's item.
pub fn part(markdown: &Markdown, item: &Range<usize>) -> StepSection {
    let words = markdown.outline.lines_in(item).first().map_or("", |line| line.words());
    let mut part = StepSection::of_markdown(
        markdown,
        item.clone(),
        words.trim_end_matches([':', '：']).into(),
    );
    let by_tick =
        if !part.is_tickable && words.ends_with(is_tick) { StepMark::Done } else { part.progress };
    part.progress = StepMark::of_heading(words).or(by_tick);
    part
}

/// Returns the items of each numbered list that is introduced as the work.
pub fn lists_of_work<'a>(markdown: &'a Markdown) -> Vec<&'a [Range<usize>]> {
    let outline = &markdown.outline;
    let is_work = |items: &&[Range<usize>]| {
        let start = line_start(markdown.text, items[0].start);
        let heading = outline.headings_over(start).next();
        let section = heading.map_or(outline.body.start, |at| outline.headings[at].start)..start;
        let lead_in = within(&outline.lines, &section, |line| line.start)
            .last()
            .and_then(|line| Topic::of(&line.text));
        let lists_work = |at: usize| {
            markdown.meanings[at].topic == Some(Topic::Work)
                || names_a_list(&outline.headings[at].text)
        };
        lead_in.map_or_else(|| heading.is_some_and(lists_work), |topic| topic == Topic::Work)
    };
    let lists = outline
        .numbered_items
        .chunk_by(|one, next| one.end >= line_start(markdown.text, next.start));
    lists.filter(|items| items.len() > 1).filter(is_work).collect()
}
