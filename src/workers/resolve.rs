//! Turns the options for a new worker into its spec, and refuses a bad one before anything has been
//! made.
//!
//! A flag beats a role, a role the project, and the project the user's defaults. Nothing beats a
//! ceiling.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use uuid::Uuid;

use super::caller::Caller;
use super::ceilings::Ceilings;
use super::diff::{GivenDiff, has_files_here};
use super::machine::Machine;
use super::merge::FinishedWork;
use super::spawn::WorkerConfig;
use super::{confinement, vendor};
use crate::adapters::{Harness, Parent};
use crate::backend;
use crate::contract::checks;
use crate::error::{Kind, Result};
use crate::git::{Git, RepoPrograms, worktree};
use crate::model::contract::Contract;
use crate::model::host::RemoteSpec;
use crate::model::ids::Name;
use crate::model::object_id::CommitId;
use crate::model::options::{Access, Backend, Layout, OnLimit};
use crate::model::schema::Schema;
use crate::model::spec::{Limits, Spec};
use crate::platform::env::{self, Env};
use crate::settings::Settings;
use crate::settings::options::{OptionSet, Terms, WorkerOptions};
use crate::settings::project::Project;
use crate::settings::role::Role;
use crate::settings::roles::Roles;
use crate::store::Worker;

const DEFAULT_MAX_TIME: Duration = Duration::from_mins(15);
const DEFAULT_BUDGET_USD: f64 = 0.5;

/// A worker that has been decided on, and does not exist yet.
pub struct NewWorker {
    pub spec: Spec,
    pub contract: Option<Contract>,
    pub diff: Option<GivenDiff>,
    /// What the caller should be told.
    pub notes: Vec<String>,
    pub decisions: Vec<PendingDecision>,
    /// Whether it has full access only because nothing has chosen another.
    pub has_default_access: bool,
}

/// A decision to record for `why`, once the worker is made.
pub struct PendingDecision {
    pub rule: &'static str,
    pub subject: String,
    pub verdict: String,
}

/// The sources of one worker's options, and what has been said about choosing among them.
struct Resolver<'a> {
    ceilings: Ceilings<'a>,
    asked: &'a WorkerOptions,
    role: Option<Role>,
    project: Project,
    machine: Machine,
    notes: Vec<String>,
    decisions: Vec<PendingDecision>,
}

