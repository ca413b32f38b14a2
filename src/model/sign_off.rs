//! Reads the lines with which a run's worker ends its answer: `Subject:`, `For the person:`,
//! `Keep:` and `Status:`.

use serde::{Deserialize, Serialize};

use crate::text;

/// How much of an answer goes into its commit, and on to the next steps.
pub const MAX_DESCRIPTION: usize = 2000;
const MAX_WORDS: usize = 16_000;
const MAX_LINES: usize = 100;

/// What a worker says of its own work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SignOff {
    pub status: Option<SignOffStatus>,
    pub subject: Option<String>,
    /// What only a person can do.
    pub for_person: Vec<String>,
    /// The files with a conflict that are right as they are.
    pub kept: Vec<String>,
    /// Its first answer without these lines. A later one speaks only of what it had to put right.
    pub description: String,
    /// Its last answer without these lines.
    pub last_words: String,
}

/// How far a worker says that it has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignOffStatus {
    Done,
    Partial,
    Blocked,
}

impl SignOffStatus {
    fn of(value: &str) -> Option<Self> {
        let value = value.to_lowercase();
        match value.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty())? {
            "done" | "complete" | "completed" | "finished" | "success" | "ok" => Some(Self::Done),
            "partial" | "partially" | "partly" | "incomplete" => Some(Self::Partial),
            "blocked" | "failed" => Some(Self::Blocked),
            _ => ["not done", "not complete"]
                .iter()
                .any(|words| value.contains(words))
                .then_some(Self::Blocked),
        }
    }
}

/// Which of the lines one is.
#[derive(Clone, Copy, PartialEq)]
enum SignOffKey {
    Subject,
    ForPerson,
    Keep,
    Status,
}

/// Returns a line without the marks of a list, a quote, a heading or emphasis at its start.
fn unmarked(line: &str) -> &str {
    line.trim_start_matches(|c: char| !c.is_alphabetic())
}

/// Splits one of the lines into its key and its value. A heading is a key with no value.
fn entry(line: &str) -> Option<(SignOffKey, &str)> {
    let (key, value) = unmarked(line).split_once(':').unwrap_or((unmarked(line), ""));
    let key = match key.trim_end_matches([' ', '*', '_', '`']).to_lowercase().as_str() {
        "subject" => SignOffKey::Subject,
        "for the person" => SignOffKey::ForPerson,
        "keep" => SignOffKey::Keep,
        "status" => SignOffKey::Status,
        _ => return None,
    };
    let value = value.trim_matches([' ', '\t', '*']).trim_start_matches("__").trim();
    // A backtick that has no partner closes one before the key.
    Some((
        key,
        if value.matches('`').count() % 2 == 1 { value.trim_matches(['`', ' ']) } else { value },
    ))
}

/// Splits an answer into lines. A status that follows its last sentence gets one of its own.
fn lines_of(answer: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(answer.trim_end().lines());
    if let Some((prose, last)) =
        lines.last().and_then(|last| Some(last.split_at(last.rfind(". ")? + 1)))
        && !unmarked(prose).is_empty()
        && matches!(entry(last), Some((SignOffKey::Status, _)))
    {
        lines.pop();
        lines.extend([prose, last]);
    }
    lines
}

/// Takes the value of a key that stands alone from the lines after it: a list, or else one line.
fn values_under<'a>(lines: &[&'a str]) -> (Vec<&'a str>, usize) {
    let blank = lines.iter().take_while(|line| line.trim().is_empty()).count();
    let is_value =
        |line: &str| !unmarked(line).is_empty() && !line.contains("```") && entry(line).is_none();
    let is_item = |line: &str| {
        line.trim_start().starts_with(|c: char| "-*+•".contains(c) || c.is_ascii_digit())
    };
    let counts = |(at, line): &(usize, &&str)| is_value(line) && (*at == 0 || is_item(line));
    let values =
        lines[blank..].iter().enumerate().take_while(counts).map(|(_, line)| unmarked(line));
    let values = Vec::from_iter(values);
    let taken = if values.is_empty() { 0 } else { blank + values.len() };
    (values, taken)
}

impl SignOff {
    /// Reads an answer. The lines may be in any case, in bold, in a list or under headings.
    pub fn read(answer: &str) -> Self {
        let (mut found, mut words) = (Self::default(), Vec::new());
        let lines = lines_of(answer);
        let mut rest = &lines[..];
        while let [line, after @ ..] = rest {
            rest = after;
            let Some((key, value)) = entry(line) else {
                words.push(*line);
                continue;
            };
            let (values, taken) =
                if value.is_empty() { values_under(after) } else { (vec![value], 0) };
            let first = values.first().copied().unwrap_or_default();
            match (key, SignOffStatus::of(first)) {
                (SignOffKey::Subject, _) => found.subject = text::subject(first),
                (SignOffKey::Keep, _) => found.kept.push(value.trim_matches('`').into()),
                (SignOffKey::ForPerson, _) => {
                    values.iter().for_each(|value| found.leave_to_person(value))
                }
                (SignOffKey::Status, Some(SignOffStatus::Done)) => {
                    found.status = Some(SignOffStatus::Done)
                }
                // A closing status that is not plainly "done" is not taken for it.
                (SignOffKey::Status, status)
                    if status.is_some() || after.is_empty() && !value.is_empty() =>
                {
                    found.status = status.or(Some(SignOffStatus::Blocked));
                    // Its reason may be on this very line.
                    words.extend(values.iter().filter(|value| value.contains(' ')));
                }
                (SignOffKey::Status, _) => {
                    words.push(*line);
                    continue;
                }
            }
            rest = &after[taken..];
        }
        // What is left of a fence or a rule around those lines.
        while let [.., last] = words[..] {
            let closes_a_block =
                |fence: &&str| !fence.trim().is_empty() && !fence.starts_with("```");
            match words[..] {
                _ if last.trim().trim_matches('-').is_empty() => words.truncate(words.len() - 1),
                [.., before, "```"] if !closes_a_block(&before) => words.truncate(words.len() - 2),
                _ => break,
            }
        }
        let words = words.join("\n");
        found.description = text::sentences(words.trim(), MAX_DESCRIPTION).into();
        found.last_words = text::head(words.trim(), MAX_WORDS).into();
        found
    }

