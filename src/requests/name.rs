//! Resolves a name to a worker or a run. No other code asks which of the two a name stands for.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Kind, Result, nearest};
use crate::model::ids::{Name, Target};
use crate::plans::run::orders::Subject;
use crate::plans::store::Run;
use crate::plans::verbs::find::{known_runs, names_for};
use crate::platform::paths;
use crate::record::focus::checkout_of;
use crate::store::{Worker, files};
use crate::workers::caller::Caller;

/// What a name stands for, or a reply that depends on that.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Named<W, R> {
    Worker(W),
    Run(R),
}

impl<W, R> Named<W, R> {
    /// Returns the run's side, for a caller that has named a run.
    pub fn into_run(self) -> Option<R> {
        if let Self::Run(run) = self { Some(run) } else { None }
    }
}

impl<W> Named<W, Name> {
    /// Returns the worker's side, and refuses a run.
    pub fn into_worker(self) -> Result<W> {
        match self {
            Self::Worker(worker) => Ok(worker),
            Self::Run(name) => Err(not_a_worker(&name)),
        }
    }
}

/// What a request that only reads is about.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Of(Target),
    /// What a screen leads with: see [`Focus`](crate::record::focus::Focus).
    Here,
    Session,
    Everything,
}

/// A worker's or a run's directory, which may hold nothing that can be read.
type Dir = Named<PathBuf, PathBuf>;

/// Finds the directory that `target` names.
///
/// A person's bare name is looked up in every session. Of several matches, this repository's come
/// first, and among equals the one in the caller's session.
pub(super) fn locate(caller: &Caller, target: &Target) -> Result<Dir> {
    let Caller { home, session, .. } = caller;
    let name = &target.worker;
    let own = target.session.as_ref().unwrap_or(session);
    if let Some(dir) = adopted(caller, target) {
        return Ok(Named::Run(dir));
    }
    if caller.is_bound_to_session() && own != session {
        return caller.find_dir(target).map(Named::Worker);
    }
    let mut sessions = vec![own.clone()];
    if caller.is_person && target.session.is_none() {
        let dirs = [files::list(&home.sessions_dir())?, Run::dirs(home, None)?].concat();
        let mut others: Vec<_> = dirs.iter().filter_map(|dir| dir.file_stem()?.to_str()).collect();
        others.sort_unstable();
        others.dedup();
        sessions.extend(
            others.into_iter().filter(|key| *key != own.key()).filter_map(|key| key.parse().ok()),
        );
    }
    let in_session = |session: Name| {
        let (run, worker) = (home.run_dir(&session, name), home.worker_dir(&session, name));
        let is_run = target.task.is_none() && run.exists();
        (is_run || worker.exists())
            .then_some((session, if is_run { Named::Run(run) } else { Named::Worker(worker) }))
    };
    let mut found: Vec<_> = sessions.into_iter().filter_map(in_session).collect();
    // The tool was told each run's name, whichever repository it started that run in.
    let has_run = found.iter().any(|(_, dir)| matches!(dir, Named::Run(_)));
    if target.session.is_none() && !caller.uses_tool && (has_run || found.len() > 1) {
        prefer_this_repository(caller, name, &mut found)?;
    }
    found.sort_by_key(|(session, _)| session != own);
    match &found[..] {
        [] => caller
            .find_dir(target)
            .map(Named::Worker)
            .map_err(|error| with_runs(caller, name, error)),
        [(first, _), (second, _), ..] if first != own || second == own => {
            let names: Vec<_> =
                found.iter().map(|(session, dir)| format!("{session}/{}", name_of(dir))).collect();
            let cause = format!(
                "several sessions have a {} {name}",
                if has_run { "run" } else { "worker" }
            );
            Err(Kind::Conflict.error(cause, format!("use one of {}", names.join(", "))))
        }
        _ => Ok(found.swap_remove(0).1),
    }
}

/// Returns the directory of the run that `target` names, if the caller's session has adopted it.
fn adopted(Caller { home, session, .. }: &Caller, target: &Target) -> Option<PathBuf> {
    let (shell, name) = (Name::default_session(), &target.worker);
    let is_meant = match &target.session {
        Some(named) if *named == shell => true,
        Some(named) if named != session => false,
        _ => !home.run_dir(session, name).exists() && !home.worker_dir(session, name).exists(),
    };
    let dir = home.run_dir(&shell, name);
    (is_meant && target.task.is_none() && Run::is_adopted(home, &dir, session)).then_some(dir)
}

