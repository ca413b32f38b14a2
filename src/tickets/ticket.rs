//! One ticket's `TASK.md`. People edit it, so any field may be missing, and its folder has the last
//! word.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Kind, Result};
use crate::model::options::display_as_json;
use crate::plans::document::outline::Outline;
use crate::settings::front_matter::{self, FrontMatter};
use crate::text;

/// The file that describes a ticket.
pub const FILE: &str = "TASK.md";
/// The file that holds a ticket's plan.
pub const PLAN: &str = "PLAN.md";
/// The body of a ticket that is given none.
pub const TEMPLATE: &str = "## Context\n\n## Objective\n\n## Definition of Done\n";
const MAX_SLUG: usize = 40;

/// A ticket's number, which is written `T-012`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TicketId(pub u32);

impl TicketId {
    /// Returns the id with which a folder's name starts.
    pub fn of_folder(folder: &str) -> Option<Self> {
        let rest = folder.strip_prefix(['T', 't'])?.strip_prefix('-')?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(Self)
    }
}

impl Display for TicketId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "T-{:03}", self.0)
    }
}

impl FromStr for TicketId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let id = Self::of_folder(text).or_else(|| text.parse().ok().map(Self));
        id.ok_or_else(|| {
            Kind::Usage.error(format!("{text:?} is not a ticket's id"), "an id looks like T-012")
        })
    }
}

impl TryFrom<String> for TicketId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<TicketId> for String {
    fn from(id: TicketId) -> Self {
        id.to_string()
    }
}

/// A ticket's status, which is the *bucket*, or folder of the board, that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TicketStatus {
    Backlog,
    InProgress,
    Review,
    Done,
}

/// Every status, in the order in which a ticket passes through them.
pub const BUCKETS: [TicketStatus; 4] =
    [TicketStatus::Backlog, TicketStatus::InProgress, TicketStatus::Review, TicketStatus::Done];

/// A ticket's priority, from the most urgent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Priority {
    Immediate,
    High,
    #[default]
    Normal,
    Low,
}

display_as_json!(TicketStatus, Priority);

impl FromStr for Priority {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::deserialize(Value::from(text.trim().to_uppercase())).map_err(|_| {
            Kind::Usage
                .error(format!("{text:?} is not a priority"), "use LOW, NORMAL, HIGH or IMMEDIATE")
        })
    }
}

/// A ticket as the board shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub id: TicketId,
    pub title: String,
    pub status: TicketStatus,
    pub priority: Priority,
    pub branch: String,
    /// Its folder, from the repository's root.
    pub path: PathBuf,
    pub implements: Vec<String>,
    /// The tickets or plans that must be done first, as they are written.
    pub depends_on: Vec<String>,
}

impl Ticket {
    /// Parses a ticket's `TASK.md`. The error completes "the ticket ...".
    pub fn parse(path: PathBuf, status: TicketStatus, text: &str) -> Result<Self, String> {
        if front_matter::is_unclosed(text) {
            return Err("has front matter with no closing `---`".into());
        }
        let front = FrontMatter::of(text);
        let entry = |key: &str| front.as_ref()?.entry(key);
        let field = |key: &str| front.as_ref()?.text(key);

        let folder = crate::store::files::file_name(&path);
        let written = field("id")
            .map(|id| id.parse::<TicketId>())
            .transpose()
            .map_err(|error| format!("has a wrong id: {error}"))?;
        let id = match (TicketId::of_folder(folder), written) {
            (Some(named), Some(written)) if named != written => {
                return Err(format!("says that its id is {written}"));
            }
            (named, written) => {
                named.or(written).ok_or("has no id, and its folder's name starts with none")?
            }
        };
        let heading = || {
            Outline::of(text)
                .headings
                .into_iter()
                .find(|heading| heading.level == 1)
                .map(|heading| heading.text)
        };
        let slug = || folder.splitn(3, '-').nth(2).unwrap_or(folder).replace('-', " ");
        let priority = field("priority").map(|priority| priority.parse::<Priority>()).transpose();
        Ok(Self {
            id,
            title: text::line(&field("title").or_else(heading).unwrap_or_else(slug), 200),
            status,
            priority: priority
                .map_err(|error| format!("has a wrong priority: {error}"))?
                .unwrap_or_default(),
            branch: field("branch").unwrap_or_else(|| {
                format!("feature/{}", folder.split_whitespace().collect::<Vec<_>>().join("-"))
            }),
            implements: entry("implements")
                .map(|entry| requirements_in(&entry.lines.join(" ")))
                .unwrap_or_default(),
            depends_on: front_matter::depends_on(text),
            path,
        })
    }

    /// Returns its title, with what it depends on while that matters.
    pub fn heading(&self) -> String {
        let is_plain = self.depends_on.is_empty() || self.status == TicketStatus::Done;
        if is_plain {
            self.title.clone()
        } else {
            format!("{} (after {})", self.title, text::line(&self.depends_on.join(", "), 200))
        }
    }

    /// Returns the name of its folder.
    pub fn folder(&self) -> &str {
        crate::store::files::file_name(&self.path)
    }
}

/// Returns the ids of the requirements in `text`, each written as `R-0001`.
pub fn requirements_in(text: &str) -> Vec<String> {
    let number = |word: &str| word.strip_prefix(['R', 'r'])?.strip_prefix('-')?.parse::<u32>().ok();
    text.split(|c: char| !c.is_alphanumeric() && c != '-')
        .filter_map(number)
        .map(requirement)
        .collect()
}

