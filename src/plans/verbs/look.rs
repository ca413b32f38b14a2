//! The verbs that only read a run: showing a plan, its logs and its diff.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::defaults::Defaults;
use super::find::{known_runs, names_for, run_of_file};
use super::orders::orders;
use super::start::StartOptions;
use super::{require_step, wait};
use crate::error::{Kind, Result};
use crate::git::baseline::Baseline;
use crate::git::history::DiffOptions;
use crate::model::ids::Name;
use crate::model::object_id::CommitId;
use crate::model::spec::Worktree;
use crate::plans::frame::PlainFrame;
use crate::plans::report::RunReport;
use crate::plans::run::event::{Goal, RunEvent};
use crate::plans::run::facts::{ChangeOwner, Holder, PlanPlace};
use crate::plans::run::orders::{RunSpec, Subject};
use crate::plans::runner::locate;
use crate::plans::source::{self, Source};
use crate::plans::store::Run;
use crate::settings::options::{Terms, WorkerOptions};
use crate::store::Worker;
use crate::store::check_log::Follower;
use crate::store::live_states::{LiveStates, WatchScope};
use crate::workers::caller::Caller;
use crate::workers::hosts::pair;
use crate::workers::spawn::WorkerConfig;
use crate::workers::{self, Context, Update};

/// Reports a plan as it would run now, with `asked` added to its terms. Nothing is changed.
pub fn show_plan(
    cx: &Context<'_>,
    file: PathBuf,
    name: Option<Name>,
    asked: Terms,
) -> Result<RunReport> {
    let path = cx.caller.cwd()?.join(&file);
    let run = run_of_file(
        cx.caller,
        &known_runs(cx.caller)?,
        &path,
        name.as_ref(),
        &WorkerOptions::default(),
        &[],
    );
    let source = source::read(&path, run.as_ref().ok().and_then(|run| run.state.plan.as_ref()))?;
    source.plan.notes.iter().try_for_each(|note| cx.tell(Update::Note(note.clone())))?;
    if let Err(error) = source.require_one_reading(&file) {
        cx.tell(Update::Note(format!("it will not be run: {error}")))?;
    }
    let now = SystemTime::now();
    let mut run = match run {
        Ok(run) => as_it_would_run(cx.caller, run, &path, &source)?,
        // A plan can be read where it could not be run.
        Err(error) => {
            cx.tell(Update::Note(format!("it cannot be run here: {error}")))?;
            let mut run = homeless(cx, name, file)?;
            let plan = Some(Box::new(source.plan));
            run.state.apply(
                &RunEvent::PlanRead {
                    file: path,
                    plan,
                    digest: String::new(),
                    place: PlanPlace::Copy,
                },
                now,
            );
            run
        }
    };
    let defaults = Defaults::load(cx.caller, &run)?;
    let mut orders = orders(
        &run,
        &StartOptions {
            wanted: WorkerConfig { terms: asked, ..WorkerConfig::default() },
            ..StartOptions::default()
        },
    )?;
    defaults.supply_commands(&mut orders);
    let refusal = defaults
        .supply_assignees(cx.caller, &mut orders)
        .err()
        .map(|error| format!("it will not be run: {error}"));
    defaults
        .project
        .ignored_note()
        .into_iter()
        .chain(refusal)
        .try_for_each(|note| cx.tell(Update::Note(note)))?;
    run.state.launch.orders = orders;
    let mut report = run.report();
    if run.state.next_step().is_some()
        && report.outcome == Some(crate::model::outcome::Outcome::Completed)
    {
        report = RunReport { outcome: None, summary: None, hint: None, merged: false, ..report };
    }
    Ok(report)
}

/// Returns whether the user's branch, in the checkout at `root`, has every step of the plan in
/// `file`.
pub fn is_merged(caller: &Caller, file: &Path, root: &Path) -> Result<bool> {
    let options = WorkerOptions { cwd: Some(root.into()), ..WorkerOptions::default() };
    let run = run_of_file(caller, &known_runs(caller)?, file, None, &options, &[])?;
    let source = source::read(file, run.state.plan.as_ref())?;
    let state = as_it_would_run(caller, run, file, &source)?.state;
    Ok(state.next_step().is_none()
        && (state.merged.is_some() || state.range.is_empty() && !state.has_changed_nothing()))
}

/// Brings a run up to date with git and with its plan's file, in memory only.
fn as_it_would_run(caller: &Caller, mut run: Run, path: &Path, source: &Source) -> Result<Run> {
    let (trees, now) = (run.trees(caller.repo_programs()?)?, SystemTime::now());
    if run.state.launches == 0 {
        run.state.launch.orders.target = trees.git.branch()?;
    }
    run.state
        .apply(&RunEvent::Located(locate::location(&run, &trees, &PlainFrame(path.into()))?), now);
    run.state.apply(&locate::reading(&run, &trees, path, source)?, now);
    Ok(run)
}

