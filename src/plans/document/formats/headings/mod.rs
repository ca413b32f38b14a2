//! Reads steps that are numbered headings.

mod signs;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::caveats;
use super::numbering::{are_chapters, are_parts_of_a_chapter, explains, is_work, numbered};
use crate::plans::document::label::{Label, LabelKind};
use crate::plans::document::markdown::{Markdown, Meaning};
use crate::plans::document::notes::naming;
use crate::plans::document::outline::{Checkbox, Heading, within};
use crate::plans::document::progress::{
    StepMark, closes_section, denies_tasks, is_decorated, is_tick,
};
use crate::plans::document::reading::{Format, Reading, StepSection};
use crate::plans::document::topic::{Topic, hints_at_work};
use crate::text::count;

/// The headings that would be the steps, if one kind of numbering marks them.
pub struct Series<'a> {
    markdown: &'a Markdown<'a>,
    pub kind: LabelKind,
    /// The indices of those headings. None is under another.
    steps: BTreeSet<usize>,
    /// Whether so many of their siblings only explain that these may explain too.
    pub are_chapters: bool,
    /// Whether they are beside the work: with no boxes under such a heading as "Rollback plan", or
    /// a few among a phase's boxes.
    pub is_aside: bool,
}

impl<'a> Series<'a> {
    /// Finds the headings within `scope` that have this kind of numbering, if any do.
    pub fn find(markdown: &'a Markdown<'a>, scope: &Range<usize>, kind: LabelKind) -> Option<Self> {
        let numbered = numbered(markdown, scope, kind);
        let headings = &markdown.outline.headings;
        let shallowest = numbered.iter().map(|at| headings[*at].level).min()?;
        let row: Vec<_> =
            numbered.iter().copied().filter(|at| headings[*at].level == shallowest).collect();
        let steps: BTreeSet<_> = row.iter().copied().filter(|at| is_work(markdown, *at)).collect();
        if steps.is_empty() || row.len() < 2 && matches!(kind, LabelKind::Group | LabelKind::Other)
        {
            return None;
        }
        let is_aside = steps.iter().all(|at| {
            let is_under_aside =
                markdown.meanings[*at].inherited.is_some_and(|topic| topic != Topic::Work);
            // "Implementation timeline" may be all that a plan says of its phases.
            let is_schedule = kind == LabelKind::Phase
                && headings[*at].parent.is_some_and(|parent| hints_at_work(&headings[parent].text));
            is_under_aside && !is_schedule && !markdown.has_boxes(&headings[*at])
        });
        let are_chapters = are_chapters(markdown, &row) || are_parts_of_a_chapter(markdown, &row);
        let mut series = Self { markdown, kind, are_chapters, is_aside, steps };
        series.add_stragglers(scope, &numbered);
        series.is_aside |= series.leave_out_most_of_their_phases();
        series.add_undivided_groups();
        series.drop_introductions();
        Some(series)
    }

    /// Drops the headings that are named like chapters, where boxes show that the others are the
    /// work.
    fn drop_introductions(&mut self) {
        let markdown = self.markdown;
        let with_boxes = self
            .steps
            .iter()
            .filter(|at| markdown.has_boxes(&markdown.outline.headings[**at]))
            .count();
        if with_boxes * 2 >= self.len() {
            self.steps.retain(|at| !explains(markdown, *at));
        }
    }

    /// Adds the headings that go on with the count in another style, or at another depth.
    fn add_stragglers(&mut self, scope: &Range<usize>, of_same_kind: &[usize]) {
        let markdown = self.markdown;
        let label = |at: usize| markdown.meanings[at].label.as_ref();
        let places: HashSet<_> =
            self.steps.iter().map(|at| place(&markdown.outline.headings[*at])).collect();
        let mut used: HashSet<_> =
            self.steps.iter().filter_map(|at| Some(&label(*at)?.number)).collect();
        for (at, heading, meaning) in
            markdown.headings().filter(|(_, heading, _)| scope.contains(&heading.start))
        {
            let Some((own, ordinal)) =
                meaning.label.as_ref().and_then(|own| Some((own, own.ordinal()?)))
            else {
                continue;
            };
            let is_alike =
                places.contains(&place(heading)) || of_same_kind.binary_search(&at).is_ok();
            let goes_on = match self.steps.range(..at).next_back() {
                Some(last) => label(*last)
                    .and_then(Label::ordinal)
                    .is_some_and(|last| matches!(ordinal.checked_sub(last), Some(0 | 1))),
                None => self
                    .steps
                    .first()
                    .and_then(|first| label(*first)?.ordinal())
                    .is_some_and(|first| ordinal < first),
            };
            let is_new = !used.contains(&own.number)
                && !self.covers(heading.start)
                && !self.has_steps_under(at);
            if is_alike && goes_on && is_new && is_work(markdown, at) && !markdown.is_title(at) {
                used.insert(&own.number);
                self.steps.insert(at);
            }
        }
    }