    fn leave_to_person(&mut self, line: &str) {
        let line = text::line(line, MAX_DESCRIPTION);
        // Such as "None", "Nothing needed" or "No further action is required".
        let filler = "none nothing n a no further action actions else is are needed required \
                      necessary to do here";
        let is_filler = |word: &str| {
            word.is_empty() || filler.split(' ').any(|own| own.eq_ignore_ascii_case(word))
        };
        let is_nothing = line.split(|c: char| !c.is_alphanumeric()).all(is_filler);
        if !is_nothing && !self.for_person.contains(&line) && self.for_person.len() < MAX_LINES {
            self.for_person.push(line);
        }
    }

    /// Adds what the worker has said after its work was sent back.
    pub fn then(mut self, later: Self) -> Self {
        later.for_person.iter().for_each(|line| self.leave_to_person(line));
        Self {
            status: later.status.or(self.status),
            subject: self.subject.or(later.subject),
            for_person: self.for_person,
            kept: [self.kept, later.kept].concat(),
            description: self.description,
            last_words: later.last_words,
        }
    }

    /// Returns whether the worker says that it has not finished.
    pub fn is_unfinished(&self) -> bool {
        self.status.is_some_and(|status| status != SignOffStatus::Done)
    }

    /// Returns why it has not finished, if it says so.
    pub fn reason(&self) -> Option<String> {
        let reason =
            [&self.last_words].into_iter().chain(&self.for_person).find(|words| !words.is_empty());
        self.is_unfinished()
            .then(|| reason.cloned().unwrap_or("It has not finished, and gives no reason.".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_are_read_however_a_model_dresses_them() {
        let endings = [
            "Subject: Add `a`\nFor the person: Try it\nStatus: done",
            "**Subject:** Add `a`\r\n**For the person**: Try it\r\n**STATUS: Done.**",
            "---\n- subject: Add `a`\n* For the Person: Try it\n1. `Status: done`",
            "```text\nSubject: Add `a`\nFor the person:\n- Try it\nFor the person: none\nStatus: \
             ✅ completed\n```",
            "## Subject\nAdd `a`\n\n**For the person:**\n\n- Try it\n- Nothing else needed.\n\n## \
             Status\n\nDone",
        ];
        for ending in endings {
            let found =
                SignOff::read(&format!("I added it.\nStatus: 404 is handled.\n\n{ending}\n"));
            let said = "I added it.\nStatus: 404 is handled.".to_owned();
            let expected = SignOff {
                status: Some(SignOffStatus::Done),
                subject: Some("Add `a`".into()),
                for_person: vec!["Try it".into()],
                kept: Vec::new(),
                description: said.clone(),
                last_words: said,
            };
            assert_eq!(found, expected, "{ending}");
        }
    }

    #[test]
    fn a_worker_that_has_not_finished_has_a_reason() {
        let reasons = [
            "No key.\nStatus: blocked",
            "Status: partial, for lack of a key",
            "Status: not done",
            "Fine.",
        ];
        let expected =
            [Some("No key."), Some("partial, for lack of a key"), Some("not done"), None];
        assert_eq!(
            reasons.map(|answer| SignOff::read(answer).reason()),
            expected.map(|reason| reason.map(Into::into))
        );
    }

    #[test]
    fn no_way_of_saying_blocked_is_taken_for_done() {
        let endings = [
            "## Status\nBlocked",
            "**Status:**\nblocked",
            "⚠️ **Status: blocked**",
            "> Status: blocked",
            "Status: needs input",
        ];
        let answers = endings.map(|ending| format!("No key.\n{ending}"));
        for answer in answers.iter().map(String::as_str).chain(["No key. **Status:** blocked"]) {
            assert!(
                SignOff::read(answer).reason().is_some_and(|reason| reason.starts_with("No key.")),
                "{answer}"
            );
        }
    }

    #[test]
    fn a_fix_round_changes_the_status_and_not_the_description() {
        let first = SignOff::read("Adds a.\nSubject: Add a\nFor the person: Try it\nStatus: done");
        let both = first.then(SignOff::read("Sorry!\nSubject: Fix lint\nStatus: blocked"));
        assert_eq!((both.subject.as_deref(), &*both.description), (Some("Add a"), "Adds a."));
        assert_eq!((both.reason().as_deref(), both.for_person.len()), (Some("Sorry!"), 1));
    }
}
