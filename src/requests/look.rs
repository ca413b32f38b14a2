//! Reads how workers and runs stand, and what they have done.

use serde::{Deserialize, Serialize};

use super::name::{Named, Scope, find};
use crate::error::{Error, Kind, Result};
use crate::git::history::DiffOptions;
use crate::model::ids::Target;
use crate::model::report::{TaskReport, WorkerReport};
use crate::plans::report::RunReport;
use crate::plans::store::Run;
use crate::plans::verbs::look;
use crate::record::focus::{Elsewhere, Focus, Selection};
use crate::store::Worker;
use crate::workers::task::TaskRef;
use crate::workers::{Context, Request, Update, history};

/// Tells the present state of the workers and runs in a scope. That of one run has its workers.
#[derive(Serialize, Deserialize)]
pub struct Status(pub Scope);

/// Workers and runs, and the errors of those that cannot be read.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub workers: Vec<WorkerReport>,
    pub plans: Vec<RunReport>,
    pub errors: Vec<Error>,
    /// The work that [`Scope::Here`] leaves out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elsewhere: Vec<Elsewhere>,
}

impl Request for Status {
    type Reply = Listing;

    async fn run(self, cx: &Context<'_>) -> Result<Listing> {
        let status = |worker: Worker| Ok(worker.status(&worker.state()?));
        let mut listing = Listing::default();
        let home = &cx.caller.home;
        let of_sessions =
            |session| Result::Ok((Run::select(home, session, |_| true)?, home.workers(session)?));
        let (runs, workers) = match self.0 {
            Scope::Of(target) => {
                match find(cx.caller, &target)? {
                    Named::Worker(worker) => listing.workers.push(status(worker)?),
                    Named::Run(run) => {
                        listing.workers.extend(run.workers()?.into_iter().flat_map(status));
                        listing.plans.push(run.report());
                    }
                }
                return Ok(listing);
            }
            Scope::Here => {
                let Selection { workers, runs, elsewhere } =
                    Focus::of(cx.caller).select(cx.caller)?;
                listing.elsewhere = elsewhere;
                let runs = runs.into_iter().map(|(dir, _)| Run::open(home, dir));
                (runs.collect(), workers.into_iter().map(|(_, worker)| worker).collect())
            }
            Scope::Session => of_sessions(Some(&cx.caller.session))?,
            Scope::Everything => of_sessions(None)?,
        };
        for worker in workers {
            listing
                .errors
                .extend(worker.and_then(status).map(|report| listing.workers.push(report)).err());
        }
        for run in runs {
            listing.errors.extend(run.map(|run| listing.plans.push(run.report())).err());
        }
        Ok(listing)
    }
}

/// Returns a task's or a run's result, or that it is still open.
#[derive(Serialize, Deserialize)]
pub struct GetResult {
    pub target: Target,
}

impl Request for GetResult {
    type Reply = Named<TaskReport, RunReport>;

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        match find(cx.caller, &self.target)? {
            Named::Worker(worker) => {
                let task = TaskRef::of(worker, self.target.task)?;
                cx.tell(Update::Expect(task.key()))?;
                task.report().map(Named::Worker)
            }
            Named::Run(run) => {
                cx.tell(Update::Expect(run.key())).map(|()| Named::Run(run.report()))
            }
        }
    }
}

/// Tells all that has happened to a worker or in a run, as updates. With `follow`, it goes on until
/// that is removed.
#[derive(Serialize, Deserialize)]
pub struct Logs {
    pub worker: Target,
    pub follow: bool,
}

impl Request for Logs {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        match find(cx.caller, &self.worker)? {
            Named::Worker(worker) => history::logs(cx, worker, self.follow).await,
            Named::Run(run) => look::logs(cx, run.dir, self.follow).await,
        }
    }
}

/// Shows all that a worker or a run has changed, committed or not.
#[derive(Serialize, Deserialize)]
pub struct Diff {
    pub worker: Target,
    /// For a run: only the changes of the step with this number.
    pub step: Option<usize>,
    #[serde(flatten)]
    pub options: DiffOptions,
}

impl Request for Diff {
    /// As git prints it, which need not be UTF-8.
    type Reply = Vec<u8>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<u8>> {
        match find(cx.caller, self.worker.whole_worker()?)? {
            Named::Worker(worker) if self.step.is_some() => Err(Kind::Usage.error(
                format!("{} is a worker, and has no steps", worker.spec.name),
                "leave `--step` out",
            )),
            Named::Worker(worker) => look::diff_of_worker(cx, worker, &self.options),
            Named::Run(run) => look::diff(cx, &run, self.step, &self.options),
        }
    }
}
