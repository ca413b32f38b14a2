//! Orders a pull request: for a run as it starts, for one that is verified, or for a worker's work.

use super::find::{known_runs, run_named};
use super::resume_now;
use super::start::{PreparedLaunch, StartOptions};
use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::git::remote::{Remote, Upstream, tracking_ref};
use crate::git::{Git, worktree};
use crate::model::object_id::Range;
use crate::model::options::Access;
use crate::plans::pull::ForgeRepository;
use crate::plans::report::RunReport;
use crate::plans::run::orders::{Orders, Subject};
use crate::plans::run::person::BlockingPoint;
use crate::plans::run::pull::PullOrders;
use crate::plans::runner::locate::step_label;
use crate::plans::runner::require_own_branch;
use crate::plans::store::Run;
use crate::platform::env::Env;
use crate::settings::Settings;
use crate::settings::options::{
    Accumulating, PerHarness, PlanOptions, Terms, TimeSpan, WorkerOptions,
};
use crate::store::{Worker, files};
use crate::text;
use crate::workers::ceilings::Ceilings;
use crate::workers::spawn::WorkerConfig;
use crate::workers::{Context, Update, merge};

/// Gives `orders` a pull request, if the remote and its forge can be reached. With `looks`, it
/// makes sure of that.
pub(super) fn order(cx: &Context<'_>, run: &Run, orders: &mut Orders, looks: bool) -> Result<()> {
    let git = worktree::origin(&run.spec.worktree, cx.caller.repo_programs()?)?;
    let earlier = run.state.orders().pull_request.clone();
    let upstream = match &earlier {
        Some(earlier) if run.state.pull.pushed.is_some() => earlier.upstream.clone(),
        _ => upstream_of(&git, orders.target.as_deref())?,
    };
    let may_push = !cx.caller.is_agent()
        || Settings::load(&cx.caller.env)?.ceilings.agents_may_push
        || earlier.as_ref().is_some_and(|earlier| earlier.may_push && earlier.upstream == upstream);
    if looks {
        look_ahead(
            cx,
            &git,
            &upstream,
            orders.target.as_deref().filter(|_| run.state.launches == 0),
        )?;
    }
    let remote = Remote { git: &git, name: &upstream.push_remote, tokens: &Env::default() };
    let default = looks.then(|| remote.default_branch()).transpose()?.flatten();
    let others = [orders.target.as_deref(), default.as_deref()];
    require_own_branch(&run.worktree().branch, &upstream, others)?;
    let is_draft = earlier.is_some_and(|earlier| earlier.is_draft);
    (orders.pull_request, orders.merges) =
        (Some(PullOrders { upstream, is_draft, may_push }), false);
    Ok(())
}

fn upstream_of(git: &Git, target: Option<&str>) -> Result<Upstream> {
    let detached = || {
        Kind::Git.error(
            "a pull request needs a base, and HEAD is detached",
            "check out the branch that it is for",
        )
    };
    let target = target.ok_or_else(detached)?;
    let none = || {
        Kind::Git.error(
            format!("{target} has no remote"),
            "add one with `git remote add origin URL`, or use `merge`",
        )
    };
    git.upstream(target)?.ok_or_else(none)
}

/// Refuses, before anything is spent, a remote or a forge that would refuse the work. `start` is
/// where it will begin.
fn look_ahead(cx: &Context<'_>, git: &Git, upstream: &Upstream, start: Option<&str>) -> Result<()> {
    let (Upstream { remote, branch, push_remote }, tokens) = (upstream, &Env::default());
    match ForgeRepository::of(git, remote, &cx.caller.env)? {
        Some(hosted) => hosted.connect(git, tokens).require_access()?,
        None => cx.tell(Update::Note(format!(
            "{remote} is on no forge that is known, so the branch is only pushed; for Gitea, \
             Forgejo or GitHub Enterprise, give its host a `kind` in the settings"
        )))?,
    }
    if (Remote { git, name: remote, tokens }).fetch(branch)?.is_none() {
        return Err(Kind::Git.error(
            format!("{remote} has no branch {branch} to merge into"),
            "push that branch first",
        ));
    }
    let Some(start) =
        start.map(|name| git.commit(&format!("refs/heads/{name}"))).transpose()?.flatten()
    else {
        return Ok(());
    };
    match git.unpushed(&start, [remote, push_remote])?.len() {
        0 => Ok(()),
        count => cx.tell(Update::Note(format!(
            "{remote} lacks {} of yours; unless you push meanwhile, the run asks before it pushes",
            text::count(count, "commit")
        ))),
    }
}

