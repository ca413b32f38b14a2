//! Brings a worker's changes into the user's checkout.

use std::fs::File;

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::ceilings::Ceilings;
use super::hosts::{pair, remote_worker};
use super::{Context, Update};
use crate::contract::concerns;
use crate::error::{Error, Kind, Result};
use crate::git::baseline::Baseline;
use crate::git::files::TreeEdits;
use crate::git::target::TargetBranch;
use crate::git::work::{self, WorktreeContent};
use crate::git::{Git, locks, worktree};
use crate::landing::clean::{Checks, CleanCheckout};
use crate::landing::{Landed, Landing, LandingLock, MergeConflict, MergeStyle, Obstacle};
use crate::model::checkout::{CheckoutState, MergeRecord, Snapshot};
use crate::model::decide::WorkerChange;
use crate::model::ids::Name;
use crate::model::object_id::Range;
use crate::model::options::Access;
use crate::model::outcome::Outcome;
use crate::model::sign_off::SignOff;
use crate::model::spec::{Spec, Worktree};
use crate::model::state::WorkerState;
use crate::model::{Concern, brief};
use crate::settings::Settings;
use crate::store::Worker;
use crate::supervisor::{confinement, verifier};
use crate::text;

const FORCE: &str = "read its `diff`, then use `merge --force` to take it anyway";
const MAX_CONCERNS_NAMED: usize = 20;

/// What a merge did to the user's branch.
#[derive(Serialize, Deserialize)]
pub struct Merged {
    pub worker: Name,
    #[serde(flatten)]
    pub landed: Landed,
    /// What has changed in the worktree since the verdict, and stays there.
    pub left_out: Vec<String>,
}

/// Merges the tree with which a worker's last task was completed, once the result has passed its
/// checks in the clean checkout. With `force`, it takes the worktree as it is, verified or not and
/// whatever its concerns, and runs no check.
pub fn merge(cx: &Context<'_>, worker: Worker, force: bool, style: MergeStyle) -> Result<Merged> {
    let name = &worker.spec.name;
    let worktree = worktree_of(&worker)?;
    let settings = Settings::load(&cx.caller.env)?;
    let ceilings = Ceilings { caller: cx.caller, settings: &settings, name };
    ceilings.require_access(Access::Workspace, "merging")?;

    let origin = &worktree::origin(worktree, cx.caller.repo_programs()?)?;
    let lock = LandingLock::acquire(&worker.home, origin)?;
    let target = TargetBranch::find(origin, origin.branch()?.as_deref())?;
    let finished = FinishedWork {
        message: style.message.clone(),
        ..FinishedWork::new(cx.caller, &worker, force)?
    };
    let work = if force {
        finished.commit()?
    } else {
        commit_without_concerns(&finished, origin, &target)?
    };
    let left_out = work::left_out(worktree, &finished.baseline, &work.tip)?;
    let contract = finished.state.contract.as_ref();
    let checks = Checks {
        commands: contract
            .filter(|_| !force)
            .map(|contract| contract.checks.clone())
            .unwrap_or_default(),
        set_up: worktree.setup.clone(),
        teardown: worktree.teardown.clone(),
        dir: worker.spec.cwd.strip_prefix(&worktree.root).unwrap_or("".as_ref()).into(),
        timeout: contract.map(|contract| contract.check_timeout).unwrap_or_default(),
        is_confined: worker.spec.access == Access::Confined,
        are_parallel: worker.spec.parallel_checks,
        logs: worker.checks_dir(),
    };
    if !checks.commands.is_empty() {
        ceilings
            .require_access(worker.spec.access.of_commands(), "merging runs the checks, so it")?;
        cx.tell(Update::Note("the checks run on the merged result, in a clean checkout".into()))?;
    }
    let settle = &|_: &_, _: &_| Ok(TreeEdits::new());
    let landing =
        Landing { home: &worker.home, origin, worktree, work, checks, passed: None, settle, style };
    let landed = match landing.land(target.branch.as_deref(), &lock, &|| Ok(()))? {
        Ok(landed) => landed,
        Err(obstacle) => return Err(refusal(&worker, &landing, &target.name(), obstacle)?),
    };
    let commit = landing.work.tip;
    worker.record(WorkerChange::Merged(MergeRecord {
        tree: origin.tree_of(&commit)?,
        commit,
        result: landed.commit.clone(),
    }))?;
    Ok(Merged { worker: name.clone(), landed, left_out })
}

/// Commits the tree with which a worker's last task was completed, as a merge would, and returns
/// its commits.
pub fn verified_work<'a>(caller: &Caller, worker: &'a Worker) -> Result<(&'a Worktree, Range)> {
    let finished = FinishedWork::new(caller, worker, false)?;
    let origin = worktree::origin(finished.worktree, caller.repo_programs()?)?;
    let target = TargetBranch::on_remote(&origin, finished.snapshot.base.clone(), None);
    commit_without_concerns(&finished, &origin, &target).map(|work| (finished.worktree, work))
}

