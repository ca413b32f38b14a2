//! Gives workers and runs more to do, and ends them.

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::name::{Named, find, locate};
use crate::error::{Kind, Result};
use crate::model::contract::Contract;
use crate::model::ids::{Name, Target};
use crate::model::report::{TaskReport, WorkerReport};
use crate::plans::report::RunReport;
use crate::plans::store::{Run, Summary};
use crate::plans::verbs::{control, direct};
use crate::store::Worker;
use crate::tickets::frame::frame_of;
use crate::workers::amend::Amendment;
use crate::workers::send::SendTask;
use crate::workers::stop::{self, Stopped};
use crate::workers::{Context, Request};

/// Gives a worker another task, or a run a decision, which resumes it if it is parked.
#[derive(Serialize, Deserialize)]
pub struct Send {
    #[serde(flatten)]
    pub task: SendTask,
    /// For a run, whether the plan that follows from this is approved without being shown.
    #[serde(default)]
    pub approves: bool,
}

impl From<SendTask> for Send {
    fn from(task: SendTask) -> Self {
        Self { task, approves: false }
    }
}

impl Request for Send {
    type Reply = Named<TaskReport, RunReport>;

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        let Self { task, approves } = self;
        match find(cx.caller, task.worker.whole_worker()?)? {
            Named::Run(_)
                if task.max_time.is_some()
                    || task.max_budget_usd.is_some()
                    || task.schema.is_some() =>
            {
                Err(Kind::Usage.error(
                    "`--max-time`, `--max-budget-usd` and `--schema` are for one task, and this is \
                     a run",
                    "to change a run's options, give them to `plan run`",
                ))
            }
            Named::Run(run) => {
                cx.require_first_attempt()?;
                direct::advise(cx.caller, run, task.prompt, approves).await.map(Named::Run)
            }
            Named::Worker(worker) => {
                if let Some(plan) = &worker.spec.plan {
                    let cause =
                        format!("{} works for a plan, which gives it its tasks", worker.spec.name);
                    let remedy = format!("use `send {plan}`");
                    return Err(Kind::Conflict.error(cause, remedy));
                }
                task.send_to(cx, worker).await.map(Named::Worker)
            }
        }
    }
}

/// Ends runs and workers' open tasks, and returns once none of their processes is left. Each can be
/// resumed.
#[derive(Serialize, Deserialize)]
pub struct Stop {
    /// The workers and runs to stop, or `None` for all of the session's.
    pub workers: Option<Vec<Target>>,
    /// Whether a run is only asked to stop after its current step or fix. No worker is stopped
    /// then.
    #[serde(default)]
    pub after_step: bool,
}

impl Stop {
    /// Returns the request that stops these at once.
    pub fn now(workers: Vec<Target>) -> Self {
        Self { workers: Some(workers), after_step: false }
    }
}

impl Request for Stop {
    /// The runs come first.
    type Reply = Vec<Result<Named<Stopped, RunReport>>>;

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        let (home, session) = (&cx.caller.home, Some(&cx.caller.session));
        let (mut runs, mut workers) = (Vec::new(), Vec::new());
        for target in self.workers.iter().flatten() {
            match target.whole_worker().and_then(|target| find(cx.caller, target)) {
                Ok(Named::Run(run)) => runs.push(Ok(run)),
                Ok(Named::Worker(worker)) if self.after_step => {
                    let cause = format!("{} is a worker, and has no steps", worker.spec.name);
                    workers.push(Err(Kind::Usage.error(cause, "leave `--after-step` out")));
                }
                Ok(Named::Worker(worker)) => workers.push(Ok(worker)),
                Err(error) => workers.push(Err(error)),
            }
        }
        if self.workers.is_none() {
            runs = Run::select(home, session, |run: &Summary| run.is_going() || run.is_watched)?;
        }
        let mut going_on = Vec::new();
        for mut run in std::mem::take(&mut runs) {
            match run
                .as_mut()
                .ok()
                .filter(|_| self.after_step)
                .map(|run| (control::stop_after_step(run), run.report()))
            {
                None | Some((Ok(false), _)) => runs.push(run),
                Some((asked, report)) => going_on.push(asked.map(|_| report)),
            }
        }
        // Runs first: one that loses its worker would end by itself.
        let runs = control::stop(cx, runs, frame_of)
            .await
            .into_iter()
            .chain(going_on)
            .map(|run| run.map(Named::Run));
        if self.workers.is_none() && !self.after_step {
            let is_done_with = |worker: &Worker| {
                worker.spec.plan.is_some()
                    && worker.state().is_ok_and(|state| {
                        state.supervisor_pid().is_none() && state.open.is_empty()
                    })
            };
            workers = home.workers(session)?;
            workers.retain(|worker| !worker.as_ref().is_ok_and(is_done_with));
        }
        let workers = workers
            .into_iter()
            .map(async |worker| stop::stop(cx, &worker?).await.map(Named::Worker));
        Ok(runs.chain(join_all(workers).await).collect())
    }
}

/// Ends idle workers for good. A run closes its own, and is left as it is.
#[derive(Serialize, Deserialize)]
pub struct Close {
    pub workers: Vec<Target>,
}

impl Request for Close {
    type Reply = Vec<Result<Named<WorkerReport, Name>>>;

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        let close = async |target: &Target| {
            let Named::Worker(dir) = locate(cx.caller, target.whole_worker()?)? else {
                return Ok(Named::Run(target.worker.clone()));
            };
            let worker = Worker::open(&cx.caller.home, dir)?;
            stop::close(cx.caller, &worker).await?;
            Ok(Named::Worker(worker.status(&worker.state()?)))
        };
        Ok(join_all(self.workers.iter().map(&close)).await)
    }
}

/// Changes a worker's contract, or a run's.
#[derive(Serialize, Deserialize)]
pub struct Amend(pub Amendment);

impl Request for Amend {
    type Reply = Contract;

    async fn run(self, cx: &Context<'_>) -> Result<Contract> {
        match find(cx.caller, self.0.worker.whole_worker()?)? {
            Named::Worker(worker) => self.0.apply(cx, worker).await,
            Named::Run(run) => direct::amend(cx, run, self.0, frame_of).await,
        }
    }
}
