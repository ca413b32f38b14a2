//! Makes runs, or resumes them. All that can be refused is refused before any of them starts.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::defaults::Defaults;
use super::{launch_by, pull_request, require_step, start_runner};
use crate::adapters::Harness;
use crate::contract::checks;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::git::{Git, worktree};
use crate::model::ids::Name;
use crate::model::options::{Access, OnLimit};
use crate::model::spec::Worktree;
use crate::plans::batch::Gate;
use crate::plans::document::{Plan, distinct};
use crate::plans::report::RunReport;
use crate::plans::run::event::RunEvent;
use crate::plans::run::orders::{Assignee, Launch, Orders, RunSpec, Subject};
use crate::plans::run::progress::recognize;
use crate::plans::run::queue::{Prerequisite, QueueWait};
use crate::plans::run::state::RunnerState;
use crate::plans::store::{Run, users_dir};
use crate::platform::paths;
use crate::platform::process::ProcessHandle;
use crate::settings::Settings;
use crate::settings::options::{OptionSet, PlanOptions, Terms, WorkerOptions};
use crate::settings::plans::Commands;
use crate::text;
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;
use crate::workers::machine::Machine;
use crate::workers::resolve::{directory, resolve, starting_point};
use crate::workers::spawn::WorkerConfig;
use crate::workers::{Context, Update};

/// The longest name of a run, which leaves room in a worker's name for its goal.
const MAX_NAME: usize = 48;
const DYING_TAKES: Duration = Duration::from_millis(250);

/// How a plan is asked to be run. With no harness or role, it adds to the orders that the run has.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartOptions {
    pub harness: Option<Harness>,
    pub wanted: WorkerConfig,
    pub options: PlanOptions,
    /// How many of the command's runs go at a time.
    pub jobs: Option<usize>,
    /// Each run goes to one of these, if there are several.
    pub hosts: Vec<String>,
    /// The path of the command's [`Hold`](crate::plans::batch::Hold), if it has one.
    pub hold: Option<PathBuf>,
}

/// Opens the runs that the caller may mean, without reading their journals.
pub fn known_runs(caller: &Caller) -> Result<Vec<Run>> {
    let dirs = Run::dirs(&caller.home, (!caller.is_person).then_some(&caller.session))?;
    Ok(dirs.into_iter().filter_map(|dir| Run::unread(&caller.home, dir).ok()).collect())
}

/// Returns the run of a plan's file among those `known`, or else a new one that is only in memory.
pub fn run_of_file(
    caller: &Caller,
    known: &[Run],
    file: &Path,
    name: Option<&Name>,
    options: &WorkerOptions,
    taken: &[Name],
) -> Result<Run> {
    let file = paths::canonical(caller.cwd()?.join(file)).at("find", file)?;
    let root =
        Git::of_checkout(&directory(caller, options)?, caller.repo_programs()?)?.root().to_owned();
    let subject = Subject::File(file.clone());
    let is_its = |run: &&Run| {
        let is_named = name.is_none_or(|name| *name == run.spec.name);
        is_named
            && (run.spec.subject == subject && run.spec.worktree.origin == root
                || file.starts_with(&run.dir))
    };
    if let Some(run) = known.iter().find(is_its) {
        return Run::open(&caller.home, run.dir.clone());
    }
    let name = name.cloned().or_else(|| {
        names_for(&file, &root).find(|name| !taken.contains(name) && is_free(caller, name))
    });
    let nameless = || {
        Kind::Conflict.error(
            format!("no free name for a run can be made from {}", file.display()),
            "give one with `--name`",
        )
    };
    run_named(caller, known, name.ok_or_else(nameless)?, subject, None, options)
}

/// Lists the names to try for a file's run. Later ones add a folder's name, since many tools call
/// every plan `tasks.md`, in a folder named for its subject.
pub fn names_for(file: &Path, root: &Path) -> impl Iterator<Item = Name> {
    let word =
        |name: Option<&OsStr>| text::slug(&name.unwrap_or_default().to_string_lossy(), MAX_NAME);
    let stem = word(file.file_stem());
    let qualified = [file.parent().and_then(Path::file_name), root.file_name()]
        .map(|dir| format!("{}-{stem}", word(dir)));
    [stem].into_iter().chain(qualified).filter_map(|name| text::slug(&name, MAX_NAME).parse().ok())
}

