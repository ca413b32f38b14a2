//! Shares out the text that is in no step among the steps that it is meant for.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::markdown::Markdown;
use super::reading::{StepSection, gaps};
use super::tidy;
use super::topic::Topic;

/// Text that is meant for some of the steps, such as that above the tasks of one phase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    /// The indices of those steps.
    pub steps: Range<usize>,
}

/// All of a file that is in no step. The fields are those of a plan.
#[derive(Default)]
pub struct SharedText {
    pub introduction: String,
    pub passages: Vec<Passage>,
    pub remainder: String,
    pub criteria: String,
}

impl SharedText {
    /// Assigns each piece of text to the steps under the nearest heading that has any. `parts` are
    /// in the order of the text.
    pub fn around(markdown: &Markdown, parts: &[StepSection]) -> Self {
        let mut shared = Self::default();
        let first = parts.first().map_or(markdown.text.len(), |first| first.range.start);
        for piece in
            gaps(&markdown.outline.body, parts).into_iter().flat_map(|gap| pieces(markdown, gap))
        {
            let text = &markdown.text[piece.clone()];
            if markdown.topic_at(piece.start) == Some(Topic::Criteria) {
                shared.criteria += text;
            }
            match (steps_near(markdown, parts, piece.start), shared.passages.last_mut()) {
                (Some(steps), Some(last)) if last.steps == steps => last.text += text,
                (Some(steps), _) => shared.passages.push(Passage { text: text.into(), steps }),
                (None, _) if piece.start < first => shared.introduction += text,
                (None, _) => shared.remainder += text,
            }
        }
        let passages = shared.passages.iter_mut().map(|passage| &mut passage.text);
        for text in
            passages.chain([&mut shared.introduction, &mut shared.remainder, &mut shared.criteria])
        {
            *text = tidy(text);
        }
        shared
    }
}

/// Cuts a gap at each heading.
fn pieces(markdown: &Markdown, gap: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let piece_from = move |start| {
        (start < gap.end).then(|| start..markdown.outline.next_heading(start).min(gap.end))
    };
    std::iter::successors(piece_from(gap.start), move |last| piece_from(last.end))
}

/// Returns the steps that the text at this offset is for, unless that is all of them.
fn steps_near(markdown: &Markdown, parts: &[StepSection], offset: usize) -> Option<Range<usize>> {
    let index_at = |offset| parts.partition_point(|part| part.range.start < offset);
    let is_general = |at: &usize| {
        markdown.meanings[*at]
            .topic_below()
            .is_some_and(|topic| topic != Topic::Work && topic != Topic::Testing)
    };
    let groups = markdown.outline.headings_over(offset).filter(|at| !is_general(at));
    let mut steps = groups
        .map(|at| &markdown.outline.headings[at])
        .map(|group| index_at(group.start)..index_at(group.end));
    steps.find(|steps| !steps.is_empty()).filter(|steps| steps.len() < parts.len())
}
