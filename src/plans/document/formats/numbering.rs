//! Sorts the numbered headings that are work from those that only look like it.

use std::collections::HashMap;
use std::ops::Range;

use crate::plans::document::label::{Label, LabelKind};
use crate::plans::document::markdown::Markdown;
use crate::plans::document::progress::{StepMark, is_tick};
use crate::plans::document::topic::{Topic, names_a_chapter, names_work, starts_with_verb};

/// A design has at least so many chapters, where their names do not give it away.
const FEWEST_CHAPTERS: usize = 5;

/// Returns the headings of this kind, without the title and without those that only repeat a
/// number, as a timeline does.
pub fn numbered(markdown: &Markdown, scope: &Range<usize>, kind: LabelKind) -> Vec<usize> {
    let is_sure = matches!(kind, LabelKind::Task | LabelKind::Phase);
    let of_kind = markdown
        .headings()
        .filter(|(_, heading, meaning)| scope.contains(&heading.start) && meaning.is(kind));
    let placed_as_work = of_kind.filter(|(_, heading, meaning)| match meaning.inherited {
        None | Some(Topic::Work) => true,
        Some(topic) => !topic.holds_no_work() && (is_sure || markdown.has_boxes(heading)),
    });
    let mut found: Vec<(usize, &Label)> =
        placed_as_work.filter_map(|(at, _, meaning)| Some((at, meaning.label.as_ref()?))).collect();

    // `# Task 3` with only boxes under it is one step, but `# Phase 3` names the plan.
    let is_lone_task = kind == LabelKind::Task && found.len() <= 2;
    found.retain(|(at, label)| !markdown.is_title(*at) || is_lone_task && !label.number.is_empty());
    found.retain(|(at, _)| {
        kind != LabelKind::Phase || markdown.meanings[*at].topic != Some(Topic::Background)
    });
    // `Task: ...` counts where it is the habit of the file, or stands beside `Task 1`.
    let level = |at: &usize| markdown.outline.headings[*at].level;
    let with_number =
        found.iter().find(|(_, label)| !label.number.is_empty()).map(|(at, _)| level(at));
    let is_habit = with_number.is_none() && found.len() > 1;
    found.retain(|(at, label)| {
        !label.number.is_empty() || is_habit || Some(level(at)) == with_number
    });
    // Weeks and milestones are not counted together.
    let first =
        found.iter().min_by_key(|(at, _)| markdown.meanings[*at].inherited != Some(Topic::Work));
    if let Some(word) = first.filter(|_| kind == LabelKind::Group).map(|(_, label)| label.word) {
        found.retain(|(_, label)| label.word == word);
    }

    // "Phase 2 in detail" stands alone, and the phase itself in a row with the others.
    let parent = |at: usize| markdown.outline.headings[at].parent;
    let mut row_lengths = HashMap::new();
    found.iter().for_each(|(at, _)| *row_lengths.entry(parent(*at)).or_insert(0) += 1);
    let rank = |at: usize| {
        let is_alone =
            row_lengths[&parent(at)] == 1 && !markdown.has_boxes(&markdown.outline.headings[at]);
        (kind != LabelKind::Phase || !is_alone, standing(markdown, at, kind))
    };
    let mut best = HashMap::new();
    for (at, label) in &found {
        let best = best.entry(label.key()).or_insert(rank(*at));
        *best = rank(*at).max(*best);
    }
    found.iter().filter(|(at, label)| best[&label.key()] == rank(*at)).map(|(at, _)| *at).collect()
}

/// Which of two headings with one number is the step, from the less likely to the more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum StepLikelihood {
    Aside,
    UnderAnyHeading,
    Work,
    WithBoxes,
    ListedAsWork,
}

fn standing(markdown: &Markdown, at: usize, kind: LabelKind) -> StepLikelihood {
    let heading = &markdown.outline.headings[at];
    match markdown.meanings[at].inherited {
        Some(Topic::Work) if markdown.has_boxes(heading) && kind == LabelKind::Group => {
            StepLikelihood::ListedAsWork
        }
        _ if markdown.has_boxes(heading) && kind == LabelKind::Phase => StepLikelihood::WithBoxes,
        _ if markdown.has_boxes(heading) => StepLikelihood::Work,
        Some(Topic::Work) => StepLikelihood::Work,
        // Tasks start again at 1 in each phase.
        None if kind == LabelKind::Task
            || heading.parent.is_none_or(|parent| markdown.is_title(parent)) =>
        {
            StepLikelihood::Work
        }
        None => StepLikelihood::UnderAnyHeading,
        Some(_) => StepLikelihood::Aside,
    }
}

