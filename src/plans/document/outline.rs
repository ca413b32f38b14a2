//! What a Markdown text holds of interest to a plan: headings, boxes and lines, each with its place in the text.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Each list is in the order of the text. Front matter, quotes, HTML and code blocks add to none but `code_blocks`.
#[derive(Default)]
pub struct Outline {
    /// With its fences.
    pub front_matter: Option<Range<usize>>,
    pub headings: Vec<Heading>,
    pub boxes: Vec<Checkbox>,
    pub lines: Vec<Line>,
    pub code_blocks: Vec<usize>,
}

/// One heading, of any style.
pub struct Heading {
    pub start: usize,
    pub level: usize,
    pub text: String,
}

/// A list item that starts with `[ ]`, or with another mark in brackets.
pub struct Checkbox {
    /// Of its item.
    pub start: usize,
    /// Of the character between the brackets.
    pub mark: usize,
    pub is_ticked: bool,
    pub is_optional: bool,
    /// No item above it has a box.
    pub is_top_level: bool,
}

/// One line of a paragraph, without its emphasis.
#[derive(Default)]
pub struct Line {
    pub start: usize,
    /// With the backticks.
    pub text: String,
    /// What the first pair of them holds.
    pub code: Option<String>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let mut outline = Self { front_matter: front_matter(text), ..Self::default() };
        let skipped = outline.front_matter.as_ref().map_or_else(|| bom_length(text), |range| range.end);
        let mut line: Option<Line> = None;
        let mut items_have_boxes = Vec::new();
        let mut ignored_depth = 0;
        for (event, range) in Parser::new_ext(&text[skipped..], Options::empty()).into_offset_iter() {
            let start = skipped + range.start;
            let new_line = || Line { start, ..Line::default() };
            match event {
                Event::Start(tag @ (Tag::BlockQuote(_) | Tag::CodeBlock(_))) => {
                    outline.lines.extend(line.take());
                    outline.code_blocks.extend(matches!(tag, Tag::CodeBlock(_)).then_some(start));
                    ignored_depth += 1;
                }
                Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => ignored_depth -= 1,
                _ if ignored_depth > 0 => {}
                Event::Text(words) => line.get_or_insert_with(new_line).text.push_str(&words),
                Event::Code(code) => {
                    let line = line.get_or_insert_with(new_line);
                    line.text.extend(["`", &code, "`"]);
                    line.code.get_or_insert_with(|| code.to_string());
                }
                Event::Start(Tag::Heading { level, .. }) => {
                    outline.lines.extend(line.take());
                    outline.headings.push(Heading { start, level: level as usize, text: String::new() });
                }
                Event::End(TagEnd::Heading(_)) => {
                    if let (Some(heading), Some(line)) = (outline.headings.last_mut(), line.take()) {
                        heading.text = line.text;
                    }
                }
                Event::Start(Tag::Item) => {
                    outline.lines.extend(line.take());
                    let checkbox = Checkbox::at(text, start, !items_have_boxes.contains(&true));
                    items_have_boxes.push(checkbox.is_some());
                    outline.boxes.extend(checkbox);
                }
                Event::End(TagEnd::Item) => {
                    outline.lines.extend(line.take());
                    items_have_boxes.pop();
                }
                Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph) => {
                    outline.lines.extend(line.take())
                }
                _ => {}
            }
        }
        outline
    }

    /// Where the text under the heading at this index ends.
    pub fn section_end(&self, index: usize, text: &str) -> usize {
        let level = self.headings[index].level;
        self.headings[index + 1..].iter().find(|later| later.level <= level).map_or(text.len(), |next| next.start)
    }

    pub fn boxes_in(&self, range: &Range<usize>) -> &[Checkbox] {
        within(&self.boxes, range, |checkbox| checkbox.start)
    }

    pub fn lines_in(&self, range: &Range<usize>) -> &[Line] {
        within(&self.lines, range, |line| line.start)
    }

    pub fn headings_in(&self, range: &Range<usize>) -> &[Heading] {
        within(&self.headings, range, |heading| heading.start)
    }
}

fn within<'a, T>(sorted: &'a [T], range: &Range<usize>, start: impl Fn(&T) -> usize) -> &'a [T] {
    let from = |offset| sorted.partition_point(|item| start(item) < offset);
    &sorted[from(range.start)..from(range.end)]
}

impl Checkbox {
    /// The parser's own task lists know none of `[-]`, `[~]` and `[ ]*`.
    fn at(text: &str, start: usize, is_top_level: bool) -> Option<Self> {
        let bullet = text[start..].trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
        let content = bullet.get(1..)?.trim_start_matches([' ', '\t']);
        let [b'[', mark @ (b' ' | b'x' | b'X' | b'-' | b'~'), b']', rest @ ..] = content.as_bytes() else {
            return None;
        };
        let is_optional = matches!(rest, [b'*', next, ..] | [b'\\', b'*', next, ..] if next.is_ascii_whitespace());
        let is_link = matches!(rest, [b'(' | b'[', ..]);
        (!is_link).then(|| Self {
            start,
            mark: text.len() - content.len() + 1,
            is_ticked: mark.eq_ignore_ascii_case(&b'x'),
            is_optional,
            is_top_level,
        })
    }
}

impl Line {
    /// Without the box that it may start with.
    pub fn words(&self) -> &str {
        match self.text.as_bytes() {
            [b'[', b' ' | b'x' | b'X' | b'-' | b'~', b']', ..] => self.text[3..].trim_start_matches('*').trim(),
            _ => self.text.trim(),
        }
    }
}

fn bom_length(text: &str) -> usize {
    text.len() - text.trim_start_matches('\u{feff}').len()
}

/// Only at the very start: a later `---` is a rule. So is one that a blank line follows.
pub fn front_matter(text: &str) -> Option<Range<usize>> {
    let start = bom_length(text);
    let mut lines = text[start..].split_inclusive('\n').peekable();
    let mut end = start + lines.next().filter(|first| first.trim_end() == "---")?.len();
    lines.peek().filter(|second| !second.trim().is_empty())?;
    for line in lines {
        end += line.len();
        if line.trim_end() == "---" {
            return Some(start..end);
        }
    }
    None
}