fn is_free(caller: &Caller, name: &Name) -> bool {
    !caller.home.worker_dir(&caller.session, name).exists()
        && !caller.home.run_dir(&caller.session, name).exists()
}

/// Returns the run of that name if it is of this subject, or else a new one that is only in memory.
/// `branch` defaults to `mh/NAME`.
pub fn run_named(
    caller: &Caller,
    known: &[Run],
    name: Name,
    subject: Subject,
    branch: Option<String>,
    options: &WorkerOptions,
) -> Result<Run> {
    if name.as_str().len() > MAX_NAME {
        return Err(Kind::Usage
            .error(format!("the name {name} is too long for a run"), "use at most 48 characters"));
    }
    let programs = caller.repo_programs()?;
    let uid = Uuid::new_v4();
    let unique = format!("{}-{:.8}", name.key(), uid.simple().to_string());
    let worktree::PlannedWorktree { worktree, cwd } =
        worktree::plan(&caller.home, &directory(caller, options)?, &unique, programs)?;
    let is_its = |run: &&Run| {
        run.spec.name == name
            && run.spec.subject == subject
            && run.spec.worktree.origin == worktree.origin
    };
    if let Some(run) = known.iter().find(is_its) {
        return Run::open(&caller.home, run.dir.clone());
    }
    if !is_free(caller, &name) {
        let holder = Run::unread(&caller.home, caller.home.run_dir(&caller.session, &name)).ok();
        if let Some(holder) = holder.filter(|holder| holder.spec.worktree.origin != worktree.origin)
        {
            let cause =
                format!("{name} is the name of a run in {}", holder.spec.worktree.origin.display());
            return Err(Kind::Conflict
                .error(cause, "give this repository a session of its own with `--session`"));
        }
        let cause =
            format!("{name} is the name of another run or worker in session {}", caller.session);
        return Err(
            Kind::Conflict.error(cause, format!("use another name or `--session`, or `rm {name}`"))
        );
    }
    let mut worktree =
        Worktree { branch: branch.unwrap_or_else(|| format!("mh/{}", name.key())), ..worktree };
    if let Some(from) = &options.from {
        worktree.base_commit =
            starting_point(caller, from, &worktree::origin(&worktree, programs)?)?;
        worktree.start_branch = None;
    }
    let dir = caller.home.run_dir(&caller.session, &name);
    let spec = RunSpec {
        uid,
        name,
        session: caller.session.clone(),
        created: SystemTime::now(),
        subject,
        worktree,
        cwd,
    };
    Ok(Run::in_memory(&caller.home, dir, spec))
}

/// A launch that has been validated, and not recorded yet.
pub struct PreparedLaunch {
    pub run: Run,
    pub launch: Launch,
    /// What it must wait for.
    pub prerequisites: Vec<Prerequisite>,
    /// Its plan, to show while it is queued.
    pub preview: Option<Plan>,
}

impl PreparedLaunch {
    /// Settles a run's orders for a new launch, and refuses what could not work.
    pub fn new(
        cx: &Context<'_>,
        run: Run,
        asked: &StartOptions,
        tells_notes: bool,
    ) -> Result<Self> {
        let mut orders = orders(&run, asked)?;
        let origin = worktree::origin(&run.spec.worktree, cx.caller.repo_programs()?)?;
        let is_gone = |name: &String| {
            Result::Ok(origin.branches([name])?[0].is_none() && origin.renamed(name)?.is_none())
        };
        if run.state.launches == 0 || orders.target.as_ref().map_or(Ok(false), is_gone)? {
            orders.target = origin.branch()?;
        }
        if asked.options.pr {
            pull_request::order(cx, &run, &mut orders, tells_notes)?;
        }
        let defaults = Defaults::load(cx.caller, &run)?;
        let notes = validate(cx.caller, &run, &mut orders, asked, &defaults);
        // A run that is going has been vetted, and its own workers may be what a ceiling now
        // objects to.
        if !run.state.has_runner() || notes.is_ok() {
            notes?
                .into_iter()
                .filter(|_| tells_notes)
                .try_for_each(|note| cx.tell(Update::Note(note)))?;
            defaults.uncounted(&orders)?.into_iter().try_for_each(|note| cx.note_once(note))?;
        } else {
            orders = run.state.orders().clone();
        }
        let launch = launch_by(cx.caller, &run.spec.subject, orders)?;
        Ok(Self { launch, run, prerequisites: Vec::new(), preview: None })
    }

