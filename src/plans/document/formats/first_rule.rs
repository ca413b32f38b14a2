//! Reads a plan by the rules of the first release, which a stored run that names no format has
//! used, so that such a run keeps its steps.
//!
//! The first of these that the file has are the steps: task headings, phase headings, numbered
//! headings, boxes. A step is known by its title, so these rules for labels and titles must not
//! follow the others.

use super::{checkboxes, prose};
use crate::plans::document::markdown::Markdown;
use crate::plans::document::outline::Outline;
use crate::plans::document::reading::{Format, Reading, StepSection};
use crate::settings::front_matter;

/// Reads the file by those rules.
pub fn read(text: &str) -> Reading {
    let whole = text.trim_start_matches('\u{feff}');
    let is_set_apart = !whole.starts_with("---")
        || whole.lines().nth(1).is_some_and(|line| line.trim().is_empty());
    let mut outline =
        Outline::unrepaired(text, if is_set_apart { whole } else { front_matter::body(text) });
    outline
        .boxes
        .retain(|checkbox| [" ", "x", "X", "-", "~"].contains(&&text[checkbox.mark.clone()]));
    let markdown = &Markdown::with_outline(text, outline);
    let by_headings = [after_task_label, after_phase_label, after_number]
        .map(|label| shallowest(markdown, label));
    let boxes = markdown.outline.boxes.iter().filter(|checkbox| checkbox.is_top_level);
    let by_boxes = checkboxes::parts_named(markdown, boxes, &[], |words| {
        title(after_task_label(words).unwrap_or(words))
    });
    let found = by_headings.into_iter().chain([by_boxes]).find(|parts| !parts.is_empty());
    Reading::of_markdown(
        markdown,
        Format::FirstRule,
        found.unwrap_or_else(|| vec![prose::whole(markdown)]),
    )
}

fn shallowest(markdown: &Markdown, after_label: fn(&str) -> Option<&str>) -> Vec<StepSection> {
    let labelled = markdown.outline.headings.iter().filter_map(|heading| {
        Some((
            heading,
            title(after_label(heading.text.trim_start_matches(|c: char| !c.is_alphanumeric()))?),
        ))
    });
    let level = labelled.clone().map(|(heading, _)| heading.level).min();
    let steps = labelled.filter(|(heading, _)| Some(heading.level) == level);
    steps
        .map(|(heading, title)| {
            StepSection::of_markdown(
                markdown,
                heading.section(),
                if title.is_empty() { heading.text.clone() } else { title },
            )
        })
        .collect()
}

/// Returns what follows `Task 1`, `Step 1`, `Iteration 1` or `T001`.
fn after_task_label(text: &str) -> Option<&str> {
    let after_id = || {
        let digits = text.strip_prefix('T')?;
        after_digits(digits).filter(|rest| digits.len() - rest.len() >= 3)
    };
    ["task", "step", "iteration"]
        .into_iter()
        .find_map(|word| after_numbered_word(text, word))
        .or_else(after_id)
}

fn after_phase_label(text: &str) -> Option<&str> {
    after_numbered_word(text, "phase")
}

/// Returns what follows `1.`, but not `1.2`.
fn after_number(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix('.')
        .filter(|after| rest.len() < text.len() && !after.starts_with(|c: char| c.is_ascii_digit()))
}

fn after_numbered_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    after_digits(rest.strip_prefix(' ')?.trim_start_matches('#'))
        .filter(|_| start.eq_ignore_ascii_case(word))
}

fn after_digits(text: &str) -> Option<&str> {
    text.starts_with(|c: char| c.is_ascii_digit())
        .then(|| text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '.'))
}

fn title(after_label: &str) -> String {
    let words = after_label.replace("[P]", "");
    let words = words.trim_start_matches([' ', ':', ')', '–', '—']);
    words.strip_prefix("- ").unwrap_or(words).trim().into()
}
