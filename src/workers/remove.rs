//! Deletes ended workers, and never a result or a change that nobody has taken.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::hosts::pair;
use super::hosts::remote_worker::{self, DismissOptions};
use super::prune::{Footprint, Pruning};
use super::{Context, Update, envelope, stop, teardown};
use crate::adapters::assets::Assets;
use crate::error::{Error, Kind, Result};
use crate::git::{RepoPrograms, worktree};
use crate::model::ids::Name;
use crate::model::process::{DownReason, SupervisorState};
use crate::model::spec::{Spec, Worktree};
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

/// Deletes the workers that have been unchanged for this long, and the litter of the state
/// directory.
pub async fn prune(cx: &Context<'_>, older_than: Duration, pruning: &mut Pruning) -> Result<()> {
    let home = &cx.caller.home;
    for worker in home.workers((!cx.caller.is_person).then_some(&cx.caller.session))? {
        let removal = async { prune_one(cx, worker?, older_than, pruning).await }.await;
        pruning.note(removal);
    }
    if !pruning.is_dry_run() {
        for session in files::list(&home.sessions_dir())? {
            remove_litter(&session);
        }
        envelope::prune_receipts(home)?;
        decisions::prune(home)?;
    }
    Assets::prune(home, pruning.is_dry_run()).map(|bytes| pruning.add_freed(bytes))
}

async fn prune_one(
    cx: &Context<'_>,
    worker: Worker,
    older_than: Duration,
    pruning: &mut Pruning,
) -> Result<()> {
    // A run's workers are its history, and go only with it.
    let Spec { plan, session, .. } = &*worker.spec;
    if plan.as_ref().is_some_and(|run| worker.home.run_dir(session, run).exists()) {
        return Ok(());
    }
    let locked = worker.begin()?;
    if locked.changed.elapsed().unwrap_or_default() < older_than {
        return Ok(());
    }
    let state = locked.state.clone();
    drop(locked);
    require_down(&worker, &state)?;
    remote_worker::recall_work(cx.caller, &worker)?;
    require_nothing_lost(&worker, &state, cx.caller.repo_programs()?)?;
    pruning.remove(footprint(&worker), remove_at(cx, worker.dir.clone(), false)).await
}

/// Closes and deletes a worker whose last work has been merged, by us or by hand. Any other is left
/// alone. The merge has taken its results, whether or not they were read.
pub async fn remove_if_merged(
    cx: &Context<'_>,
    worker: Worker,
    pruning: &mut Pruning,
) -> Result<()> {
    let state = worker.state()?;
    let status = worker.status(&state);
    if !status.merged && !status.awaits_merge {
        return Ok(());
    }
    remote_worker::recall_work(cx.caller, &worker)?;
    if let Some(work) = unmerged_work(&worker, &state, cx.caller.repo_programs()?)? {
        return if status.merged { Err(would_lose(&worker, &state, &work)) } else { Ok(()) };
    }
    let removal = async {
        stop::close(cx.caller, &worker).await?;
        worker.mark_all_read()?;
        remove_at(cx, worker.dir.clone(), false).await
    };
    pruning.remove(footprint(&worker), removal).await
}

fn footprint(worker: &Worker) -> Footprint {
    Footprint::measure(worker.spec.full_name(), std::slice::from_ref(worker), None)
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
    require_down(worker, state)?;
    if force { Ok(()) } else { require_nothing_lost(worker, state, programs) }
}

fn require_down(worker: &Worker, state: &WorkerState) -> Result<()> {
    if !matches!(state.process, SupervisorState::Down { rest } if rest != DownReason::Parked) {
        let cause = format!("{} is {}", worker.spec.name, state.status());
        return Err(Kind::Conflict.error(cause, "`close` or `stop` it first"));
    }
    worker.require_unreserved()
}

fn require_nothing_lost(
    worker: &Worker,
    state: &WorkerState,
    programs: RepoPrograms,
) -> Result<()> {
    if let Some(task) = state.unread_tasks().next().map(|number| worker.spec.task_id(number)) {
        return Err(unread(&task, &worker.spec.session));
    }
    unmerged_work(worker, state, programs)?
        .map_or(Ok(()), |work| Err(would_lose(worker, state, &work)))
}

/// Refuses to delete a result that this session has not read. No other session can read it for it.
pub fn unread(name: &str, reader: &Name) -> Error {
    let session = if *reader == Name::default_session() {
        String::new()
    } else {
        format!(" --session {reader}")
    };
    let remedy = format!("read it with `result {name}{session}`, or use `rm --force`");
    Kind::Conflict.error(format!("the result of {name} is unread"), remedy)
}

/// Refuses to delete `work`, and names the command that would take it. Plain `merge` takes only
/// what was verified.
fn would_lose(worker: &Worker, state: &WorkerState, work: &str) -> Error {
    let name = worker.spec.name.for_commands(&worker.spec.session);
    let root = worker.spec.worktree.as_ref().map_or(&worker.spec.cwd, |tree| &tree.root).display();
    let is_pending = state
        .checkout
        .as_ref()
        .is_some_and(|own| own.verified_by(state.tasks).is_some() && !own.has_merged(state.tasks));
    let remedy = if is_pending {
        format!("`merge {name}` takes its verified work, and `rm --force` deletes all of {root}")
    } else {
        format!(
            "that has not been verified; `merge {name} --force` takes it all the same, and `rm \
             --force` deletes all of {root}"
        )
    };
    Kind::Conflict.error(format!("the worktree of {} has {work}", worker.spec.name), remedy)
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
