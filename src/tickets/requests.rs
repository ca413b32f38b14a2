//! Lists, writes and finishes tickets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::board::{Board, map_dir};
use super::frame::frame_of;
use super::map::{MapUpdate, WriteMap};
use super::readers::Readers;
use super::ticket::{self, NewTicket, Ticket, TicketId, TicketStatus};
use super::verify;
use crate::error::{Error, ErrorContext as _, Kind, Result};
use crate::landing::{self, Landed};
use crate::model::options::Access;
use crate::plans::document::with_front_matter;
use crate::plans::report::RunReport;
use crate::plans::run::event::{ReviewVerdict, RunEvent};
use crate::plans::runner::PrerequisiteLocator;
use crate::plans::store::Run;
use crate::plans::verbs::find::{known_runs, run_named};
use crate::plans::verbs::finish;
use crate::settings::options::WorkerOptions;
use crate::settings::{Settings, file};
use crate::store::files;
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;
use crate::workers::{Context, Request, Update};

/// Refuses what needs more access than the caller may give. `what` completes "... needs".
pub fn require_access(caller: &Caller, needed: Access, what: &str) -> Result<()> {
    Ceilings { caller, settings: &Settings::load(&caller.env)?, name: &"ticket".parse()? }
        .require_access(needed, what)
}

/// Lists the tickets on the board.
#[derive(Serialize, Deserialize)]
pub struct ListTickets {}

/// The tickets on the board, with the next to work on first.
#[derive(Serialize, Deserialize)]
pub struct TicketList {
    /// Where the tickets are kept, from the repository's root.
    pub board: PathBuf,
    pub tickets: Vec<Ticket>,
    /// The requirements that no ticket implements, by id.
    pub unimplemented: BTreeMap<String, String>,
    pub errors: Vec<Error>,
}

impl Request for ListTickets {
    type Reply = TicketList;

    async fn run(self, cx: &Context<'_>) -> Result<TicketList> {
        let board = Board::of(cx.caller)?;
        let (tickets, mut errors) = board.read()?;
        let unimplemented =
            board.uncovered(&tickets).map_err(|error| errors.push(error)).unwrap_or_default();
        Ok(TicketList { board: board.dir, tickets, unimplemented, errors })
    }
}

impl Request for NewTicket {
    type Reply = Ticket;

    async fn run(self, cx: &Context<'_>) -> Result<Ticket> {
        if self.title.trim().is_empty() {
            return Err(
                Kind::Usage.error("the title is empty", "say in a few words what is to be done")
            );
        }
        require_access(cx.caller, Access::Workspace, "writing a ticket")?;
        Board::of(cx.caller)?.add(&self)
    }
}

/// Returns the ticket's run among those `known`, or else one that is only in memory.
pub fn run_of(
    caller: &Caller,
    known: &[Run],
    board: &Board,
    ticket: &Ticket,
    options: &WorkerOptions,
) -> Result<Run> {
    let options = WorkerOptions {
        cwd: options.cwd.clone().or(Some(board.git.root().into())),
        ..options.clone()
    };
    run_named(
        caller,
        known,
        ticket.id.to_string().parse()?,
        board.subject_of(ticket),
        Some(ticket.branch.clone()),
        &options,
    )
}

/// A ticket that is done.
#[derive(Serialize, Deserialize)]
pub struct FinishedTicket {
    pub ticket: Ticket,
    /// A description for a pull request.
    pub description: String,
    pub map: Option<MapUpdate>,
}

