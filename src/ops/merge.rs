//! Shows a worker's changes, and brings them into the user's checkout.

use std::fs::File;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::ceilings::Ceilings;
use super::{Context, Request};
use crate::contract::verify::current_base;
use crate::error::{Kind, Result};
use crate::git::baseline::Baseline;
use crate::git::merge::{Work, merge};
use crate::model::brief;
use crate::model::checkout::{Checkout, Snapshot};
use crate::model::decide::Change;
use crate::model::ids::{Name, Target};
use crate::model::options::Access;
use crate::model::outcome::Outcome;
use crate::model::spec::Worktree;
use crate::model::state::State;
use crate::platform::fs::Lock;
use crate::settings::Settings;
use crate::store::{Worker, files};
use crate::supervisor::verifier;
use crate::text;

/// Another merge into the same checkout may be running the user's hooks.
const TURN_WITHIN: Duration = Duration::from_mins(30);
const FORCE: &str = "read its `diff`, then use `--force` to take it anyway";

/// All that a worker has changed, committed or not.
#[derive(Serialize, Deserialize)]
pub struct Diff {
    pub worker: Target,
    /// Only the files, and how much each changed.
    pub stat: bool,
}

impl Request for Diff {
    /// As git prints it, which need not be UTF-8.
    type Reply = Vec<u8>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<u8>> {
        let worker = cx.caller.find_worker(&self.worker)?;
        let state = worker.state()?;
        if state.contract.is_none() {
            let cause = format!("{} has no contract or worktree, and so no baseline", worker.spec.name);
            return Err(Kind::Conflict.error(cause, "use `git diff` in its directory"));
        }
        let programs = cx.caller.repo_programs()?;
        let base = current_base(&worker, &state, programs)?;
        Baseline::load(&worker.baseline_dir(), programs)?.diff(base.as_deref(), self.stat)
    }
}

/// Merges the tree with which a worker's last task was completed.
#[derive(Serialize, Deserialize)]
pub struct Merge {
    pub worker: Target,
    /// Take the worktree as it is, verified or not.
    pub force: bool,
}

/// What a merge did to the user's checkout.
#[derive(Serialize, Deserialize)]
pub struct Merged {
    pub worker: Name,
    /// Its HEAD now.
    pub commit: String,
    pub files: Vec<String>,
    /// What has changed in the worktree since the verdict, and stays there.
    pub left_out: Vec<String>,
}

impl Request for Merge {
    type Reply = Merged;

    async fn run(self, cx: &Context<'_>) -> Result<Merged> {
        let worker = cx.caller.find_worker(&self.worker)?;
        let name = &worker.spec.name;
        let Some(worktree) = &worker.spec.worktree else {
            return Err(
                Kind::Conflict.error(format!("{name} has no worktree"), "its changes are in its directory already")
            );
        };
        let settings = Settings::load(&cx.caller.env)?;
        Ceilings { caller: cx.caller, settings: &settings, name }.require_access(Access::Workspace, "merging")?;
        let programs = cx.caller.repo_programs()?;

        let _turn = take_turn(&worker, worktree)?;
        let state = worker.state()?;
        if !state.open.is_empty() {
            return Err(Kind::Conflict.error(format!("{name} is still active"), "`wait` for it, or `stop` it"));
        }
        let checkout = state.checkout.clone().unwrap_or_else(|| Checkout::new(worktree.base_commit.clone()));
        let verified = match self.force {
            true => None,
            false => Some((verified(&worker, &state, &checkout)?, Baseline::load(&worker.baseline_dir(), programs)?)),
        };
        let work = verified.as_ref().map_or(Work::AsItIs, |(snapshot, baseline)| Work::Verified(snapshot, baseline));
        let merged = merge(worktree, &checkout, &work, &commit_message(&worker)?, programs)?;
        let commit = merged.record.result.clone();
        worker.record(Change::Merged(merged.record))?;
        Ok(Merged { worker: name.clone(), commit, files: merged.files, left_out: merged.left_out })
    }
}

/// Merges into one checkout go one at a time.
fn take_turn(worker: &Worker, worktree: &Worktree) -> Result<File> {
    let dir = worker.home.root().join("merging");
    files::create_dir(&dir)?;
    let path = dir.join(text::hex(&Sha256::digest(worktree.origin.as_os_str().as_encoded_bytes())));
    files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, TURN_WITHIN)
}

fn verified(worker: &Worker, state: &State, checkout: &Checkout) -> Result<Snapshot> {
    let task = worker.spec.task_id(state.tasks);
    if let Some(outcome) = state.last_outcome.filter(|outcome| *outcome != Outcome::Completed) {
        return Err(Kind::Refused.error(format!("{task} ended as {outcome}"), FORCE));
    }
    if let Some(snapshot) = checkout.verified_by(state.tasks) {
        return Ok(snapshot.clone());
    }
    // The first release does not record which tree it verified.
    let found =
        state.contract.as_ref().map(|contract| verifier::verify_now(worker, contract)).transpose()?.unwrap_or_default();
    let cause = format!("the work of {task} was verified again, and its contract is {}", brief::verdict(&found));
    let holds = found.holds();
    found.snapshot.filter(|_| holds).ok_or_else(|| Kind::Refused.error(cause, FORCE))
}

fn commit_message(worker: &Worker) -> Result<String> {
    let title = text::line(worker.prompt(1)?.trim().lines().next().unwrap_or_default(), 68);
    Ok(format!("{title}\n\nThe work of {}, a {} worker.", worker.spec.name, worker.spec.harness))
}
