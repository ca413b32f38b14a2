//! Finds the useful part of a CI job's log.

use crate::text;

/// For the end of the log, and again for the errors before that.
const ROOM: usize = 4000;
const MAX_LINE: usize = 400;
/// The lines that are kept after one that names an error.
const CONTEXT: usize = 4;

/// Returns whether a CI's own words for a failure say that it never judged the work.
pub fn is_no_verdict(words: &str) -> bool {
    const SIGNS: [&str; 8] = [
        "cancelled",
        "canceled",
        "was not started",
        "was not acquired",
        "lost communication",
        "shutdown signal",
        "spending limit",
        "internal error when running your job",
    ];
    // A job that runs out of time is cancelled too, and that may well be the work's doing.
    let words = words.to_lowercase();
    SIGNS.iter().any(|sign| words.contains(sign)) && !words.contains("the operation was canceled")
}

/// Returns a line without its time and its colours.
fn plain(line: &str) -> String {
    let line = line.trim_start_matches('\u{feff}').rsplit('\r').next().unwrap_or_default();
    let is_time =
        |word: &str| word.ends_with('Z') && word.get(10..11) == Some("T") && word.starts_with('2');
    let line =
        line.split_once(' ').filter(|(first, _)| is_time(first)).map_or(line, |(_, rest)| rest);
    let mut parts = line.split("\x1b[");
    let start = parts.next().unwrap_or_default();
    let rest = parts.map(|part| {
        part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
    });
    text::printable(&text::head(
        [start].into_iter().chain(rest).collect::<String>().trim_end(),
        MAX_LINE,
    ))
    .into()
}

fn names_an_error(line: &str) -> bool {
    let signs = [
        "error:",
        "error[",
        "[error]",
        "failed",
        "fail:",
        "fail ",
        "panicked",
        "traceback",
        "assertion",
        "not ok",
    ];
    let line = line.to_lowercase();
    signs.iter().any(|sign| line.contains(sign)) && !line.contains(" 0 failed")
}

/// Returns the end of the step that failed, after the first errors that came before that.
pub fn excerpt(log: &str) -> String {
    let mut lines = Vec::from_iter(log.lines().map(plain).filter(|line| !line.is_empty()));
    // What follows is the clean-up.
    let end = lines
        .iter()
        .rposition(|line| line.starts_with("##[error]"))
        .map_or(lines.len(), |at| at + 1);
    lines.truncate(end);
    let mut used = 0;
    let fits = |line: &&String| {
        used += line.len() + 1;
        used <= ROOM
    };
    let (before, last) = lines.split_at(lines.len() - lines.iter().rev().take_while(fits).count());
    let (mut kept, mut used, mut left) = (Vec::new(), 0, 0);
    for line in before {
        left = if names_an_error(line) { CONTEXT + 1 } else { left };
        if left > 0 && used + line.len() <= ROOM {
            (used, left) = (used + line.len() + 1, left - 1);
            kept.push(line.as_str());
        } else if kept.last() != Some(&"…") {
            kept.push("…");
        }
    }
    kept.extend(last.iter().map(String::as_str));
    kept.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_error_and_the_end_of_the_failed_step_are_kept_and_nothing_else() {
        let noise =
            |word: &str| format!("2026-01-01T00:00:00.1234567Z {word} fine\r\n").repeat(3000);
        let log = format!(
            "{}2026-01-01T00:00:01.0Z \x1b[31merror:\x1b[0m no `x`\n --> a.rs:3\n{}##[error]Exit \
             code 1.\n{}",
            noise("install"),
            noise("test"),
            noise("clean-up")
        );
        let found = excerpt(&log);
        assert!(found.starts_with("…\nerror: no `x`\n --> a.rs:3\ntest fine"), "{found}");
        assert!(
            found.ends_with("test fine\n##[error]Exit code 1.") && found.len() < 2 * ROOM + 100,
            "{found}"
        );
        assert!(!found.contains("install") && !found.contains("clean-up"));
    }

    #[test]
    fn a_refusal_to_run_is_no_verdict() {
        let billing = "The job was not started because recent account payments have failed";
        let said =
            [billing, "Has been cancelled", "Failing after 3s", "The operation was canceled."];
        assert_eq!(said.map(is_no_verdict), [true, true, false, false]);
    }
}
