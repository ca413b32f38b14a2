//! Brings a worker's changes into the user's checkout.

use std::fs::File;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::ceilings::Ceilings;
use super::hosts::{entrust, pair};
use super::{Context, Update};
use crate::contract::set_up;
use crate::error::{Kind, Result};
use crate::git::baseline::Baseline;
use crate::git::commit::Work;
use crate::git::trial::{self, Trial};
use crate::git::{merge, worktree};
use crate::model::brief;
use crate::model::checkout::{Checkout, Snapshot};
use crate::model::contract::Contract;
use crate::model::decide::Change;
use crate::model::ids::Name;
use crate::model::options::Access;
use crate::model::outcome::Outcome;
use crate::model::spec::Worktree;
use crate::model::state::State;
use crate::platform::fs::Lock;
use crate::settings::Settings;
use crate::store::{Home, Worker, files};
use crate::supervisor::verifier;
use crate::text;

/// Another merge into the same checkout may be running its checks, or have a worker resolve a conflict.
const TURN_WITHIN: Duration = Duration::from_hours(12);
/// How often the checks run, if the target keeps moving while they do.
pub const MAX_TRIALS: u32 = 3;
const FORCE: &str = "read its `diff`, then use `merge --force` to take it anyway";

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

/// Merges the tree with which a worker's last task was completed. If the target has moved, the checks must pass on the
/// combination first. With `force`, it takes the worktree as it is, verified or not.
pub fn merge(cx: &Context<'_>, worker: Worker, force: bool) -> Result<Merged> {
    let name = &worker.spec.name;
    let worktree = worktree_of(&worker)?;
    let settings = Settings::load(&cx.caller.env)?;
    let ceilings = Ceilings { caller: cx.caller, settings: &settings, name };
    ceilings.require_access(Access::Workspace, "merging")?;

    let _turn = take_turn(&worker.home, worktree)?;
    let programs = cx.caller.repo_programs()?;
    merge::Target::of(worktree, programs)?;
    let work = Committed::new(cx.caller, &worker, force)?;
    let left_out = merge::left_out(worktree, &work.baseline, &work.commit)?;
    let contract = work.state.contract.as_ref().filter(|contract| !force && !contract.checks.is_empty());
    for _ in 0..MAX_TRIALS {
        let target = merge::Target::of(worktree, programs)?;
        if !force {
            target.require_base(&work.base)?;
        }
        let files = target.try_out(&work.commit, &worktree.branch)?;
        let mut landing = work.commit.clone();
        if let Some(contract) = contract
            && target.has_diverged_from(&work.commit)?
        {
            ceilings.require_access(Access::Full, "the target has moved, and checking the combination")?;
            cx.tell(Update::Note(format!("{} has moved, so the checks run on the combination", target.name())))?;
            landing = Combination { worker: &worker, worktree, target: &target, contract }.check(
                &work.commit,
                &files,
                left_out.is_empty(),
            )?;
        }
        if !target.has_moved()? {
            let commit = target.land(&landing, &worktree.branch)?;
            worker.record(Change::Merged(target.record(work.commit, commit.clone())?))?;
            return Ok(Merged { worker: name.clone(), commit, files, left_out });
        }
    }
    Err(Kind::Conflict.error("your branch moved each time that the checks ran", "nothing was merged; try again"))
}

/// Merges into one checkout go one at a time.
pub fn take_turn(home: &Home, worktree: &Worktree) -> Result<File> {
    let dir = home.root().join("merging");
    files::create_dir(&dir)?;
    let path = dir.join(text::sha256(worktree.origin.as_os_str().as_encoded_bytes()));
    files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, TURN_WITHIN)
}

fn worktree_of(worker: &Worker) -> Result<&Worktree> {
    if let Some(plan) = &worker.spec.plan {
        return Err(Kind::Conflict.error(format!("{} works for a plan", worker.spec.name), format!("name {plan}")));
    }
    let cause = || format!("{} has no worktree", worker.spec.name);
    worker
        .spec
        .worktree
        .as_ref()
        .ok_or_else(|| Kind::Conflict.error(cause(), "its changes are in its directory already"))
}

