//! Picks a command's tickets from the board, and starts their runs.

use serde::{Deserialize, Serialize};

use super::prerequisites::Graph;
use crate::error::{Kind, Result};
use crate::landing;
use crate::model::options::Access;
use crate::model::outcome::Outcome;
use crate::plans::report::RunReport;
use crate::plans::run::queue::Delivery;
use crate::plans::store::Run;
use crate::plans::verbs::approve::require_person;
use crate::plans::verbs::find::known_runs;
use crate::plans::verbs::start::{PreparedLaunch, StartOptions};
use crate::tickets::board::Board;
use crate::tickets::issues;
use crate::tickets::requests::{require_access, run_of};
use crate::tickets::ticket::{Ticket, TicketId, TicketStatus};
use crate::workers::{Context, Request, Update};

/// Starts or resumes the runs of tickets.
#[derive(Serialize, Deserialize)]
pub struct RunTickets {
    pub which: TicketSelection,
    pub asked: StartOptions,
    /// Whether each drafted plan is approved without being shown.
    pub approves: bool,
}

/// The tickets that a command means.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TicketSelection {
    Next,
    Named(Vec<TicketId>),
    /// All that have something left to do.
    All,
}

impl Request for RunTickets {
    type Reply = Vec<RunReport>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<RunReport>> {
        require_access(cx.caller, Access::Workspace, "running a ticket")?;
        let board = Board::of(cx.caller)?;
        landing::repair(&cx.caller.home, &board.git)?;
        let known = known_runs(cx.caller)?;
        let mut all = Vec::new();
        for ticket in self.pick(cx, &board, &known)? {
            board.git.require_branch_name(&ticket.branch)?;
            issues::require_read(&board, &ticket)?;
            let run = run_of(cx.caller, &known, &board, &ticket, &self.asked.wanted.options)?;
            let mut prepared = PreparedLaunch::new(cx, run, &self.asked, all.is_empty())?;
            prepared.launch.orders.rank.priority = ticket.priority as u8;
            if self.approves {
                require_person(cx.caller, &prepared.run.spec.name)?;
                prepared.launch.is_trusted = true;
            }
            all.push(prepared);
        }
        super::start(cx, all, &self.asked)
    }
}

impl RunTickets {
    fn pick(&self, cx: &Context<'_>, board: &Board, known: &[Run]) -> Result<Vec<Ticket>> {
        let (tickets, errors) = board.read()?;
        let run_of = |ticket: &Ticket| {
            let subject = board.subject_of(ticket);
            let run = known.iter().find(|run| {
                run.spec.subject == subject && run.spec.worktree.origin == board.git.root()
            });
            run.and_then(|run| run.clone().summary().ok())
        };
        // A kill may have come between a ticket's last move and the end of its run.
        let has_work = |ticket: &Ticket| {
            ticket.status < TicketStatus::Review
                || run_of(ticket).is_some_and(|run| match run.delivery {
                    Delivery::Merged => false,
                    Delivery::Verified => {
                        (self.asked.options.merge || self.asked.options.pr)
                            && !run.is_watched
                            && ticket.status == TicketStatus::Review
                    }
                    Delivery::Unfinished => {
                        ticket.status == TicketStatus::Review
                            || run.outcome == Some(Outcome::Crashed)
                    }
                })
        };
        let find = |id| board.find_among(&tickets, &errors, id);
        match &self.which {
            TicketSelection::Next => {
                let mut graph = Graph::new(cx.caller, board.git.root());
                let is_ready = |ticket: &&Ticket| {
                    let is_rejected =
                        run_of(ticket).is_some_and(|run| run.outcome == Some(Outcome::Rejected));
                    let open = graph.open_prerequisites(&[board.subject_of(ticket)]);
                    !is_rejected && open.is_ok_and(|open| open.concat().is_empty())
                };
                let ready = tickets
                    .iter()
                    .filter(|ticket| ticket.status < TicketStatus::Review)
                    .find(is_ready);
                Ok(vec![find(ready.map(|ticket| ticket.id))?])
            }
            TicketSelection::Named(ids) => {
                let mut named = Vec::<Ticket>::new();
                for id in ids {
                    let ticket = find(Some(*id))?;
                    let is_done = ticket.status == TicketStatus::Done;
                    if is_done && ids.len() == 1 {
                        return Err(Kind::Conflict.error(
                            format!("{id} is done"),
                            "write another with `multi-harness ticket new`",
                        ));
                    } else if is_done && !has_work(&ticket) {
                        cx.tell(Update::Note(format!("{id} is done")))?;
                    } else if named.iter().all(|earlier| earlier.id != *id) {
                        named.push(ticket);
                    }
                }
                Ok(named)
            }
            TicketSelection::All => {
                errors.iter().try_for_each(|error| cx.tell(Update::Failed(error.clone())))?;
                let open = tickets
                    .iter()
                    .filter(|ticket| has_work(ticket))
                    .filter_map(|ticket| find(Some(ticket.id)).ok());
                let mut open = Vec::from_iter(open);
                let mut unread = Vec::new();
                open.retain(|ticket| {
                    issues::require_read(board, ticket).map_err(|error| unread.push(error)).is_ok()
                });
                unread.into_iter().try_for_each(|error| cx.tell(Update::Failed(error)))?;
                if open.is_empty() {
                    cx.tell(Update::Note(format!(
                        "no ticket is waiting in {}",
                        board.dir.display()
                    )))?;
                }
                Ok(open)
            }
        }
    }
}
