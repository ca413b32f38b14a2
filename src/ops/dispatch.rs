//! Gives a worker a task, and starts its supervisor if it has none.

use std::path::PathBuf;
use std::time::Duration;

use super::caller::Caller;
use super::ceilings::Ceilings;
use super::resolve::Plan;
use super::wait::TaskRef;
use crate::adapters::Harness;
use crate::adapters::assets::Assets;
use crate::backend::{self, Launch};
use crate::error::{Kind, Result};
use crate::git::snapshot::Baseline;
use crate::git::worktree;
use crate::model::decide::Change;
use crate::model::state::{DownReason, Process, Status};
use crate::platform::env::Env;
use crate::platform::testing;
use crate::settings::Settings;
use crate::store::Worker;
use crate::supervisor::control::Poke;
use crate::supervisor::handover::{Handover, Offer};

pub const MAX_PROMPT_BYTES: usize = 1_000_000;
const WOUND_DOWN_WITHIN: Duration = Duration::from_secs(10);

pub fn check_prompt(prompt: &str) -> Result<()> {
    if prompt.trim().is_empty() {
        return Err(Kind::Usage.error("the task is empty", "say what the worker should do"));
    }
    if prompt.len() > MAX_PROMPT_BYTES {
        return Err(Kind::Usage
            .error("the task is over 1,000,000 bytes", "put the bulk in a file, and name the file in the task"));
    }
    Ok(())
}

/// If this fails, nothing of the worker is left.
pub async fn spawn(caller: &Caller, plan: Plan, prompt: &str) -> Result<TaskRef> {
    check_prompt(prompt)?;
    let tree = plan.spec.worktree.clone();
    let spawned = create_and_launch(caller, plan, prompt).await;
    if let (Err(_), Some(tree)) = (&spawned, tree) {
        drop(worktree::remove(&tree));
    }
    spawned
}

async fn create_and_launch(caller: &Caller, Plan { spec, contract, env, .. }: Plan, prompt: &str) -> Result<TaskRef> {
    let executable = Harness::of(&spec)?.locate(&spec.executable, &env)?;
    let assets = Assets::pin(&caller.home)?;
    if let Some(tree) = &spec.worktree {
        worktree::create(tree, &spec.cwd)?;
    }
    let worker = Worker::create(&caller.home, spec, |draft| {
        if contract.is_some() {
            Baseline::take(&draft.spec.cwd, &draft.baseline_dir())?;
        }
        let mut transaction = draft.begin()?;
        if let Some(contract) = contract {
            transaction.decide(Change::SetContract { contract, by: caller.describe(), reason: "spawn".into() })?;
        }
        transaction.dispatch(prompt, draft.spec.limits.max_time, None)?;
        transaction.commit().map(drop)
    })?;
    if let Err(error) = launch(&worker, &assets, Run { number: 1, after_crash: false, executable, env }).await {
        // Someone else has been told of the worker if they have stopped it or sent to it, and then it stays.
        if worker
            .record(Change::LaunchFailed { run: 1, message: error.message.clone() })
            .is_ok_and(|state| state.tasks == 1 && state.status() == Status::Exited)
        {
            Worker::delete_dir(&worker.dir)?;
        }
        return Err(error);
    }
    Ok(TaskRef { worker, number: 1 })
}

pub async fn send(caller: &Caller, worker: Worker, prompt: &str, max_time: Option<Duration>) -> Result<TaskRef> {
    check_prompt(prompt)?;
    let (spec, settings) = (worker.spec.clone(), Settings::load(&caller.env)?);
    let ceilings = Ceilings { caller, settings: &settings, name: &spec.name };
    let max_time = ceilings.max_time(max_time, spec.limits.max_time)?;
    ceilings.require_access(spec.access, &format!("sending to {}", spec.name))?;

    let mut transaction = worker.begin()?;
    if matches!(transaction.state.status(), Status::Stopped | Status::Exited) {
        // Counting the others takes their locks, which must not be done while holding this one.
        drop(transaction);
        ceilings.room_for_one_more()?;
        transaction = worker.begin()?;
    }
    if matches!(transaction.state.process, Process::WindingDown { then, .. } if then != DownReason::Closed) {
        drop(transaction);
        drop(tokio::time::timeout(WOUND_DOWN_WITHIN, worker.supervisor_gone()?).await);
        transaction = worker.begin()?;
    }
    let resume = match transaction.state.process {
        Process::Down { rest } if rest != DownReason::Closed => {
            Some(resumption(caller, &worker, transaction.state.runs + 1, rest)?)
        }
        _ => None,
    };
    let poke = transaction.state.live().map(|_| Poke::prepare(&worker)).transpose()?;
    let number = transaction.dispatch(prompt, max_time, None)?;
    transaction.commit()?;
    testing::pause("send.committed");
    drop(poke);

    if let Some((assets, run)) = resume {
        let run_number = run.number;
        if let Err(error) = launch(&worker, &assets, run).await {
            worker.record(Change::LaunchFailed { run: run_number, message: error.message.clone() })?;
            return Err(error);
        }
    }
    Ok(TaskRef { worker, number })
}

struct Run {
    number: u32,
    after_crash: bool,
    executable: PathBuf,
    env: Env,
}

/// Finds all that a new run needs, before its task is recorded.
fn resumption(caller: &Caller, worker: &Worker, number: u32, rest: DownReason) -> Result<(Assets, Run)> {
    let (spec, env) = (&worker.spec, caller.launch_env());
    if !spec.cwd.is_dir() {
        let message = format!("the directory of {} is gone: {}", spec.name, spec.cwd.display());
        return Err(Kind::NotFound.error(message, "restore it, or `spawn` a new worker"));
    }
    backend::resolve(spec.backend, &env)?;
    Harness::of(spec)?.check(spec, &env)?;
    let executable = Harness::of(spec)?.locate(&spec.executable, &env)?;
    Ok((Assets::pin(&worker.home)?, Run { number, after_crash: rest == DownReason::Exited, executable, env }))
}

async fn launch(worker: &Worker, assets: &Assets, Run { number, after_crash, executable, env }: Run) -> Result<()> {
    testing::pause("launch.before");
    let offer = Offer::new(&worker.home)?;
    let (home, exe) = (&worker.home, assets.exe());
    let _kept_until_claimed =
        backend::start(&Launch { home, spec: &worker.spec, env: &env, exe: &exe, socket: &offer.socket }).await?;
    offer
        .hand_over(&Handover {
            home: home.root().into(),
            worker_dir: worker.dir.clone(),
            run: number,
            after_crash,
            executable,
            env,
        })
        .await
}