/// Gives a new run the branch that the remote has for it, as in a fresh clone.
pub(super) fn adopt_remote_branch(cx: &Context<'_>, run: &Run, orders: &Orders) -> Result<()> {
    let (git, branch) =
        (worktree::origin(&run.spec.worktree, cx.caller.repo_programs()?)?, run.worktree().branch);
    let Some(upstream) =
        orders.target.as_deref().map(|target| git.upstream(target)).transpose()?.flatten()
    else {
        return Ok(());
    };
    if git.branches([&branch])?[0].is_some() || orders.wanted.options.from.is_some() {
        return Ok(());
    }
    let name = &upstream.push_remote;
    let found = match orders.pull_request {
        Some(_) => Remote { git: &git, name, tokens: &Env::default() }.fetch(&branch)?,
        None => git.commit(&tracking_ref(name, &branch))?,
    };
    let Some(commit) = found else { return Ok(()) };
    // The branch of a pull request that was rebased or squashed may have been left there.
    let target = format!("refs/heads/{}", orders.target.as_deref().unwrap_or_default());
    let Some(target) = git.commit(&target)? else { return Ok(()) };
    if !git.log(&format!("{commit}..{target}"), &step_label(&run.spec.name))?.is_empty()
        || git.has_squashed(&target, &commit)?
    {
        return Ok(());
    }
    git.move_branch(&branch, None, &commit, &format!("go on from {name}"))?;
    cx.tell(Update::Note(format!(
        "{} goes on from {name}/{branch}; to start anew, delete that branch",
        run.spec.name
    )))
}

/// Has a verified run push its work, open or update its pull request, and watch that.
pub fn of_run(cx: &Context<'_>, mut run: Run, is_draft: bool) -> Result<RunReport> {
    let (name, state) = (&run.spec.name, &run.state);
    let settings = Settings::load(&cx.caller.env)?;
    Ceilings { caller: cx.caller, settings: &settings, name }
        .require_access(Access::Workspace, "opening a pull request")?;
    if state.ending().is_none() && state.pull_orders().is_some() {
        return Ok(run.report());
    }
    run.require_ended()?;
    if state.merged.is_some() {
        return Err(Kind::Conflict.error(
            format!("{name} is merged already"),
            format!("you can delete the run with `rm {name}`"),
        ));
    }
    if state.awaits_plan_approval() || !state.is_past_its_steps() {
        let report = run.report();
        let cause = format!(
            "{name} is not verified: it is {}, with {} done",
            report.state(),
            report.count()
        );
        return Err(Kind::Refused.error(cause, "resume it with `--pr`"));
    }
    let mut orders = state.orders().clone();
    order(cx, &run, &mut orders, true)?;
    orders.pull_request.iter_mut().for_each(|pull| pull.is_draft |= is_draft);
    resume_now(cx.caller, &mut run, |locked, launch| {
        let state = &locked.run.state;
        // As for `merge`: a person who asks for it has been shown these.
        let is_first = !cx.caller.is_agent() && state.orders().pull_request.is_none();
        let shown = state
            .open_concerns(true)
            .into_iter()
            .filter(|concern| is_first && !concern.kind.holds_every_merge());
        launch.accepts = shown.cloned().map(BlockingPoint::Concern).collect();
        (launch.orders, launch.follows_pull) = (orders, true);
        Ok(())
    })?;
    Ok(run.report())
}

