//! Decides on the worker for a goal: its name, its options and its contract.

use std::path::{Path, PathBuf};
use std::time::Duration;

use uuid::Uuid;

use super::plan_edits::movable_plan;
use super::{Runner, locate, prompts};
use crate::contract::verify::digest_without_ticks;
use crate::contract::{Paths, checks};
use crate::error::{Kind, Result};
use crate::git::history::DiffOptions;
use crate::git::slashed;
use crate::model::ids::Name;
use crate::model::options::{Access, Backend};
use crate::model::spec::{Borrowed, Worktree};
use crate::plans::frame::Frame;
use crate::plans::run::event::{Assignment, Goal, RunEvent};
use crate::plans::run::facts::{PlanPlace, RunConflict};
use crate::plans::run::orders::Assignee;
use crate::plans::store::{Run, users_dir};
use crate::settings::Settings;
use crate::settings::options::{SchemaSource, Terms, WorkerOptions};
use crate::store::files;
use crate::workers::ceilings::Ceilings;
use crate::workers::diff::GivenDiff;
use crate::workers::resolve::{NewWorker, resolve};
use crate::workers::spawn::WorkerConfig;

const DEFAULT_MAX_TIME: Duration = Duration::from_hours(1);
/// The most bytes of a diff that a worker is given, which is more than any model reads at once.
const MAX_DIFF: u64 = 2 << 20;

/// Returns the terms of a goal that writes.
pub fn terms(run: &Run, frame: &dyn Frame, goal: &Goal) -> Terms {
    let state = &run.state;
    let glob = |within: &Path| {
        let path = run.spec.worktree.root.join(within);
        let glob = globset::escape(&slashed(&Paths::relative(&path, &run.spec.cwd)));
        if path.is_dir() { glob + "/**" } else { glob }
    };
    let (allow, checks, fix_rounds) =
        (state.allow(), state.checks_for(goal), Some(state.orders().fix_rounds()));
    let mut terms = Terms {
        setup: None,
        teardown: None,
        allow,
        checks,
        fix_rounds,
        ..state.orders().wanted.terms.clone()
    };
    let own_files = locate::own_files(run, frame);
    let also_allowed: Vec<_> = match state.conflict.as_ref().filter(|_| *goal == Goal::Resolve) {
        Some(RunConflict { paths, .. }) => {
            let is_given =
                |own: &&PathBuf| paths.iter().any(|path| Path::new(path).starts_with(own));
            terms
                .forbid
                .0
                .extend(own_files.iter().filter(|own| !is_given(own)).map(|own| glob(own)));
            paths.iter().map(|path| glob(path.as_ref())).collect()
        }
        // What it does to these is dealt with when its work is accepted.
        None if frame.begins_on_the_branch() => frame
            .plan_file()
            .parent()
            .and_then(|folder| run.spec.within(folder))
            .map(glob)
            .into_iter()
            .collect(),
        None => {
            let moved = movable_plan(state, goal)
                .map(|plan| format!("**/{}", globset::escape(files::file_name(plan))));
            own_files.iter().map(|own| glob(own)).chain(moved).collect()
        }
    };
    if !terms.allow.is_empty() {
        terms.allow.extend(also_allowed);
    }
    terms
}

impl Runner {
    /// Prepares the checkout for a goal, and assigns that to a new worker.
    pub(super) fn assign(&mut self, goal: Goal, assignee: Assignee) -> Result<RunEvent> {
        let decisions = Some(self.state().decisions.len());
        self.prepare_for(&goal)?;
        let worker = self.free_name(self.state().label(&goal).trim_start_matches("step "))?;
        Ok(RunEvent::Assigned(Box::new(Assignment {
            goal,
            assignee,
            worker,
            uid: Uuid::new_v4(),
            task: 1,
            follow_up: None,
            decisions,
        })))
    }

    /// Makes the checkout hold what a goal's worker is to find. A draft is made before there is
    /// one.
    pub(super) fn prepare_for(&mut self, goal: &Goal) -> Result<()> {
        if self.state().branch.is_none() {
            return Ok(());
        }
        checks::require_outside(
            &self.state().checks_for(goal),
            self.origin().root(),
            &self.run.home,
        )?;
        let (start, tree) = self.contents_for(goal)?;
        self.check_out(&start, &tree)
    }

    fn free_name(&self, role: &str) -> Result<Name> {
        let (home, spec) = (&self.run.home, &self.run.spec);
        let mut name: Name = format!("{}-{role}", spec.name).parse()?;
        for count in 2.. {
            if !home.worker_dir(&spec.session, &name).exists()
                && !home.run_dir(&spec.session, &name).exists()
            {
                break;
            }
            name = format!("{}-{role}-{count}", spec.name).parse()?;
        }
        Ok(name)
    }

    /// Assigns another task to the last worker.
    pub(super) fn follow_up(&mut self, prompt: String) -> Result<RunEvent> {
        let gone =
            || Kind::State.error("the run has no worker to go on with", "run its plan again");
        let last = self.state().attempt.as_ref().ok_or_else(gone)?.assignment.clone();
        // More may be recorded from here on, which the prompt does not have.
        let last = Assignment { decisions: Some(self.state().decisions.len()), ..last };
        self.prepare_for(&last.goal)?;
        // It may never have been made, or have been removed.
        let Some(worker) =
            self.run.worker(&last.worker)?.filter(|worker| worker.spec.uid == last.uid)
        else {
            return Ok(RunEvent::Assigned(Box::new(Assignment {
                uid: Uuid::new_v4(),
                task: 1,
                follow_up: None,
                ..last
            })));
        };
        Ok(RunEvent::Assigned(Box::new(Assignment {
            task: worker.state()?.tasks + 1,
            follow_up: Some(prompt),
            ..last
        })))
    }