fn homeless(cx: &Context<'_>, name: Option<Name>, file: PathBuf) -> Result<Run> {
    let name =
        name.or_else(|| names_for(&file, "".as_ref()).next()).map_or_else(|| "plan".parse(), Ok)?;
    let nowhere = PathBuf::new;
    let worktree = Worktree {
        root: nowhere(),
        branch: format!("mh/{name}"),
        origin: nowhere(),
        base_commit: CommitId::default(),
        start_branch: None,
        setup: None,
        teardown: None,
    };
    let session = cx.caller.session.clone();
    let dir = cx.caller.home.run_dir(&session, &name);
    let spec = RunSpec {
        uid: uuid::Uuid::nil(),
        name,
        session,
        created: SystemTime::now(),
        subject: Subject::File(file),
        worktree,
        cwd: nowhere(),
    };
    Ok(Run::in_memory(&cx.caller.home, dir, spec))
}

/// Tells each event of the run in `dir` as an [`Update::Story`]. With `follow`, it goes on until
/// the run is removed.
pub async fn logs(cx: &Context<'_>, dir: PathBuf, follow: bool) -> Result<()> {
    let mut live = follow
        .then(|| LiveStates::<Run>::new(&cx.caller.home, WatchScope::Dirs(vec![dir.clone()])))
        .transpose()?;
    let mut run = Run::unread(&cx.caller.home, dir)?;
    live.iter_mut().try_for_each(|live| live.watch_checks(&run.checks_dir()))?;
    let (name, mut checks) = (run.spec.name.clone(), Follower::new(run.checks_dir())?);
    loop {
        let told = wait::tell_news(cx, &mut run, 0);
        checks.read_on(&mut |line| cx.tell(Update::Output(name.clone(), line)))?;
        match (told, &mut live) {
            (Ok(()), Some(live)) => drop(live.changed().await?),
            (Err(error), _) if error.kind == Kind::NotFound => return Ok(()),
            (told, _) => return told,
        }
    }
}

/// Returns all that a run has changed, with the step that is under way, or only what the step with
/// this number has.
pub fn diff(
    cx: &Context<'_>,
    run: &Run,
    step: Option<usize>,
    options: &DiffOptions,
) -> Result<Vec<u8>> {
    let programs = cx.caller.repo_programs()?;
    let state = &run.state;
    let goal = state.attempt.as_ref().map(|attempt| &attempt.assignment.goal);
    let is_in_checkout = matches!(state.holder, Some(Holder::Worker | Holder::Person(Some(_))))
        && goal != Some(&Goal::Resolve)
        && run.spec.worktree.root.exists();
    let of_checkout = |base: &CommitId| {
        run.present_worker()?.map_or(Ok(()), |worker| pair::bring_back(cx.caller, &worker))?;
        Baseline::load(&run.baseline_dir(), programs)?.diff(Some(base), options)
    };
    let git = || run.trees(programs).map(|trees| trees.git);
    if let Some(number) = step {
        let at = require_step(state.plan_steps(), number)?;
        let own = Goal::Step(state.plan_steps()[at].id.clone());
        if is_in_checkout && goal == Some(&own) {
            return of_checkout(&state.range.tip);
        }
        let commit = state.steps[at]
            .found
            .as_ref()
            .map(|found| &found.commit)
            .or(state.saved_by(&ChangeOwner::Goal(own)));
        return commit.map_or(Ok(Vec::new()), |commit| {
            git()?.diff(&format!("{commit}^..{commit}"), options, &[], u64::MAX)
        });
    }
    if is_in_checkout {
        return of_checkout(&state.range.base);
    }
    let Some(work) = &state.last_work else { return Ok(Vec::new()) };
    // A person may have committed on the branch since the run last looked.
    let git = git()?;
    let [branch] = git.branches([&run.worktree().branch])?;
    let tip =
        branch.filter(|_| *work == state.range).map_or(work.tip.clone(), |branch| branch.commit);
    git.diff(&format!("{}..{tip}", work.base), options, &[], u64::MAX)
}

/// Returns what a worker has changed. If that was for a run, it is its own goal's changes alone,
/// whatever the worktree has now.
pub fn diff_of_worker(cx: &Context<'_>, worker: Worker, options: &DiffOptions) -> Result<Vec<u8>> {
    let (home, spec) = (&cx.caller.home, worker.spec.clone());
    let dir = spec.plan.as_ref().map(|run| home.run_dir(&spec.session, run));
    let Some((dir, borrowed)) = dir.filter(|dir| dir.exists()).zip(spec.borrowed.as_ref()) else {
        return workers::diff::diff(cx, worker, options);
    };
    let run = Run::open(home, dir)?;
    let state = &run.state;
    let is_its_task =
        |task: &String| task.rsplit_once('.').is_some_and(|(name, _)| name == spec.name.as_str());
    if let Some(at) = state.steps.iter().position(|step| step.tasks.iter().any(is_its_task)) {
        return diff(cx, &run, Some(at + 1), options);
    }
    let is_at_work = state.attempt.as_ref().is_some_and(|one| one.assignment.uid == spec.uid);
    match state.commits_of_workers.get(&spec.uid) {
        Some(commit) if !is_at_work => {
            let range = format!("{}..{commit}", borrowed.worktree.base_commit);
            run.trees(cx.caller.repo_programs()?)?.git.diff(&range, options, &[], u64::MAX)
        }
        None if !is_at_work => Ok(Vec::new()),
        _ => workers::diff::diff(cx, worker, options),
    }
}