/// Commits the work, unless it or a commit that would come with it has a concern that holds every
/// merge.
fn commit_without_concerns(
    finished: &FinishedWork<'_>,
    origin: &Git,
    target: &TargetBranch,
) -> Result<Range> {
    let FinishedWork { worker, worktree, snapshot, baseline, .. } = finished;
    let refuse = |mut found: Vec<Concern>, holder: &str, remedy: &str| {
        found.retain(|concern| concern.kind.holds_every_merge());
        if found.is_empty() {
            return Ok(());
        }
        let mut lines = Vec::from_iter(
            found.iter().take(MAX_CONCERNS_NAMED).map(|concern| format!("\n  {concern}")),
        );
        lines.extend(
            (found.len() > lines.len())
                .then(|| format!("\n  and {} more", found.len() - lines.len())),
        );
        let paths = Vec::from_iter(found.into_iter().map(|concern| concern.path));
        worker.note("merge", &text::some(&paths), "refused: it should not be merged");
        let cause = format!(
            "{holder} of {} has what should not be merged:{}",
            worker.spec.name,
            lines.concat()
        );
        Err(Kind::Refused.error(
            cause,
            format!("nothing was merged; {remedy}, or use `merge --force` to take it anyway"),
        ))
    };
    // The tree comes first, so that no commit of ours holds a secret.
    let in_tree =
        concerns::find(&baseline.reader(&worktree.root)?, &snapshot.base, &snapshot.tree, &[])?;
    refuse(in_tree, "the work", "`send` it a task to remove that, from its commits too")?;
    let work = finished.commit()?;
    let dropped = target.dropped_from(&work, &worktree.branch, worktree.start_branch.as_deref())?;
    let others =
        Vec::from_iter([&target.commit].into_iter().chain(&dropped).map(|commit| &**commit));
    let in_commits = concerns::find_in_commits(origin, &work.tip, &others)?;
    refuse(in_commits, "the history", "`send` it a task to rewrite its commits without that")?;
    Ok(work)
}

/// Says why the work was not merged into `target`, and what to do about it.
fn refusal(
    worker: &Worker,
    landing: &Landing<'_>,
    target: &str,
    obstacle: Obstacle,
) -> Result<Error> {
    let (check, cause, remedy) = match obstacle {
        Obstacle::Conflict(MergeConflict { paths, failed_check, dropped, .. }) => {
            let catch_up = match dropped {
                Some(dropped) => format!("git rebase --onto {target} {dropped:.10}"),
                None => format!("git merge {target}"),
            };
            let remedy =
                format!("nothing was merged; have the worker run `{catch_up}` and fix the result");
            let Some(check) = failed_check else {
                return Ok(Kind::Conflict
                    .error(format!("the merge would conflict in {}", paths.join(", ")), remedy));
            };
            (check, format!("together with {target}, the work fails"), remedy)
        }
        Obstacle::TargetFails(check) => (
            check,
            format!("without the work, {target} fails"),
            format!("nothing was merged; fix {target} first"),
        ),
        Obstacle::WorkFails(check) => {
            let clean =
                CleanCheckout::new(landing.home, landing.origin, landing.worktree, &landing.checks);
            let remedy = format!(
                "{}. If source files are missing, have the worker commit them with `git add \
                 --force`. If dependencies are missing, `amend` the check so that it installs \
                 them, and give the next worker `--setup`. `merge --force` runs no check",
                clean.difference_from(&landing.worktree.root)?
            );
            (check, "in a clean checkout, the work fails".into(), remedy)
        }
    };
    worker.note("merge", &check.command, &format!("refused: {cause} it"));
    Ok(Kind::Refused.error(format!("{cause} {}", brief::failed_check(&check)), remedy))
}

fn worktree_of(worker: &Worker) -> Result<&Worktree> {
    if let Some(plan) = &worker.spec.plan {
        return Err(Kind::Conflict
            .error(format!("{} works for a plan", worker.spec.name), format!("name {plan}")));
    }
    let cause = || format!("{} has no worktree", worker.spec.name);
    worker
        .spec
        .worktree
        .as_ref()
        .ok_or_else(|| Kind::Conflict.error(cause(), "its changes are in its directory already"))
}

/// The work of a worker that is not active. The worker takes no task while this lives.
pub(super) struct FinishedWork<'a> {
    worker: &'a Worker,
    worktree: &'a Worktree,
    checkout: CheckoutState,
    snapshot: Snapshot,
    is_verified: bool,
    state: WorkerState,
    baseline: Baseline,
    /// The commit message for its uncommitted changes, if the person has given one.
    message: Option<String>,
    _reservation: File,
}