/// Settles every option of a new worker, and refuses what cannot work.
pub fn resolve(
    caller: &Caller,
    uid: Uuid,
    name: Name,
    harness: Option<Harness>,
    wanted: &WorkerConfig,
) -> Result<NewWorker> {
    let settings = Settings::load(&caller.env)?;
    let own_directory = directory(caller, &wanted.options);
    // With no worktree, the directory that was asked for is the host's.
    let cwd = own_directory
        .clone()
        .or_else(|error| wanted.options.host.as_ref().map_or(Err(error), |_| caller.cwd()))?;
    let mut resolver = Resolver::new(
        Ceilings { caller, settings: &settings, name: &name },
        &wanted.options,
        &cwd,
    )?;
    let author = wanted
        .options
        .diff_of
        .as_deref()
        .map(|name| worker_named(caller, name))
        .transpose()?
        .flatten();
    let harness = match harness {
        Some(harness) => harness,
        None => resolver.harness_of_role(author.as_ref())?,
    };
    let env = caller.launch_env();
    resolver.machine.require(harness, caller, &settings)?;
    let terms = resolver.terms(&wanted.terms)?;
    let mut spec = resolver.spec(uid, harness, cwd, &terms, &env)?;
    if caller.home.worker_dir(&spec.session, &name).exists()
        || caller.home.run_dir(&spec.session, &name).exists()
    {
        return Err(Worker::name_taken(&spec));
    }
    if spec.remote.is_none() {
        harness.check(&spec, &env)?;
    }

    let ceilings = &resolver.ceilings;
    if !terms.checks.is_empty() {
        ceilings.require_access(spec.access.of_commands(), "a check")?;
    }
    if spec.access == Access::Workspace && !spec.cwd.starts_with(caller.cwd()?) {
        // A workspace is a directory, so choosing another would widen it.
        ceilings.require_access(Access::Full, "writing outside its parent's directory")?;
    }
    let diff = match (&author, &wanted.options.diff_of) {
        (Some(author), _) => Some(GivenDiff::of_worker(caller, author, spec.remote.is_none())?),
        (None, range) => range
            .as_deref()
            .map(|range| GivenDiff::of_range(caller, &spec.cwd, range))
            .transpose()?,
    };
    spec.given_dirs.extend(author.filter(has_files_here).map(|author| author.spec.cwd.clone()));
    if diff.as_ref().is_some_and(GivenDiff::needs_file) {
        spec.given_dirs.push(caller.home.worker_dir(&spec.session, &name));
    }
    let wants_worktree = resolver.options(harness).worktree || wanted.options.from.is_some();
    if wanted.terms.setup.is_some() && !wants_worktree {
        return Err(Kind::Usage.error("a set-up runs only in a new worktree", "add `--worktree`"));
    }
    if wanted.terms.teardown.is_some() && !wants_worktree {
        return Err(Kind::Usage.error("a teardown runs only in a worktree", "add `--worktree`"));
    }
    let contract = (wants_worktree || !terms.is_empty()).then(|| terms.contract(1)).transpose()?;
    if wants_worktree {
        own_directory?;
        resolver.give_worktree(&mut spec, &terms)?;
    } else if contract.is_some() && spec.remote.is_none() {
        Git::of_checkout(&spec.cwd, RepoPrograms::for_caller(spec.caller_is_limited))?;
    }
    let has_default_access =
        spec.access == Access::Full && resolver.options(harness).access.is_none();
    let Resolver { notes, decisions, .. } = resolver;
    let mut new = NewWorker { spec, contract, diff, notes, decisions, has_default_access };
    if wants_worktree {
        new.confine_where_possible(caller)?;
    }
    confinement::require_enforceable(caller, &new.spec).map(|()| new)
}

/// Returns the worker that `words` name, if any. Otherwise they are taken to name something of
/// git's.
fn worker_named(caller: &Caller, words: &str) -> Result<Option<Worker>> {
    let Ok(target) = words.parse() else { return Ok(None) };
    match caller.find(&target) {
        Err(error) if matches!(error.kind, Kind::NotFound | Kind::Refused) => Ok(None),
        found => found.map(Some),
    }
}

impl<'a> Resolver<'a> {
    fn new(
        ceilings: Ceilings<'a>,
        asked: &'a WorkerOptions,
        cwd: &std::path::Path,
    ) -> Result<Self> {
        let project = Project::load(&ceilings.caller.home, cwd)?;
        let role = asked
            .role
            .as_ref()
            .map(|role| workers_role(role, &project, &ceilings.caller.env))
            .transpose()?;
        let ignored = project.ignored.as_ref().map(|dir| PendingDecision {
            rule: "project-trust",
            subject: dir.to_string_lossy().into(),
            verdict: project.why_ignored(),
        });
        let not_enforced = role.iter().filter(|role| !role.not_enforced.is_empty());
        let not_enforced = not_enforced.map(|role| {
            format!("not enforced in the role {}: {}", role.name, role.not_enforced.join("; "))
        });
        let notes = project.ignored_note().into_iter().chain(not_enforced).collect();
        let machine = Machine::asked_for(ceilings.caller, asked)?;
        Ok(Self {
            ceilings,
            asked,
            role,
            machine,
            notes,
            decisions: Vec::from_iter(ignored),
            project,
        })
    }

