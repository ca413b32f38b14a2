//! Here-documents. The parser neither expands one nor reads one inside `$(...)`, which is how
//! agents pass a message.

use super::shell::Interpreter;
use super::value::{HereDocument, Value};

/// Starts the word that stands for a here-document which was taken out of its script.
const LIFTED: &str = "multi_harness_here_document_";

/// A line around its `<<TAG`.
struct Opening<'a> {
    before: &'a str,
    tag: &'a str,
    after: &'a str,
}

impl<'a> Opening<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let (before, rest) = line.split_once("<<").filter(|(_, rest)| !rest.starts_with('<'))?;
        let rest = rest.trim_start_matches(['-', ' ']);
        let (tag, after) =
            rest.split_at(rest.find(|c: char| c.is_whitespace() || "|;&)<>".contains(c))?);
        Some(Self { before, tag, after })
    }

    fn bare_tag(&self) -> &'a str {
        self.tag.trim_matches(['\'', '"', '\\'])
    }
}

impl Interpreter<'_> {
    /// Turns each here-document that directly follows a `$(` into a here-string, for
    /// [`Self::lifted`] to recognize.
    pub fn lift_here_documents(&mut self, script: &str) -> String {
        let lines: Vec<_> = script.split_inclusive('\n').collect();
        let mut rest = &lines[..];
        let mut rewritten = String::new();
        while let [line, following @ ..] = rest {
            let ending = |opening: &Opening<'_>| {
                following.iter().position(|line| line.trim() == opening.bare_tag())
            };
            let Some((end, opening)) =
                Opening::of(line).and_then(|opening| Some((ending(&opening)?, opening)))
            else {
                rewritten += line;
                rest = following;
                continue;
            };
            let is_substituted =
                opening.before.rsplit_once("$(").is_some_and(|(_, since)| !since.contains(')'))
                    || rewritten.trim_end().ends_with("$(");
            if is_substituted {
                rewritten += &format!(
                    "{}<<<{LIFTED}{}{}",
                    opening.before,
                    self.here_documents.len(),
                    opening.after
                );
                let expands = opening.tag == opening.bare_tag();
                self.here_documents.push(HereDocument { text: following[..end].concat(), expands });
            } else {
                rewritten += &rest[..end + 2].concat();
            }
            rest = &following[end + 1..];
        }
        rewritten
    }

    /// Returns the here-document that a word from [`Self::lift_here_documents`] stands for.
    pub fn lifted(&self, word: &str) -> Option<HereDocument> {
        self.here_documents.get(word.strip_prefix(LIFTED)?.parse::<usize>().ok()?).cloned()
    }

    /// Returns a here-document's text, expanded if its tag is unquoted.
    pub fn read_here_document(&mut self, document: &HereDocument) -> Value {
        let has_expansions = document.expands && document.text.contains(['$', '`']);
        let expanded =
            has_expansions.then(|| self.try_expand(&double_quoted(&document.text))).flatten();
        expanded.unwrap_or_else(|| Value::known(&document.text))
    }
}

/// Rewrites a here-document as a word in double quotes. It expands in the same way, except that a
/// quote outside `$(...)` is only a character.
fn double_quoted(text: &str) -> String {
    let mut word = String::from('"');
    let mut depth = 0;
    for next in text.chars() {
        match next {
            '(' if depth > 0 || word.ends_with('$') => depth += 1,
            ')' if depth > 0 => depth -= 1,
            '"' if depth == 0 && !word.ends_with('\\') => word.push('\\'),
            _ => {}
        }
        word.push(next);
    }
    word + "\""
}
