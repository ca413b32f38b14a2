//! Makes runs, or resumes them. All that can be refused is refused before any of them starts.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::defaults::Defaults;
use super::orders::{orders, validate};
use super::{launch_by, pull_request, require_step, start_runner};
use crate::adapters::Harness;
use crate::contract::checks;
use crate::error::{Kind, Result};
use crate::git::worktree;
use crate::model::options::Access;
use crate::plans::batch::Gate;
use crate::plans::document::{Plan, distinct};
use crate::plans::report::RunReport;
use crate::plans::run::event::RunEvent;
use crate::plans::run::orders::Launch;
use crate::plans::run::progress::recognize;
use crate::plans::run::queue::{Prerequisite, QueueWait};
use crate::plans::run::state::RunnerState;
use crate::plans::store::Run;
use crate::platform::process::ProcessHandle;
use crate::settings::Settings;
use crate::settings::options::PlanOptions;
use crate::settings::plans::Commands;
use crate::text;
use crate::workers::ceilings::Ceilings;
use crate::workers::spawn::WorkerConfig;
use crate::workers::{Context, Update};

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
