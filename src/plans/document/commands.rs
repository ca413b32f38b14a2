//! Finds the only text of a plan that is ever run.

use std::ops::Range;

use super::outline::{Line, Outline};
use crate::text;

/// The `Check:` lines of one part of a plan.
#[derive(Default)]
pub struct CheckLines {
    pub commands: Vec<String>,
    pub says_none: bool,
}

/// `notes` gets what looks like a check and is none.
pub fn check_lines(lines: &[Line], notes: &mut Vec<String>) -> CheckLines {
    let mut found = CheckLines::default();
    for (line, rest) in lines.iter().filter_map(|line| Some((line, after_check(line)?))) {
        match &line.code {
            _ if rest.trim_matches('`').eq_ignore_ascii_case("none") => found.says_none = true,
            Some(code) if rest == format!("`{code}`") && !code.trim().is_empty() => found.commands.push(code.clone()),
            _ => notes.push(not_run(line, "it must hold one command in backticks, and nothing else")),
        }
    }
    found
}

/// For the lines that belong to no step.
pub fn note_stray_checks(lines: &[Line], notes: &mut Vec<String>) {
    let stray = lines.iter().filter(|line| after_check(line).is_some() && line.code.is_some());
    notes.extend(stray.map(|line| not_run(line, "it is neither in a step nor before the first")));
}

fn after_check(line: &Line) -> Option<&str> {
    let (label, rest) = line.words().split_once(':')?;
    label.eq_ignore_ascii_case("check").then(|| rest.trim().trim_end_matches('.'))
}

fn not_run(line: &Line, why: &str) -> String {
    format!("the line {:?} is not run: {why}", text::line(line.words(), 100))
}

/// The first command in backticks of each line under such a heading. Any later one is a word of its description.
pub fn validation_commands(text: &str, outline: &Outline, notes: &mut Vec<String>) -> Vec<String> {
    let mut commands = Vec::new();
    for (at, heading) in outline.headings.iter().enumerate() {
        if heading.text.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case("validation commands") {
            // Steps may follow under deeper headings.
            let section: Range<usize> =
                heading.start..outline.headings.get(at + 1).map_or(text.len(), |next| next.start);
            let items = outline.lines_in(&section).iter().filter(|line| !is_sentence(text, line));
            commands.extend(items.filter_map(|line| line.code.clone()).filter(|code| !code.trim().is_empty()));
            if outline.code_blocks.iter().any(|start| section.contains(start)) {
                notes
                    .push("the code block under Validation Commands is not run: list each command in backticks".into());
            }
        }
    }
    commands
}

/// Such as "Run these in `web/`:", which is no list item and does not start with its command.
fn is_sentence(text: &str, line: &Line) -> bool {
    let before = text[..line.start].rsplit('\n').next().unwrap_or_default();
    let is_item = before.trim_start().split_once(' ').is_some_and(|(bullet, _)| !bullet.is_empty());
    let lead_in = line.words().split('`').next().unwrap_or_default().trim_end();
    !(is_item || lead_in.is_empty() || lead_in.ends_with(':'))
}
