//! Deletes ended workers, and never a result or a change that nobody has taken.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::control;
use crate::adapters::assets::Assets;
use crate::error::{Kind, Result};
use crate::git::worktree;
use crate::model::state::{DownReason, Process};
use crate::store::{Home, Worker, files};

pub async fn remove(home: &Home, dir: &Path, force: bool) -> Result<()> {
    let worker = match Worker::open(home, dir.into()) {
        Err(error) if force && matches!(error.kind, Kind::State | Kind::NotFound) => return Worker::delete_dir(dir),
        opened => opened?,
    };
    match remove_if(&worker, force, Duration::ZERO) {
        Err(error) if force && error.kind == Kind::State => {
            // It cannot record the stop, but its processes are ended.
            drop(control::stop(&worker, |_| {}).await);
            delete(&worker)
        }
        removed => removed.map(drop),
    }
}

/// Returns whether it was old enough. The lock is held throughout, so no `send` can slip in.
fn remove_if(worker: &Worker, force: bool, older_than: Duration) -> Result<bool> {
    let (name, transaction) = (&worker.spec.name, worker.begin()?);
    let state = &transaction.state;
    if SystemTime::now().duration_since(transaction.changed).unwrap_or_default() < older_than {
        return Ok(false);
    }
    if !matches!(state.process, Process::Down { rest } if rest != DownReason::Parked) {
        return Err(Kind::Conflict.error(format!("{name} is {}", state.status()), "`close` or `stop` it first"));
    }
    if !force {
        if let Some(number) = state.unread_tasks().next() {
            let task = worker.spec.task_id(number);
            return Err(Kind::Conflict.error(
                format!("the result of {task} is unread"),
                format!("read it with `result {task}`, or use `rm --force`"),
            ));
        }
        if let Some(work) = worker.spec.worktree.as_ref().map(worktree::unmerged).transpose()?.flatten() {
            return Err(Kind::Conflict
                .error(format!("the worktree of {name} has {work}"), format!("`merge {name}`, or use `rm --force`")));
        }
    }
    delete(worker).map(|()| true)
}

fn delete(worker: &Worker) -> Result<()> {
    worker.spec.worktree.as_ref().map(worktree::remove).transpose()?;
    for extension in ["sock", "server"] {
        std::fs::remove_file(worker.home.socket(worker.spec.uid, extension)?).ok();
    }
    Worker::delete_dir(&worker.dir)
}

#[derive(Default, serde::Serialize)]
pub struct Pruned {
    pub removed: Vec<String>,
    /// Old enough, with the reason why each stays.
    pub kept: Vec<String>,
}

/// `session` is `None` for all of them.
pub fn prune(home: &Home, session: Option<&crate::model::ids::Name>, older_than: Duration) -> Result<Pruned> {
    let mut pruned = Pruned::default();
    for worker in home.workers(session)? {
        match worker.and_then(|worker| Ok((remove_if(&worker, false, older_than)?, worker))) {
            Ok((true, worker)) => pruned.removed.push(worker.spec.full_name()),
            Ok((false, _)) => {}
            Err(error) => pruned.kept.push(error.message),
        }
    }
    files::list(&home.sessions_dir())?.iter().for_each(|session| remove_litter(session));
    Assets::prune(home)?;
    Ok(pruned)
}

/// What a killed `spawn` or `rm` left, and the directory of a session that has no workers and no parent.
fn remove_litter(session: &Path) {
    let is_stale = |entry: &std::fs::DirEntry| {
        let age =
            entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|modified| modified.elapsed().ok());
        entry.file_name().as_encoded_bytes().starts_with(b".") && age.is_some_and(|age| age > Duration::from_hours(1))
    };
    for entry in std::fs::read_dir(session).into_iter().flatten().flatten().filter(is_stale) {
        Worker::delete_dir(&entry.path()).ok();
    }
    if let Ok(dir) = std::fs::File::open(session)
        && dir.try_lock().is_ok()
    {
        std::fs::remove_dir(session).ok();
    }
}
