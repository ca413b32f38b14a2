//! Writes the notes that warn when what was taken for the steps may not be them, or not all of
//! them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::numbering::{explains, is_bare};
use crate::plans::document::label::{Label, LabelKind};
use crate::plans::document::markdown::Markdown;
use crate::plans::document::notes::naming;
use crate::plans::document::outline::within;
use crate::plans::document::progress::StepMark;
use crate::plans::document::reading::StepSection;
use crate::plans::document::topic::{Topic, hints_at_work, names_a_checklist};

/// From this many on, numbered headings with no sign of work in them are as often the parts of a
/// description.
const FEWEST_BARE_HEADINGS: usize = 3;
/// Below this many bytes, a file is read at a glance, and is no design.
const LONG_FILE: usize = 3000;

/// Returns a note if the headings at these indices may describe the work, and not divide it.
pub fn may_describe(markdown: &Markdown, steps: &BTreeSet<usize>) -> Option<String> {
    let texts = |at: &usize| markdown.outline.headings[*at].text.as_str();
    let are_bare = are_bare(markdown, steps);
    let under = naming(unrelated_parent(markdown, steps).into_iter())
        .map(|parent| format!("the headings under {parent}"));
    let named_so = || naming(steps.iter().filter(|at| explains(markdown, **at)).map(texts));
    let suspects =
        under.or_else(named_so).or_else(|| naming(steps.iter().filter(|_| are_bare).map(texts)))?;
    Some(format!(
        "the steps include {suspects}, which may only describe; `plan draft` can find the work in \
         a design"
    ))
}

/// Returns whether most of these headings, and more than a pair, show no sign of work.
pub fn are_bare(markdown: &Markdown, steps: &BTreeSet<usize>) -> bool {
    let bare = steps.iter().filter(|at| is_bare(markdown, **at)).count();
    bare >= FEWEST_BARE_HEADINGS && bare * 2 > steps.len()
}

/// Returns a note if the count starts again among these headings, as it does where two lists were
/// taken for one.
pub fn counted_twice(markdown: &Markdown, steps: &BTreeSet<usize>) -> Option<String> {
    let mut seen = HashMap::new();
    let repeated = steps.iter().filter_map(|at| {
        let heading = &markdown.outline.headings[*at];
        let label = markdown.meanings[*at]
            .label
            .as_ref()
            .filter(|own| !own.number.is_empty() && !own.is_range)?;
        let (parent, word) =
            seen.insert((label.kind, &label.number), (heading.parent, label.word))?;
        // Tasks start again at 1 in each phase.
        let is_next_group =
            label.kind == LabelKind::Task && parent != heading.parent && word == label.word;
        (!is_next_group).then_some(heading.text.as_str())
    });
    naming(repeated).map(|headings| format!("an earlier step has the same number as {headings}"))
}

/// Returns a note if the only step is a heading over numbered ones, which may be the real steps.
pub fn undivided(markdown: &Markdown, steps: &BTreeSet<usize>) -> Option<String> {
    let only = steps.first().filter(|_| steps.len() == 1)?;
    let below = markdown
        .outline
        .headings_under(Some(*only))
        .filter(|at| markdown.meanings[*at].label.is_some());
    let below: Vec<_> = below.map(|at| markdown.outline.headings[at].text.as_str()).collect();
    let names = naming(below.iter().copied()).filter(|_| below.len() > 1)?;
    Some(format!("there is one step, so one worker gets {names}; `plan draft` can divide it"))
}

/// Returns a note if boxes that were taken for the steps may be a checklist, of work that the file
/// describes elsewhere.
pub fn may_be_checklist(markdown: &Markdown, parts: &[StepSection]) -> Option<String> {
    let outline = &markdown.outline;
    let open = parts.iter().filter(|part| part.progress == StepMark::Open);
    let unlisted = open.filter(|part| markdown.topic_at(part.range.start) != Some(Topic::Work));
    let over: BTreeSet<_> =
        unlisted.filter_map(|part| outline.headings_over(part.range.start).next()).collect();
    let in_steps: usize = parts.iter().map(|part| part.range.len()).sum();
    let are_aside = outline.body.len() > LONG_FILE.max(4 * in_steps);
    let is_suspect = |at: &&usize| {
        let mut above = markdown.sections_over(outline.headings[**at].start);
        above.any(|text| names_a_checklist(text) || are_aside && !hints_at_work(text))
    };
    let headings =
        naming(over.iter().filter(is_suspect).map(|at| outline.headings[*at].text.as_str()))?;
    Some(format!(
        "the steps include the boxes under {headings}, which may only be a checklist; `plan \
         draft` can find the work in a design"
    ))
}

/// Returns a note if no step is left to do, and a section within `scope` that has none is named as
/// work.
pub fn work_left_over(
    markdown: &Markdown,
    scope: &Range<usize>,
    parts: &[StepSection],
) -> Option<String> {
    if parts.iter().any(|part| part.progress == StepMark::Open) {
        return None;
    }
    let last = parts.last()?.range.end..scope.end;
    let later = markdown.headings().filter(|(_, heading, _)| last.contains(&heading.start));
    let of_work = later.filter(|(_, heading, meaning)| {
        let items = within(&markdown.outline.lines, &heading.section(), |line| line.start);
        meaning.topic == Some(Topic::Work)
            && !markdown.has_boxes(heading)
            && items.iter().any(|line| line.depth > 0)
    });
    let headings = naming(of_work.map(|(_, heading, _)| heading.text.as_str()))?;
    Some(format!("no step is left to do, and the list under {headings} is not read as steps"))
}

/// Returns the note for steps that neither a heading nor a box marks. They are `what`, such as
/// "lines".
pub fn guessed(parts: &[StepSection], what: &str) -> Option<String> {
    let first = naming(parts.iter().take(1).map(|part| part.title.as_str()))?;
    Some(format!(
        "no heading or box marks a step, so the {} {what} from {first} on are taken as the steps",
        parts.len()
    ))
}

/// Returns the heading that they are all under, if nothing in it or in them says that they are
/// work.
pub fn unrelated_parent<'a>(markdown: &'a Markdown, steps: &BTreeSet<usize>) -> Option<&'a str> {
    let headings = &markdown.outline.headings;
    let parent = headings[*steps.first()?].parent.filter(|at| !markdown.is_title(*at))?;
    let mut above =
        markdown.outline.headings_over(headings[parent].start).filter(|at| !markdown.is_title(*at));
    let is_work = above.any(|at| {
        hints_at_work(&headings[at].text) || markdown.meanings[at].topic == Some(Topic::Work)
    }) || steps
        .iter()
        .any(|at| headings[*at].parent != Some(parent) || markdown.has_boxes(&headings[*at]));
    (!is_work).then_some(&headings[parent].text)
}

/// Returns a note if lines of code blocks look like steps that the count lacks.
pub fn hidden_in_code(markdown: &Markdown, steps: &BTreeSet<usize>) -> Option<String> {
    let labelled =
        || steps.iter().filter_map(|at| Some((*at, markdown.meanings[*at].label.as_ref()?)));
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
    let lines =
        markdown.outline.code_blocks.iter().flat_map(|block| markdown.text[block.clone()].lines());
    let hidden = naming(lines.filter(is_missing_step))?;
    Some(format!("the line {hidden} is not read as a step, since a code block is still open there"))
}