    /// Adds the phases that have no steps under them, beside those that have.
    fn add_undivided_groups(&mut self) {
        let markdown = self.markdown;
        let kind_of = |meaning: &Meaning| meaning.label.as_ref().map(|label| label.kind);
        let divided = markdown
            .headings()
            .filter(|(at, _, meaning)| self.has_steps_under(*at) && meaning.topic.is_none());
        let rows: HashSet<_> = divided
            .filter_map(|(_, heading, meaning)| Some((place(heading), kind_of(meaning)?)))
            .collect();
        for (place_of_row, kind) in rows {
            let siblings = markdown.outline.headings_under(place_of_row.0);
            let row: Vec<_> = siblings
                .filter(|at| markdown.meanings[*at].is(kind) && !markdown.is_title(*at))
                .collect();
            // One numbered chapter of a document often holds all the steps, and the others
            // describe.
            let may_describe =
                kind != LabelKind::Phase && row.iter().any(|at| explains(markdown, *at));
            for at in row.into_iter().filter(|at| is_work(markdown, *at)) {
                let heading = &markdown.outline.headings[at];
                let has_work = markdown.work_boxes(&heading.section()).next().is_some();
                let is_sure = kind == LabelKind::Phase
                    || !may_describe && (has_work || self.kind == LabelKind::Task);
                if is_sure && !self.has_steps_under(at) && !self.covers(heading.start) {
                    self.steps.insert(at);
                }
            }
        }
    }

    /// Returns the number of steps.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Returns whether an offset lies in one of the steps.
    pub fn covers(&self, offset: usize) -> bool {
        self.markdown.outline.headings_over(offset).any(|at| self.steps.contains(&at))
    }

    fn has_steps_under(&self, at: usize) -> bool {
        let headings = &self.markdown.outline.headings;
        self.steps
            .range(at + 1..)
            .next()
            .is_some_and(|next| headings[*next].start < headings[at].end)
    }

    /// Returns whether this box is in one of the steps, or stands for one, as `- [x] Phase 1` does.
    pub fn holds(&self, checkbox: &Checkbox) -> bool {
        self.covers(checkbox.start)
            || self.kind != LabelKind::Number
                && Label::of(self.markdown.outline.words_of(checkbox))
                    .is_some_and(|label| label.kind == self.kind && !label.word.is_empty())
    }

    /// Returns such words as `as steps its 3 headings from "Phase 1" on`.
    pub fn describe(&self) -> String {
        let first =
            self.steps.iter().take(1).map(|at| self.markdown.outline.headings[*at].text.as_str());
        format!(
            "as steps its {} from {} on",
            count(self.steps.len(), "heading"),
            naming(first).unwrap_or_default()
        )
    }

    /// Makes a step of each heading.
    pub fn read(&self) -> Reading {
        let format = match self.kind {
            LabelKind::Task => Format::TaskHeadings,
            LabelKind::Phase => Format::PhaseHeadings,
            LabelKind::Number | LabelKind::Group | LabelKind::Other => Format::NumberedHeadings,
        };
        let steps = Vec::from_iter(self.steps.iter().copied());
        let mut parts = parts(self.markdown, &steps);
        self.annex_boxes(&mut parts);
        let mut reading = Reading::of_markdown(self.markdown, format, parts);
        reading.notes.extend(caveats::hidden_in_code(self.markdown, &self.steps));
        reading.notes.extend(caveats::counted_twice(self.markdown, &self.steps));
        if self.kind != LabelKind::Task && !self.are_chapters {
            reading.notes.extend(caveats::undivided(self.markdown, &self.steps));
            reading.notes.extend(caveats::may_describe(self.markdown, &self.steps));
        }
        reading
    }

