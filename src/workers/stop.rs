//! Stops and closes workers, which ends their launches.

use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::caller::Caller;
use super::hosts::HostRequest;
use super::hosts::client::HostClient;
use super::{Context, Request, Update};
use crate::error::Result;
use crate::model::decide::WorkerChange;
use crate::model::ids::TaskKey;
use crate::model::launch_mark::LaunchMark;
use crate::model::process::SupervisorState;
use crate::model::report::WorkerReport;
use crate::model::state::WorkerState;
use crate::platform::process::{Force, ProcessHandle};
use crate::settings::Settings;
use crate::store::{Transaction, Worker};
use crate::supervisor::control::Poke;
use crate::supervisor::sweep;

/// How long a supervisor has to exit before it is killed. Its own sweep takes less than this.
const WOUND_DOWN_WITHIN: Duration = Duration::from_secs(8);

/// A worker after `stop`.
#[derive(Serialize, Deserialize)]
pub struct Stopped {
    pub worker: WorkerReport,
    /// The tasks that were ended by it.
    pub ended: Vec<TaskKey>,
}

/// Stops the active tasks of a parent that is quitting, unless the settings say otherwise. Their
/// results stay unread, so that it hears of them when it is resumed.
#[derive(Serialize, Deserialize)]
pub struct ParentQuits {}

impl Request for ParentQuits {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        if Settings::load(&cx.caller.env)?.stop_tasks_on_quit {
            let workers = cx.caller.home.workers(Some(&cx.caller.session))?.into_iter().flatten();
            let is_active =
                |worker: &Worker| worker.state().is_ok_and(|state| !state.open.is_empty());
            // A plan is meant to go on unattended.
            let active: Vec<_> =
                workers.filter(|worker| worker.spec.plan.is_none() && is_active(worker)).collect();
            join_all(active.iter().map(|worker| stop(cx, worker))).await;
        }
        Ok(())
    }
}

/// Ends an idle worker for good.
pub async fn close(caller: &Caller, worker: &Worker) -> Result<()> {
    match HostClient::of(caller, worker)? {
        None => begin(worker, WorkerChange::Close)?.finish(worker).await,
        Some(_) if worker.state()?.is_closed_and_down() => {}
        Some(host) => {
            let closed: Vec<Result<WorkerReport>> = host
                .call(None, HostRequest::Close { workers: [worker.spec.target_on_host()] })
                .await?;
            closed.into_iter().try_for_each(|closed| closed.map(drop))?;
        }
    }
    Ok(())
}

async fn stop_on_host(host: &HostClient<'_>, worker: &Worker) -> Result<Stopped> {
    let mut ended = Vec::new();
    if !worker.state()?.is_closed_and_down() {
        let stop = HostRequest::Stop { workers: [worker.spec.target_on_host()] };
        for stopped in host.call::<Vec<Result<Stopped>>>(Some(uuid::Uuid::new_v4()), stop).await? {
            ended.extend(stopped?.ended.iter().map(|task| worker.spec.task_key(task.number)));
        }
    }
    Ok(Stopped { worker: worker.status(&worker.state()?), ended })
}

/// Ends a worker's open tasks, and returns once none of its processes is left.
pub async fn stop(cx: &Context<'_>, worker: &Worker) -> Result<Stopped> {
    let open_tasks = |state: &WorkerState| {
        state.open.iter().map(|task| worker.spec.task_key(task.number)).collect::<Vec<_>>()
    };
    for task in worker.state().iter().flat_map(open_tasks) {
        cx.tell(Update::Expect(task))?;
    }
    if let Some(host) = HostClient::of(cx.caller, worker)? {
        return stop_on_host(&host, worker).await;
    }
    let ending = match begin(worker, WorkerChange::Stop) {
        Ok(ending) => ending,
        Err(error) => {
            // Even a worker whose journal cannot be written can be ended.
            sweep_up(worker, u32::MAX).await;
            return Err(error);
        }
    };
    let ended = open_tasks(&ending.before);
    ending.finish(worker).await;
    Ok(Stopped { worker: worker.status(&worker.state()?), ended })
}

/// A launch whose end has been recorded, and whose processes may still be running.
pub struct WindingDown {
    before: WorkerState,
    supervisor: Option<ProcessHandle>,
}

/// Records the change, and tells the supervisor.
pub fn begin(worker: &Worker, change: WorkerChange) -> Result<WindingDown> {
    let mut transaction = worker.begin()?;
    let before = transaction.state.clone();
    // Taken while the supervisor is known to hold its lock, so the pid is its own.
    let supervisor = before.supervisor_pid().and_then(|pid| ProcessHandle::open(pid).ok());
    transaction.decide(change)?;
    let poke = before.live().map(|_| Poke::prepare(worker));
    transaction.commit()?;
    if let (Some(Err(_)), Some(supervisor)) = (poke, &supervisor) {
        supervisor.end(Force::Ask);
    }
    Ok(WindingDown { before, supervisor })
}

impl WindingDown {
    /// Waits for the supervisor to exit, kills it if it does not, and ends whatever it left
    /// running.
    pub async fn finish(self, worker: &Worker) {
        if let Some(supervisor) = self.supervisor {
            // A later `send` may have started another supervisor by now, so it is this process that
            // is waited for.
            let exit = spawn_blocking(move || {
                if !supervisor.exits_within(WOUND_DOWN_WITHIN) {
                    supervisor.end(Force::Kill);
                    supervisor.exits_within(WOUND_DOWN_WITHIN);
                }
            });
            drop(exit.await);
        }
        sweep_up(worker, self.before.launches).await;
    }
}

/// Ends what a killed supervisor has left behind.
async fn sweep_up(worker: &Worker, launch: u32) {
    let mark = LaunchMark { worker: worker.spec.uid, launch };
    let made = worker.spec.created;
    drop(spawn_blocking(move || sweep::end_marked(mark, made)).await);
}

/// Locks the worker, after a launch that is winding down has had the time to finish.
pub(super) async fn begin_once_down(worker: &Worker) -> Result<Transaction<'_>> {
    let transaction = worker.begin()?;
    if !matches!(transaction.state.process, SupervisorState::WindingDown { .. }) {
        return Ok(transaction);
    }
    drop(transaction);
    drop(tokio::time::timeout(WOUND_DOWN_WITHIN, worker.supervisor_gone()?).await);
    worker.begin()
}
