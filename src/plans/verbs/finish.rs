//! Merges a run's branch, and removes what a run has left.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::{lock_ended, resume_now, wait};
use crate::error::{Kind, Result};
use crate::git::target::TargetBranch;
use crate::git::{refs, worktree};
use crate::landing::{self, MergeStyle};
use crate::model::options::Access;
use crate::model::outcome::Outcome;
use crate::plans::frame::FrameReader;
use crate::plans::run::event::RunEvent;
use crate::plans::run::facts::{ChangeOwner, Holder};
use crate::plans::runner::{PrerequisiteLocator, Runner, locate, require_merged};
use crate::plans::store::Run;
use crate::settings::Settings;
use crate::store::{Worker, files, journal};
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;
use crate::workers::hosts::pair;
use crate::workers::hosts::remote_worker::{self, DismissOptions};
use crate::workers::merge::Merged;
use crate::workers::prune::{Footprint, Pruning};
use crate::workers::wait::Until;
use crate::workers::{Context, Update, remove, teardown};

/// Merges a run as `--merge` would have, into the branch that the user is on. With `force`, it
/// takes the committed steps, with no review and no check.
pub async fn merge(
    cx: &Context<'_>,
    mut run: Run,
    force: bool,
    style: MergeStyle,
    framer: FrameReader,
    locator: PrerequisiteLocator,
) -> Result<Merged> {
    let name = run.spec.name.clone();
    if let Some(opened) = run.state.pull.open() {
        let remedy =
            format!("merge it at {}, or close it there; `pr {name}` looks at it again", opened.url);
        return Err(Kind::Conflict.error(format!("{name} has an open pull request"), remedy));
    }
    let settings = Settings::load(&cx.caller.env)?;
    Ceilings { caller: cx.caller, settings: &settings, name: &name }
        .require_access(Access::Workspace, "merging")?;
    let origin = run.trees(cx.caller.repo_programs()?)?.git;
    landing::repair(&run.home, &origin)?;
    let target = TargetBranch::find(&origin, origin.branch()?.as_deref())?.branch;
    let is_stacked = !run.state.included.unmerged.is_empty() && run.state.merged.is_none();
    if is_stacked {
        require_merged(&run, &locator(cx.caller, &run)?)?;
    }
    if force {
        let mut runner = Runner::for_command(cx.caller, run, framer)?;
        runner.force(style)?;
        run = runner.run;
    } else {
        resume_now(cx.caller, &mut run, |locked, launch| {
            let state = &locked.run.state;
            if state.awaits_plan_approval()
                || state.next_step().is_some()
                || state.verified.is_none() && state.merged.is_none()
            {
                let report = locked.run.report();
                let cause = format!(
                    "{name} is not verified: it is {}, with {} done",
                    report.state(),
                    report.count()
                );
                return Err(Kind::Refused.error(
                    cause,
                    "resume it, or use `merge --force` to merge only the steps that are done",
                ));
            }
            (launch.only_merges, launch.merge_style) = (true, style);
            launch.orders.target = target;
            Ok(())
        })?;
        wait::follow(
            cx,
            std::slice::from_ref(&run),
            Until { settled: true, ..Until::default() }.into(),
        )
        .await?;
        wait::mark_read(cx.caller, run.dir.clone(), &run.key())?;
        run.lock()?;
    }
    let report = run.report();
    let Some(mut landed) =
        run.state.merged.clone().filter(|_| force || report.outcome == Some(Outcome::Completed))
    else {
        let cause =
            report.error.as_ref().map(|error| error.message.clone()).or(report.summary.clone());
        let cause = format!("{name} was not merged: {}", cause.unwrap_or(report.state()));
        return Err(Kind::Conflict.error(
            cause,
            report.hint.map(|next| format!("go on with `{next}`")).unwrap_or_default(),
        ));
    };
    // A prerequisite that was squashed is in the branch, though its commit is not.
    landed.dropped.take_if(|_| is_stacked);
    report.notes().into_iter().try_for_each(|note| cx.tell(Update::Note(note)))?;
    Ok(Merged { worker: name, landed, left_out: run.persons_edits(&origin)? })
}

/// Brings an ended run up to date with git, which may show that it has been merged by hand.
pub fn synchronize(caller: &Caller, run: Run, framer: FrameReader) -> Result<Run> {
    let mut runner = Runner::for_command(caller, run, framer)?;
    runner.synchronize().map(|()| runner.run)
}

