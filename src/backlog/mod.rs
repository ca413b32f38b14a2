//! Backlogs: many plans or tickets from one command, each started when what it depends on is
//! finished and a job is free.
//!
//! [`start`] reads each run's [`prerequisites`], refuses a cycle or an unknown name, and records
//! every run as queued, with no process. It leaves them to a detached [`scheduler`], which watches
//! the runs' journals. Whenever one of those changes, the pure [`schedule`] says which runs start
//! and what the others wait for. [`tickets`] picks a command's tickets from the board.
//!
//! The scheduler keeps nothing that matters in memory, so the same command replaces one that was
//! killed.

pub mod prerequisites;
mod schedule;
pub mod scheduler;
pub mod tickets;

use std::collections::HashSet;

use uuid::Uuid;

use self::prerequisites::Graph;
use crate::error::Result;
use crate::plans::batch::{Batch, LedgerChange};
use crate::plans::report::RunReport;
use crate::plans::verbs::start::{PreparedLaunch, StartOptions};
use crate::settings::Settings;
use crate::workers::{Context, Update};

/// Starts the runs of one command: as a batch if there are several, if one has to wait, or if one
/// is in a batch already.
pub fn start(
    cx: &Context<'_>,
    mut all: Vec<PreparedLaunch>,
    asked: &StartOptions,
) -> Result<Vec<RunReport>> {
    let Some(first) = all.first() else { return Ok(Vec::new()) };
    let mut graph = Graph::new(cx.caller, &first.run.spec.worktree.origin);
    let subjects = Vec::from_iter(all.iter().map(|prepared| prepared.run.spec.subject.clone()));
    for (prepared, prerequisites) in all.iter_mut().zip(graph.open_prerequisites(&subjects)?) {
        prepared.prerequisites = prerequisites;
    }
    let earlier = batch_to_continue(cx, &all)?;
    let is_batch = all.len() > 1 || all.iter().any(|prepared| !prepared.prerequisites.is_empty());
    let Some(uid) = earlier.or_else(|| is_batch.then(Uuid::new_v4)) else {
        return all.into_iter().map(|prepared| prepared.start(cx, None)).collect();
    };

    note_outsiders(cx, &all)?;
    let gate = Batch::new(&cx.caller.home, uid).enter()?;
    let ceiling = Settings::load(&cx.caller.env)?.ceilings.live_workers.unwrap_or(usize::MAX);
    let (jobs, max_total_usd) =
        (asked.jobs.map(|jobs| jobs.min(ceiling).max(1)), asked.options.max_total_usd);
    let ledger = gate.batch.record(vec![LedgerChange::Ordered { jobs, max_total_usd }])?;
    if let Some(total) = ledger.max_total_usd.filter(|_| ledger.spent_usd > 0.0) {
        cx.tell(Update::Note(format!(
            "this batch has spent ${:.2} of its ${total:.2}",
            ledger.spent_usd
        )))?;
    }
    gate.replace_scheduler(cx.caller, asked.hold.as_deref())?;
    let is_whole = all.len() > 1;
    let start = |(position, mut prepared): (usize, PreparedLaunch)| {
        if is_whole {
            prepared.launch.orders.rank.position = position;
        }
        prepared.start(cx, Some(&gate))
    };
    let started = all.into_iter().enumerate().map(start).collect::<Result<_>>()?;
    gate.batch.record(vec![LedgerChange::Filled]).map(|_| started)
}

/// Returns the batch that a command goes on with: the one that all its runs are in, or one in which
/// some are still under way. So what is left of last night's does not spend tonight's money.
fn batch_to_continue(cx: &Context<'_>, all: &[PreparedLaunch]) -> Result<Option<Uuid>> {
    let batch_of = |prepared: &PreparedLaunch| prepared.launch.orders.batch;
    let is_under_way = |PreparedLaunch { run, .. }: &&PreparedLaunch| {
        run.state.ending().is_none() && !run.state.is_held_up()
    };
    if let Some(uid) = all.iter().filter(is_under_way).find_map(batch_of) {
        return Ok(Some(uid));
    }
    let Some(uid) = all.iter().find_map(batch_of) else { return Ok(None) };
    let is_the_same_command = all.iter().all(|prepared| batch_of(prepared) == Some(uid))
        || Batch::new(&cx.caller.home, uid).ledger()?.is_partial;
    Ok(is_the_same_command.then_some(uid))
}

/// Names the prerequisites that are not merged, and that the command does not start either.
fn note_outsiders(cx: &Context<'_>, all: &[PreparedLaunch]) -> Result<()> {
    let mut named = HashSet::<_>::from_iter(all.iter().map(|prepared| &prepared.run.spec.subject));
    for PreparedLaunch { run, prerequisites, .. } in all {
        for one in prerequisites.iter().filter(|one| named.insert(&one.subject)) {
            cx.tell(Update::Note(format!(
                "{} needs {}, which is not merged, and which this command does not start",
                run.spec.name, one.name
            )))?;
        }
    }
    Ok(())
}
