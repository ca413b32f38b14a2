//! What a Markdown text holds of interest to a plan: headings, boxes and lines, each with its place
//! in the text.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::repair::{self, FILLER, after_bullet, starts_with_space};
use crate::settings::front_matter;

const OPEN_MARKS: [&str; 8] = [" ", "\u{a0}", "", "-", "~", "/", ">", "!"];
const TICKED_MARKS: [&str; 6] = ["x", "X", "√", "✓", "✔", "✅"];

/// The headings, boxes, lines and lists of a text. Each list is in the order of the text. Front
/// matter, quotes, HTML and code blocks add to none but `code_blocks`.
#[derive(Default)]
pub struct Outline {
    /// The text after the front matter.
    pub body: Range<usize>,
    pub headings: Vec<Heading>,
    pub boxes: Vec<Checkbox>,
    pub lines: Vec<ParagraphLine>,
    /// The items of the outermost lists.
    pub items: Vec<Range<usize>>,
    /// Those of them that have a number.
    pub numbered_items: Vec<Range<usize>>,
    pub code_blocks: Vec<Range<usize>>,
    /// The text was not parsed, and every list is empty.
    pub is_too_deep: bool,
}

/// One heading, of any style.
pub struct Heading {
    pub start: usize,
    /// Where the text under it ends.
    pub end: usize,
    pub level: usize,
    /// The index of the heading that it is under.
    pub parent: Option<usize>,
    pub text: String,
}

/// A list item that starts with `[ ]`, or with another mark in brackets.
pub struct Checkbox {
    /// Where its list item starts.
    pub start: usize,
    pub end: usize,
    /// What is between the brackets.
    pub mark: Range<usize>,
    pub is_ticked: bool,
    pub is_optional: bool,
    /// No item above it has a box.
    pub is_top_level: bool,
}

/// One line of a paragraph, without its emphasis.
#[derive(Default)]
pub struct ParagraphLine {
    pub start: usize,
    /// Its text, with the backticks.
    pub text: String,
    /// What the first pair of them holds.
    pub code: Option<String>,
    /// How many list items it is in.
    pub depth: usize,
}

impl Outline {
    /// Reads the text as its author sees it.
    pub fn of(text: &str) -> Self {
        Self::parse(text, front_matter::body(text), repair::repaired)
    }

    /// Reads `body`, which ends the text, as CommonMark has it.
    pub fn unrepaired(text: &str, body: &str) -> Self {
        Self::parse(text, body, str::to_owned)
    }

