//! The one shape that every format is read into.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::markdown::Markdown;
use super::outline::Checkbox;
use super::progress::StepMark;
use super::shared::SharedText;
use super::topic::Topic;
use super::{notes, states, tidy};
use crate::model::options::display_as_json;

/// What a plan's file was taken for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    TaskHeadings,
    PhaseHeadings,
    NumberedHeadings,
    Sections,
    NumberedLines,
    NumberedList,
    Table,
    Checkboxes,
    OneStep,
    StepFiles,
    Bmad,
    Cursor,
    ExecPlan,
    Gsd,
    Ralph,
    Taskmaster,
    /// The format of a stored run that names none.
    #[default]
    #[serde(other)]
    FirstRule,
}

display_as_json!(Format);

/// One way to divide a file into steps.
#[derive(Default)]
pub struct Reading {
    pub format: Format,
    pub parts: Vec<StepSection>,
    pub shared: SharedText,
    pub notes: Vec<String>,
    /// Why another reading is as likely, if one is. It completes "the plan ...".
    pub doubt: Option<String>,
}

/// One step's share of a file.
pub struct StepSection {
    pub title: String,
    pub text: String,
    /// Its text without its number and its progress, by which it is known again.
    pub body: String,
    /// Where it is in Markdown. It is empty for a step that is data.
    pub range: Range<usize>,
    /// A second place that belongs to it, such as its box in a list of progress.
    pub annex: Range<usize>,
    pub progress: StepMark,
    /// The file has a place to say that it is done.
    pub is_tickable: bool,
    /// The edits that mark it as done.
    pub ticks: Vec<TextEdit>,
}

/// New text for a range of the file.
pub struct TextEdit {
    pub range: Range<usize>,
    pub text: String,
}

impl Reading {
    /// Makes a reading of parts that are in the order of the text, and shares out what lies around
    /// them.
    pub fn of_markdown(markdown: &Markdown, format: Format, parts: Vec<StepSection>) -> Self {
        let shared = SharedText::around(markdown, &parts);
        let notes = [notes::left_out(markdown, &parts), states::unsure(markdown, &parts)].concat();
        Self { format, parts, shared, notes, doubt: None }
    }

    /// Makes a reading in which all the Markdown is the introduction, since the steps are
    /// elsewhere.
    pub fn without_parts(markdown: &Markdown, format: Format) -> Self {
        Self { format, shared: SharedText::around(markdown, &[]), ..Self::default() }
    }
}

impl StepSection {
    /// Makes the step that is this range of the text.
    pub fn of_markdown(markdown: &Markdown, range: Range<usize>, title: String) -> Self {
        let (mut unticked, mut from) = (String::new(), range.start);
        for checkbox in markdown
            .outline
            .boxes_in(&range)
            .iter()
            .filter(|checkbox| checkbox.mark.end <= range.end)
        {
            unticked.extend([&markdown.text[from..checkbox.mark.start], " "]);
            from = checkbox.mark.end;
        }
        unticked += &markdown.text[from..range.end];
        // Its first line holds its number, which changes when a step is put before it.
        let body = tidy(&unticked).split_once('\n').map_or(String::new(), |(_, body)| body.into());
        let mut part = Self {
            body,
            range: range.clone(),
            ..Self::of_data(title, tidy(&markdown.text[range.clone()]))
        };
        part.take_boxes(markdown, &range);
        part
    }

    /// Makes an open step that has no place for a tick yet.
    pub fn of_data(title: String, text: String) -> Self {
        let (range, annex, ticks) = (0..0, 0..0, Vec::new());
        Self {
            title,
            body: text.clone(),
            text,
            range,
            annex,
            progress: StepMark::Open,
            is_tickable: false,
            ticks,
        }
    }

    /// Adds a second range of the file to the step's text.
    pub fn annex(&mut self, markdown: &Markdown, range: Range<usize>) {
        self.text = format!("{}\n\n{}", self.text, tidy(&markdown.text[range.clone()]));
        self.annex = range;
    }

    /// Reads the step's progress from the boxes in this range.
    pub fn take_boxes(&mut self, markdown: &Markdown, range: &Range<usize>) {
        let is_excluded = |offset| markdown.topic_at(offset) == Some(Topic::Excluded);
        let counts =
            |checkbox: &&Checkbox| !is_excluded(checkbox.start) || is_excluded(range.start);
        let boxes: Vec<_> = markdown.outline.boxes_in(range).iter().filter(counts).collect();
        let Some(first) = boxes.first() else { return };
        let open = boxes.iter().filter(|checkbox| checkbox.is_open());
        self.ticks = open
            .map(|checkbox| TextEdit { range: checkbox.mark.clone(), text: "x".into() })
            .collect();
        self.is_tickable = true;
        let is_optional = first.start == range.start && first.is_optional && !first.is_ticked;
        self.progress = match () {
            () if is_optional => StepMark::Skipped,
            () if !self.ticks.is_empty() => StepMark::Open,
            () if boxes.iter().any(|checkbox| checkbox.is_ticked) => StepMark::Done,
            () => StepMark::Skipped,
        };
    }

    /// Reads the step's progress from the status at this place. `done` is written there when the
    /// step is done.
    pub fn take_status(&mut self, progress: StepMark, range: Range<usize>, done: &str) {
        self.progress = progress;
        self.is_tickable = true;
        self.ticks
            .extend((progress != StepMark::Done).then(|| TextEdit { range, text: done.into() }));
    }
}

/// Returns the ranges of `whole` that belong to no part, in order.
pub fn gaps(whole: &Range<usize>, parts: &[StepSection]) -> Vec<Range<usize>> {
    let mut taken: Vec<_> = parts
        .iter()
        .flat_map(|part| [&part.range, &part.annex])
        .filter(|own| !own.is_empty())
        .collect();
    taken.sort_by_key(|range| range.start);
    let (mut gaps, mut from) = (Vec::new(), whole.start);
    for range in taken {
        gaps.push(from..range.start);
        from = from.max(range.end);
    }
    gaps.push(from..whole.end);
    gaps.retain(|gap| !gap.is_empty());
    gaps
}
