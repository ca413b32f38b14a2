//! Tells a ticket's drafter of the other open tickets: those that come first, and those that it
//! could have come first.

use std::path::Path;

use crate::error::Result;
use crate::settings::file;
use crate::store::files;
use crate::text;
use crate::tickets::ticket::{self, Ticket, TicketId, TicketStatus};

const MAX_OFFERED: usize = 50;
const MAX_OBJECTIVE: usize = 600;

/// The open tickets that one ticket depends on, or may.
#[derive(Default)]
pub struct Neighbours {
    /// Each with its objective.
    prerequisites: Vec<(Ticket, String)>,
    /// Only older tickets, so that two drafters cannot name each other's.
    offered: Vec<Ticket>,
}

impl Neighbours {
    /// Reads those of the ticket in `folder`, from the user's `board`. A ticket that is broken is
    /// left out.
    pub fn read(board: &Path, folder: &str) -> Result<Self> {
        let mut open = Vec::new();
        for status in [TicketStatus::Backlog, TicketStatus::InProgress, TicketStatus::Review] {
            for dir in files::list(&board.join(status.to_string()))? {
                let text = file::read(&dir.join(ticket::FILE)).ok().flatten().unwrap_or_default();
                open.extend(
                    Ticket::parse(dir, status, &text)
                        .ok()
                        .filter(|_| !text.is_empty())
                        .zip(Some(text)),
                );
            }
        }
        let Some((own, _)) = open.iter().find(|(ticket, _)| ticket.folder() == folder) else {
            return Ok(Self::default());
        };
        let names = |ticket: &Ticket, id: TicketId| {
            ticket.depends_on.iter().any(|name| name.parse().ok() == Some(id))
        };
        let mut dependents = vec![own.id];
        while let Some((next, _)) = open.iter().find(|(ticket, _)| {
            !dependents.contains(&ticket.id) && dependents.iter().any(|id| names(ticket, *id))
        }) {
            dependents.push(next.id);
        }
        let (first, others): (Vec<_>, Vec<_>) =
            open.iter().partition(|(ticket, _)| names(own, ticket.id));
        let objective =
            |text| text::line(&ticket::section(text, "Objective").join(" "), MAX_OBJECTIVE);
        let offered = others.into_iter().map(|(ticket, _)| ticket);
        let offered =
            offered.filter(|ticket| ticket.id < own.id && !dependents.contains(&ticket.id));
        Ok(Self {
            prerequisites: first
                .into_iter()
                .map(|(ticket, text)| (ticket.clone(), objective(text)))
                .collect(),
            offered: offered.rev().take(MAX_OFFERED).cloned().collect(),
        })
    }

    /// Returns whether a draft may name this in `depends_on`.
    pub fn has(&self, name: &str) -> bool {
        let mut all = self.prerequisites.iter().map(|(ticket, _)| ticket).chain(&self.offered);
        name.parse().is_ok_and(|id: TicketId| all.any(|ticket| ticket.id == id))
    }

    /// Returns the paragraph of a prompt that says what will be done first, if anything.
    pub fn prerequisites(&self) -> String {
        let lines = self
            .prerequisites
            .iter()
            .map(|(ticket, objective)| format!("{}: {}. {objective}", ticket.id, ticket.title));
        paragraph(
            "These tickets will be done first, though your directory may not have their work yet. \
             Count on it:",
            lines,
        )
    }

    /// Returns the paragraph of a prompt that lets a drafter add to those.
    pub fn offer(&self) -> String {
        let lines =
            self.offered.iter().rev().map(|ticket| format!("{}: {}", ticket.id, ticket.title));
        paragraph(
            "These are not done yet. If this ticket needs the work of any, give their ids in \
             `depends_on`:",
            lines,
        )
    }
}

fn paragraph(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines = Vec::from_iter(lines).join("\n");
    if lines.is_empty() { lines } else { format!("\n\n{title}\n{}", text::indented(&lines)) }
}
