//! Deletes the state directory, unless a live worker or unmerged work is in it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::hosts::remote_worker;
use super::install::require_person;
use super::{Context, remove, teardown};
use crate::error::{ErrorContext as _, Kind, Result};
use crate::git::RepoPrograms;
use crate::model::process::{DownReason, SupervisorState};
use crate::model::state::WorkerState;
use crate::platform::fs::remove_tree;
use crate::store::{Worker, files};
use crate::text;

/// What we keep in the state directory. The user chooses that directory, so anything else in it is
/// theirs.
const OURS: &[&str] = &[
    "sessions",
    "worktrees",
    "checkouts",
    "plans",
    "batches",
    "roles",
    "trusted",
    "edits",
    "requests",
    "merging",
    "watches",
    "checking",
    "leases",
    "hosts",
    "guests",
    "run",
    "current",
    "assets",
    "attested",
    "decisions",
    "decisions.jsonl",
    "decisions.old.jsonl",
    "admission.lock",
    "zellij.lock",
];

/// What a purge deletes.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct PurgePlan {
    pub dir: PathBuf,
    pub workers: Vec<String>,
    pub unread_results: usize,
}

/// Deletes every worker, then the state directory, and returns what was not ours to delete.
pub async fn purge(cx: &Context<'_>) -> Result<Vec<PathBuf>> {
    let home = &cx.caller.home;
    let (_, workers) = survey(cx.caller, &[], Vec::new())?;
    let programs = cx.caller.repo_programs()?;
    for worker in &workers {
        remote_worker::recall_work(cx.caller, worker)?;
        if obstacle(worker, &worker.state()?, programs)?.is_none() {
            remove::release_on_host(cx, worker, true).await?;
            worker.spec.worktree.iter().try_for_each(|tree| teardown::run(cx, tree))?;
        }
        // Held until the worker is gone, so that no `send` can slip in.
        let locked = worker.begin()?;
        if obstacle(worker, &locked.state, programs)?.is_some() {
            return Err(changed());
        }
        remove::delete(worker, programs)?;
        drop(locked);
        remove::remove_clean_checkout(cx, worker)?;
    }
    if !home.worker_dirs(None)?.is_empty() {
        return Err(changed());
    }
    // It is outside the state directory if that has a long path. Only an empty one goes, as others
    // may share it.
    fs::remove_dir(home.socket_dir()?).ok();
    let (ours, others): (Vec<_>, _) =
        files::list(home.root())?.into_iter().partition(|path| is_ours(path));
    ours.iter().try_for_each(|path| delete(path))?;
    fs::remove_dir(home.root()).ok();
    Ok(others)
}

/// Works out what a purge would delete, or refuses it. `accounted_for` are the worktrees that
/// belong to no worker, such as runs', and `obstacles` the reasons why any of those must stay.
pub fn survey(
    caller: &Caller,
    accounted_for: &[PathBuf],
    mut obstacles: Vec<String>,
) -> Result<(PurgePlan, Vec<Worker>)> {
    require_person(caller)?;
    let programs = caller.repo_programs()?;
    let workers = caller.home.workers(None)?.into_iter().collect::<Result<Vec<_>>>()?;
    let mut unread_results = 0;
    for worker in &workers {
        let state = worker.state()?;
        unread_results += state.unread_tasks().count();
        obstacles.extend(obstacle(worker, &state, programs)?);
    }
    let has_worker = |dir: &PathBuf| {
        workers.iter().flat_map(|worker| &worker.spec.worktree).any(|tree| tree.root == *dir)
    };
    let strays = files::list(&caller.home.root().join("worktrees"))?
        .into_iter()
        .filter(|dir| !has_worker(dir) && !accounted_for.contains(dir));
    obstacles.extend(
        strays.map(|dir| {
            format!("{} belongs to no worker, and may hold unmerged work", dir.display())
        }),
    );
    if !obstacles.is_empty() {
        let remedy =
            "`stop` or `close` what is live, and `merge` the work or drop it with `rm --force`";
        return Err(Kind::Conflict
            .error(format!("nothing was changed, since {}", obstacles.join("; ")), remedy));
    }
    let names = workers.iter().map(|worker| worker.spec.full_name()).collect();
    Ok((PurgePlan { dir: caller.home.root().into(), workers: names, unread_results }, workers))
}

/// Returns the error for a purge whose plan is out of date.
pub fn changed() -> crate::error::Error {
    Kind::Conflict
        .error("the workers have changed since the plan was shown", "run the command again")
}

fn obstacle(
    worker: &Worker,
    state: &WorkerState,
    programs: RepoPrograms,
) -> Result<Option<String>> {
    let name = worker.spec.name.for_commands(&worker.spec.session);
    if !matches!(state.process, SupervisorState::Down { rest } if rest != DownReason::Parked) {
        return Ok(Some(format!("{name} is {}", state.status())));
    }
    Ok(remove::unmerged_work(worker, state, programs)?
        .map(|work| format!("the worktree of {name} has {work}")))
}

fn is_ours(path: &Path) -> bool {
    let name = files::file_name(path);
    OURS.contains(&name) || name.ends_with(".warm")
}

fn delete(path: &Path) -> Result<()> {
    let is_dir = path.symlink_metadata().at("read", path)?.is_dir();
    if is_dir { remove_tree(path) } else { fs::remove_file(path) }.at("remove", path)
}

impl PurgePlan {
    /// Says what the purge deletes, for the person to confirm.
    pub fn describe(&self) -> String {
        format!(
            "delete {}, with {}, {}, all trust and the record of decisions",
            self.dir.display(),
            text::count(self.workers.len(), "worker"),
            text::count(self.unread_results, "unread result")
        )
    }
}