/// Hands a worker's verified work to the run `NAME-pr`, which has no step left, and sees its pull
/// request through.
pub fn of_worker(cx: &Context<'_>, worker: &Worker, is_draft: bool) -> Result<RunReport> {
    let (spec, (worktree, work)) = (&worker.spec, merge::verified_work(cx.caller, worker)?);
    let git = worktree::origin(worktree, cx.caller.repo_programs()?)?;
    if git.tree_of(&work.base)? == git.tree_of(&work.tip)? {
        return Err(
            Kind::Conflict.error(format!("{} has changed nothing", spec.name), "`send` it a task")
        );
    }
    let (file, state) = (worker.dir.join("pull-request.md"), worker.state()?);
    let title = git.message_of(&work.tip)?.lines().next().unwrap_or_default().to_owned();
    let tasks = (1..=state.tasks)
        .map(|number| worker.prompt(number))
        .collect::<Result<Vec<_>>>()?
        .join("\n\n");
    // As a block of code, no line of the tasks is read as a step or a check.
    files::replace(
        &file,
        format!("# {title}\n\n{}\n\n- [x] {title}\n", text::indented(&text::head(&tasks, 20_000))),
    )?;

    let cwd = worktree.origin.join(spec.cwd.strip_prefix(&worktree.root).unwrap_or("".as_ref()));
    let options = WorkerOptions {
        cwd: Some(if cwd.is_dir() { cwd } else { worktree.origin.clone() }),
        model: spec.model.clone().map(PerHarness::Same),
        effort: spec.effort.clone().map(PerHarness::Same),
        access: Some(spec.access),
        host: spec.remote.as_ref().map(|remote| remote.host.to_string()),
        ..WorkerOptions::default()
    };
    let run = run_named(
        cx.caller,
        &known_runs(cx.caller)?,
        format!("{}-pr", spec.name).parse()?,
        Subject::File(file),
        None,
        &options,
    )?;
    run.require_ended()?;
    let contract = state.contract.as_ref();
    let terms = Terms {
        allow: contract.map(|contract| contract.allow.clone()).unwrap_or_default(),
        forbid: Accumulating(spec.forbid.clone()),
        forbid_commands: Accumulating(spec.forbid_commands.clone()),
        checks: contract.map(|contract| contract.checks.clone()).unwrap_or_default(),
        check_timeout: contract.map(|contract| TimeSpan(contract.check_timeout)),
        setup: worktree.setup.as_ref().map(|set_up| set_up.command.clone()),
        teardown: worktree.teardown.as_ref().map(|script| script.command.clone()),
        fix_rounds: None,
    };
    let plan_options =
        PlanOptions { review: Some("none".into()), pr: true, ..PlanOptions::default() };
    let asked = StartOptions {
        harness: Some(Harness::of(spec)?),
        wanted: WorkerConfig { options, terms },
        options: plan_options,
        ..StartOptions::default()
    };
    let mut prepared = PreparedLaunch::new(cx, run, &asked, true)?;
    prepared.launch.orders.pull_request.iter_mut().for_each(|pull| pull.is_draft |= is_draft);
    prepared.launch.is_trusted = true;
    add_work(&git, &prepared.run, &work)?;
    prepared.start(cx, None)
}

/// Makes the run's branch have a worker's work, beside what it has gained on the forge.
fn add_work(git: &Git, run: &Run, work: &Range) -> Result<()> {
    let name = run.worktree().branch;
    let [Some(branch)] = git.branches([&name])? else {
        return git.move_branch(&name, None, &work.tip, "take the work");
    };
    let tip = if git.is_ancestor(&work.tip, &branch.commit)? {
        return Ok(());
    } else if git.is_ancestor(&branch.commit, &work.tip)? {
        work.tip.clone()
    } else {
        let merged = git.merge(&branch.commit, &work.tip)?;
        if !merged.conflicts.is_empty() {
            let cause = format!(
                "the work conflicts with what {name} has gained, in {}",
                text::some(&merged.conflicts)
            );
            return Err(Kind::Conflict.error(
                cause,
                format!("have the worker run `git merge {name}` and resolve the conflict"),
            ));
        }
        git.commit_tree(
            &merged.tree,
            &[&branch.commit, &work.tip],
            &format!("Merge commit '{:.12}'", work.tip),
        )?
    };
    git.advance_branch(&name, &branch, &tip)
}