    /// Lets a box elsewhere, such as `- [x] Task 1`, record the progress of that step, if it has no
    /// box of its own.
    fn annex_boxes(&self, parts: &mut [StepSection]) {
        let markdown = self.markdown;
        let outside = markdown
            .work_boxes(&markdown.outline.body)
            .filter(|checkbox| !self.covers(checkbox.start));
        let labelled: Vec<_> = outside
            .filter_map(|checkbox| {
                Some((Label::of(markdown.outline.words_of(checkbox))?, checkbox))
            })
            .collect();
        let mut by_label: HashMap<_, _> =
            labelled.iter().rev().map(|(label, checkbox)| (label.key(), *checkbox)).collect();
        for (part, at) in parts.iter_mut().zip(&self.steps).filter(|(part, _)| !part.is_tickable) {
            let label =
                markdown.meanings[*at].label.as_ref().filter(|label| !label.word.is_empty());
            let Some(checkbox) = label.and_then(|label| by_label.remove(&label.key())) else {
                continue;
            };
            let (item, said) = (checkbox.start..checkbox.end, part.progress);
            part.take_boxes(markdown, &item);
            part.annex(markdown, item);
            if said != StepMark::Open {
                part.progress = said;
            }
        }
    }
}

/// Makes a step of each of these headings' sections.
pub fn parts(markdown: &Markdown, steps: &[usize]) -> Vec<StepSection> {
    let headings = &markdown.outline.headings;
    let has_open_box = |at: &usize| {
        markdown.outline.boxes_in(&headings[*at].section()).iter().any(Checkbox::is_open)
    };
    let ticks_decorate = steps.iter().any(|at| is_decorated(&headings[*at].text))
        || steps.iter().all(|at| headings[*at].text.starts_with(is_tick))
            && steps.iter().any(has_open_box);
    let part = |at: &usize| {
        let heading = &headings[*at];
        let title = markdown.meanings[*at]
            .label
            .as_ref()
            .map(|label| &label.title)
            .filter(|title| !title.is_empty());
        let mut part = StepSection::of_markdown(
            markdown,
            heading.section(),
            title.unwrap_or(&heading.text).clone(),
        );
        let first_lines = markdown.outline.lines_in(&part.range).iter().take(3);
        let by_line = first_lines
            .map(|line| StepMark::of_line(line.words()))
            .find(|said| *said != StepMark::Open);
        let words =
            if ticks_decorate { heading.text.trim_start_matches(is_tick) } else { &heading.text };
        let is_ticked = words.contains(is_tick)
            || markdown.sections_over(heading.start).skip(1).any(closes_section);
        part.progress = match StepMark::of_heading(&heading.text) {
            StepMark::Open if part.is_tickable => part.progress,
            StepMark::Open if by_line.is_none() && has_no_tasks(markdown, *at) => StepMark::Skipped,
            StepMark::Open => {
                by_line.unwrap_or(if is_ticked { StepMark::Done } else { StepMark::Open })
            }
            said => said,
        };
        part
    };
    steps.iter().map(part).collect()
}

/// Returns whether a section has only prose, which says that it has no tasks. That of a task may
/// speak of a product's tasks.
fn has_no_tasks(markdown: &Markdown, at: usize) -> bool {
    let (outline, section) = (&markdown.outline, markdown.outline.headings[at].section());
    let lines = outline.lines_in(&section);
    !markdown.meanings[at].is(LabelKind::Task)
        && outline.next_heading(section.start) == section.end
        && within(&outline.code_blocks, &section, |block| block.start).is_empty()
        && lines.iter().all(|line| line.depth == 0)
        && lines.iter().any(|line| denies_tasks(&line.text))
}

/// Returns what the headings of one row share.
fn place(heading: &Heading) -> (Option<usize>, usize) {
    (heading.parent, heading.level)
}
