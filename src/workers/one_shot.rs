//! The command `run`, which gives one task to a fresh worker on each of several harnesses, and
//! waits for them all.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::caller::Caller;
use super::resolve::{NewWorker, resolve};
use super::send::check_prompt;
use super::spawn::{self, WorkerConfig};
use super::task::TaskRef;
use super::wait::{Until, wait};
use super::{Context, Request, Update, stop};
use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::model::decide::WorkerChange;
use crate::model::ids::Target;
use crate::model::outcome::Outcome;
use crate::model::report::TaskReport;

/// Gives one task to temporary workers, and waits for their results. Cancelling it stops the
/// workers.
#[derive(Serialize, Deserialize)]
pub struct OneShot {
    /// The harnesses to use. With none, the role chooses one.
    pub harnesses: Vec<Harness>,
    #[serde(flatten)]
    pub wanted: WorkerConfig,
    pub prompt: String,
}

/// The results of a [`OneShot`].
#[derive(Serialize, Deserialize)]
pub struct OneShotResults {
    pub tasks: Vec<Result<TaskReport>>,
    pub has_worktrees: bool,
    /// The workers that have been closed, and whose processes are still ending. `Close` waits for
    /// that.
    pub closing: Vec<Target>,
}

impl Request for OneShot {
    type Reply = OneShotResults;

    async fn run(self, cx: &Context<'_>) -> Result<OneShotResults> {
        cx.require_first_attempt()?;
        let tasks = self.start(cx).await?;
        let settled = tokio::select! {
            waited = wait(cx, &tasks, Until { settled: true, ..Until::default() }) => {
                waited.map(Some)
            }
            () = cx.cancelled() => Ok(None),
        };
        if !matches!(settled, Ok(Some(_))) {
            join_all(tasks.iter().map(|task| stop::stop(cx, &task.worker))).await;
        }
        let reports = settled?
            .map_or_else(|| tasks.iter().map(TaskRef::report).collect(), |waited| waited.tasks);

        let mut closing = Vec::new();
        for (task, report) in tasks.iter().zip(&reports) {
            // A worker stays if its question can be answered, or if it can be given more time or
            // money.
            let can_go_on = |report: &TaskReport| {
                report.outcome == Some(Outcome::NeedsInput) || report.hint.is_some()
            };
            if !report.as_ref().is_ok_and(can_go_on) {
                let begun = match task.worker.spec.remote {
                    Some(_) => stop::close(cx.caller, &task.worker).await,
                    None => stop::begin(&task.worker, WorkerChange::Close).map(drop),
                };
                match begun {
                    Ok(()) => closing.push(task.worker.spec.target()),
                    Err(error) => cx.tell(Update::Failed(error))?,
                }
            } else {
                stop::begin_once_down(&task.worker).await?;
            }
        }
        let has_worktrees = tasks.iter().any(|task| task.worker.spec.worktree.is_some());
        Ok(OneShotResults { tasks: reports, has_worktrees, closing })
    }
}

impl OneShot {
    async fn start(&self, cx: &Context<'_>) -> Result<Vec<TaskRef>> {
        let workers = resolve_all(cx.caller, &self.harnesses, &self.wanted)?;
        check_prompt(&self.prompt)?;
        let mut told = BTreeSet::new();
        let mut tell_once = |note: String| {
            if told.insert(note.clone()) { cx.tell(Update::Note(note)) } else { Ok(()) }
        };
        let mut tasks = Vec::new();
        for new in workers {
            match spawn::start(cx.caller, new, &self.prompt, &mut tell_once).await {
                Ok(task) => tasks.push(task),
                Err(error) => cx.tell(Update::Failed(error))?,
            }
        }
        Ok(tasks)
    }
}

/// Resolves a worker for each harness, so that all are checked before any starts.
pub(super) fn resolve_all(
    caller: &Caller,
    harnesses: &[Harness],
    wanted: &WorkerConfig,
) -> Result<Vec<NewWorker>> {
    if harnesses.len() > 1 && !wanted.options.harness_args.0.is_empty() {
        let remedy = "run them one at a time, or set `args` in the settings";
        return Err(Kind::Usage.error("--harness-arg is for one harness", remedy));
    }
    let choices = if harnesses.is_empty() {
        vec![None]
    } else {
        harnesses.iter().copied().map(Some).collect()
    };
    let mut workers = Vec::new();
    for harness in choices {
        let name = format!(
            "{}-{:.6}",
            harness.map_or("run", Harness::name),
            Uuid::new_v4().simple().to_string()
        );
        let mut new = resolve(caller, Uuid::new_v4(), name.parse()?, harness, wanted)?;
        new.spec.limits.deadline_stops = true;
        workers.push(new);
    }
    spawn::require_room(caller, &workers)?;
    Ok(workers)
}
