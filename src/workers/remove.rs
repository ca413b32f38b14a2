//! Deletes ended workers, and never a result or a change that nobody has taken.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::hosts::pair;
use super::hosts::remote_worker::{self, DismissOptions};
use super::{Context, Update, envelope, stop, teardown};
use crate::adapters::assets::Assets;
use crate::error::{Kind, Result};
use crate::git::{RepoPrograms, worktree};
use crate::model::process::{DownReason, SupervisorState};
use crate::model::spec::Worktree;
use crate::model::state::WorkerState;
use crate::store::{Transaction, Worker, decisions, files};

/// Deletes the worker in `dir`, with its worktree and branch. With `force`, it does so even with an
/// unread result, unmerged work or a damaged journal.
pub async fn remove_at(cx: &Context<'_>, dir: PathBuf, force: bool) -> Result<()> {
    let programs = cx.caller.repo_programs()?;
    let worker = match Worker::open(&cx.caller.home, dir.clone()) {
        Err(error) if force && matches!(error.kind, Kind::State | Kind::NotFound) => {
            return Worker::delete_dir(&dir);
        }
        opened => opened?,
    };
    release_on_host(cx, &worker, force).await?;
    if let Some(tree) = teardown_due(&worker)? {
        match stop::begin_once_down(&worker).await {
            Err(error) if force && error.kind == Kind::State => drop(stop::stop(cx, &worker).await),
            locked => require_removable(&worker, &locked?.state, force, programs)?,
        }
        teardown::run(cx, tree)?;
    }
    match stop::begin_once_down(&worker).await {
        Err(error) if force && error.kind == Kind::State => {
            // It cannot record the stop, but its processes are ended.
            drop(stop::stop(cx, &worker).await);
            delete(&worker, programs)
        }
        locked => remove(&worker, &locked?, force, programs),
    }?;
    remove_clean_checkout(cx, &worker)
}

/// What became of the runs and workers that were old enough.
#[derive(Default, Serialize, Deserialize)]
pub struct Pruned {
    pub removed: Vec<String>,
    /// The reason why each stays.
    pub kept: Vec<String>,
}

impl Pruned {
    /// Notes what came of one removal: the name of what went, nothing if it was too new, or why it
    /// stays.
    pub fn add(&mut self, removal: Result<Option<String>>) {
        match removal {
            Ok(name) => self.removed.extend(name),
            Err(error) => self.kept.push(error.message),
        }
    }
}

/// Deletes the workers that have been unchanged for this long, and the litter of the state
/// directory.
pub async fn prune(cx: &Context<'_>, older_than: Duration, pruned: &mut Pruned) -> Result<()> {
    let home = &cx.caller.home;
    let programs = cx.caller.repo_programs()?;
    let is_new = |locked: &Transaction<'_>| {
        SystemTime::now().duration_since(locked.changed).unwrap_or_default() < older_than
    };
    let remove_if_old = async |worker: Result<Worker>| {
        let worker = worker?;
        // A run's workers are its history, and go only with it.
        if worker
            .spec
            .plan
            .as_ref()
            .is_some_and(|run| home.run_dir(&worker.spec.session, run).exists())
        {
            return Ok(None);
        }
        let mut locked = worker.begin()?;
        if is_new(&locked) {
            return Ok(None);
        }
        if worker.spec.remote.is_some() {
            drop(locked);
            release_on_host(cx, &worker, false).await?;
            locked = worker.begin()?;
        }
        if let Some(tree) = teardown_due(&worker)? {
            require_removable(&worker, &locked.state, false, programs)?;
            drop(locked);
            teardown::run(cx, tree)?;
            locked = worker.begin()?;
        }
        remove(&worker, &locked, false, programs)?;
        drop(locked);
        remove_clean_checkout(cx, &worker).map(|()| Some(worker.spec.full_name()))
    };
    for worker in home.workers((!cx.caller.is_person).then_some(&cx.caller.session))? {
        pruned.add(remove_if_old(worker).await);
    }
    for session in files::list(&home.sessions_dir())? {
        remove_litter(&session);
    }
    envelope::prune_receipts(home)?;
    decisions::prune(home)?;
    Assets::prune(home)
}