/// Gives the error for an unknown name a better remedy, if a run is what was most likely meant.
fn with_runs(caller: &Caller, name: &Name, error: Error) -> Error {
    if error.kind != Kind::NotFound {
        return error;
    }
    if caller.uses_tool && caller.home.run_dir(&Name::default_session(), name).exists() {
        let remedy =
            format!("the user has a run {name}; if they ask you to, action adopt takes it over");
        return Kind::NotFound.error(error.message, remedy);
    }
    let runs = known_runs(caller).unwrap_or_default();
    let runs = Vec::from_iter(runs.iter().map(|run| run.spec.name.as_str()));
    let workers = caller.home.worker_dirs((!caller.is_person).then_some(&caller.session));
    let workers = workers.unwrap_or_default();
    let names = workers.iter().map(|dir| files::file_name(dir)).chain(runs.iter().copied());
    match nearest(name.as_str(), names).filter(|near| runs.contains(near)) {
        Some(near) => Kind::NotFound.error(error.message, format!("did you mean the run {near}?")),
        None => error,
    }
}

fn name_of(dir: &Dir) -> &str {
    let (Named::Worker(path) | Named::Run(path)) = dir;
    files::file_name(path).rsplit('.').next().unwrap_or_default()
}

/// Narrows `found` to this repository's. If it has none, a run here that would have had the name
/// takes their place.
fn prefer_this_repository(
    caller: &Caller,
    name: &Name,
    found: &mut Vec<(Name, Dir)>,
) -> Result<()> {
    let cwd = caller.cwd().ok().and_then(|cwd| paths::canonical(cwd).ok());
    let Some(root) = cwd.as_deref().and_then(checkout_of) else { return Ok(()) };
    let has_run = |run: &Run| {
        [&run.spec.worktree.origin, &run.spec.worktree.root].iter().any(|own| *own == root)
    };
    let has_worker = |worker: Worker| {
        let is_from_here = worker.spec.workplace().is_some_and(|worktree| worktree.origin == root);
        is_from_here || checkout_of(&worker.spec.cwd) == Some(root)
    };
    let is_here = |(_, dir): &(Name, Dir)| match dir {
        Named::Worker(dir) => Worker::open(&caller.home, dir.clone()).is_ok_and(has_worker),
        Named::Run(dir) => Run::unread(&caller.home, dir.clone()).is_ok_and(|run| has_run(&run)),
    };
    if found.iter().any(is_here) {
        found.retain(is_here);
    } else if found.iter().any(
        |(_, dir)| matches!(dir, Named::Run(dir) if Run::unread(&caller.home, dir.clone()).is_ok()),
    ) {
        let was_qualified = |run: &Run| {
            let Subject::File(file) = &run.spec.subject else { return false };
            let mut names = names_for(file, &run.spec.worktree.origin);
            names.next().as_ref() == Some(name) && names.any(|qualified| qualified == run.spec.name)
        };
        let runs = known_runs(caller)?.into_iter().filter(|run| has_run(run) && was_qualified(run));
        let qualified: Vec<_> =
            runs.map(|run| (run.spec.session.clone(), Named::Run(run.dir))).collect();
        if !qualified.is_empty() {
            *found = qualified;
        }
    }
    Ok(())
}

/// Opens the worker or the run that `target` names.
pub(super) fn find(caller: &Caller, target: &Target) -> Result<Named<Worker, Run>> {
    match locate(caller, target)? {
        Named::Worker(dir) => Worker::open(&caller.home, dir).map(Named::Worker),
        Named::Run(dir) => Run::open(&caller.home, dir).map(Named::Run),
    }
}

/// Opens a run, for a verb that workers do not have.
pub(super) fn find_run(caller: &Caller, target: &Target) -> Result<Run> {
    match locate(caller, target) {
        Ok(Named::Run(dir)) => Run::open(&caller.home, dir),
        Err(error) if error.kind != Kind::NotFound => Err(error),
        _ => Err(Kind::NotFound.error(
            format!("there is no run {}", target.worker),
            "run `multi-harness status` to list the runs",
        )),
    }
}

/// Opens a run that was started at a shell, whatever the caller's session.
pub(super) fn find_shell_run(caller: &Caller, target: &Target) -> Result<Run> {
    let shell = Name::default_session();
    let dir = caller.home.run_dir(&shell, &target.worker);
    if dir.exists() && target.session.as_ref().is_none_or(|named| *named == shell) {
        return Run::open(&caller.home, dir);
    }
    let cause = format!("no run {} was started at a shell", target.worker);
    Err(Kind::NotFound.error(cause, "ask the user for the name that `multi-harness status` shows"))
}

/// Opens the worker that `target` names, or the one that the run of that name is waiting for.
pub(super) fn find_at_work(caller: &Caller, target: &Target) -> Result<Worker> {
    let none = || {
        Kind::Conflict.error(
            format!("{} has no worker at work", target.worker),
            "run `multi-harness status NAME` to see its progress",
        )
    };
    match find(caller, target)? {
        Named::Worker(worker) => Ok(worker),
        Named::Run(run) => {
            run.present_worker()?.filter(|_| run.state.ending().is_none()).ok_or_else(none)
        }
    }
}

fn not_a_worker(name: &Name) -> Error {
    Kind::NotFound.error(
        format!("there is no worker {name}, only a plan run"),
        format!("`status {name}` shows the run"),
    )
}
