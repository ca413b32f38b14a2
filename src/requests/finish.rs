//! Merges the work of workers and runs, and deletes what they have left.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::name::{Named, find, locate};
use crate::backlog::prerequisites::locate_for_run;
use crate::error::{Kind, Result};
use crate::landing::MergeStyle;
use crate::model::ids::Target;
use crate::plans::batch::Batch;
use crate::plans::store::Run;
use crate::plans::verbs::finish;
use crate::record::focus::{Focus, Selection};
use crate::tickets::frame::frame_of;
use crate::tickets::requests::{self as tickets, FinishedTicket};
use crate::tickets::ticket::TicketId;
use crate::workers::merge::{self, Merged};
use crate::workers::prune::{Pruned, Pruning};
use crate::workers::purge::{self, PurgePlan};
use crate::workers::{Context, Request, remove};

/// Merges a worker's or a run's verified work into the branch that the user has checked out.
#[derive(Serialize, Deserialize)]
pub struct Merge {
    pub worker: Target,
    /// Take a worker's worktree as it is, or a run's committed steps, with no review and no check.
    pub force: bool,
    #[serde(default)]
    pub style: MergeStyle,
}

impl Request for Merge {
    type Reply = Merged;

    async fn run(self, cx: &Context<'_>) -> Result<Merged> {
        if self.style.message.as_ref().is_some_and(|message| message.trim().is_empty()) {
            return Err(Kind::Usage
                .error("the message is empty", "say what the work does, or give no message"));
        }
        match find(cx.caller, self.worker.whole_worker()?)? {
            Named::Worker(worker) => merge::merge(cx, worker, self.force, self.style),
            Named::Run(run) => {
                finish::merge(cx, run, self.force, self.style, frame_of, locate_for_run).await
            }
        }
    }
}

/// Merges a ticket that is in review, and refreshes the map if there is one.
#[derive(Serialize, Deserialize)]
pub struct FinishTicket {
    pub id: TicketId,
}

impl Request for FinishTicket {
    type Reply = FinishedTicket;

    async fn run(self, cx: &Context<'_>) -> Result<FinishedTicket> {
        tickets::finish(cx, self.id, locate_for_run).await
    }
}

/// Deletes a worker, or a run with its workers, and their worktree and branch.
#[derive(Serialize, Deserialize)]
pub struct Remove {
    pub worker: Target,
    /// Even with an unread result, unmerged work or a damaged journal.
    pub force: bool,
}

impl Request for Remove {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        match locate(cx.caller, self.worker.whole_worker()?)? {
            Named::Worker(dir) => remove::remove_at(cx, dir, self.force).await,
            Named::Run(dir) => finish::remove_at(cx, dir, self.force, frame_of).await,
        }
    }
}

/// Deletes the runs and workers that have been unchanged for this long: for a person those of every
/// session.
#[derive(Serialize, Deserialize)]
pub struct Prune {
    #[serde(with = "humantime_serde")]
    pub older_than: Duration,
    /// Only says what would go.
    #[serde(default)]
    pub dry_run: bool,
}

impl Request for Prune {
    type Reply = Pruned;

    async fn run(self, cx: &Context<'_>) -> Result<Pruned> {
        let mut pruning = Pruning::new(self.dry_run);
        for dir in Run::dirs(&cx.caller.home, (!cx.caller.is_person).then_some(&cx.caller.session))?
        {
            let removal = finish::prune(cx, dir, self.older_than, frame_of, &mut pruning).await;
            pruning.note(removal);
        }
        if !self.dry_run {
            Batch::prune(&cx.caller.home)?;
        }
        remove::prune(cx, self.older_than, &mut pruning).await?;
        Ok(pruning.finish(cx.caller.repo_programs()?))
    }
}

/// Deletes the runs and workers in the caller's [`Focus`] whose work has been merged.
#[derive(Serialize, Deserialize)]
pub struct RemoveMerged {}

impl Request for RemoveMerged {
    type Reply = Pruned;

    async fn run(self, cx: &Context<'_>) -> Result<Pruned> {
        let Selection { workers, runs, .. } = Focus::of(cx.caller).select(cx.caller)?;
        let mut pruning = Pruning::new(false);
        for (dir, _) in runs {
            let removal = finish::remove_if_merged(cx, dir, frame_of, &mut pruning).await;
            pruning.note(removal);
        }
        let workers = workers.into_iter().flat_map(|(_, worker)| worker);
        for worker in workers.filter(|worker| worker.spec.plan.is_none()) {
            let removal = remove::remove_if_merged(cx, worker, &mut pruning).await;
            pruning.note(removal);
        }
        Ok(pruning.finish(cx.caller.repo_programs()?))
    }
}

/// Says what a purge would delete, or why it is refused.
#[derive(Serialize, Deserialize)]
pub struct PlanPurge {}

impl Request for PlanPurge {
    type Reply = PurgePlan;

    async fn run(self, cx: &Context<'_>) -> Result<PurgePlan> {
        let (mut worktrees, mut obstacles) = (Vec::new(), Vec::new());
        for run in Run::select(&cx.caller.home, None, |_| true)? {
            let run = run?;
            let name = run.spec.name.for_commands(&run.spec.session);
            worktrees.push(run.spec.worktree.root.clone());
            obstacles.extend(match run.state.ending() {
                None => Some(format!("{name} is still going")),
                Some(_) => {
                    finish::unmerged_work(cx, &run)?.map(|work| format!("{name} has {work}"))
                }
            });
        }
        purge::survey(cx.caller, &worktrees, obstacles).map(|(plan, _)| plan)
    }
}

/// Deletes the state directory, by a plan that the person has seen. The reply is what was not ours
/// to delete.
#[derive(Serialize, Deserialize)]
pub struct Purge {
    pub approved: PurgePlan,
}

impl Request for Purge {
    type Reply = Vec<PathBuf>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<PathBuf>> {
        if (PlanPurge {}).run(cx).await? != self.approved {
            return Err(purge::changed());
        }
        for dir in Run::dirs(&cx.caller.home, None)? {
            finish::remove_at(cx, dir, true, frame_of).await?;
        }
        purge::purge(cx).await
    }
}
