//! Splits source code into words, string literals and single signs, and drops its comments.
//!
//! So a test that is commented out is gone, and one that is quoted in a string was never there.

/// A family of languages that write comments, strings and tests alike.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
    Rust,
    Go,
    Jvm,
}

impl Language {
    /// Returns a file's language, by its extension.
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "rs" => Self::Rust,
            "go" => Self::Go,
            "java" | "kt" | "kts" | "groovy" | "gradle" => Self::Jvm,
            _ => return None,
        })
    }
}

/// Lists the tokens of a text. In Python, each statement starts with one that is its line break and
/// indentation.
pub fn split(language: Language, text: &str) -> Vec<&str> {
    let mut tokens: Vec<&str> = Vec::new();
    let mut depth = 0_usize;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let comment = comment_length(language, rest);
        let length =
            comment.unwrap_or_else(|| token_length(language, first, rest, tokens.last().copied()));
        let token;
        (token, rest) = rest.split_at(length);
        match first {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if first == '\n' && language == Language::Python && depth == 0 {
            tokens.pop_if(|last| last.starts_with('\n'));
            tokens.push(token);
        } else if comment.is_none() && !first.is_whitespace() {
            tokens.push(token);
        }
    }
    tokens
}

/// Returns the position just after the bracket that closes the one at `open`.
pub fn after_group(tokens: &[&str], open: usize) -> usize {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate().skip(open) {
        match *token {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return at + 1;
        }
    }
    tokens.len()
}

/// Returns whether a character can be part of an identifier.
pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Returns whether a token is a string literal.
pub fn is_string(token: &str) -> bool {
    token.len() > 1 && token.starts_with(['"', '\'', '`'])
}

fn comment_length(language: Language, text: &str) -> Option<usize> {
    let is_python = language == Language::Python;
    if text.starts_with(if is_python { "#" } else { "//" }) {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    let inside = text.strip_prefix("/*").filter(|_| !is_python)?;
    Some(inside.find("*/").map_or(text.len(), |end| end + 4))
}

fn token_length(language: Language, first: char, text: &str, previous: Option<&str>) -> usize {
    use Language::{Go, JavaScript, Jvm, Python, Rust};
    let run = |from: usize, belongs: fn(char) -> bool| {
        text[from..].find(|c| !belongs(c)).map_or(text.len(), |n| from + n)
    };
    let literal = match (language, first) {
        (_, '\n') => Some(run(1, |c| c == ' ' || c == '\t')),
        (Python | Jvm, _) if text.starts_with("\"\"\"") || text.starts_with("'''") => {
            quoted(text, &text[..3], true)
        }
        (Rust, 'r' | 'b') => raw_string(text),
        // Otherwise it starts a lifetime.
        (Rust, '\'') if !text[1..].starts_with('\\') && text.chars().nth(2) != Some('\'') => None,
        (_, '"' | '\'') => quoted(text, &text[..1], language == Rust),
        (Go | Jvm, '`') => text[1..].find('`').map(|end| end + 2),
        (JavaScript, '`') => quoted(text, "`", true),
        (JavaScript, '/') if matches!(previous, Some("(" | "," | "=" | ":" | "[")) => {
            quoted(text, "/", false)
        }
        _ => None,
    };
    literal.unwrap_or_else(|| if is_word(first) { run(0, is_word) } else { first.len_utf8() })
}

/// Returns the length of the literal that `text` starts with, if that is closed.
fn quoted(text: &str, quote: &str, spans_lines: bool) -> Option<usize> {
    let mut at = quote.len();
    loop {
        match text.as_bytes().get(at..)? {
            rest if rest.starts_with(quote.as_bytes()) => return Some(at + quote.len()),
            [b'\\', ..] => at += 2,
            [b'\n', ..] if !spans_lines => return None,
            _ => at += 1,
        }
    }
}

fn raw_string(text: &str) -> Option<usize> {
    let marked = text.strip_prefix("br").or(text.strip_prefix('r'))?;
    let hashes = marked.len() - marked.trim_start_matches('#').len();
    let inside = marked[hashes..].strip_prefix('"')?;
    let end = inside.find(&format!("\"{}", &marked[..hashes]))?;
    Some(text.len() - inside.len() + end + 1 + hashes)
}