    fn parse(text: &str, body: &str, prepare: fn(&str) -> String) -> Self {
        let skipped = text.len() - body.len();
        let body = prepare(body);
        let is_too_deep = repair::is_too_deep(&body);
        let mut outline = Self { body: skipped..text.len(), is_too_deep, ..Self::default() };
        if is_too_deep {
            return outline;
        }
        let mut line: Option<ParagraphLine> = None;
        let mut items_have_boxes = Vec::new();
        let mut ignored_depth = 0;
        for (event, range) in Parser::new_ext(&body, Options::empty()).into_offset_iter() {
            let start = skipped + range.start;
            let new_line = || ParagraphLine {
                start,
                depth: items_have_boxes.len(),
                ..ParagraphLine::default()
            };
            match event {
                Event::Start(tag @ (Tag::BlockQuote(_) | Tag::CodeBlock(_))) => {
                    outline.lines.extend(line.take());
                    outline.code_blocks.extend(
                        matches!(tag, Tag::CodeBlock(_)).then_some(start..skipped + range.end),
                    );
                    ignored_depth += 1;
                }
                Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => ignored_depth -= 1,
                _ if ignored_depth > 0 => {}
                Event::Text(words) => {
                    line.get_or_insert_with(new_line).text.extend(words.split(FILLER))
                }
                Event::Code(code) => {
                    let line = line.get_or_insert_with(new_line);
                    line.text.extend(["`", &code, "`"]);
                    line.code.get_or_insert_with(|| code.to_string());
                }
                Event::Start(Tag::Heading { level, .. }) => {
                    outline.lines.extend(line.take());
                    outline.open_section(start, level as usize);
                }
                Event::End(TagEnd::Heading(_)) => {
                    if let (Some(heading), Some(line)) = (outline.headings.last_mut(), line.take())
                    {
                        heading.text = line.text;
                    }
                }
                Event::Start(Tag::Item) => {
                    outline.lines.extend(line.take());
                    let item = start..skipped + range.end;
                    if items_have_boxes.is_empty() {
                        let is_numbered = body[range.start..]
                            .trim_start()
                            .starts_with(|c: char| c.is_ascii_digit());
                        outline.items.push(item.clone());
                        outline.numbered_items.extend(is_numbered.then(|| item.clone()));
                    }
                    let checkbox =
                        Checkbox::at(&body[range.start..], item, !items_have_boxes.contains(&true));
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

    /// Adds a heading, and ends the sections that it is not under.
    fn open_section(&mut self, start: usize, level: usize) {
        let mut parent = self.headings.len().checked_sub(1);
        while let Some(open) =
            parent.map(|at| &mut self.headings[at]).filter(|open| open.level >= level)
        {
            open.end = start;
            parent = open.parent;
        }
        self.headings.push(Heading {
            start,
            end: self.body.end,
            level,
            parent,
            text: String::new(),
        });
    }

    /// Returns the indices of the headings that this offset is under, the nearest first.
    pub fn headings_over(&self, offset: usize) -> impl Iterator<Item = usize> {
        let nearest =
            self.headings.partition_point(|heading| heading.start <= offset).checked_sub(1);
        std::iter::successors(nearest, |at| self.headings[*at].parent)
    }

    /// Returns the indices of the headings that are right under this one, or under none.
    pub fn headings_under(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        let end = parent.map_or(self.body.end, |parent| self.headings[parent].end);
        let below = (parent.map_or(0, |parent| parent + 1)..self.headings.len())
            .take_while(move |at| self.headings[*at].start < end);
        below.filter(move |at| self.headings[*at].parent == parent)
    }

    /// Returns the start of the first heading after this offset, or the end of the text.
    pub fn next_heading(&self, offset: usize) -> usize {
        let next = self.headings.partition_point(|heading| heading.start <= offset);
        self.headings.get(next).map_or(self.body.end, |heading| heading.start)
    }

    /// Returns the first line of a box's item, without the box.
    pub fn words_of(&self, checkbox: &Checkbox) -> &str {
        self.lines_in(&(checkbox.start..self.body.end)).first().map_or("", ParagraphLine::words)
    }

    /// Returns the boxes that start in a range.
    pub fn boxes_in(&self, range: &Range<usize>) -> &[Checkbox] {
        within(&self.boxes, range, |checkbox| checkbox.start)
    }

    /// Returns the lines that start in a range.
    pub fn lines_in(&self, range: &Range<usize>) -> &[ParagraphLine] {
        within(&self.lines, range, |line| line.start)
    }
}

/// Returns the items that start in the range.
pub fn within<'a, T>(
    sorted: &'a [T],
    range: &Range<usize>,
    start: impl Fn(&T) -> usize,
) -> &'a [T] {
    let from = |offset| sorted.partition_point(|item| start(item) < offset);
    &sorted[from(range.start)..from(range.end.max(range.start))]
}

impl Heading {
    /// Returns the heading with the text under it.
    pub fn section(&self) -> Range<usize> {
        self.start..self.end
    }
}

impl Checkbox {
    /// Reads the box that an item starts with. The parser's own task lists know none of `[-]`,
    /// `[~]` and `[ ]*`.
    ///
    /// `text` is the parsed text from the item on.
    fn at(text: &str, item: Range<usize>, is_top_level: bool) -> Option<Self> {
        let content =
            after_bullet(text.trim_start())?.trim_start_matches([' ', '\t', '\u{a0}', FILLER]);
        let (mark, rest) = split_box(content)?;
        let is_optional =
            rest.trim_start_matches('\\').strip_prefix('*').is_some_and(starts_with_space);
        let mark_start = item.start + text.len() - content[1..].trim_start_matches(FILLER).len();
        (!rest.starts_with(['(', '['])).then(|| Self {
            start: item.start,
            end: item.end,
            mark: mark_start..mark_start + mark.len(),
            is_ticked: TICKED_MARKS.contains(&mark),
            is_optional,
            is_top_level,
        })
    }

    /// Returns whether it is work that is still to be done.
    pub fn is_open(&self) -> bool {
        !self.is_ticked && !self.is_optional
    }
}

impl ParagraphLine {
    /// Returns its text, without the box that it may start with.
    pub fn words(&self) -> &str {
        split_box(&self.text).map_or(&*self.text, |(_, rest)| rest.trim_start_matches('*')).trim()
    }
}

/// Splits `[x] rest` into its mark and its rest.
fn split_box(text: &str) -> Option<(&'static str, &str)> {
    let inside = text.strip_prefix('[')?.trim_start_matches(FILLER);
    OPEN_MARKS.iter().chain(&TICKED_MARKS).find_map(|mark| {
        Some((*mark, inside.strip_prefix(mark)?.trim_start_matches(FILLER).strip_prefix(']')?))
    })
}