    /// Shows a plan's commands, since a plan is text from anywhere, and refuses a caller who could
    /// not run them.
    pub fn announce(&self, cx: &Context<'_>, plan: &Plan) -> Result<()> {
        let name = &self.run.spec.name;
        let settings = Settings::load(&cx.caller.env)?;
        let ceilings = Ceilings { caller: cx.caller, settings: &settings, name };
        ceilings.require_access(Access::Workspace, "running a plan")?;
        let of_steps =
            plan.steps.iter().filter(|step| !step.is_ticked).flat_map(|step| &step.checks);
        let checks = Vec::from_iter(plan.checks.iter().chain(of_steps).cloned());
        checks::require_outside(&checks, &self.run.spec.worktree.origin, &self.run.home)?;
        // A flag may have replaced those of its front matter.
        let in_force = Commands::from(&self.launch.orders.wanted.terms).list();
        let of_front_matter =
            plan.defaults.commands.list().into_iter().filter(|own| in_force.contains(own));
        let commands = distinct(of_front_matter.chain(checks.clone()).collect());
        let mut notes: Vec<_> = plan.notes.iter().map(|note| format!("{name}: {note}")).collect();
        if !commands.is_empty() {
            ceilings.require_access(
                self.launch.orders.access_of_commands(),
                "the plan has commands, so it",
            )?;
            notes.push(format!(
                "{name} runs these commands from its file:\n{}",
                text::indented(&commands.join("\n"))
            ));
        }
        if checks.is_empty() && self.launch.orders.wanted.terms.checks.is_empty() {
            notes.push(format!(
                "{name} has no check, so nothing shows that a step works; `--check` adds one"
            ));
        }
        notes.into_iter().try_for_each(|note| cx.tell(Update::Note(note)))
    }

    /// Orders the step with this number in `plan`, and those after it, to be done again.
    pub fn redo(&mut self, plan: &Plan, number: usize) -> Result<()> {
        self.run.require_ended()?;
        let (at, state) = (require_step(&plan.steps, number)?, &self.run.state);
        let earlier = Vec::from_iter(state.plan_steps().iter().map(|step| &step.id));
        let known = recognize(&plan.steps, &earlier, true);
        if let Some(merged) =
            known[at..].iter().position(|own| own.is_some_and(|own| state.steps[own].is_merged()))
        {
            let cause =
                format!("step {} has been merged, so it cannot be set aside", at + merged + 1);
            return Err(
                Kind::Conflict.error(cause, "add a step that changes it, or `send` the run advice")
            );
        }
        if plan.steps[at].is_ticked {
            return Err(Kind::Conflict.error(
                format!("step {number} is ticked in the plan"),
                "untick its boxes in the plan first",
            ));
        }
        self.launch.redo = Some(at);
        Ok(())
    }