/// Formats a requirement's id.
pub fn requirement(number: u32) -> String {
    format!("R-{number:04}")
}

/// A ticket that is yet to be written.
#[derive(Default, Serialize, Deserialize)]
pub struct NewTicket {
    pub title: String,
    pub priority: Priority,
    pub body: String,
    #[serde(default)]
    pub implements: Vec<String>,
    #[serde(default)]
    pub depends_on: Vec<TicketId>,
}

impl NewTicket {
    /// Returns the name of its folder, given its id.
    pub fn folder(&self, id: TicketId) -> String {
        format!("{id}-{}", text::slug(&self.title, MAX_SLUG)).trim_end_matches('-').into()
    }

    /// Writes its `TASK.md`. A body with no heading of its own is the objective.
    pub fn text(&self, id: TicketId) -> String {
        let body = self.body.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let body = match body.trim() {
            "" => TEMPLATE.into(),
            body if Outline::of(body).headings.is_empty() => {
                TEMPLATE.replace("Objective\n", &format!("Objective\n\n{body}\n"))
            }
            body => format!("{body}\n"),
        };
        let title = json!(text::line(&self.title, 200));
        let Self { priority, implements, .. } = self;
        let front = format!(
            "id: {id}\ntitle: {title}\nstatus: backlog\npriority: {priority}\nbranch: feature/{}",
            self.folder(id)
        );
        let depends_on = Vec::from_iter(self.depends_on.iter().map(TicketId::to_string)).join(", ");
        format!(
            "---\n{front}\nimplements: [{}]\ndepends_on: [{depends_on}]\n---\n\n{body}",
            implements.join(", ")
        )
    }
}

/// Returns the words under a heading: each of its list's items, or each paragraph if it has no
/// list.
pub fn section(text: &str, title: &str) -> Vec<String> {
    let outline = Outline::of(text);
    let is_it = |heading: &str| heading.to_lowercase().starts_with(&title.to_lowercase());
    let Some(at) = outline.headings.iter().position(|heading| is_it(&heading.text)) else {
        return Vec::new();
    };
    let body = &text[outline.headings[at].start..outline.headings[at].end];
    let (mut items, mut paragraphs, mut depth) = (Vec::new(), Vec::new(), 0);
    for (event, range) in
        Parser::new_ext(body, pulldown_cmark::Options::ENABLE_TASKLISTS).into_offset_iter()
    {
        match event {
            Event::Start(Tag::Item) => {
                items.extend((depth == 0).then(|| {
                    body[range]
                        .trim_start()
                        .split_once(char::is_whitespace)
                        .map_or("", |(_, item)| item)
                }));
                depth += 1;
            }
            Event::End(TagEnd::Item) => depth -= 1,
            Event::Start(Tag::Paragraph) if depth == 0 => paragraphs.push(&body[range]),
            _ => {}
        }
    }
    let unboxed = |line: &str| {
        text::line(
            ["[ ]", "[x]", "[X]"]
                .iter()
                .fold(line.trim(), |line, mark| line.trim_start_matches(mark)),
            2000,
        )
    };
    let lines = if items.is_empty() { paragraphs } else { items };
    lines.into_iter().map(unboxed).filter(|line| !line.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(folder: &str, text: &str) -> Result<Value, String> {
        Ticket::parse(folder.into(), TicketStatus::Review, text).map(|ticket| json!(ticket))
    }

    #[test]
    fn a_ticket_that_was_edited_by_hand_reads_as_a_clean_one() {
        let implements = vec!["R-0002".into()];
        let new = NewTicket {
            title: "Fix: the \"login\" #2".into(),
            priority: Priority::High,
            implements,
            ..NewTicket::default()
        };
        let folder = new.folder(TicketId(7));
        let clean = parse(&folder, &new.text(TicketId(7))).unwrap();
        assert_eq!(
            (&clean["title"], &clean["branch"]),
            (&json!(new.title), &json!("feature/T-007-fix-the-login-2"))
        );
        let edited = "\u{feff}---\r\nTitle: Fix: the \"login\" #2\r\nPRIORITY: high\r\nowner: \
                      [me\r\nimplements:\r\n  - r-2\r\n---\r\n";
        assert_eq!(parse(&folder, edited).unwrap(), clean);
        assert_eq!(parse("T-7-a-b", "# Heading").unwrap()["title"], "Heading");
        assert_eq!(parse("t-7-a-b", "").unwrap()["title"], "a b");
    }

    #[test]
    fn what_is_wrong_with_a_ticket_is_said() {
        let wrong = [
            ("---\nid: T-8\n---\n", "T-008"),
            ("---\npriority: soon\n---\n", "soon"),
            ("---\nid: T-7\n", "closing"),
        ];
        for (text, cause) in wrong {
            assert!(parse("T-007-x", text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_section_is_its_items_or_else_its_paragraphs() {
        let text = "## Objective\nOne\nline.\n\nTwo.\n## Definition of done\nAll of:\n- [x] a\n  \
                    - b\n- [ ] `c`\n\n1. d\n## Notes\n- e";
        assert_eq!(section(text, "Objective"), ["One line.", "Two."]);
        assert_eq!(section(text, "Definition of Done"), ["a - b", "`c`", "d"]);
    }
}