    fn give_worktree(&self, spec: &mut Spec, terms: &Terms) -> Result<()> {
        let caller = self.ceilings.caller;
        let programs = RepoPrograms::for_caller(spec.caller_is_limited);
        let unique = format!("{}-{:.8}", spec.name.key(), spec.uid.simple().to_string());
        let worktree::PlannedWorktree { mut worktree, cwd } =
            worktree::plan(&caller.home, &spec.cwd, &unique, programs)?;
        (worktree.setup, worktree.teardown) = (terms.set_up()?, terms.tear_down()?);
        if worktree.setup.is_some() {
            self.ceilings.require_access(spec.access.of_commands(), "a set-up")?;
        }
        if worktree.teardown.is_some() {
            self.ceilings.require_access(spec.access.of_commands(), "a teardown")?;
        }
        if let Some(from) = &self.asked.from {
            worktree.base_commit =
                starting_point(caller, from, &worktree::origin(&worktree, programs)?)?;
            worktree.start_branch = None;
        }
        checks::require_outside(&terms.checks, &worktree.origin, &caller.home)?;
        spec.worktree = Some(worktree);
        spec.cwd = cwd;
        Ok(())
    }

    fn defaults(&self, harness: Harness) -> WorkerOptions {
        let of_role = self.role.as_ref().map(|role| role.options.clone()).unwrap_or_default();
        of_role
            .or(self.project.options_for(harness))
            .or(self.ceilings.settings.options_for(harness))
    }

    fn options(&self, harness: Harness) -> WorkerOptions {
        self.asked.clone().or(self.defaults(harness))
    }

    /// Returns the parent, if it runs on this harness too.
    fn parent_on(&self, harness: Harness) -> Option<&Parent> {
        self.ceilings
            .caller
            .parent
            .as_ref()
            .filter(|(own, _)| *own == harness)
            .map(|(_, parent)| parent)
    }

    fn model(&self, harness: Harness) -> Option<String> {
        let inherited =
            || self.parent_on(harness).filter(|_| harness.inherits_model())?.model.clone();
        self.options(harness).model.and_then(|model| model.of(harness)).or_else(inherited)
    }

    fn harness_of_role(&mut self, author: Option<&Worker>) -> Result<Harness> {
        let Some(role) = &self.role else {
            let remedy = format!("name one of {}, or a role", Harness::names().join(", "));
            return Err(Kind::Usage.error("no harness is named", remedy));
        };
        let Ceilings { caller, settings, .. } = self.ceilings;
        let is_installed = |harness| self.machine.require(harness, caller, settings).is_ok();
        let (harness, reason) =
            vendor::choose(role, author, caller, is_installed, |harness| self.model(harness))?;
        self.notes.push(format!("the role {} runs on {harness}: {reason}", role.name));
        self.decisions.push(PendingDecision {
            rule: "role",
            subject: role.name.to_string(),
            verdict: format!("chose {harness}: {reason}"),
        });
        Ok(harness)
    }

    fn terms(&self, asked: &Terms) -> Result<Terms> {
        let of_role =
            self.role.as_ref().map(|role| role.front.contract.clone()).unwrap_or_default();
        let terms = asked.clone().or(of_role);
        if terms.is_empty() && asked.fix_rounds.is_some_and(|rounds| rounds > 0) {
            let remedy = "add a check, or allowed or forbidden paths";
            return Err(Kind::Usage
                .error("`--fix-rounds` has no effect, since there is no contract", remedy));
        }
        Ok(terms)
    }

