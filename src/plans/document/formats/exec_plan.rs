//! Reads a Codex ExecPlan. Its steps are the boxes under "Progress", each with the milestone that
//! it names.

use std::collections::HashMap;

use super::checkboxes;
use crate::plans::document::label::Label;
use crate::plans::document::markdown::Markdown;
use crate::plans::document::reading::{Format, Reading};
use crate::plans::document::topic::plain_words;

/// Reads the file as an ExecPlan, if it is one.
pub fn read(markdown: &Markdown) -> Option<Reading> {
    let headings = &markdown.outline.headings;
    let named = |phrase: &str| {
        headings.iter().find(|heading| plain_words(&heading.text).join(" ") == phrase)
    };
    let progress = named("progress")?.section();
    named("decision log")
        .or_else(|| named("surprises and discoveries"))
        .or_else(|| named("plan of work"))?;
    let mut parts = checkboxes::parts(markdown, markdown.work_boxes(&progress));

    let elsewhere = markdown
        .headings()
        .filter(|(_, heading, _)| heading.end <= progress.start || heading.start >= progress.end);
    let labelled =
        elsewhere.filter_map(|(_, heading, meaning)| Some((meaning.label.as_ref()?, heading)));
    let milestones: HashMap<_, _> = labelled
        .filter(|(label, _)| !label.word.is_empty())
        .map(|(label, heading)| (label.key(), (label, heading)))
        .collect();
    parts.iter_mut().for_each(|part| part.title = without_timestamp(&part.title).into());
    let labels: Vec<_> = parts.iter().map(|part| Label::of(&part.title)).collect();
    let mut mentions = HashMap::new();
    labels.iter().flatten().for_each(|label| *mentions.entry(label.key()).or_insert(0) += 1);
    for (part, label) in parts.iter_mut().zip(&labels) {
        // A milestone that several boxes name is left for all the steps to read.
        let key = label.as_ref().map(Label::key).filter(|key| mentions[key] == 1);
        let Some((label, heading)) = key.and_then(|key| milestones.get(&key)) else { continue };
        part.annex(markdown, heading.section());
        if !label.title.is_empty() {
            part.title.clone_from(&label.title);
        }
    }
    (!parts.is_empty()).then(|| Reading::of_markdown(markdown, Format::ExecPlan, parts))
}

/// Drops a leading `(2026-01-31 13:00Z)`.
fn without_timestamp(title: &str) -> &str {
    let stamped =
        title.strip_prefix('(').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    stamped.and_then(|rest| rest.split_once(')')).map_or(title, |(_, rest)| rest.trim())
}
