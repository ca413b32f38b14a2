//! Makes a worker, and gives it its first task.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::ceilings::Ceilings;
use super::diff::has_files_here;
use super::hosts::remote_worker;
use super::launch::Launcher;
use super::resolve::{NewWorker, resolve};
use super::send::check_prompt;
use super::task::TaskRef;
use super::{Context, Request, Update, one_shot, remove};
use crate::adapters::Harness;
use crate::error::{Error, Result};
use crate::git::baseline::Baseline;
use crate::git::{RepoPrograms, worktree};
use crate::model::decide::WorkerChange;
use crate::model::ids::Name;
use crate::model::options::Access;
use crate::model::report::TaskReport;
use crate::model::state::WorkerStatus;
use crate::model::task_options::TaskOptions;
use crate::platform::testing;
use crate::settings::Settings;
use crate::settings::options::{Terms, WorkerOptions};
use crate::store::{Worker, files};

/// The options and the contract that a new worker is asked to have.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerConfig {
    pub options: WorkerOptions,
    pub terms: Terms,
}

impl WorkerConfig {
    /// Returns the task that the options imply, for a worker that is given none.
    pub fn implied_task(&self) -> Option<&'static str> {
        self.options.diff_of.as_ref().map(|_| "Review this diff.")
    }
}

/// Makes a worker, and queues its first task. If this fails, nothing of the worker is left, unless
/// someone has begun to use it.
#[derive(Serialize, Deserialize)]
pub struct Spawn {
    pub name: Name,
    /// The harness. With `None`, the role chooses.
    pub harness: Option<Harness>,
    #[serde(flatten)]
    pub wanted: WorkerConfig,
    pub prompt: String,
}

/// A new worker's first task, and what was settled for the worker.
#[derive(Serialize, Deserialize)]
pub struct Spawned {
    pub task: TaskReport,
    pub cwd: PathBuf,
    pub access: Access,
}

impl Request for Spawn {
    type Reply = Spawned;

    async fn run(self, cx: &Context<'_>) -> Result<Spawned> {
        let task = match made_by_earlier_attempt(cx, &self.name) {
            Some(worker) => TaskRef { worker, number: 1 },
            None => {
                let uid = cx.attempt.map_or_else(uuid::Uuid::new_v4, |attempt| attempt.id);
                let new = resolve(cx.caller, uid, self.name, self.harness, &self.wanted)?;
                require_room(cx.caller, std::slice::from_ref(&new))?;
                check_prompt(&self.prompt)?;
                start(cx.caller, new, &self.prompt, &mut |note| cx.tell(Update::Note(note))).await?
            }
        };
        let spec = &task.worker.spec;
        let cwd = if spec.remote.is_some() {
            task.worker.status(&task.worker.state()?).cwd
        } else {
            spec.cwd.clone()
        };
        Ok(Spawned { task: task.report_queued(), cwd, access: spec.access })
    }
}

/// Refuses what [`Spawn`] would, or with no name what `OneShot` would, and does nothing. It spares
/// a person from typing a task in vain.
#[derive(Serialize, Deserialize)]
pub struct ValidateSpawn {
    pub name: Option<Name>,
    pub harnesses: Vec<Harness>,
    #[serde(flatten)]
    pub wanted: WorkerConfig,
}

impl Request for ValidateSpawn {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        match self.name {
            Some(name) => {
                let harness = self.harnesses.first().copied();
                require_room(
                    cx.caller,
                    &[resolve(cx.caller, uuid::Uuid::new_v4(), name, harness, &self.wanted)?],
                )
            }
            None => one_shot::resolve_all(cx.caller, &self.harnesses, &self.wanted).map(drop),
        }
    }
}

/// Refuses new workers that would pass the ceiling on live ones, before anything of them is made.
pub(super) fn require_room(caller: &Caller, workers: &[NewWorker]) -> Result<()> {
    let (Some(first), settings) = (workers.first(), Settings::load(&caller.env)?) else {
        return Ok(());
    };
    Ceilings { caller, settings: &settings, name: &first.spec.name }
        .require_room(&caller.session, workers.len())
}

fn made_by_earlier_attempt(cx: &Context<'_>, name: &Name) -> Option<Worker> {
    let id = cx.attempt?.id;
    let Caller { home, session, .. } = cx.caller;
    Worker::open(home, home.worker_dir(session, name)).ok().filter(|worker| worker.spec.uid == id)
}

