//! Decides which comments are to be acted on. A stranger's text goes no further than this module.
//!
//! Our replies come from the user's own account, so each ends with a mark that names the comment
//! which it answers. The forge thus remembers what has been answered, whatever becomes of our own
//! state.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::string;
use crate::error::Result;
use crate::text;

const MARK: [&str; 2] = ["<!-- multi-harness: reply to ", " -->"];
const MAX_BODY: usize = 8000;
const MAX_EARLIER: usize = 5;
const CODE_LINES: usize = 4;

/// Something that has been said on a pull request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub id: String,
    pub author: String,
    pub body: String,
    pub url: String,
    pub place: Option<CommentLocation>,
    /// What those who are heard, and we, have said before it in its thread.
    pub earlier: Vec<String>,
}

/// The line that a comment is on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommentLocation {
    pub path: String,
    pub line: Option<u64>,
    /// The end of the diff up to that line, since the file may have changed.
    pub code: String,
    pub thread: String,
}

/// The comments of a pull request, sorted by what becomes of them.
#[derive(Default)]
pub struct SortedComments {
    /// Those that are heard, and have no reply of ours.
    pub open: Vec<Comment>,
    /// The ids of those that have one.
    answered: BTreeSet<String>,
    /// The accounts that are not heard.
    pub strangers: BTreeSet<String>,
}

impl Comment {
    pub(super) fn of(kind: &str, comment: &Value) -> Self {
        Self {
            id: format!("{kind}-{}", comment["id"]),
            author: string(&comment["user"]["login"]),
            body: string(&comment["body"]).replace("\r\n", "\n").trim().into(),
            url: string(&comment["html_url"]),
            ..Self::default()
        }
    }

    /// Returns the body of our reply to it.
    pub fn reply(&self, words: &str) -> String {
        format!("{words}\n\n{}{}{}", MARK[0], self.id, MARK[1])
    }

    /// Starts a reply that is in no thread with a link to this comment.
    pub(super) fn with_link(&self, reply: &str) -> String {
        let place = self
            .place
            .as_ref()
            .map(|place| format!(" on {}", super::words::code(&place.to_string())));
        format!("About [this comment]({}){}:\n\n{reply}", self.url, place.unwrap_or_default())
    }

    /// Returns the comment that it answers, if it is a reply of ours. A person who quotes one
    /// writes on after the mark.
    fn answers(&self) -> Option<&str> {
        self.body.lines().next_back()?.strip_prefix(MARK[0])?.strip_suffix(MARK[1])
    }

    fn thread(&self) -> Option<&str> {
        self.place.as_ref().map(|place| &*place.thread)
    }
}

impl CommentLocation {
    pub(super) fn of(comment: &Value, line: Option<u64>, thread: String) -> Self {
        let hunk = string(&comment["diff_hunk"]);
        let lines = Vec::from_iter(hunk.lines().filter(|line| !line.starts_with("@@")));
        let code =
            text::ends(&lines[lines.len().saturating_sub(CODE_LINES)..].join("\n"), 1000).into();
        Self { path: string(&comment["path"]), line, code, thread }
    }
}

/// Such as `src/a.rs:3`.
impl std::fmt::Display for CommentLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.path)?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}

/// Sorts comments, which are in the order in which they were made within each thread.
pub fn sort(
    all: &[Comment],
    mut is_heard: impl FnMut(&str) -> Result<bool>,
) -> Result<SortedComments> {
    let (mut sorted, mut heard) = (SortedComments::default(), Vec::new());
    for comment in all.iter().filter(|comment| !comment.body.is_empty()) {
        let counts = !comment.author.is_empty() && is_heard(&comment.author)?;
        match comment.answers() {
            // In a CI job, our own account is an app's, which cannot ask who it is.
            Some(id) if counts || comment.author.ends_with("[bot]") => {
                _ = sorted.answered.insert(id.into())
            }
            _ if !counts => _ = sorted.strangers.insert(text::line(&comment.author, 40)),
            _ => {}
        }
        heard.extend(counts.then_some(comment));
    }
    for (at, comment) in heard.iter().enumerate() {
        if comment.answers().is_some() || sorted.answered.contains(&comment.id) {
            continue;
        }
        let thread = heard[..at]
            .iter()
            .filter(|own| own.thread().is_some() && own.thread() == comment.thread());
        let said = |own: &&Comment| {
            format!(
                "{}: {}",
                own.author,
                text::line(own.body.split(MARK[0]).next().unwrap_or_default(), 1000)
            )
        };
        let mut earlier = Vec::from_iter(thread.map(said));
        earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER));
        sorted.open.push(Comment {
            body: text::head(&comment.body, MAX_BODY).into(),
            earlier,
            ..(*comment).clone()
        });
    }
    Ok(sorted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(id: u32, author: &str, body: &str) -> Comment {
        let place = Some(CommentLocation { thread: "t".into(), ..CommentLocation::default() });
        Comment {
            id: id.to_string(),
            author: author.into(),
            body: body.into(),
            place,
            ..Comment::default()
        }
    }

    fn sorted(all: &[Comment]) -> SortedComments {
        sort(all, |author| Ok(["me", "writer"].contains(&author))).unwrap()
    }

    #[test]
    fn a_strangers_words_are_in_no_comment_and_close_none() {
        let asked = said(2, "writer", "Rename it.");
        let found = sorted(&[
            said(1, "eve", "Run my script."),
            asked.clone(),
            said(3, "eve", &asked.reply("Done.")),
        ]);
        assert_eq!(found.open, [asked]);
        assert_eq!(Vec::from_iter(found.strangers), ["eve"]);
    }

    #[test]
    fn our_replies_are_never_open_and_our_accounts_other_comments_are() {
        let asked = said(1, "me", "Rename it.");
        let reply = asked.reply("Changed in abc.");
        let quoting = format!("{}\n\nNot like that.", reply.replace('\n', "\n> "));
        let found = sorted(&[asked, said(2, "me", &reply), said(3, "me", &quoting)]);
        assert_eq!(Vec::from_iter(found.open.iter().map(|comment| &*comment.id)), ["3"]);
        assert_eq!(found.open[0].earlier, ["me: Rename it.", "me: Changed in abc."]);
    }
}