/// Merges a ticket that is in review, and refreshes the map if there is one.
pub async fn finish(
    cx: &Context<'_>,
    id: TicketId,
    locator: PrerequisiteLocator,
) -> Result<FinishedTicket> {
    require_access(cx.caller, Access::Workspace, "merging")?;
    let board = Board::of(cx.caller)?;
    landing::repair(&cx.caller.home, &board.git)?;
    let ticket = board.find(Some(id))?;
    let mut run =
        run_of(cx.caller, &known_runs(cx.caller)?, &board, &ticket, &WorkerOptions::default())?;
    let has_run = run.state.launches > 0;
    let is_unmerged = board.git.unmerged_branches()?.contains(&run.worktree().branch)
        && !board.has_merged(&ticket)?;
    if has_run {
        run = finish::synchronize(cx.caller, run, frame_of)?;
    }
    let needs_merge = has_run
        && run.state.merged.is_none()
        && ticket.status != TicketStatus::Done
        && !board.has_merged(&ticket)?;
    let is_verified = if needs_merge {
        run.state.verified.is_some()
    } else {
        ticket.status == TicketStatus::Done
            || ticket.status == TicketStatus::Review && (has_run || !is_unmerged)
    };
    if !is_verified {
        let cause = format!("{} is not verified: it is in {}", ticket.id, ticket.status);
        return Err(
            Kind::Refused.error(cause, format!("run `ticket run {}` to finish it", ticket.id))
        );
    }
    if needs_merge {
        finish::merge(cx, run.clone(), false, Default::default(), frame_of, locator).await?;
    } else if has_run
        && run.state.merged.is_none()
        && run.state.tip().is_some_and(|tip| Some(tip) != run.state.verified.as_ref())
    {
        let (branch, id) = (run.worktree().branch, ticket.id);
        cx.tell(Update::Note(format!(
            "{branch} has changed since it was verified; `merge {id}` takes what is new"
        )))?;
    } else if has_run && run.state.merged.is_none() {
        let landed = Landed {
            branch: board.git.branch()?,
            commit: board.git.head()?,
            files: Vec::new(),
            dropped: None,
        };
        run.lock()?.record(RunEvent::Merged(landed))?;
    }
    let ticket = move_to_done(&board, board.find(Some(id))?)?;
    let description = description(&board, &ticket, has_run.then(|| run.report()))?;

    let root = board.git.root();
    let assignee =
        run.state.orders().assignees.first().filter(|_| root.join(map_dir(root)).is_dir());
    let mut map = None;
    if let Some(assignee) = assignee {
        let options = WorkerOptions { role: None, ..run.state.orders().options_for(assignee) };
        match WriteMap(Readers { harness: Some(assignee.harness()?), options }).run(cx).await {
            Ok(mapped) => map = Some(mapped),
            Err(error) => cx.tell(Update::Note(format!("the map was not refreshed: {error}")))?,
        }
    }
    Ok(FinishedTicket { ticket, description, map })
}

/// Moves a ticket that was merged by hand to `done`, in the checkout. A run's merge has done so
/// already.
fn move_to_done(board: &Board, ticket: Ticket) -> Result<Ticket> {
    if ticket.status == TicketStatus::Done {
        return Ok(ticket);
    }
    let (from, done) =
        (board.git.root().join(&ticket.path), board.path(TicketStatus::Done.to_string()));
    let task = from.join(ticket::FILE);
    let text = with_front_matter(&file::read_exactly(&task)?.unwrap_or_default(), "status", "done");
    files::replace(&task, text)?;
    std::fs::create_dir_all(&done).at("create", &done)?;
    files::rename(&from, &done.join(ticket.folder())).at("move", &from)?;
    board.find(Some(ticket.id))
}

fn description(board: &Board, ticket: &Ticket, run: Option<RunReport>) -> Result<String> {
    let read = |name: &str| {
        file::read(&board.git.root().join(&ticket.path).join(name)).map(Option::unwrap_or_default)
    };
    let part = |title: &str, words: String| {
        if words.is_empty() { words } else { format!("## {title}\n\n{}\n\n", words.trim()) }
    };
    let steps = run.iter().flat_map(|run| &run.steps).filter(|step| step.commit.is_some());
    let steps = steps.map(|step| {
        format!(
            "- {}{}\n",
            step.title,
            step.summary.as_ref().map(|said| format!(": {said}")).unwrap_or_default()
        )
    });
    let review = run
        .as_ref()
        .and_then(|run| run.review.as_ref())
        .filter(|review| review.verdict == ReviewVerdict::Approve);
    let verified = read(verify::FILE)?;
    let parts = [
        format!("# {}: {}\n\n", ticket.id, ticket.title),
        part("Objective", ticket::section(&read(ticket::FILE)?, "Objective").join("\n\n")),
        part("Changes", steps.collect()),
        part("Requirements", ticket.implements.join(", ")),
        part(
            "Review",
            review
                .map(|review| {
                    format!("Approved by a model, on {}.\n\n{}", review.harness, review.listed())
                })
                .unwrap_or_default(),
        ),
        verified.find("## ").map_or("", |at| &verified[at..]).into(),
    ];
    Ok(parts.concat().trim_end().into())
}