    /// Launches the run, unless it has a runner. With its batch's `gate`, it is queued there.
    pub fn start(self, cx: &Context<'_>, gate: Option<&Gate>) -> Result<RunReport> {
        let Self { mut run, mut launch, prerequisites, preview } = self;
        launch.orders.batch = gate.map(|gate| gate.batch.uid);
        let mut queuing = Vec::new();
        if gate.is_some() {
            let wait = QueueWait::on(&prerequisites);
            queuing.extend(
                preview
                    .filter(|_| run.state.plan.is_none())
                    .map(|plan| RunEvent::Previewed(Box::new(plan))),
            );
            queuing.extend([RunEvent::Needs { prerequisites }, RunEvent::Queued(wait)]);
        }
        let events =
            |launch: Launch| [vec![RunEvent::Launched(Box::new(launch))], queuing.clone()].concat();
        let set_going = |run: &mut Run| {
            gate.map_or_else(|| start_runner(cx.caller, run), |_| Ok(())).map(|()| run.report())
        };
        if run.state.launches == 0 {
            pull_request::adopt_remote_branch(cx, &run, &launch.orders)?;
            if let Some(mut made) =
                Run::create(&run.home, (*run.spec).clone(), events(launch.clone()))?
            {
                return set_going(&mut made);
            }
            let rival = Run::open(&run.home, run.dir.clone())?;
            if rival.spec.subject != run.spec.subject {
                return Err(Kind::Conflict.error(
                    format!("another run has just been named {}", run.spec.name),
                    "try again",
                ));
            }
            run = rival;
        }
        // One that has just been killed holds its lock for a moment more.
        if let RunnerState::Live { pid } = run.state.runner {
            ProcessHandle::open(pid).map(|runner| runner.exits_within(DYING_TAKES)).ok();
        }
        let mut locked = run.lock()?;
        let state = &locked.run.state;
        // A scheduler that was killed may not have started the runner. If it has, that one finds
        // its launch replaced.
        let is_unclaimed = gate.is_some()
            && matches!(state.runner, RunnerState::Starting { .. })
            && !state.launch.only_merges;
        if state.has_runner() && !is_unclaimed {
            cx.tell(Update::Note(format!(
                "{} is going already, with the options that it has",
                locked.run.spec.name
            )))?;
            // It takes one of the batch's jobs, and spends its money from now on.
            if let Some(batch) = launch.orders.batch.filter(|_| state.orders().batch.is_none()) {
                locked.record(RunEvent::Joined { batch })?;
            }
            return Ok(locked.run.report());
        }
        // No runner has acted on the last launch, so what that asked for is still wanted.
        if state.ending().is_none() || state.current.was_waiting {
            launch.redo = launch.redo.or(state.launch.redo.filter(|_| !state.current.is_rewound));
            launch.accepts.clone_from(&state.launch.accepts);
        }
        locked.record_all(events(launch))?;
        drop(locked);
        set_going(&mut run)
    }
}

/// Returns a run's orders, with these options applied.
pub(super) fn orders(
    run: &Run,
    StartOptions { harness, wanted, options, hosts, .. }: &StartOptions,
) -> Result<Orders> {
    if wanted.options.schema.is_some() || wanted.options.diff_of.is_some() {
        return Err(Kind::Usage.error(
            "`--schema` and `--diff-of` do not work with a plan",
            "use those with `spawn` or `run`",
        ));
    }
    if options.max_total_usd.is_some_and(|total| total <= 0.0) {
        return Err(Kind::Usage
            .error("`--max-total-usd` must be more than 0", "leave it out if you want no limit"));
    }
    let earlier = run.state.orders();
    let is_replaced = harness.is_some() || wanted.options.role.is_some();
    let mut orders = if is_replaced { Orders::default() } else { earlier.clone() };
    orders.target.clone_from(&earlier.target);
    // The defaults are looked up anew.
    orders.set_commands(orders.given_commands());
    (orders.batch, orders.rank) = (earlier.batch, earlier.rank);
    if !hosts.is_empty() || wanted.options.host.is_some() {
        orders.hosts = if hosts.len() > 1 { hosts.clone() } else { Vec::new() };
    }
    orders.placed_on = earlier.placed_on.clone().filter(|host| orders.hosts.contains(host));
    let from =
        if run.state.launches == 0 { &wanted.options.from } else { &earlier.wanted.options.from };
    orders.wanted = WorkerConfig {
        options: WorkerOptions {
            cwd: None,
            from: from.clone(),
            ..wanted.options.clone().or(orders.wanted.options)
        },
        terms: wanted.terms.clone().or(orders.wanted.terms),
    };
    orders.max_total_usd = options.max_total_usd.or(orders.max_total_usd);
    if options.merge && (options.pr || run.state.pull.open().is_some()) {
        return Err(Kind::Usage
            .error("a pull request is merged by a person, on its forge", "leave `--merge` out"));
    }
    orders.merges |= options.merge;
    // An open one is seen through, whatever other options are replaced.
    let keeps_pull = !options.merge && (!is_replaced || run.state.pull.open().is_some());
    orders.pull_request = earlier.pull_request.clone().filter(|_| keeps_pull);
    Ok(orders)
}