impl<'a> FinishedWork<'a> {
    /// Reserves a worker's work: the tree with which its last task was completed, or with
    /// `as_it_is` what its worktree holds now.
    pub fn new(caller: &Caller, worker: &'a Worker, as_it_is: bool) -> Result<Self> {
        let worktree = worktree_of(worker)?;
        let programs = caller.repo_programs()?;
        let origin = worktree::origin(worktree, programs)?;
        let reservation = worker.reserve()?;
        let state = worker.state()?;
        if !state.open.is_empty() {
            return Err(Kind::Conflict.error(
                format!("{} is still active", worker.spec.name),
                "`wait` for it, or `stop` it",
            ));
        }
        if as_it_is {
            remote_worker::recall_work(caller, worker)
        } else {
            pair::bring_back(caller, worker)
        }?;
        if let Some(work) = pair::stranded(worker).filter(|_| !as_it_is) {
            let remedy = "`send` it a task to push those commits or to turn them into ordinary \
                          files; `merge --force` merges everything else";
            return Err(Kind::Conflict.error(format!("{} has {work}", worker.spec.name), remedy));
        }
        locks::clear_for(&origin, worktree)?;
        let checkout = state
            .checkout
            .clone()
            .unwrap_or_else(|| CheckoutState::new(worktree.base_commit.clone()));
        let baseline = Baseline::load(&worker.baseline_dir(), programs)?;
        let snapshot = match as_it_is {
            true => baseline.snapshot(&worktree::current_base(worktree, &checkout, programs)?)?,
            false => verified(worker, &state, &checkout)?,
        };
        Ok(Self {
            worker,
            worktree,
            checkout,
            snapshot,
            is_verified: !as_it_is,
            state,
            baseline,
            message: None,
            _reservation: reservation,
        })
    }

    /// Commits what the worker has left uncommitted, and returns all its commits.
    pub fn commit(&self) -> Result<Range> {
        let Self { worktree, checkout, baseline, snapshot, .. } = self;
        let sandbox = confinement::of_workers_commands(self.worker)?;
        let work = WorktreeContent {
            worktree,
            checkout,
            baseline,
            snapshot: snapshot.clone(),
            is_verified: self.is_verified,
            sandbox,
        };
        let message =
            self.message.clone().map_or_else(|| commit_message(self.worker, &self.state), Ok)?;
        let tip = work.commit(&message)?;
        confinement::update_branch(self.worker)?;
        Ok(Range { base: snapshot.base.clone(), tip })
    }
}

fn verified(worker: &Worker, state: &WorkerState, checkout: &CheckoutState) -> Result<Snapshot> {
    let task = worker.spec.task_id(state.tasks);
    if let Some(outcome) = state.last_outcome.filter(|outcome| *outcome != Outcome::Completed) {
        return Err(Kind::Refused.error(format!("{task} ended as {outcome}"), FORCE));
    }
    if let Some(snapshot) = checkout.verified_by(state.tasks) {
        return Ok(snapshot.clone());
    }
    // The first release does not record which tree it verified.
    let found = state
        .contract
        .as_ref()
        .map(|contract| verifier::verify_now(worker, contract))
        .transpose()?
        .unwrap_or_default();
    let cause = format!(
        "the work of {task} was verified again, and its contract is {}",
        brief::verdict(&found)
    );
    let holds = found.holds();
    found.snapshot.filter(|_| holds).ok_or_else(|| Kind::Refused.error(cause, FORCE))
}

/// Describes the work by its worker's `Subject:` or summary, or else by its files.
fn commit_message(worker: &Worker, state: &WorkerState) -> Result<String> {
    let Spec { name, harness, .. } = &*worker.spec;
    // A follow-up speaks only of what it has added, unless the work before it has been merged.
    let is_merged = state.checkout.as_ref().is_some_and(|checkout| checkout.merged.is_some());
    let first = worker.report(if is_merged { state.tasks } else { 1 }, state)?;
    let summary = first.summary.filter(|_| first.outcome == Some(Outcome::Completed));
    let changed = worker.report(state.tasks, state)?.verification.unwrap_or_default().changed;
    let subject = SignOff::read(&first.answer.unwrap_or_default())
        .subject
        .or_else(|| text::subject(summary?.trim_end_matches('.')))
        .or_else(|| {
            text::subject(&format!("Change {}", text::some(&changed)))
                .filter(|_| !changed.is_empty())
        })
        .unwrap_or(format!("Take in the work of {name}"));
    Ok(format!("{subject}\n\nThe work of {name}, a {harness} worker."))
}