    fn spec(
        &mut self,
        uid: Uuid,
        harness: Harness,
        cwd: PathBuf,
        terms: &Terms,
        env: &Env,
    ) -> Result<Spec> {
        let Ceilings { caller, settings, name } = self.ceilings;
        let options = self.options(harness);
        let model = self.model(harness);
        self.ceilings.model(harness, model.as_deref(), &self.asked.harness_args.0)?;
        for fallback in &options.fallback_models {
            self.ceilings.model(harness, Some(fallback), &[])?;
        }
        if !self.asked.harness_args.0.is_empty() {
            self.ceilings.require_access(Access::Full, "passing arguments to a harness")?;
        }
        let backend = match self.asked.backend {
            None | Some(Backend::Auto) if harness.as_acp().is_some() => Backend::Process,
            Some(backend) => backend,
            None => backend_in(env)?.or(options.backend).unwrap_or(Backend::Auto),
        };
        let remote = self
            .machine
            .host()
            .map(|host| RemoteSpec { host: host.clone(), asked_cwd: self.asked.cwd.clone() });
        let is_here = remote.is_none();
        let backend = match backend {
            _ if is_here => backend::resolve(backend, env)?,
            Backend::Auto => Backend::Process,
            chosen => chosen,
        };
        let is_parents_directory = is_here && caller.cwd().is_ok_and(|own| own == cwd);
        Ok(Spec {
            uid,
            name: name.clone(),
            session: caller.session.clone(),
            created: SystemTime::now(),
            depth: self.ceilings.depth()?,
            harness: harness.into(),
            // How this machine starts a harness may hold a secret, and a host has settings of its
            // own for that.
            executable: if is_here {
                settings.executable(harness, env)
            } else {
                harness.name().into()
            },
            acp_args: if is_here {
                settings.acp_args(harness)?
            } else {
                harness.as_acp().map(|_| Vec::new())
            },
            harness_args: if is_here {
                options.harness_args.0
            } else {
                self.asked.harness_args.0.clone()
            },
            backend,
            layout: options.layout.unwrap_or(Layout::Auto),
            cwd,
            given_dirs: Vec::new(),
            model,
            fallback_models: options.fallback_models,
            effort: self.ceilings.effort(
                harness,
                self.asked,
                options.effort.and_then(|effort| effort.of(harness)),
            )?,
            access: self.access(harness)?,
            trusted: self
                .parent_on(harness)
                .filter(|_| is_parents_directory)
                .and_then(|parent| parent.trusted),
            role: self.role.as_ref().map(|role| role.name.to_string()),
            instructions: self.role.as_ref().map(|role| role.instructions.clone()),
            schema: self.schema()?,
            limits: self.limits(harness, backend)?,
            prices: settings.of(harness).prices,
            parallel_checks: self
                .project
                .plan_defaults()
                .or(settings.plans.defaults())
                .commands
                .parallel_checks
                == Some(true),
            forbid: terms.forbid.0.clone(),
            forbid_commands: terms.forbid_commands.0.clone(),
            caller_is_limited: self.ceilings.widest_access()? < Access::Full,
            rules_off: settings.guard.off.clone(),
            posture: settings.guard.posture,
            worktree: None,
            plan: None,
            borrowed: None,
            notifies: !settings.notify.is_empty() && !caller.is_agent(),
            remote,
        })
    }

    /// Loads the schema. A role's schema file is relative to the role's folder.
    fn schema(&self) -> Result<Option<Schema>> {
        if let Some(asked) = &self.asked.schema {
            return asked.load(&self.ceilings.caller.cwd()?).map(Some);
        }
        let Some(role) = &self.role else { return Ok(None) };
        let dir = role.path.as_deref().and_then(std::path::Path::parent).unwrap_or("".as_ref());
        role.options.schema.as_ref().map(|schema| schema.load(dir)).transpose()
    }

    fn limits(&self, harness: Harness, backend: Backend) -> Result<Limits> {
        let is_headless = backend == Backend::Process;
        let default_time = self.defaults(harness).max_time.map_or(DEFAULT_MAX_TIME, |span| span.0);
        let enforces_budget = is_headless && harness.capabilities().enforces_budget;
        let budget_of_settings = self.defaults(harness).max_budget_usd;
        let max_budget_usd = match self.asked.max_budget_usd {
            Some(asked) => self.ceilings.budget(asked, enforces_budget)?,
            None if enforces_budget => {
                self.ceilings.default_budget(budget_of_settings.unwrap_or(DEFAULT_BUDGET_USD))?
            }
            None => None,
        };
        let is_default =
            enforces_budget && self.asked.max_budget_usd.or(budget_of_settings).is_none();
        Ok(Limits {
            max_time: self
                .ceilings
                .max_time(self.asked.max_time.map(|span| span.0), default_time)?,
            deadline_stops: is_headless,
            max_budget_usd,
            subscription_budget_usd: is_default
                .then(|| self.ceilings.settings.ceilings.budget_usd.unwrap_or(0.0)),
            max_tool_calls: self.options(harness).max_tool_calls,
            waits_for_reset: self.options(harness).on_limit == Some(OnLimit::Wait),
            start_timeout: self.ceilings.settings.start_timeout,
            park_after: self.ceilings.settings.park_after,
        })
    }

