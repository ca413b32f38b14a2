//! Prepares a text for the Markdown parser, where that would not read it as its author sees it. No
//! offset moves.

/// Stands for a byte that the author does not see: one of a colour code, or the second of a
/// no-break space.
pub const FILLER: char = '\u{1f}';
/// The parser's time grows with the square of a list's depth, so no list or quotation may start
/// past this column.
const MAX_INDENT: usize = 200;

/// Returns the text to parse in place of this one.
pub fn repaired(text: &str) -> String {
    let text: String = text.split_inclusive('\n').map(without_colours).collect();
    let text = unfenced(&text, &["md", "markdown"]);
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut inner = inner_fences(&lines).into_iter().peekable();
    let repaired = |(at, line): (usize, &&str)| match inner.next_if_eq(&at) {
        Some(_) => line.replace('`', "'"),
        None if is_idle_heading(line, &lines[at + 1..]) => {
            " ".repeat(line.trim_end().len()) + &line[line.trim_end().len()..]
        }
        None => with_plain_space(line),
    };
    lines.iter().enumerate().map(repaired).collect()
}

/// Says whether a line is a heading that starts no section: a rule such as `### ═══`, or the first
/// of one typed twice.
fn is_idle_heading(line: &str, later: &[&str]) -> bool {
    let Some(words) =
        line.strip_prefix('#').and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '))
    else {
        return false;
    };
    let is_rule = words.trim().chars().count() >= 3 && !words.contains(char::is_alphanumeric);
    is_rule
        || later.iter().map(|next| next.trim_end()).find(|next| !next.is_empty())
            == Some(line.trim_end())
}

/// Blanks the fences around a text that is all one code block in such a language, as a copy from a
/// chat is.
pub fn unfenced(text: &str, languages: &[&str]) -> String {
    let inside = || {
        let (opening, rest) = text.trim().split_once('\n')?;
        let (inside, closing) = rest.rsplit_once('\n')?;
        let language = opening
            .strip_prefix(closing)
            .filter(|_| closing.len() >= 3 && closing.bytes().all(|c| c == b'`'))?;
        // A first fence with no language within it would close the block, so the file has several.
        let is_one_block = inside
            .lines()
            .find(|line| line.starts_with(closing))
            .is_none_or(|line| line.trim() != closing);
        (is_one_block && languages.contains(&language.trim()))
            .then_some((opening.len(), closing.len()))
    };
    let Some((opening, closing)) = inside() else { return text.into() };
    let (start, end) =
        (text.len() - text.trim_start().len() + opening, text.trim_end().len() - closing);
    " ".repeat(start) + &text[start..end] + &" ".repeat(text.len() - end)
}

/// Finds the fences of code blocks within a block of Markdown, whose own fence should have been
/// longer.
fn inner_fences(lines: &[&str]) -> Vec<usize> {
    let (mut found, mut pending) = (Vec::new(), Vec::new());
    let mut open: Vec<(usize, &str)> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let language = line.trim().trim_start_matches('`');
        let length = line.trim().len() - language.len();
        if length < 3 || language.contains('`') {
            continue;
        }
        match open[..] {
            [] => open.push((length, language)),
            [(outer, _), ..] if length < outer => {}
            [(_, "markdown" | "md")] if !language.is_empty() => {
                open.push((length, language));
                pending.push(at);
            }
            _ if !language.is_empty() => {}
            // Only a block that is closed shows that its fences pair up this way.
            [_] => {
                open.clear();
                found.append(&mut pending);
            }
            _ => {
                open.pop();
                pending.push(at);
            }
        }
    }
    found
}

/// Blanks the colour codes of a line that was saved from a terminal, except within backticks, where
/// they may be meant.
///
/// Markdown knows a heading or an item only by the very start of its line, so the marks there move
/// before the blanks.
fn without_colours(line: &str) -> String {
    let (mut plain, mut rest, mut is_code) = (String::with_capacity(line.len()), line, false);
    let is_fence = line.contains("```");
    while let Some(c) = rest.chars().next() {
        let colour = colour_length(rest).filter(|_| !is_code);
        match colour {
            Some(length) => plain.extend(std::iter::repeat_n(FILLER, length)),
            None => plain.push(c),
        }
        is_code ^= c == '`' && !rest.starts_with("``") && !is_fence;
        rest = &rest[colour.unwrap_or(c.len_utf8())..];
    }
    let words = plain.trim_start_matches(|c: char| {
        c == FILLER || c.is_ascii_digit() || " \t#>-*+.)=`~".contains(c)
    });
    let start = &plain[..plain.len() - words.len()];
    let marks = start.replace(FILLER, "");
    // Only spaces may follow a closing fence, or be a blank line.
    let blank = if words.trim().is_empty() { ' ' } else { FILLER };
    let (marks, code) = marks.split_at(
        marks.find('`').filter(|at| !marks[*at..].starts_with("```")).unwrap_or(marks.len()),
    );
    let blanks = String::from_iter(std::iter::repeat_n(blank, start.matches(FILLER).count()));
    [marks, &blanks, code, words].concat()
}

/// Returns the length of the colour code, such as `ESC[1;32m`, that a text starts with.
fn colour_length(text: &str) -> Option<usize> {
    let parameters = text.strip_prefix("\u{1b}[")?;
    let rest = parameters
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';' || c == ':')
        .strip_prefix('m')?;
    Some(text.len() - rest.len())
}

/// Replaces a no-break space after `#` or a bullet, which looks like a space and which Markdown
/// takes for none.
fn with_plain_space(line: &str) -> String {
    let is_marker = |text: &str| {
        after_bullet(text) == Some("") || !text.is_empty() && text.bytes().all(|c| c == b'#')
    };
    match line.split_once('\u{a0}') {
        Some((marker, rest)) if is_marker(marker.trim_start()) => {
            format!("{marker} {FILLER}{rest}")
        }
        _ => line.into(),
    }
}

/// Returns whether lists or quotations are nested too deeply to parse in good time.
pub fn is_too_deep(text: &str) -> bool {
    text.split(['\n', '\r']).any(|line| {
        let rest = std::iter::successors(Some(line), |rest| after_marker(rest))
            .take(MAX_INDENT + 2)
            .last();
        let markers = &line[..line.len() - rest.map_or(0, str::len)];
        markers.len() + 3 * markers.matches('\t').count() > MAX_INDENT
    })
}

fn after_marker(text: &str) -> Option<&str> {
    let text = text.trim_start();
    text.strip_prefix('>')
        .or_else(|| after_bullet(text).filter(|rest| rest.is_empty() || starts_with_space(rest)))
}

/// Returns what follows `-`, `*`, `+`, `1.` or `1)`.
pub fn after_bullet(text: &str) -> Option<&str> {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_number.len() < text.len() {
        after_number.strip_prefix(['.', ')'])
    } else {
        text.strip_prefix(['-', '*', '+'])
    }
}

/// Returns whether a text starts with white space.
pub fn starts_with_space(text: &str) -> bool {
    text.starts_with(char::is_whitespace)
}