/// A worker's work as a commit. The worker takes no task while this lives.
pub(super) struct Committed {
    pub commit: String,
    base: String,
    state: State,
    baseline: Baseline,
    _reservation: File,
}

impl Committed {
    /// Unless `as_it_is`, that is the tree with which its last task was completed.
    pub fn new(caller: &Caller, worker: &Worker, as_it_is: bool) -> Result<Self> {
        let worktree = worktree_of(worker)?;
        let programs = caller.repo_programs()?;
        worktree::origin(worktree, programs)?;
        let reservation = worker.reserve()?;
        let state = worker.state()?;
        if !state.open.is_empty() {
            return Err(
                Kind::Conflict.error(format!("{} is still active", worker.spec.name), "`wait` for it, or `stop` it")
            );
        }
        if as_it_is { entrust::recall_work(caller, worker) } else { pair::bring_back(caller, worker) }?;
        if let Some(work) = pair::stranded(worker).filter(|_| !as_it_is) {
            let remedy =
                "`send` it a task to push that or to make ordinary files of it; `merge --force` takes the rest";
            return Err(Kind::Conflict.error(format!("{} has {work}", worker.spec.name), remedy));
        }
        trial::recover(worktree, programs)?;
        let checkout = &state.checkout.clone().unwrap_or_else(|| Checkout::new(worktree.base_commit.clone()));
        let baseline = Baseline::load(&worker.baseline_dir(), programs)?;
        let snapshot = match as_it_is {
            true => baseline.snapshot(&worktree::current_base(worktree, checkout, programs)?)?,
            false => verified(worker, &state, checkout)?,
        };
        let base = snapshot.base.clone();
        let work = Work { worktree, checkout, baseline: &baseline, snapshot, is_verified: !as_it_is };
        Ok(Self { commit: work.commit(&commit_message(worker)?)?, base, state, baseline, _reservation: reservation })
    }
}

/// A worker's work together with a target that has moved.
struct Combination<'a> {
    worker: &'a Worker,
    worktree: &'a Worktree,
    target: &'a merge::Target,
    contract: &'a Contract,
}

impl Combination<'_> {
    /// Returns the merge commit, on which the checks have passed.
    fn check(&self, commit: &str, files: &[String], worktree_is_clean: bool) -> Result<String> {
        let Self { worker, worktree, target, contract } = self;
        // A set-up may depend on what the target has changed, and runs only once in a worktree.
        // What a check left in a mirror's worktree would go to the host as work.
        let can_be_in_place = worktree_is_clean && worktree.setup.is_none() && worker.spec.remote.is_none();
        let trial = match can_be_in_place.then(|| Trial::in_place(worktree, target)).transpose()?.flatten() {
            Some(trial) => trial,
            None => Trial::aside(worktree, target)?,
        };
        let combined = trial.merge(commit, files)?;
        let cwd = trial.root().join(worker.spec.cwd.strip_prefix(&worktree.root).unwrap_or("".as_ref()));
        files::create_dir(&cwd)?;
        if let Some(setup) = &worktree.setup
            && let Some(failed) =
                verifier::first_failure(&worker.home, std::slice::from_ref(&setup.command), &cwd, setup.timeout)?
        {
            return Err(set_up::failure(&failed));
        }
        let Some(failed) = verifier::first_failure(&worker.home, &contract.checks, &cwd, contract.check_timeout)?
        else {
            return Ok(combined);
        };
        let lacks_what_was_installed = trial.root() != worktree.root && worktree.setup.is_none();
        let place = if lacks_what_was_installed { " (in a new worktree, with nothing installed)" } else { "" };
        let cause = format!("together with {}{place}, the work fails {}", target.name(), brief::failed_check(&failed));
        worker.note("merge", &failed.command, "refused: it fails on the combination");
        let remedy = format!("nothing was merged; have the worker run `git merge {}` and put it right", target.name());
        Err(Kind::Refused.error(cause, remedy))
    }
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