    /// Resolves the spec of the worker for an assignment. `backend` overrides the orders.
    pub(super) fn new_worker(
        &self,
        assignment: &Assignment,
        backend: Option<Backend>,
    ) -> Result<NewWorker> {
        let Assignment { goal, assignee, worker, uid, .. } = assignment;
        let orders = self.state().orders();
        let harness = assignee.harness()?;
        let mut options =
            WorkerOptions { cwd: Some(users_dir(&self.run.spec)), ..orders.options_for(assignee) };
        options.backend = backend.or(options.backend);
        let has_checkout = self.state().holder.is_some();
        let needs_shell = matches!(goal, Goal::Ask(question) if question.needs_shell);
        // A host cannot read the user's checkout.
        let needs_own_worktree = needs_shell || options.host.is_some() && !has_checkout;
        options.worktree = needs_own_worktree;
        let mut terms =
            if goal.writes() { terms(&self.run, self.frame(), goal) } else { Terms::default() };
        if let Some(schema) = prompts::schema(goal) {
            let mut access = Access::ReadOnly;
            if needs_shell {
                // The steps' access may be their role's.
                let as_a_step = WorkerConfig { options: options.clone(), terms: Terms::default() };
                access = resolve(&self.caller, *uid, worker.clone(), Some(harness), &as_a_step)?
                    .spec
                    .access;
                let Terms { setup, teardown, forbid_commands, check_timeout, .. } =
                    orders.wanted.terms.clone();
                terms = Terms { setup, teardown, forbid_commands, check_timeout, ..terms };
                options.from = Some(self.state().range.tip.to_string());
            }
            (options.role, options.access) = (None, Some(access));
            options.schema = Some(SchemaSource::Written(schema));
        }
        let wanted = WorkerConfig { options, terms: Terms { fix_rounds: None, ..terms.clone() } };
        let mut new = resolve(&self.caller, *uid, worker.clone(), Some(harness), &wanted)?;

        if orders.is_confined {
            new.confine_by_default();
        }
        let settings = Settings::load(&self.caller.env)?;
        let ceilings = Ceilings { caller: &self.caller, settings: &settings, name: worker };
        let spec = &mut new.spec;
        let limits = &mut spec.limits;
        limits.max_time =
            ceilings.max_time(wanted.options.max_time.map(|span| span.0), DEFAULT_MAX_TIME)?;
        limits.deadline_stops = true;
        // A run replaces the default budget with its own, which binds every login.
        limits.subscription_budget_usd = None;
        if spec.backend == Backend::Process && harness.capabilities().enforces_budget {
            let asked = orders.wanted.options.max_budget_usd.filter(|asked| *asked > 0.0);
            let bounds = [asked, settings.ceilings.budget_usd, self.state().money_left()];
            limits.max_budget_usd = bounds.into_iter().flatten().reduce(f64::min);
        }
        spec.parallel_checks = orders.parallel_checks;
        (spec.plan, spec.notifies) = (Some(self.run.spec.name.clone()), false);
        new.diff = if prompts::needs_diff(goal) { self.diff()? } else { None };
        if needs_own_worktree {
            return Ok(new);
        }
        spec.worktree = None;
        spec.cwd = if has_checkout { self.run.spec.cwd.clone() } else { users_dir(&self.run.spec) };
        spec.borrowed = has_checkout.then(|| self.borrowed(goal)).transpose()?;
        new.contract = goal.writes().then(|| terms.contract(1)).transpose()?;
        Ok(new)
    }

    fn borrowed(&self, goal: &Goal) -> Result<Borrowed> {
        let state = self.state();
        let (setup, teardown) =
            (state.orders().wanted.terms.set_up()?, state.orders().wanted.terms.tear_down()?);
        let with_digest =
            |path: String| (path.clone(), files::digest(&self.run.spec.worktree.root.join(path)));
        Ok(Borrowed {
            worktree: Worktree {
                base_commit: state.start_of(goal),
                setup,
                teardown,
                ..self.run.spec.worktree.clone()
            },
            baseline_dir: self.run.baseline_dir(),
            edited: self.run.persons_edits(self.origin())?.into_iter().map(with_digest).collect(),
            plan_copy: Some(self.run.plan_copy())
                .filter(|_| state.place == Some(PlanPlace::Copy))
                .map(|path| (path.clone(), digest_without_ticks(&path).unwrap_or_default())),
        })
    }

    fn diff(&self) -> Result<Option<GivenDiff>> {
        let diff = |options: &DiffOptions| {
            self.origin().diff(
                &self.state().range.to_string(),
                options,
                &self.own_files(),
                MAX_DIFF,
            )
        };
        let mut patch = diff(&DiffOptions::PATCH)?;
        let mut about =
            "The diff is all the work. Your directory has the files as it left them.".to_owned();
        if patch.len() as u64 == MAX_DIFF {
            about +=
                " The diff is cut short, and ends with a list of every file that the work changed.";
            patch.extend([b"\n\n".into(), diff(&DiffOptions::STAT)?].concat());
        }
        (!patch.is_empty())
            .then(|| GivenDiff::new(about, &patch, self.run.spec.name.as_str()))
            .transpose()
    }
}
