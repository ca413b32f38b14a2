//! Waits for tasks and runs together, and marks their results as read.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::name::{Named, find, find_run, locate};
use crate::error::Result;
use crate::model::ids::{Target, TaskKey};
use crate::model::report::TaskReport;
use crate::plans::report::RunReport;
use crate::plans::store::Run;
use crate::plans::verbs::wait::{WaitCondition, follow, mark_read};
use crate::store::Worker;
use crate::workers::caller::Caller;
use crate::workers::task::TaskRef;
use crate::workers::wait::{self, Until};
use crate::workers::{Context, Request, Update};

/// Waits until tasks and runs end or need attention. Their results stay unread until [`MarkRead`].
#[derive(Serialize, Deserialize)]
pub struct Wait {
    /// What to wait for. With none, it is everything in the session that is open or unread.
    pub targets: Vec<Target>,
    pub until: Until,
}

/// The tasks and the runs as they were when the wait was over.
#[derive(Serialize, Deserialize)]
pub struct Waited {
    pub tasks: Vec<Result<TaskReport>>,
    pub runs: Vec<Result<RunReport>>,
    pub timed_out: bool,
}

impl Request for Wait {
    type Reply = Waited;

    async fn run(self, cx: &Context<'_>) -> Result<Waited> {
        let (tasks, runs) = self.find(cx)?;
        let until = self.until;
        let at_once = Until { timeout: Some(Duration::ZERO), ..until };
        let mut of_tasks = Box::pin(wait::wait(cx, &tasks, until));
        let mut of_runs = Box::pin(follow(cx, &runs, until.into()));
        // Whichever is over first ends the other too, unless all of its own have simply ended.
        let (tasks, runs, timed_out) = tokio::select! {
            biased;
            first = &mut of_tasks => {
                let first = first?;
                let is_decisive = until.any && !tasks.is_empty() || first.tasks.iter().flatten().any(|task| task.outcome.is_none());
                let (runs, timed_out) = if is_decisive { follow(cx, &runs, at_once.into()).await? } else { of_runs.await? };
                (first.tasks, runs, if is_decisive { first.timed_out } else { timed_out })
            }
            first = &mut of_runs => {
                let (reports, timed_out) = first?;
                let is_decisive = until.any && !runs.is_empty() || reports.iter().flatten().any(|run| run.outcome.is_none());
                let other = if is_decisive { wait::wait(cx, &tasks, at_once).await? } else { of_tasks.await? };
                (other.tasks, reports, if is_decisive { timed_out } else { other.timed_out })
            }
        };
        Ok(Waited { tasks, runs, timed_out })
    }
}

impl Wait {
    fn find(&self, cx: &Context<'_>) -> Result<(Vec<TaskRef>, Vec<Run>)> {
        let (mut tasks, mut runs) = (Vec::new(), Vec::new());
        for target in &self.targets {
            match find(cx.caller, target)? {
                Named::Worker(worker) => tasks.push(TaskRef::of(worker, target.task)?),
                Named::Run(run) => runs.push(run),
            }
        }
        if self.targets.is_empty() {
            tasks = wait::outstanding(cx)?;
            for run in Run::select(&cx.caller.home, Some(&cx.caller.session), |run| {
                run.is_unread || run.is_going()
            })? {
                match run {
                    Ok(run) => runs.push(run),
                    Err(error) => cx.tell(Update::Failed(error))?,
                }
            }
        }
        Ok((tasks, runs))
    }
}

/// Follows the runs that a command has started, until a condition holds.
#[derive(Serialize, Deserialize)]
pub struct FollowRuns {
    pub runs: Vec<Target>,
    pub until: WaitCondition,
}

impl Request for FollowRuns {
    type Reply = Vec<Result<RunReport>>;

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        let runs = self
            .runs
            .iter()
            .map(|target| find_run(cx.caller, target))
            .collect::<Result<Vec<_>>>()?;
        Ok(follow(cx, &runs, self.until).await?.0)
    }
}

/// Records that a task's result or a run's ending has reached its reader.
#[derive(Serialize, Deserialize)]
pub struct MarkRead {
    pub task: TaskKey,
}

impl Request for MarkRead {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        self.apply(cx.caller)
    }
}

impl MarkRead {
    /// Carries it out, for a caller that cannot await.
    pub fn apply(self, reader: &Caller) -> Result<()> {
        match locate(reader, &Target { task: None, ..self.task.target() })? {
            Named::Run(dir) => mark_read(reader, dir, &self.task),
            Named::Worker(dir) => {
                let task =
                    TaskRef { worker: Worker::open(&reader.home, dir)?, number: self.task.number };
                // The name may be a later worker's by now.
                if task.key() == self.task { task.mark_read(reader) } else { Ok(()) }
            }
        }
    }
}
