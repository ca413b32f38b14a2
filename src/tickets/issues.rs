//! Writes tickets from the issues on the repository's forge.

use serde::{Deserialize, Serialize};

use super::board::Board;
use super::requests::require_access;
use super::ticket::{FILE, NewTicket, Priority, Ticket};
use crate::error::{Kind, Result};
use crate::forge::Issue;
use crate::model::options::Access;
use crate::plans::document::with_front_matter;
use crate::plans::pull::{ForgeRepository, TrustedAuthors};
use crate::platform::env::Env;
use crate::settings::file;
use crate::settings::front_matter::FrontMatter;
use crate::text;
use crate::workers::{Context, Request, Update};

/// The key of the issue that a ticket's pull request closes.
const ISSUE: &str = "issue";
/// The key of that issue's author, if their words are not trusted.
const OUTSIDER: &str = "outside_author";

/// Writes a ticket for each of these issues, and for each open one with this label, unless it has
/// one.
#[derive(Serialize, Deserialize)]
pub struct ImportIssues {
    pub numbers: Vec<u64>,
    pub label: Option<String>,
    pub priority: Priority,
}

/// Returns the number of the issue that a ticket's text names.
pub fn issue_in(task: &str) -> Option<u64> {
    FrontMatter::of(task)?.text(ISSUE)?.trim_start_matches('#').parse().ok()
}

fn task_of(board: &Board, ticket: &Ticket) -> Result<String> {
    Ok(file::read(&board.git.root().join(&ticket.path).join(FILE))?.unwrap_or_default())
}

/// Refuses a ticket with a stranger's words until it is committed, which shows that a person has
/// read it.
pub fn require_read(board: &Board, ticket: &Ticket) -> Result<()> {
    let task = task_of(board, ticket)?;
    let Some(author) = FrontMatter::of(&task).and_then(|front| front.text(OUTSIDER)) else {
        return Ok(());
    };
    if board.git.last_change(&ticket.path.join(FILE))?.is_some() {
        return Ok(());
    }
    let cause = format!("{} is the text of {author}, who has no write access", ticket.id);
    Err(Kind::Refused
        .error(cause, format!("read {}, and commit it", ticket.path.join(FILE).display())))
}

impl Request for ImportIssues {
    type Reply = Vec<Ticket>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<Ticket>> {
        require_access(cx.caller, Access::Workspace, "writing a ticket")?;
        if cx.caller.is_agent() {
            let cause =
                "anyone can write an issue, so only a person may make a ticket of one".into();
            return Err(cx.caller.refuse(
                &"ticket".parse()?,
                "approval",
                cause,
                "ask the user to run this in a terminal",
            ));
        }
        let board = Board::of(cx.caller)?;
        let none = || {
            Kind::Git.error("this branch has no remote", "add one with `git remote add origin URL`")
        };
        let upstream =
            board.git.upstream(&board.git.branch()?.unwrap_or("HEAD".into()))?.ok_or_else(none)?;
        let hosted = ForgeRepository::required(&board.git, &upstream.remote, &cx.caller.env)?;
        let forge = hosted.connect(&board.git, &Env::default())?;

        let mut issues =
            self.label.as_deref().map(|label| forge.issues(label)).transpose()?.unwrap_or_default();
        for number in self.numbers {
            let is_none =
                || Kind::Usage.error(format!("#{number} is a pull request"), "name an issue");
            issues.push(forge.issue(number)?.ok_or_else(is_none)?);
        }
        if issues.is_empty() {
            let cause = format!("no open issue has the label {:?}", self.label.unwrap_or_default());
            return Err(
                Kind::NotFound.error(cause, format!("see {}/issues", hosted.address.page()))
            );
        }
        let mut known = Vec::new();
        for ticket in board.read()?.0 {
            // One that is on its way may be only on its branch.
            let there = board.git.files_on(&[(&ticket.branch, ticket.path.join(FILE))])?.remove(0);
            let task = there.map_or_else(
                || task_of(&board, &ticket),
                |bytes| Ok(String::from_utf8_lossy(&bytes).into()),
            )?;
            known.extend(issue_in(&task).map(|number| (number, ticket.id)));
        }
        let (mut hearing, mut written) =
            (TrustedAuthors::new(&*forge, &hosted.settings)?, Vec::new());
        for Issue { number, title, body, author } in issues {
            if let Some((_, id)) = known.iter().find(|(own, _)| *own == number) {
                cx.tell(Update::Note(format!("#{number} has the ticket {id} already")))?;
                continue;
            }
            let is_heard = hearing.hears(&*forge, &author)?;
            let new = NewTicket {
                title,
                priority: self.priority,
                body: text::printable(&body).into(),
                implements: Vec::new(),
                depends_on: Vec::new(),
            };
            let mut keys = vec![(ISSUE, number.to_string())];
            keys.extend((!is_heard).then(|| (OUTSIDER, serde_json::json!(author).to_string())));
            let ticket = board.add_as(&new, |text| {
                keys.iter().fold(text, |text, (key, value)| with_front_matter(&text, key, value))
            })?;
            if !is_heard {
                let note = format!(
                    "#{number} is by {author}, who has no write access; {} runs once you have \
                     read and committed it",
                    ticket.id
                );
                cx.tell(Update::Note(note))?;
            }
            known.push((number, ticket.id));
            written.push(ticket);
        }
        Ok(written)
    }
}