/// For a mirror, which can then be removed as any worker. It refuses what that would.
pub(super) async fn release_on_host(cx: &Context<'_>, worker: &Worker, force: bool) -> Result<()> {
    // A mirror that cannot be read can only be deleted here.
    let Some(state) = worker.spec.remote.as_ref().and_then(|_| worker.state().ok()) else {
        return Ok(());
    };
    worker.require_unreserved()?;
    if worker.spec.worktree.as_ref().is_some_and(|tree| tree.teardown.is_some()) {
        teardown::require_access(cx, worker.spec.access.of_commands())?;
    }
    if !force {
        remote_worker::recall_work(cx.caller, worker)?;
        require_nothing_lost(worker, &state, cx.caller.repo_programs()?)?;
    }
    let note = remote_worker::dismiss(
        cx.caller,
        worker,
        DismissOptions { even_if_unreachable: force, ..DismissOptions::default() },
    )
    .await?;
    note.map_or(Ok(()), |note| cx.tell(Update::Note(note)))
}

/// The lock is held throughout, so no `send` can slip in.
fn remove(
    worker: &Worker,
    locked: &Transaction<'_>,
    force: bool,
    programs: RepoPrograms,
) -> Result<()> {
    require_removable(worker, &locked.state, force, programs)
        .and_then(|()| delete(worker, programs))
}

pub(super) fn remove_clean_checkout(cx: &Context<'_>, removed: &Worker) -> Result<()> {
    removed.spec.worktree.iter().try_for_each(|tree| teardown::remove_clean_checkout(cx, tree))
}

/// Returns the worker's worktree, if that has a teardown still to run.
fn teardown_due(worker: &Worker) -> Result<Option<&Worktree>> {
    let Some(tree) = &worker.spec.worktree else { return Ok(None) };
    Ok(teardown::is_due(tree)?.then_some(tree))
}

fn require_removable(
    worker: &Worker,
    state: &WorkerState,
    force: bool,
    programs: RepoPrograms,
) -> Result<()> {
    let name = &worker.spec.name;
    if !matches!(state.process, SupervisorState::Down { rest } if rest != DownReason::Parked) {
        return Err(Kind::Conflict
            .error(format!("{name} is {}", state.status()), "`close` or `stop` it first"));
    }
    worker.require_unreserved()?;
    if force { Ok(()) } else { require_nothing_lost(worker, state, programs) }
}

fn require_nothing_lost(
    worker: &Worker,
    state: &WorkerState,
    programs: RepoPrograms,
) -> Result<()> {
    let name = &worker.spec.name;
    if let Some(task) = state.unread_tasks().next().map(|number| worker.spec.task_id(number)) {
        let remedy = format!("read it with `result {task}`, or use `rm --force`");
        return Err(Kind::Conflict.error(format!("the result of {task} is unread"), remedy));
    }
    if let Some(work) = unmerged_work(worker, state, programs)? {
        let remedy = format!("`merge {name}`, or use `rm --force`");
        return Err(Kind::Conflict.error(format!("the worktree of {name} has {work}"), remedy));
    }
    Ok(())
}

pub(super) fn unmerged_work(
    worker: &Worker,
    state: &WorkerState,
    programs: RepoPrograms,
) -> Result<Option<String>> {
    let merged = state
        .checkout
        .as_ref()
        .and_then(|checkout| checkout.merged.as_ref())
        .map(|merge| [&merge.commit, &merge.result]);
    let Some(tree) = &worker.spec.worktree else { return Ok(None) };
    Ok(pair::stranded(worker).or(worktree::unmerged(
        tree,
        &worker.baseline_dir(),
        merged,
        programs,
    )?))
}

pub fn delete(worker: &Worker, programs: RepoPrograms) -> Result<()> {
    if let Some(tree) = &worker.spec.worktree {
        worktree::remove(tree, programs)?;
    }
    for extension in ["sock", "server"] {
        std::fs::remove_file(worker.home.socket(worker.spec.uid, extension)?).ok();
    }
    std::fs::remove_dir_all(worker.socket_dir()?).ok();
    Worker::delete_dir(&worker.dir)
}

/// What a killed `spawn` or `rm` left, and the directory of a session that has no workers and no
/// parent.
fn remove_litter(session: &Path) {
    let entries =
        std::fs::read_dir(session).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in entries.filter(|path| files::file_name(path).starts_with('.')) {
        if files::age(&path) > Duration::from_hours(1) {
            Worker::delete_dir(&path).ok();
        }
    }
    if let Ok(dir) = crate::platform::fs::lock_path_of_dir(session).and_then(std::fs::File::open)
        && dir.try_lock().is_ok()
    {
        std::fs::remove_dir(session).ok();
    }
}