/// Returns whether a numbered heading may be work, which "3. Risks" is not.
pub fn is_work(markdown: &Markdown, at: usize) -> bool {
    let meaning = &markdown.meanings[at];
    !meaning.topic_below().is_some_and(Topic::holds_no_work)
        && (meaning.topic != Some(Topic::Background)
            || markdown.has_boxes(&markdown.outline.headings[at]))
}

/// Returns whether a numbered heading has the name of one that explains. It may be work all the
/// same.
pub fn explains(markdown: &Markdown, at: usize) -> bool {
    let meaning = &markdown.meanings[at];
    let is_named_so = |label: &Label| label.suits_a_chapter() && names_a_chapter(&label.title);
    !is_work(markdown, at) && !meaning.is(LabelKind::Phase)
        || meaning.label.as_ref().is_some_and(is_named_so)
            // A first heading such as "Implementation plan" names the file, at any level.
            && (meaning.inherited != Some(Topic::Work)
                || markdown.outline.headings[at].parent == Some(0))
            && !markdown.has_boxes(&markdown.outline.headings[at])
}

/// Returns whether a heading has only its number to show that it is work: no verb, box, status or
/// check, nor a place under "Steps".
pub fn is_bare(markdown: &Markdown, at: usize) -> bool {
    let (heading, meaning) = (&markdown.outline.headings[at], &markdown.meanings[at]);
    let mut lines = markdown.outline.lines_in(&heading.section()).iter();
    let names_no_work = |title: &str| !starts_with_verb(title) && Label::of(title).is_none();
    meaning
        .label
        .as_ref()
        .is_some_and(|label| label.suits_a_chapter() && names_no_work(&label.title))
        && meaning.inherited != Some(Topic::Work)
        && !markdown.has_boxes(heading)
        && !heading.text.contains(is_tick)
        && StepMark::of_heading(&heading.text) == StepMark::Open
        && !lines.any(|line| line.words().to_lowercase().starts_with("check:"))
}

/// Returns whether a row has the build of a document in any language: many bare headings, often
/// with sections of their own.
fn is_built_like_a_document(markdown: &Markdown, row: &[usize]) -> bool {
    let bare = row.iter().filter(|at| is_bare(markdown, **at)).count();
    let divided = row
        .iter()
        .filter(|at| markdown.outline.headings_under(Some(**at)).nth(1).is_some())
        .count();
    row.len() >= FEWEST_CHAPTERS && bare * 4 > row.len() * 3 && divided * 5 >= row.len() * 2
}

/// Returns whether a row such as `8.1`, `8.2` divides one chapter of a design, which is not about
/// the work.
pub fn are_parts_of_a_chapter(markdown: &Markdown, row: &[usize]) -> bool {
    let headings = &markdown.outline.headings;
    let Some(chapter) =
        headings[row[0]].parent.filter(|at| markdown.meanings[*at].is(LabelKind::Number))
    else {
        return false;
    };
    let siblings = markdown.outline.headings_under(headings[chapter].parent);
    let chapters: Vec<_> =
        siblings.filter(|at| markdown.meanings[*at].is(LabelKind::Number)).collect();
    let is_plain = |at: &usize| {
        let meaning = &markdown.meanings[*at];
        !meaning.is(LabelKind::Task)
            && !meaning.is(LabelKind::Phase)
            && !markdown.has_boxes(&headings[*at])
    };
    row.iter().all(is_plain)
        && !names_work(&headings[chapter].text)
        && are_chapters(markdown, &chapters)
}

/// Returns whether a row of numbered headings looks like the chapters of a design.
pub fn are_chapters(markdown: &Markdown, row: &[usize]) -> bool {
    let explains = |at: &&usize| explains(markdown, **at);
    let (all, early) =
        (row.iter().filter(explains).count(), row[..row.len() / 2].iter().filter(explains).count());
    let work = || row.iter().filter(|at| is_work(markdown, **at));
    let with_boxes =
        work().filter(|at| markdown.has_boxes(&markdown.outline.headings[**at])).count();
    let one_holds_the_work = work().any(|at| markdown.meanings[*at].topic == Some(Topic::Work));
    match with_boxes {
        _ if is_built_like_a_document(markdown, row) => true,
        0 => early > 0 && (all > 1 || one_holds_the_work),
        _ => all > 0 && with_boxes * 2 < work().count(),
    }
}