/// Deletes the run in `dir` with its workers, its worktree and its branch.
pub async fn remove_at(
    cx: &Context<'_>,
    dir: PathBuf,
    force: bool,
    framer: FrameReader,
) -> Result<()> {
    match Run::open(&cx.caller.home, dir.clone()) {
        Err(error) if force && matches!(error.kind, Kind::State | Kind::NotFound) => {
            match Run::unread(&cx.caller.home, dir.clone()) {
                Ok(run) => {
                    tear_down(cx, &run).await?;
                    delete(cx, &run, true).await?;
                    teardown::remove_clean_checkout(cx, &run.spec.worktree)
                }
                Err(_) => Worker::delete_dir(&dir),
            }
        }
        run => remove(cx, run?, force, framer).await,
    }
}

/// Deletes the run in `dir` if it has been unchanged for this long.
pub async fn prune(
    cx: &Context<'_>,
    dir: PathBuf,
    older_than: Duration,
    framer: FrameReader,
    pruning: &mut Pruning,
) -> Result<()> {
    if files::age(&dir.join(journal::FILE)) < older_than {
        return Ok(());
    }
    let run = Run::open(&cx.caller.home, dir)?;
    let awaited = match run.state.ending().map(|ending| ending.outcome) {
        Some(None) => "approval",
        _ if run.state.is_watched() => "a verdict on its pull request",
        Some(Some(Outcome::NeedsInput)) => "an answer",
        _ => {
            run.require_ended()?;
            require_nothing_lost(cx, &as_git_has_it(cx.caller, &run, framer), false)?;
            return pruning.remove(footprint(&run)?, remove(cx, run, false, framer)).await;
        }
    };
    Err(Kind::Conflict.error(
        format!("{} waits for {awaited}", run.spec.name),
        "deal with that first, or delete the run with `rm`",
    ))
}

/// Deletes a run if all its work has been merged, by us or by hand. Any other is left alone.
///
/// The merge has taken its result, whether or not that was read, but for what it leaves to a person.
pub async fn remove_if_merged(
    cx: &Context<'_>,
    dir: PathBuf,
    framer: FrameReader,
    pruning: &mut Pruning,
) -> Result<()> {
    let mut run = Run::open(&cx.caller.home, dir)?;
    if run.state.ending().is_none() || run.state.next_step().is_some() || run.state.is_watched() {
        return Ok(());
    }
    let mut present = as_git_has_it(cx.caller, &run, framer);
    if present.state.merged.is_none() {
        return Ok(());
    }
    if run.state.is_unread && !run.state.for_person().is_empty() {
        let error = remove::unread(run.spec.name.as_str(), run.reader());
        let cause = format!("{}, and leaves something to you", error.message);
        return Err(error.kind.error(cause, error.hint));
    }
    present.state.is_unread = false;
    require_nothing_lost(cx, &present, false)?;
    let footprint = footprint(&run)?;
    let removal = async {
        lock_ended(&mut run)?.record(RunEvent::Read)?;
        remove(cx, run, false, framer).await
    };
    pruning.remove(footprint, removal).await
}

/// Returns the run as [`synchronize`] would leave it, and records nothing. One that git can no
/// longer place is returned as it is.
fn as_git_has_it(caller: &Caller, run: &Run, framer: FrameReader) -> Run {
    let locate = || {
        let trees = run.trees(caller.repo_programs()?)?;
        locate::location(run, &trees, &*framer(run, &trees, &run.state.range.tip)?)
    };
    let mut present = run.clone();
    if may_have_been_merged(run)
        && let Ok(location) = locate()
    {
        present.state.apply(&RunEvent::Located(location), SystemTime::now());
    }
    present
}

/// Returns whether git may know of a merge that the journal does not.
fn may_have_been_merged(Run { state, .. }: &Run) -> bool {
    (state.merged.is_none() || state.pull.is_concluded) && state.last_work.is_some()
}

fn footprint(run: &Run) -> Result<Footprint> {
    let name = format!("{}/{}", run.spec.session, run.spec.name);
    Ok(Footprint::measure(name, &run.workers()?, Some((&run.dir, &run.spec.worktree))))
}

async fn remove(cx: &Context<'_>, mut run: Run, force: bool, framer: FrameReader) -> Result<()> {
    // If a merge is not known yet, the user's plan has not been ticked. A run that git can no
    // longer place may still go.
    if may_have_been_merged(&run) {
        match synchronize(cx.caller, run.clone(), framer) {
            Err(error) if error.kind == Kind::Io => return Err(error),
            _ => {}
        }
    }
    if teardown::is_due(&run.spec.worktree)? {
        require_nothing_lost(cx, lock_ended(&mut run)?.run, force)?;
        tear_down(cx, &run).await?;
    }
    // Held throughout, so that nobody resumes it.
    let locked = lock_ended(&mut run)?;
    require_nothing_lost(cx, locked.run, force)?;
    delete(cx, locked.run, force).await?;
    drop(locked);
    teardown::remove_clean_checkout(cx, &run.spec.worktree)
}