/// Makes a resolved worker and launches it, here or on its host. `tell` gets what the caller should
/// know of the worker.
pub async fn start(
    caller: &Caller,
    new: NewWorker,
    prompt: &str,
    tell: &mut impl FnMut(String) -> Result<()>,
) -> Result<TaskRef> {
    new.notes.iter().cloned().try_for_each(&mut *tell)?;
    testing::pause("spawn.resolved");
    for decision in &new.decisions {
        caller.note(Some(&new.spec.name), decision.rule, &decision.subject, &decision.verdict);
    }
    if let Some(remote) = new.spec.remote.clone() {
        return Ok(TaskRef {
            worker: remote_worker::start(caller, new, &remote, prompt, tell).await?,
            number: 1,
        });
    }
    let programs = RepoPrograms::for_caller(new.spec.caller_is_limited);
    let launcher = Launcher::prepare(&caller.home, &new.spec, caller.launch_env())?;
    let worker = make(caller, new, prompt, tell, |_| Ok(()))?;

    let launched = match files::sync(&caller.home.session_dir(&caller.session)) {
        Ok(()) => launcher.launch(&worker, 1, false).await,
        Err(error) => Err(error),
    };
    match launched {
        Ok(()) => Ok(TaskRef { worker, number: 1 }),
        Err(error) => {
            // If this fails too, the worker stays, and `status` shows it.
            drop(withdraw(&worker, &error, programs));
            Err(error)
        }
    }
}

/// Makes the worktree, and the worker with its task queued. `fill` adds to the worker's directory
/// before it appears.
pub(super) fn make(
    caller: &Caller,
    new: NewWorker,
    prompt: &str,
    tell: &mut impl FnMut(String) -> Result<()>,
    fill: impl FnOnce(&Worker) -> Result<()>,
) -> Result<Worker> {
    let programs = RepoPrograms::for_caller(new.spec.caller_is_limited);
    let tree = new.spec.worktree.clone();
    let is_detached = new.spec.access == Access::Confined && new.spec.remote.is_none();
    let given = tree
        .as_ref()
        .map(|tree| worktree::create(tree, &new.spec.cwd, is_detached, programs))
        .transpose()?;
    let mut given = given.unwrap_or_default();
    if let Some(remote) = new.spec.remote.as_ref().filter(|_| !given.copied.is_empty()) {
        given.notes.push(format!(
            "the files that `.worktreeinclude` names are not sent to {}",
            remote.host
        ));
    }
    // Until the worker exists, nobody else knows of its worktree.
    given
        .all_notes()
        .into_iter()
        .try_for_each(tell)
        .and_then(|()| create(caller, new, prompt, &given.copied, fill))
        .inspect_err(|_| drop(tree.map(|tree| worktree::remove(&tree, programs))))
}

fn create(
    caller: &Caller,
    NewWorker { spec, contract, diff, .. }: NewWorker,
    prompt: &str,
    copied: &[PathBuf],
    fill: impl FnOnce(&Worker) -> Result<()>,
) -> Result<Worker> {
    let programs = RepoPrograms::for_caller(spec.caller_is_limited);
    let dir = caller.home.worker_dir(&spec.session, &spec.name);
    let settings = Settings::load(&caller.env)?;
    let mut admission = None;
    Worker::create(&caller.home, spec, |draft| {
        fill(draft)?;
        if contract.is_some() && draft.spec.borrowed.is_none() && has_files_here(draft) {
            Baseline::withhold(&draft.baseline_dir(), copied)?;
            Baseline::take(&draft.spec.cwd, &draft.baseline_dir(), programs)?;
        }
        let mut transaction = draft.begin()?;
        if let Some(contract) = contract {
            transaction.decide(WorkerChange::SetContract {
                contract,
                by: caller.describe(),
                reason: "spawn".into(),
            })?;
        }
        let attachment = diff.map(|diff| diff.attach(&draft.dir, &dir)).transpose()?;
        let options = TaskOptions { attachment, ..TaskOptions::default() };
        transaction.dispatch(prompt, draft.spec.limits.max_time, &options, None)?;
        if let Some(remote) = &draft.spec.remote {
            transaction.entrust(remote.host.clone())?;
        }
        transaction.commit()?;
        admission = Some(
            Ceilings { caller, settings: &settings, name: &draft.spec.name }
                .admit(&caller.session)?,
        );
        Ok(())
    })
}

/// Takes back a worker whose first launch failed. It stays if anyone has stopped it, sent to it or
/// worked in its worktree. The lock is held throughout, so nobody can begin to.
fn withdraw(worker: &Worker, error: &Error, programs: RepoPrograms) -> Result<()> {
    let mut transaction = worker.begin()?;
    transaction.decide(WorkerChange::LaunchFailed { launch: 1, message: error.message.clone() })?;
    let is_untouched =
        transaction.state.tasks == 1 && transaction.state.status() == WorkerStatus::Exited;
    if is_untouched
        && remove::unmerged_work(worker, &transaction.state, programs)
            .is_ok_and(|work| work.is_none())
    {
        return remove::delete(worker, programs);
    }
    transaction.commit().map(drop)
}
