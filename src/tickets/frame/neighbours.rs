//! Tells a ticket's drafter of the other open tickets: those that come first, and those that it
//! could have come first.

use std::collections::{HashMap, HashSet};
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
    /// Those that come first, also by way of another, each with its objective.
    prerequisites: Vec<(Ticket, String)>,
    /// Only older tickets that need no newer one, so that drafters cannot close a cycle.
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
        let by_id = HashMap::from_iter(open.iter().map(|(ticket, _)| (ticket.id, ticket)));
        let needed = needed_by(own, &by_id);
        let (first, others): (Vec<_>, Vec<_>) =
            open.iter().partition(|(ticket, _)| needed.contains(&ticket.id));
        let objective =
            |text| text::line(&ticket::section(text, "Objective").join(" "), MAX_OBJECTIVE);
        let offered = others.into_iter().map(|(ticket, _)| ticket);
        let offered = offered.filter(|ticket| {
            ticket.id < own.id && needed_by(ticket, &by_id).iter().all(|id| *id < own.id)
        });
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

    /// Returns whether the ticket's own file has this come first already.
    pub fn is_prerequisite(&self, name: &str) -> bool {
        name.parse()
            .is_ok_and(|id: TicketId| self.prerequisites.iter().any(|(one, _)| one.id == id))
    }

    /// Returns the paragraph of a prompt that says what will be done first, if anything.
    pub fn prerequisites(&self) -> String {
        let lines = self
            .prerequisites
            .iter()
            .map(|(ticket, objective)| format!("{}: {}. {objective}", ticket.id, ticket.title));
        paragraph(
            "These tickets will be done first, though your directory may not have their work yet. \
             The checks run only once it is there. Count on it:",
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

/// Returns the open tickets that this one needs, also by way of others.
fn needed_by(ticket: &Ticket, open: &HashMap<TicketId, &Ticket>) -> HashSet<TicketId> {
    let (mut needed, mut unread) = (HashSet::new(), vec![ticket]);
    while let Some(next) = unread.pop() {
        let named = next.depends_on.iter().filter_map(|name| open.get(&name.parse().ok()?));
        unread.extend(named.filter(|other| needed.insert(other.id)));
    }
    needed
}

fn paragraph(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines = Vec::from_iter(lines).join("\n");
    if lines.is_empty() { lines } else { format!("\n\n{title}\n{}", text::indented(&lines)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drafter_hears_of_all_that_comes_first_and_is_offered_nothing_that_needs_a_newer_ticket() {
        let board = tempfile::tempdir().unwrap();
        for (number, needs) in (1..).zip(["", "T-6", "", "T-3", "T-4", ""]) {
            let dir = board.path().join(format!("backlog/T-00{number}-x"));
            std::fs::create_dir_all(&dir).unwrap();
            let text = format!("---\ndepends_on: [{needs}]\n---\n# Title");
            std::fs::write(dir.join(ticket::FILE), text).unwrap();
        }
        let neighbours = Neighbours::read(board.path(), "T-005-x").unwrap();
        let ids = ["T-1", "T-2", "T-3", "T-4", "T-6"];
        assert_eq!(ids.map(|id| neighbours.is_prerequisite(id)), [false, false, true, true, false]);
        assert_eq!(ids.map(|id| neighbours.has(id)), [true, false, true, true, false]);
    }
}