/// Settles who works and who reviews, refuses what any of their spawns would, and returns the first
/// one's notes.
fn validate(
    caller: &Caller,
    Run { spec, state, .. }: &Run,
    orders: &mut Orders,
    asked: &StartOptions,
    defaults: &Defaults,
) -> Result<Vec<String>> {
    orders.wanted.terms.contract(1)?;
    orders.wanted.terms.set_up().and(orders.wanted.terms.tear_down())?;
    let settings = &defaults.settings;
    let trial = |harness: Option<Harness>, options: WorkerOptions, terms: Terms| {
        let options = WorkerOptions {
            cwd: Some(users_dir(spec)),
            from: None,
            on_limit: Some(OnLimit::Fail),
            ..options
        };
        let name = format!("{}-{:.8}", spec.name, Uuid::new_v4().simple().to_string()).parse()?;
        resolve(
            caller,
            Uuid::nil(),
            name,
            harness,
            &WorkerConfig {
                options,
                terms: Terms { fix_rounds: None, setup: None, teardown: None, ..terms },
            },
        )
    };
    let known = orders.assignees.first().map(Assignee::harness).transpose()?;
    let named = match asked.harness.or(known) {
        None if orders.wanted.options.role.is_none() => Some(defaults.require_harness()?),
        named => named,
    };
    let mut first = trial(named, orders.wanted.options.clone(), orders.wanted.terms.clone())?;
    // A run keeps the default that it began with.
    if state.launches == 0 {
        first.confine_where_possible(caller)?;
    } else if state.orders().is_confined {
        first.confine_by_default();
    }
    orders.is_confined = first.spec.access == Access::Confined;
    let harness = Harness::of(&first.spec)?;
    if let Some(contract) = first.contract {
        // They may be its role's.
        orders.wanted.terms.checks = contract.checks;
        orders.wanted.terms.allow = contract.allow;
    }
    defaults.supply_commands(orders);
    let Terms { setup, checks, teardown, .. } = &orders.wanted.terms;
    checks::require_outside(checks, &spec.worktree.origin, &caller.home)?;
    let commands = [
        (setup.is_some(), "a set-up"),
        (!checks.is_empty(), "a check"),
        (teardown.is_some(), "a teardown"),
    ];
    if let Some((_, what)) = commands.iter().find(|(is_there, _)| *is_there) {
        Ceilings { caller, settings, name: &spec.name }
            .require_access(orders.access_of_commands(), what)?;
    }
    if known.is_none() || !asked.options.fallback.is_empty() {
        let fallbacks = asked.options.fallback.iter().map(|assignee| assignee.parse());
        orders.assignees =
            [Ok(harness.into())].into_iter().chain(fallbacks).collect::<Result<_>>()?;
    }
    if !asked.options.escalate.is_empty() {
        orders.escalations = asked
            .options
            .escalate
            .iter()
            .map(|assignee| assignee.parse())
            .collect::<Result<_>>()?;
    }
    orders.reviewer = match asked.options.review.as_deref() {
        Some("none") => None,
        Some(assignee) => Some(assignee.parse()?),
        None if known.is_some() => orders.reviewer.take(),
        None => defaults.reviewer(caller, harness, &orders.wanted.options)?,
    };
    for host in &orders.hosts {
        let options = WorkerOptions { host: Some(host.clone()), ..WorkerOptions::default() };
        let (machine, assignees) = (
            Machine::asked_for(caller, &options)?,
            orders.assignees.iter().chain(&orders.reviewer),
        );
        assignees
            .into_iter()
            .try_for_each(|assignee| machine.require(assignee.harness()?, caller, settings))?;
    }
    for assignee in orders.assignees[1..].iter().chain(&orders.escalations) {
        trial(
            Some(assignee.harness()?),
            orders.options_for(assignee),
            orders.wanted.terms.clone(),
        )?;
    }
    if let Some(assignee) = &orders.reviewer {
        let options = WorkerOptions {
            role: None,
            access: Some(Access::ReadOnly),
            ..orders.options_for(assignee)
        };
        trial(Some(assignee.harness()?), options, Terms::default()).map_err(|error| {
            let remedy = format!("{}, or give `--review` another harness or `none`", error.hint);
            error.kind.error(format!("for the review: {}", error.message), remedy)
        })?;
    }
    Ok(first.notes)
}