    fn access(&mut self, harness: Harness) -> Result<Access> {
        let lacks = |access| access == Access::Workspace && !harness.capabilities().sandboxed;
        if let Some(asked) = self.asked.access {
            if lacks(asked) {
                let cause = format!("{harness} has no sandbox, so it cannot give workspace access");
                return Err(Kind::Refused.error(cause, "use read-only or full"));
            }
            return self.ceilings.require_access(asked, "that worker").map(|()| asked);
        }
        let inherited = self.ceilings.caller.known_access()?.unwrap_or(Access::Full);
        let access =
            self.defaults(harness).access.unwrap_or(inherited).min(self.ceilings.widest_access()?);
        if !lacks(access) {
            return Ok(access);
        }
        let note = format!("{harness} cannot give workspace access, so this worker is read-only");
        self.decisions.push(PendingDecision {
            rule: "access",
            subject: harness.name().into(),
            verdict: note.clone(),
        });
        self.notes.push(note);
        Ok(Access::ReadOnly)
    }
}

/// Returns the commit that `--from` names.
pub fn starting_point(caller: &Caller, from: &str, origin: &Git) -> Result<CommitId> {
    let revision = match worker_named(caller, from)? {
        Some(worker) => FinishedWork::new(caller, &worker, false)?.commit()?.tip.to_string(),
        None => from.into(),
    };
    origin.commit(&revision)?.ok_or_else(|| {
        let cause =
            format!("{from:?} is not a worker, a run or a commit of {}", origin.root().display());
        Kind::NotFound
            .error(cause, "`status` lists the workers and runs, and `git branch` the branches")
    })
}

/// Returns the worker's directory, absolute and without links.
pub fn directory(caller: &Caller, options: &WorkerOptions) -> Result<PathBuf> {
    let asked = caller.cwd()?.join(options.cwd.clone().unwrap_or_default());
    let Some(dir) = crate::platform::paths::canonical(&asked).ok().filter(|dir| dir.is_dir())
    else {
        return Err(Kind::NotFound.error(
            format!("there is no directory {}", asked.display()),
            "create it, or name another",
        ));
    };
    if dir.to_str().is_none() {
        return Err(Kind::Usage.error(
            format!("{} is not named in UTF-8", dir.display()),
            "rename it, or name another",
        ));
    }
    caller.require_within_sandbox(&dir).map(|()| dir)
}

fn workers_role(name: &str, project: &Project, env: &Env) -> Result<Role> {
    let role = Roles::load(project, env)?.get(name).cloned().map_err(|error| {
        match project.ignored_note() {
            Some(note) => error.kind.error(error.message, note),
            None => error,
        }
    })?;
    if role.front.parent {
        return Err(Kind::Usage.error(
            format!("{name} is a role for a parent"),
            format!("use `lead HARNESS --role {name}`"),
        ));
    }
    Ok(role)
}

fn backend_in(env: &Env) -> Result<Option<Backend>> {
    let named = [env::BACKEND, "PI_MULTI_HARNESS_BACKEND"]
        .into_iter()
        .find_map(|variable| Some((variable, env.get(variable)?)));
    let Some((variable, name)) = named else { return Ok(None) };
    Backend::deserialize(serde_json::Value::from(name.to_lowercase())).map(Some).map_err(|_| {
        Kind::Usage.error(
            format!("{variable}={name} names no backend"),
            "use auto, tmux, zellij or process",
        )
    })
}
