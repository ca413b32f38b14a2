//! Finds a plan's checks, which are the only text of its body that is ever run.

use super::outline::{Outline, ParagraphLine, within};
use crate::text;

/// The `Check:` lines of one part of a plan.
#[derive(Default)]
pub struct CheckLines {
    pub commands: Vec<String>,
    pub says_none: bool,
}

/// Reads the `Check:` lines among these. `notes` gets a note for each that looks like a check and
/// is none.
pub fn check_lines(lines: &[ParagraphLine], notes: &mut Vec<String>) -> CheckLines {
    let mut found = CheckLines::default();
    for (line, rest) in lines.iter().filter_map(|line| Some((line, after_check(line)?))) {
        match &line.code {
            _ if rest.trim_matches('`').eq_ignore_ascii_case("none") => found.says_none = true,
            Some(code) if rest == format!("`{code}`") && !code.trim().is_empty() => {
                found.commands.push(code.clone())
            }
            _ => {
                notes.push(not_run(line, "it must hold one command in backticks, and nothing else"))
            }
        }
    }
    found
}

/// Adds a note for each check on lines that belong to no step.
pub fn note_stray_checks(lines: &[ParagraphLine], notes: &mut Vec<String>) {
    let stray = lines.iter().filter(|line| after_check(line).is_some() && line.code.is_some());
    notes.extend(stray.map(|line| not_run(line, "it is neither in a step nor before the first")));
}

fn after_check(line: &ParagraphLine) -> Option<&str> {
    let (label, rest) = line.words().split_once(':')?;
    label.eq_ignore_ascii_case("check").then(|| rest.trim().trim_end_matches('.'))
}

fn not_run(line: &ParagraphLine, why: &str) -> String {
    format!("the line {:?} is not run: {why}", text::line(line.words(), 100))
}

/// Returns the commands that are listed under a heading for validation commands. `notes` gets the
/// other items there that hold backticks.
pub fn validation_commands(outline: &Outline, notes: &mut Vec<String>) -> Vec<String> {
    let mut commands = Vec::new();
    for heading in &outline.headings {
        if !heading
            .text
            .trim_matches(|c: char| !c.is_alphanumeric())
            .eq_ignore_ascii_case("validation commands")
        {
            continue;
        }
        // Steps may follow under deeper headings.
        let section = heading.start..outline.next_heading(heading.start);
        let mut is_forbidden = false;
        for line in outline.lines_in(&section) {
            match &line.code {
                None if line.words().ends_with(':') => is_forbidden = forbids(line.words()),
                None => {}
                Some(code) if !is_forbidden && is_command(line.words(), code) => {
                    commands.push(code.clone())
                }
                Some(_) => notes.push(not_run(
                    line,
                    "under Validation Commands, an item is run only if it starts with its command",
                )),
            }
        }
        if !within(&outline.code_blocks, &section, |block| block.start).is_empty() {
            notes.push(
                "the code block under Validation Commands is not run: list each command in \
                 backticks"
                    .into(),
            );
        }
    }
    commands
}

/// Returns whether a line is `code`, with at most a label or "Run" before it and a description
/// after it.
fn is_command(line: &str, code: &str) -> bool {
    let Some((before, after)) = line.split_once(&format!("`{code}`")) else { return false };
    let (before, after) = (before.trim(), after.trim());
    let is_introduced =
        before.is_empty() || before.ends_with(':') || before.eq_ignore_ascii_case("run");
    let is_one_word = !code.trim().contains(' ');
    let is_path = is_one_word && (code.ends_with('/') || code.contains('.') && !code.contains('/'));
    let is_subject = is_one_word
        && before.is_empty()
        && ["is ", "has ", "contains "].iter().any(|verb| after.starts_with(verb));
    let is_warned_of = ["never", "not run", "not be run", "n't run", "by hand", "manually"]
        .iter()
        .any(|warning| after.to_lowercase().contains(warning));
    is_introduced
        && !code.trim().is_empty()
        && !is_path
        && !is_subject
        && !forbids(before)
        && !is_warned_of
}

fn forbids(words: &str) -> bool {
    let words = words.to_lowercase().replace('’', "'");
    let mut words = words.split(|c: char| !c.is_alphabetic() && c != '\'');
    words.any(|word| {
        ["never", "not", "don't", "avoid", "skip", "forbidden", "manual", "manually"]
            .contains(&word)
    })
}
