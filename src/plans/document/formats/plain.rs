//! Reads Markdown that is no tool's own, by weighing its headings against its boxes.
//!
//! Boxes show where the work is. So the steps are the surest kind of heading that holds at least
//! half of them. With no boxes they are the surest kind that there is, and with no such headings
//! they are the boxes.

use std::ops::Range;

use super::headings::Series;
use super::{caveats, checkboxes, numbered_list, prose};
use crate::plans::document::label::{KINDS, LabelKind};
use crate::plans::document::markdown::Markdown;
use crate::plans::document::outline::Checkbox;
use crate::plans::document::reading::Reading;
use crate::plans::document::states;
use crate::plans::document::topic::{Topic, names_a_checklist};

/// Fewer boxes than this beside a series of headings are reminders, and no plan of their own.
/// Beside tasks, it takes as many for each.
const FEWEST_RIVAL_BOXES: usize = 3;

/// Finds the steps within `scope`.
pub fn likeliest(markdown: &Markdown, scope: &Range<usize>) -> Reading {
    let mut reading = states::closed_by_status(markdown, weigh(markdown, scope));
    reading.notes.extend(caveats::work_left_over(markdown, scope, &reading.parts));
    reading
}

fn weigh(markdown: &Markdown, scope: &Range<usize>) -> Reading {
    let mut all: Vec<_> =
        KINDS.into_iter().filter_map(|kind| Series::find(markdown, scope, kind)).collect();
    if all.iter().any(Series::are_called_work) {
        all.iter_mut().for_each(|series| series.is_aside |= series.has_unrelated_parent());
    }
    all.sort_by_key(|series| (series.are_chapters, series.is_aside));
    let called_work = all.iter().find(|series| series.are_called_work());
    // Beside headings that are called work, a "Release checklist" confirms it.
    let only_confirms = |checkbox: &Checkbox| {
        called_work.is_some_and(|series| !series.holds(checkbox))
            && markdown.sections_over(checkbox.start).any(names_a_checklist)
    };
    let is_sure = |checkbox: &&Checkbox| match markdown.topic_at(checkbox.start) {
        Some(topic) => topic == Topic::Work,
        None => !only_confirms(checkbox),
    };
    let work: Vec<_> = markdown.work_boxes(scope).filter(is_sure).collect();
    if work.is_empty() {
        return match all.first() {
            Some(series) => without_boxes(markdown, series),
            None if has_only_boxes(markdown, scope) => checkboxes::read(markdown, scope),
            None => prose::read(markdown),
        };
    }

    let outside =
        |series: &Series| Vec::from_iter(work.iter().filter(|checkbox| !series.holds(checkbox)));
    let mut likely = all.iter().filter(|series| !series.are_chapters && !series.is_aside);
    // A schedule's boxes do not win over the tasks or phases that are the bulk of the file.
    let has_bulk = |series: &Series| {
        matches!(series.kind, LabelKind::Task | LabelKind::Phase) && !series.are_small_part()
    };
    let may_win =
        |series: &Series| !(series.only_groups_boxes() && called_work.is_some_and(has_bulk));
    if let Some(series) =
        likely.clone().find(|series| outside(series).len() * 2 <= work.len() && may_win(series))
    {
        return if series.only_groups_boxes() {
            checkboxes::read(markdown, scope)
        } else {
            series.read()
        };
    }
    let Some(series) = likely.find(|series| series.kind != LabelKind::Other) else {
        return checkboxes::read(markdown, scope);
    };
    let outside = outside(series);
    let are_listed_as_work = outside.len() == work.len()
        && outside.iter().filter(|checkbox| markdown.topic_at(checkbox.start).is_some()).count()
            * 2
            > work.len();
    match series.kind {
        LabelKind::Task
            if outside.len() < FEWEST_RIVAL_BOXES * series.len().max(FEWEST_RIVAL_BOXES) =>
        {
            series.read()
        }
        LabelKind::Task | LabelKind::Phase if series.len() > 1 && series.each_has_boxes() => {
            series.read()
        }
        LabelKind::Number | LabelKind::Group if are_listed_as_work => {
            checkboxes::read(markdown, scope)
        }
        _ if are_listed_as_work && series.is_schedule() => checkboxes::read(markdown, scope),
        _ if outside.len() < FEWEST_RIVAL_BOXES => series.read(),
        _ => {
            let doubt = format!(
                "may have {}, or the {} boxes outside them",
                series.describe(),
                outside.len()
            );
            Reading { doubt: Some(doubt), ..series.read() }
        }
    }
}

/// Reads the likeliest headings of a file in which no box shows the work, and names any reading
/// that is as likely.
fn without_boxes(markdown: &Markdown, series: &Series) -> Reading {
    let is_unrelated = series.kind != LabelKind::Task && series.has_unrelated_parent();
    if (series.are_chapters || is_unrelated && series.kind != LabelKind::Phase)
        && let Some(lines) = prose::lines(markdown)
    {
        return lines;
    }
    let are_details = series.are_details();
    let list = numbered_list::lists_of_work(markdown)
        .into_iter()
        .rfind(|items| !series.covers(items[0].start));
    let rival = match list {
        _ if series.are_chapters => Some("be a document whose chapters those are".into()),
        Some(items) if is_unrelated || are_details => {
            Some(format!("the {} items of a numbered list", items.len()))
        }
        _ if are_details && is_unrelated && series.are_small_part() => {
            Some("be a design that those describe".into())
        }
        _ if series.are_rival_counts() => {
            Some("only some of them, since their count starts again".into())
        }
        _ => None,
    };
    Reading {
        doubt: rival.map(|rival| format!("may have {}, or {rival}", series.describe())),
        ..series.read()
    }
}

/// Returns the reading for each format of plain Markdown, likely or not.
pub fn all(markdown: &Markdown) -> impl Iterator<Item = Reading> {
    let body = &markdown.outline.body;
    let series =
        KINDS.into_iter().filter_map(|kind| Some(Series::find(markdown, body, kind)?.read()));
    series.chain([checkboxes::read(markdown, body), prose::read(markdown)])
}

/// Returns whether boxes under such headings as "Testing" are all the work, since no other section
/// could describe any.
fn has_only_boxes(markdown: &Markdown, scope: &Range<usize>) -> bool {
    let mut sections = markdown
        .headings()
        .filter(|(at, heading, _)| scope.contains(&heading.start) && !markdown.is_title(*at));
    markdown.work_boxes(scope).next().is_some()
        && sections.all(|(_, heading, meaning)| {
            markdown.has_boxes(heading)
                || meaning.topic_below().is_some_and(|topic| topic != Topic::Work)
        })
}
