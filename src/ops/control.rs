//! Acts on a worker that exists: stops, closes, interrupts, steers and looks at it.

use std::time::Duration;

use tokio::time::timeout;

use super::caller::Caller;
use super::ceilings::Ceilings;
use super::dispatch::check_prompt;
use super::wait::{self, TaskRef, Until};
use crate::error::{Kind, Result};
use crate::model::decide::Change;
use crate::model::run_mark::RunMark;
use crate::model::state::State;
use crate::platform::process::{Force, ProcessHandle};
use crate::settings::Settings;
use crate::store::Worker;
use crate::supervisor::control::{self, Poke, Request};
use crate::supervisor::sweep;

/// A supervisor's own sweep takes less than this.
const WOUND_DOWN_WITHIN: Duration = Duration::from_secs(8);
const INTERRUPTED_WITHIN: Duration = Duration::from_secs(20);

/// Returns the tasks that it ended, once no process of the worker is left. `claim` hears of them beforehand.
pub async fn stop(worker: &Worker, mut claim: impl FnMut(&TaskRef)) -> Result<Vec<TaskRef>> {
    let open =
        |state: State| state.open.into_iter().map(|task| TaskRef { worker: worker.clone(), number: task.number });
    worker.state().into_iter().flat_map(open).for_each(|task| claim(&task));
    let stopped = wind_down(worker, Change::Stop).await;
    if stopped.is_err() {
        // Even a worker whose journal cannot be written can be ended.
        sweep_up(worker, u32::MAX).await;
    }
    Ok(open(stopped?).collect())
}

pub async fn close(worker: &Worker) -> Result<()> {
    wind_down(worker, Change::Close).await.map(drop)
}

/// Returns the state that it found.
async fn wind_down(worker: &Worker, change: Change) -> Result<State> {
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
    if let Some(supervisor) = supervisor {
        // A later `send` may have started another supervisor by now, so it is this process that is waited for.
        let exit = tokio::task::spawn_blocking(move || {
            if !supervisor.exits_within(WOUND_DOWN_WITHIN) {
                supervisor.end(Force::Kill);
                supervisor.exits_within(WOUND_DOWN_WITHIN);
            }
        });
        drop(exit.await);
    }
    sweep_up(worker, before.runs).await;
    Ok(before)
}

/// Ends what a killed supervisor has left behind.
async fn sweep_up(worker: &Worker, run: u32) {
    let mark = RunMark { worker: worker.spec.uid, run };
    drop(tokio::task::spawn_blocking(move || sweep::end_marked(mark)).await);
}

fn current_task(worker: &Worker) -> Result<u32> {
    let idle = || Kind::Conflict.error(format!("{} has no task running", worker.spec.name), "`send` gives it one");
    worker.state()?.open.front().map(|task| task.number).ok_or_else(idle)
}

/// Returns the task once it has ended, which may be by finishing first.
pub async fn interrupt(worker: &Worker, claim: impl FnOnce(&TaskRef)) -> Result<TaskRef> {
    let task = TaskRef { worker: worker.clone(), number: current_task(worker)? };
    claim(&task);
    ask(worker, &Request::Interrupt { task: task.number }).await?;
    let until = Until { any: false, settled: true, timeout: Some(INTERRUPTED_WITHIN) };
    if wait::wait(std::slice::from_ref(&task), until, |_| {}).await?.timed_out {
        return Err(Kind::Conflict.error(
            format!("{} has not ended its turn", worker.spec.name),
            "it may be in a dialog: see `screen`, or `stop` it",
        ));
    }
    Ok(task)
}

pub async fn steer(caller: &Caller, worker: &Worker, text: String) -> Result<TaskRef> {
    check_prompt(&text)?;
    require_its_access(caller, worker)?;
    let number = current_task(worker)?;
    ask(worker, &Request::Steer { task: number, text }).await?;
    Ok(TaskRef { worker: worker.clone(), number })
}

pub async fn screen(worker: &Worker) -> Result<String> {
    Ok(ask(worker, &Request::Screen { unlike: None }).await?.unwrap_or_default())
}

pub async fn keys(caller: &Caller, worker: &Worker, keys: Vec<String>) -> Result<()> {
    require_its_access(caller, worker)?;
    ask(worker, &Request::Keys { keys }).await.map(drop)
}

fn require_its_access(caller: &Caller, worker: &Worker) -> Result<()> {
    let (name, settings) = (&worker.spec.name, Settings::load(&caller.env)?);
    Ceilings { caller, settings: &settings, name }.require_access(worker.spec.access, &format!("directing {name}"))
}

async fn ask(worker: &Worker, request: &Request) -> control::Reply {
    let mut state = worker.state()?;
    if matches!(state.process, crate::model::state::Process::Starting { .. }) {
        state = timeout(INTERRUPTED_WITHIN, wait::claimed(worker)).await.unwrap_or(Ok(state))?;
    }
    if state.live().is_none() {
        let message = format!("{} is {}, and has no process", worker.spec.name, state.status());
        return Err(Kind::Conflict
            .error(message, format!("its history is in `logs`, and its files in {}", worker.dir.display())));
    }
    control::ask(&worker.socket()?, request).await
}