/// Runs the teardown of each of the run's checkouts on this machine. A crashed run may still have a
/// worker at work there.
async fn tear_down(cx: &Context<'_>, run: &Run) -> Result<()> {
    for worker in run.workers()?.iter().filter(|worker| worker.spec.remote.is_none()) {
        if worker.state().is_ok_and(|state| state.live().is_some()) {
            crate::workers::stop::stop(cx, worker).await?;
        }
        worker.spec.worktree.iter().try_for_each(|throwaway| teardown::run(cx, throwaway))?;
    }
    teardown::run(cx, &run.spec.worktree)
}

fn require_nothing_lost(cx: &Context<'_>, run: &Run, force: bool) -> Result<()> {
    let name = &run.spec.name;
    // Whoever has merged its pull request knows how it ended.
    let is_known = run.state.pull.opened.is_some()
        && run.state.merged.is_some()
        && run.state.for_person().is_empty();
    if !force && run.state.is_unread && !is_known {
        return Err(remove::unread(name.as_str(), run.reader()));
    }
    if !force && let Some(work) = unmerged_work(cx, run)? {
        return Err(Kind::Conflict.error(format!("{name} has {work}"), way_to_keep(run)));
    }
    Ok(())
}

/// Says how to keep a run's unmerged work. A merge takes only commits, and only verified ones unless
/// it is forced.
fn way_to_keep(Run { spec, state, .. }: &Run) -> String {
    let (name, root) = (spec.name.for_commands(&spec.session), spec.worktree.root.display());
    let way = match (state.pull.open(), state.next_step()) {
        (Some(opened), _) => format!("merge it at {}", opened.url),
        _ if state.awaits_merge() => format!("`merge {name}` takes its verified work"),
        (None, None) if state.merged.is_some() => {
            format!("to keep that, commit it in {root} and then run `merge {name}`")
        }
        _ => {
            format!("to keep that, commit all of it in {root} and then run `merge {name} --force`")
        }
    };
    format!("{way}; `rm --force` deletes it")
}

/// Describes the work that deleting the run would lose, if there is any.
pub fn unmerged_work(cx: &Context<'_>, run: &Run) -> Result<Option<String>> {
    if !owns_branch(run) {
        return Ok(None);
    }
    if let Some(worker) = run.present_worker()? {
        remote_worker::recall_work(cx.caller, &worker)?;
        if let Some(work) = pair::stranded(&worker) {
            return Ok(Some(work));
        }
    }
    let state = &run.state;
    let merged = state.merged.as_ref().map(|landed| [&state.range.tip, &landed.commit]);
    worktree::unmerged(&run.worktree(), &run.baseline_dir(), merged, cx.caller.repo_programs()?)
}

/// Returns whether the run has made its branch or worked on it.
fn owns_branch(Run { spec, state, .. }: &Run) -> bool {
    state.holder.is_some()
        || spec.worktree.root.exists()
        || state.branch.is_some() && !state.has_adopted_branch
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
        let leave = DismissOptions { even_if_unreachable: force, with_borrowed_replica: true };
        if let Some(note) = remote_worker::dismiss(cx.caller, &worker, leave).await? {
            cx.tell(Update::Note(note))?;
        }
        remove::delete(&worker, programs)?;
    }
    let (worktree, state) = (&run.worktree(), &run.state);
    let is_the_users = state.has_adopted_branch && !worktree.branch.starts_with("mh/")
        || worktree.branch != run.spec.worktree.branch;
    if owns_branch(run) && is_the_users {
        worktree::remove_checkouts(worktree, programs)?;
        let why = if state.has_adopted_branch {
            "was there before the run"
        } else {
            "has a name that you gave it"
        };
        cx.tell(Update::Note(format!("the branch {} {why}, and stays", worktree.branch)))?;
    } else if owns_branch(run) {
        worktree::remove(worktree, programs)?;
    }
    if let Ok(origin) = worktree::origin(worktree, programs) {
        // What a person could see in the worktree has been judged as unmerged work, and they have
        // dealt with it.
        let was_shown = |owner: &ChangeOwner| match (&state.holder, owner) {
            (Some(Holder::Person(shown)), ChangeOwner::Goal(goal)) => shown.as_ref() == Some(goal),
            (holder, _) => matches!(holder, Some(Holder::Person(_))),
        };
        let hidden =
            state.saved.iter().filter(|saved| !was_shown(&saved.owner)).map(|saved| &saved.commit);
        let kept: Vec<_> = hidden
            .chain(state.set_aside.iter().map(|aside| &aside.commit))
            .filter(|_| !force)
            .collect();
        origin.forget_saved(worktree, &kept)?;
        for commit in kept {
            cx.tell(Update::Note(format!(
                "work that was set aside stays in {}",
                refs::saved_ref(worktree, commit)
            )))?;
        }
    }
    Worker::delete_dir(&run.dir)
}
