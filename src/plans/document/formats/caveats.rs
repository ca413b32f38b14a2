//! Names the signs that headings which were taken for the steps may not be them, or not all of them.

use std::collections::{BTreeSet, HashSet};

use super::numbering::explains;
use crate::plans::document::label::Label;
use crate::plans::document::markdown::Markdown;
use crate::plans::document::notes::naming;
use crate::plans::document::topic::{Topic, hints_at_work, starts_with_verb};

/// So many numbered headings, with no sign of work in them, are as often the chapters of a document.
const FEWEST_CHAPTERS: usize = 5;

/// Gives a note if the headings at these indices may describe the work, and not divide it.
pub fn may_describe(markdown: &Markdown, steps: &BTreeSet<usize>) -> Option<String> {
    let texts = |at: &usize| markdown.outline.headings[*at].text.as_str();
    let is_bare = |at: &&usize| {
        let meaning = &markdown.meanings[**at];
        meaning.label.as_ref().is_some_and(|label| label.word.is_empty() && !starts_with_verb(&label.title))
            && meaning.inherited != Some(Topic::Work)
            && !markdown.has_boxes(&markdown.outline.headings[**at])
    };
    let are_bare = steps.len() >= FEWEST_CHAPTERS && steps.iter().filter(is_bare).count() * 4 > steps.len() * 3;
    let under =
        naming(unrelated_parent(markdown, steps).into_iter()).map(|parent| format!("the headings under {parent}"));
    let named_so = || naming(steps.iter().filter(|at| explains(markdown, **at)).map(texts));
    let suspects = under.or_else(named_so).or_else(|| naming(steps.iter().filter(|_| are_bare).map(texts)))?;
    Some(format!("the steps include {suspects}, which may only describe; `plan draft` can find the work in a design"))
}

/// Gives the heading that they are all under, if nothing in it or in them says that they are work.
pub fn unrelated_parent<'a>(markdown: &'a Markdown, steps: &BTreeSet<usize>) -> Option<&'a str> {
    let headings = &markdown.outline.headings;
    let parent = headings[*steps.first()?].parent.filter(|at| !markdown.is_title(*at))?;
    let mut above = markdown.outline.headings_over(headings[parent].start).filter(|at| !markdown.is_title(*at));
    let is_work = above.any(|at| hints_at_work(&headings[at].text) || markdown.meanings[at].topic == Some(Topic::Work))
        || steps.iter().any(|at| headings[*at].parent != Some(parent) || markdown.has_boxes(&headings[*at]));
    (!is_work).then_some(&headings[parent].text)
}

/// Gives a note if lines of code blocks look like steps that the count lacks.
pub fn hidden_in_code(markdown: &Markdown, steps: &BTreeSet<usize>) -> Option<String> {
    let labelled = || steps.iter().filter_map(|at| Some((*at, markdown.meanings[*at].label.as_ref()?)));
    let used: HashSet<_> = labelled().map(|(_, label)| label.key()).collect();
    let last = labelled().filter_map(|(_, label)| label.ordinal()).max()?;
    let styles = labelled().map(|(at, label)| (markdown.outline.headings[at].level, label.word));
    let styles: HashSet<_> = styles.filter(|(_, word)| !word.is_empty()).collect();
    let is_missing_step = |line: &&str| {
        let words = line.trim_start_matches('#');
        let level = line.len() - words.len();
        level > 0
            && Label::of(words).is_some_and(|label| {
                styles.contains(&(level, label.word))
                    && !used.contains(&label.key())
                    && label.ordinal().is_some_and(|own| own <= last.saturating_add(1))
            })
    };
    let lines = markdown.outline.code_blocks.iter().flat_map(|block| markdown.text[block.clone()].lines());
    let hidden = naming(lines.filter(is_missing_step))?;
    Some(format!("the line {hidden} is no step, since a code block is still open there"))
}
