//! Keeps other people's text short, and harmless on a terminal.

use std::borrow::Cow;
use std::time::Duration;

use sha2::{Digest, Sha256};

/// Spells out every control character that a terminal could act on. Line ends and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(is_active) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_active(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// Returns at most about `bytes` of the text's start, with `…` if it was cut.
pub fn head(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
    }
}

/// Returns at most about `bytes`: half of them from the start, and half from the end.
pub fn ends(text: &str, bytes: usize) -> Cow<'_, str> {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(bytes / 2))..];
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}\n{end}", head(text, bytes / 2)).into()
    }
}

/// Returns the start of the text as one printable line, fit for a cell of a table.
pub fn line(text: &str, bytes: usize) -> String {
    printable(&head(text.trim(), bytes)).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns the start as one line of at most about `bytes`, cut between two words.
pub fn words(text: &str, bytes: usize) -> String {
    let whole = line(text, bytes.saturating_mul(4));
    if whole.len() <= bytes {
        return whole;
    }
    let start = &whole[..whole.floor_char_boundary(bytes + 1)];
    format!("{}…", start.rsplit_once(' ').map_or(start, |(whole_words, _)| whole_words))
}

/// Returns as many whole sentences or lines from the start as fit into `bytes`, which may be none.
pub fn sentences(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let start = &text[..text.floor_char_boundary(bytes + 1)];
    let after = |end: &str| Some(start.rfind(end)? + end.trim_end().len());
    let end = [". ", "! ", "? ", "。", "\n"]
        .into_iter()
        .filter_map(after)
        .filter(|end| *end <= bytes)
        .max();
    text[..end.unwrap_or(0)].trim_end()
}

/// Returns the first line as a commit's subject: whole, or up to the end of a clause, and never cut
/// anywhere else.
pub fn subject(text: &str) -> Option<String> {
    const MAX_CHARACTERS: usize = 100;
    let whole = line(text.trim().lines().next()?, 4 * MAX_CHARACTERS + 1);
    let start: String = whole.chars().take(MAX_CHARACTERS).collect();
    let clause = || {
        [". ", "; ", ": ", " — ", " (", "。"].into_iter().filter_map(|end| start.rfind(end)).max()
    };
    let end = if start == whole && !whole.ends_with('…') { start.len() } else { clause()? };
    Some(start[..end].to_owned()).filter(|subject| !subject.is_empty())
}

/// Indents the text as a Markdown code block, which none of its lines can end.
pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
}

/// Returns the text's ASCII letters, digits and `_` in lower case, with one `-` for all that is
/// between them.
pub fn slug(text: &str, bytes: usize) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug[..slug.len().min(bytes)].trim_end_matches('-').into()
}

/// Returns a number with its noun, such as `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names the first three, as in `a, b, c and 2 more`.
pub fn some(names: &[String]) -> String {
    match names.split_at(names.len().min(3)) {
        (named, []) => named.join(", "),
        (named, rest) => format!("{} and {} more", named.join(", "), rest.len()),
    }
}

/// Returns bytes as hexadecimal digits.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat()
}

/// Returns the SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

/// Formats a duration as `0.4s`, `12s`, `3m05s` or `2h10m`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Formats a cost to the cent, or to four places if it is less than one.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

/// `512 B`, `3.4 kB` or `1.2 GB`.
pub fn size(bytes: u64) -> String {
    [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")]
        .into_iter()
        .find(|(unit, _)| bytes as f64 >= *unit)
        .map_or(format!("{bytes} B"), |(unit, name)| format!("{:.1} {name}", bytes as f64 / unit))
}

/// The last bytes of a stream of any length.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    const KEPT: usize = 3000;

    /// Adds bytes, and drops the oldest beyond the limit.
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(Self::KEPT)..]);
        self.0.drain(..self.0.len().saturating_sub(Self::KEPT));
    }

    /// Returns the bytes that are kept.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns them as trimmed text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::platform::testing::seeded(500))]

        #[test]
        fn no_control_character_survives(text in "(?s).*") {
            prop_assert!(
                printable(&text).chars().all(|c| !c.is_control() || c == '\n' || c == '\t')
            );
        }
    }

    #[test]
    fn escapes_are_shown_and_line_ends_kept() {
        assert_eq!(printable("a\x1b[2J\r\n\tb\rc\u{9b}"), "a\\u{1b}[2J\n\tb\\rc\\u{9b}");
    }

    #[test]
    fn no_sentence_and_no_subject_is_cut_in_the_middle() {
        assert_eq!(
            [5, 9, 30].map(|bytes| sentences("One, two. Three.", bytes)),
            ["", "One, two.", "One, two. Three."]
        );
        let long = "word ".repeat(30);
        let subjects =
            ["Add a\n\nMore.", &format!("Add a: {long}"), &long, "Add a and…", " "].map(subject);
        assert_eq!(
            subjects,
            [Some("Add a"), Some("Add a"), None, None, None].map(|one| one.map(String::from))
        );
    }

    #[test]
    fn no_word_is_cut_unless_it_is_the_only_one() {
        assert_eq!(
            [13, 12, 7, 2].map(|bytes| words("one two\nthree", bytes)),
            ["one two three", "one two…", "one two…", "one…"]
        );
    }

    #[test]
    fn a_small_cost_is_not_shown_as_none() {
        assert_eq!([0.0, 0.0027, 12.345_6].map(dollars), ["$0.00", "$0.0027", "$12.35"]);
    }

    #[test]
    fn a_cut_falls_between_characters() {
        assert_eq!(head("aé", 2), "a…");
    }
}
