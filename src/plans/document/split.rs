//! Finds where the steps of a plan are. The first rule that finds any decides.

use std::ops::Range;

use super::outline::{Heading, Outline};

/// One step's part of the text.
pub struct Part {
    pub range: Range<usize>,
    pub title: String,
}

pub fn parts(text: &str, outline: &Outline) -> Vec<Part> {
    let by_headings = [after_task_label, after_phase_label, after_number].into_iter();
    let mut found = by_headings.map(|label| under_headings(text, outline, label)).find(|parts| !parts.is_empty());
    found.take().or_else(|| under_boxes(text, outline)).unwrap_or_else(|| vec![whole(text, outline)])
}

fn under_headings(text: &str, outline: &Outline, after_label: fn(&str) -> Option<&str>) -> Vec<Part> {
    // People decorate headings with emoji.
    let rest =
        |heading: &Heading| after_label(heading.text.trim_start_matches(|c: char| !c.is_alphanumeric())).map(title);
    let labelled =
        || outline.headings.iter().enumerate().filter_map(|(at, heading)| Some((at, heading, rest(heading)?)));
    let shallowest = labelled().map(|(_, heading, _)| heading.level).min();
    let part = |(at, heading, title): (usize, &Heading, String)| Part {
        range: heading.start..outline.section_end(at, text),
        title: if title.is_empty() { heading.text.clone() } else { title },
    };
    labelled().filter(|(_, heading, _)| Some(heading.level) == shallowest).map(part).collect()
}

fn under_boxes(text: &str, outline: &Outline) -> Option<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::new();
    let mut child_prefix = None;
    for checkbox in outline.boxes.iter().filter(|checkbox| checkbox.is_top_level) {
        let rest = checkbox.start..text.len();
        let words = outline.lines_in(&rest).first().map_or("", |line| line.words());
        let end = outline.headings_in(&rest).first().map_or(text.len(), |heading| heading.start);
        let number = words.split(' ').next().filter(|word| word.chars().all(|c| c.is_ascii_digit() || c == '.'));
        let is_child = number
            .zip(child_prefix.as_ref())
            .is_some_and(|(number, prefix): (&str, &String)| number.len() > prefix.len() && number.starts_with(prefix));
        if let Some(last) = parts.last_mut() {
            last.range.end = if is_child { end } else { last.range.end.min(checkbox.start) };
        }
        if !is_child {
            child_prefix = number.map(|number| format!("{}.", number.trim_end_matches('.')));
            let after_label = match number.filter(|number| number.contains('.')) {
                Some(number) => &words[number.len()..],
                None => after_task_label(words).unwrap_or(words),
            };
            let title = Some(title(after_label)).filter(|title| !title.is_empty()).unwrap_or_else(|| words.into());
            parts.push(Part { range: checkbox.start..end, title });
        }
    }
    (!parts.is_empty()).then_some(parts)
}

pub fn whole(text: &str, outline: &Outline) -> Part {
    let heading = outline.headings.first().map(|heading| heading.text.as_str());
    let title = heading.or(outline.lines.first().map(|line| line.words())).unwrap_or("Carry out the plan");
    Part { range: outline.front_matter.as_ref().map_or(0, |range| range.end)..text.len(), title: title.into() }
}

/// `Task 1`, `Step 1`, `Iteration 1` or `T001`.
pub fn after_task_label(text: &str) -> Option<&str> {
    let after_id = || {
        let digits = text.strip_prefix('T')?;
        after_digits(digits).filter(|rest| digits.len() - rest.len() >= 3)
    };
    ["task", "step", "iteration"].into_iter().find_map(|word| after_numbered_word(text, word)).or_else(after_id)
}

fn after_phase_label(text: &str) -> Option<&str> {
    after_numbered_word(text, "phase")
}

/// `1.`, but not `1.2`.
fn after_number(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix('.').filter(|after| rest.len() < text.len() && !after.starts_with(|c: char| c.is_ascii_digit()))
}

fn after_numbered_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    after_digits(rest.strip_prefix(' ')?.trim_start_matches('#')).filter(|_| start.eq_ignore_ascii_case(word))
}

/// After `3`, `3.1` or `3b`.
fn after_digits(text: &str) -> Option<&str> {
    text.starts_with(|c: char| c.is_ascii_digit())
        .then(|| text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '.'))
}

pub fn title(after_label: &str) -> String {
    let words = after_label.replace("[P]", "");
    let words = words.trim_start_matches([' ', ':', ')', '–', '—']);
    words.strip_prefix("- ").unwrap_or(words).trim().into()
}
