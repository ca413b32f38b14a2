//! Merges a run's branch, and removes what a run has left.

use std::path::PathBuf;
use std::time::Duration;

use super::{lock_ended, resume, wait};
use crate::error::{Kind, Result};
use crate::git::{RepoPrograms, merge, worktree};
use crate::model::options::Access;
use crate::model::outcome::Outcome;
use crate::plans::run::event::Event;
use crate::plans::runner;
use crate::plans::store::Run;
use crate::settings::Settings;
use crate::store::{Worker, files, journal};
use crate::workers::ceilings::Ceilings;
use crate::workers::hosts::entrust::{self, Leave};
use crate::workers::hosts::pair;
use crate::workers::merge::{Merged, take_turn};
use crate::workers::remove;
use crate::workers::wait::Until;
use crate::workers::{Context, Update};

/// Merges a run as `--merge` would have. With `force`, it takes the committed steps, with no review and no check.
pub async fn merge(cx: &Context<'_>, mut run: Run, force: bool) -> Result<Merged> {
    let name = run.spec.name.clone();
    let settings = Settings::load(&cx.caller.env)?;
    Ceilings { caller: cx.caller, settings: &settings, name: &name }.require_access(Access::Workspace, "merging")?;
    let programs = cx.caller.repo_programs()?;
    merge::Target::of(&run.spec.worktree, programs)?;
    if force {
        take_as_it_is(&mut run, programs)?;
    } else {
        let target = worktree::origin(&run.spec.worktree, programs)?.branch()?;
        resume(cx.caller, &mut run, |locked, launch| {
            if !locked.run.state.is_verified && locked.run.state.merged.is_none() {
                let report = locked.run.report();
                let cause = format!("{name} is not verified: it is {}, with {} done", report.state(), report.count());
                return Err(
                    Kind::Refused.error(cause, "resume it, or use `merge --force` to take the steps that are done")
                );
            }
            launch.only_merges = true;
            launch.orders.target = target;
            Ok(())
        })?;
        wait::follow(cx, std::slice::from_ref(&run), Until { settled: true, ..Until::default() }).await?;
        wait::mark_read(cx.caller, run.dir.clone(), &run.key())?;
        run.lock()?;
    }
    let report = run.report();
    let Some((commit, files)) = run.state.merged else {
        let cause = report.error.as_ref().map(|error| error.message.clone()).or(report.summary.clone());
        let cause = format!("{name} was not merged: {}", cause.unwrap_or(report.state()));
        return Err(
            Kind::Conflict.error(cause, report.hint.map(|next| format!("then use `{next}`")).unwrap_or_default())
        );
    };
    Ok(Merged { worker: name, commit, files, left_out: run.state.left_out })
}

fn take_as_it_is(run: &mut Run, programs: RepoPrograms) -> Result<()> {
    let worktree = run.spec.worktree.clone();
    let _turn = take_turn(&run.home, &worktree)?;
    let tip = lock_ended(run)?.run.state.span.clone().map(|(_, tip)| tip);
    let tip = tip
        .ok_or_else(|| Kind::Conflict.error(format!("{} has no commit", run.spec.name), "`diff` shows what it has"))?;
    let target = merge::Target::of(&worktree, programs)?;
    let files = target.try_out(&tip, &worktree.branch)?;
    let commit = target.land(&tip, &worktree.branch)?;
    run.lock()?.record(Event::Merged { commit, files })?;
    runner::tick_users_file(run)
}

/// Deletes the run in `dir` with its workers, its worktree and its branch.
pub async fn remove_at(cx: &Context<'_>, dir: PathBuf, force: bool) -> Result<()> {
    match Run::open(&cx.caller.home, dir.clone()) {
        Err(error) if force && matches!(error.kind, Kind::State | Kind::NotFound) => {
            match Run::unread(&cx.caller.home, dir.clone()) {
                Ok(run) => delete(cx, &run, true).await,
                Err(_) => Worker::delete_dir(&dir),
            }
        }
        run => remove(cx, run?, force).await,
    }
}

/// Deletes the run in `dir` if it has been unchanged for this long, and then returns its full name.
pub async fn prune(cx: &Context<'_>, dir: PathBuf, older_than: Duration) -> Result<Option<String>> {
    if files::age(&dir.join(journal::FILE)) < older_than {
        return Ok(None);
    }
    let run = Run::open(&cx.caller.home, dir)?;
    let awaited = match run.state.ending().map(|ending| ending.outcome) {
        Some(None) => "approval",
        Some(Some(Outcome::NeedsInput)) => "an answer",
        _ => {
            let name = format!("{}/{}", run.spec.session, run.spec.name);
            return remove(cx, run, false).await.map(|()| Some(name));
        }
    };
    Err(Kind::Conflict.error(format!("{} waits for {awaited}", run.spec.name), "give it, or use `rm`"))
}

async fn remove(cx: &Context<'_>, mut run: Run, force: bool) -> Result<()> {
    // Held throughout, so that nobody resumes it.
    let locked = lock_ended(&mut run)?;
    let run = &*locked.run;
    let name = &run.spec.name;
    if !force && run.state.is_unread {
        let remedy = format!("read it with `result {name}`, or use `rm --force`");
        return Err(Kind::Conflict.error(format!("the result of {name} is unread"), remedy));
    }
    if !force && let Some(work) = unmerged_work(cx, run)? {
        return Err(Kind::Conflict.error(format!("{name} has {work}"), format!("`merge {name}`, or use `rm --force`")));
    }
    delete(cx, run, force).await
}

/// Describes the work that deleting the run would lose, if there is any.
pub fn unmerged_work(cx: &Context<'_>, run: &Run) -> Result<Option<String>> {
    if !run.state.is_checked_out {
        return Ok(None);
    }
    if let Some(worker) = run.present_worker()? {
        entrust::recall_work(cx.caller, &worker)?;
        if let Some(work) = pair::stranded(&worker) {
            return Ok(Some(work));
        }
    }
    worktree::unmerged(&run.spec.worktree, &run.baseline_dir(), cx.caller.repo_programs()?)
}

async fn delete(cx: &Context<'_>, run: &Run, force: bool) -> Result<()> {
    let programs = cx.caller.repo_programs()?;
    for worker in run.workers()? {
        if worker.state().is_ok_and(|state| state.live().is_some() || !state.open.is_empty()) {
            match crate::workers::stop::stop(cx, &worker).await {
                Err(error) if force && error.kind == Kind::Unreachable => {}
                stopped => drop(stopped?),
            }
        }
        let leave = Leave { even_if_unreachable: force, with_borrowed_twin: true };
        if let Some(note) = entrust::dismiss(cx.caller, &worker, leave).await? {
            cx.tell(Update::Note(note))?;
        }
        remove::delete(&worker, programs)?;
    }
    let worktree = &run.spec.worktree;
    // A branch that it never checked out is not its own, nor is one that a ticket names and the user had made.
    if run.state.is_checked_out || worktree.root.exists() {
        if run.state.has_adopted_branch && !worktree.branch.starts_with("mh/") {
            worktree::remove_checkouts(worktree, programs)?;
            cx.tell(Update::Note(format!("the branch {} was there before the run, and stays", worktree.branch)))?;
        } else {
            worktree::remove(worktree, programs)?;
        }
    }
    Worker::delete_dir(&run.dir)
}
