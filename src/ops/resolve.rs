//! Turns a request for a worker into its spec, and refuses a bad one before anything has been made.
//!
//! A flag beats a role, a role the project, and the project the user's defaults. Nothing beats a ceiling.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::caller::Caller;
use super::ceilings::Ceilings;
use super::vendor;
use crate::adapters::Harness;
use crate::backend;
use crate::error::{Kind, Result};
use crate::git::{Git, worktree};
use crate::model::contract::Contract;
use crate::model::ids::Name;
use crate::model::options::{Access, Backend, Layout};
use crate::model::spec::{Limits, Spec};
use crate::platform::env::{self, Env};
use crate::settings::Settings;
use crate::settings::project::Project;
use crate::settings::role::{FrontMatter, Role, Roles};
use crate::settings::terms::Terms;
use crate::store::Worker;

#[derive(Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// A role, which gives instructions and defaults, and can stand in for -H
    #[arg(long)]
    pub role: Option<String>,
    /// The worker's directory, which must exist [default: yours]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// The model, as the harness names it [default: the harness's own]
    #[arg(long)]
    pub model: Option<String>,
    /// The reasoning effort, as the harness names it [default: the harness's own]
    #[arg(long)]
    pub effort: Option<String>,
    /// What the worker may do [default: full]
    #[arg(long)]
    pub access: Option<Access>,
    /// Where it runs; also MULTI_HARNESS_BACKEND [default: auto]
    #[arg(long)]
    pub backend: Option<Backend>,
    /// Where its pane opens [default: auto]
    #[arg(long)]
    pub layout: Option<Layout>,
    /// The time limit of each task, counted from delivery [default: 15m]
    #[arg(long, value_name = "DUR", value_parser = humantime::parse_duration)]
    pub max_time: Option<Duration>,
    /// The budget of each task of a headless claude; 0 lifts it [default: 0.50]
    #[arg(long, value_name = "N")]
    pub max_budget_usd: Option<f64>,
    /// An argument for the harness itself; repeat it for more
    #[arg(long = "harness-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub harness_args: Vec<String>,
    /// Give the worker a git branch and worktree of its own, from your HEAD
    #[arg(long, help_heading = "Contract")]
    pub worktree: bool,
    /// A TOML file with allow, forbid, checks, fix_rounds and check_timeout
    #[arg(long, value_name = "FILE", help_heading = "Contract")]
    pub contract: Option<PathBuf>,
    #[command(flatten)]
    pub terms: Terms,
}

pub struct Plan {
    pub spec: Spec,
    pub contract: Option<Contract>,
    pub env: Env,
    /// What the caller should be told.
    pub notes: Vec<String>,
}

pub fn plan(caller: &Caller, name: Name, harness: Option<Harness>, options: &Options) -> Result<Plan> {
    let (env, settings) = (caller.launch_env(), Settings::load(&caller.env)?);
    let ceilings = Ceilings { caller, settings: &settings, name: &name };
    let cwd = directory(caller, options)?;
    let project = Project::load(&caller.home, &cwd)?;
    let mut notes = Vec::from_iter(project.ignored_note());
    if let Some(dir) = &project.ignored {
        caller.note(Some(&name), "project-trust", &dir.to_string_lossy(), "ignored: not trusted");
    }
    let role = options.role.as_ref().map(|role| workers_role(role, &project, &env)).transpose()?;
    let front = role.as_ref().map(|role| role.front.clone()).unwrap_or_default();

    let parent_if_same = |harness| caller.parent.as_ref().filter(|(own, _)| *own == harness).map(|(_, parent)| parent);
    let model_of = |harness: Harness| {
        let inherited =
            parent_if_same(harness).filter(|_| harness.inherits_model()).and_then(|parent| parent.model.clone());
        let of_role = front.model.as_ref().and_then(|model| model.of(harness));
        options.model.clone().or(of_role).or(project.of(harness).model).or(settings.of(harness).model).or(inherited)
    };
    let harness = match (harness, &role) {
        (Some(harness), _) => harness,
        (None, Some(role)) => {
            let (harness, reason) = vendor::choose(role, caller, &settings, model_of)?;
            caller.note(Some(&name), "role", role.name.as_str(), &format!("chose {harness}: {reason}"));
            notes.push(format!("the role {} runs on {harness}: {reason}", role.name));
            harness
        }
        (None, None) => {
            return Err(Kind::Usage
                .error("no harness is named", format!("name one of {}, or a role", Harness::names().join(", "))));
        }
    };
    settings.locate(harness, &env)?;
    let model = model_of(harness);
    ceilings.model(harness, model.as_deref(), &options.harness_args)?;
    if !options.harness_args.is_empty() {
        ceilings.require_access(Access::Full, "passing arguments to a harness")?;
    }
    let backend = backend::resolve(options.backend.map_or_else(|| default_backend(&settings, &env), Ok)?, &env)?;
    let of_role = front.effort.as_ref().and_then(|effort| effort.of(harness));
    let (terms, wants_worktree) = (terms(options, &front)?, options.worktree || front.worktree);

    let mut spec = Spec {
        uid: uuid::Uuid::new_v4(),
        session: caller.session.clone(),
        created: SystemTime::now(),
        depth: ceilings.depth()?,
        harness: harness.into(),
        executable: settings.executable(harness, &env),
        harness_args: [settings.of(harness).args, options.harness_args.clone()].concat(),
        backend,
        layout: options.layout.unwrap_or(settings.layout),
        model,
        effort: options.effort.clone().or(of_role).or(project.of(harness).effort).or(settings.of(harness).effort),
        access: access(&ceilings, harness, options.access, front.access, &mut notes)?,
        trusted: parent_if_same(harness)
            .filter(|_| caller.cwd().is_ok_and(|own| own == cwd))
            .and_then(|parent| parent.trusted),
        cwd,
        role: role.as_ref().map(|role| role.name.to_string()),
        instructions: role.map(|role| role.instructions),
        limits: Limits {
            max_time: ceilings.max_time(options.max_time, front.max_time.unwrap_or(settings.max_time))?,
            deadline_stops: backend == Backend::Process,
            max_budget_usd: ceilings.budget(
                options.max_budget_usd,
                backend == Backend::Process && harness.capabilities().enforces_budget,
            )?,
            start_timeout: settings.start_timeout,
            park_after: settings.park_after,
        },
        forbid: terms.forbid.clone(),
        caller_is_limited: ceilings.widest_access()? < Access::Full,
        rules_off: settings.guard.off.clone(),
        worktree: None,
        name: name.clone(),
    };
    if caller.home.worker_dir(&spec.session, &name).exists() {
        return Err(Worker::name_taken(&spec));
    }
    harness.check(&spec, &env)?;
    ceilings.room_for_one_more()?;
    if !terms.checks.is_empty() {
        ceilings.require_access(Access::Full, "a check runs outside any sandbox, so it")?;
    }
    let contract = (wants_worktree || !terms.is_empty()).then(|| terms.contract(1)).transpose()?;
    if wants_worktree {
        let planned = worktree::plan(&caller.home, &spec)?;
        (spec.worktree, spec.cwd) = (Some(planned.worktree), planned.cwd);
        notes.extend(planned.notes);
    } else if contract.is_some() {
        Git::of_checkout(&spec.cwd)?;
    }
    stays_in_workspace(&ceilings, &spec)?;
    Ok(Plan { spec, contract, env, notes })
}

fn directory(caller: &Caller, options: &Options) -> Result<PathBuf> {
    let asked = caller.cwd()?.join(options.cwd.clone().unwrap_or_default());
    let found = asked.canonicalize().ok().filter(|dir| dir.is_dir());
    let dir = found.ok_or_else(|| {
        Kind::NotFound.error(format!("there is no directory {}", asked.display()), "create it, or name another")
    })?;
    let not_text =
        || Kind::Usage.error(format!("{} is not named in UTF-8", dir.display()), "rename it, or name another");
    dir.to_str().map(PathBuf::from).ok_or_else(not_text)
}

fn workers_role(name: &str, project: &Project, env: &Env) -> Result<Role> {
    let role = Roles::load(project, env)?.get(name).cloned().map_err(|error| match project.ignored_note() {
        Some(note) => error.kind.error(error.message, note),
        None => error,
    })?;
    if role.front.parent {
        return Err(
            Kind::Usage.error(format!("{name} is a role for a parent"), format!("use `lead HARNESS --role {name}`"))
        );
    }
    Ok(role)
}

fn default_backend(settings: &Settings, env: &Env) -> Result<Backend> {
    let named = [env::BACKEND, "PI_MULTI_HARNESS_BACKEND"]
        .into_iter()
        .find_map(|variable| Some((variable, env.get(variable)?)));
    let Some((variable, name)) = named else { return Ok(settings.backend) };
    clap::ValueEnum::from_str(name, true).map_err(|_| {
        Kind::Usage.error(format!("{variable}={name} names no backend"), "use auto, tmux, zellij or process")
    })
}

fn terms(options: &Options, role: &FrontMatter) -> Result<Terms> {
    let of_file = options.contract.as_deref().map(Terms::from_file).transpose()?.unwrap_or_default();
    let asked = options.terms.clone().or(of_file);
    let wants_rounds = asked.fix_rounds.is_some_and(|rounds| rounds > 0);
    let terms = asked.or(role.contract.clone());
    if terms.is_empty() && wants_rounds {
        return Err(Kind::Usage
            .error("there is no contract for the fix rounds to meet", "add a check, or allowed or forbidden paths"));
    }
    Ok(terms)
}

fn access(
    ceilings: &Ceilings<'_>,
    harness: Harness,
    asked: Option<Access>,
    of_role: Option<Access>,
    notes: &mut Vec<String>,
) -> Result<Access> {
    let lacks = |access| access == Access::Workspace && !harness.capabilities().sandboxed;
    if let Some(asked) = asked {
        if lacks(asked) {
            return Err(Kind::Refused.error(
                format!("{harness} has no sandbox, so it cannot give workspace access"),
                "use read-only or full",
            ));
        }
        return ceilings.require_access(asked, "that worker").map(|()| asked);
    }
    let inherited = ceilings.caller.known_access()?.unwrap_or(Access::Full);
    let access = of_role.unwrap_or(inherited).min(ceilings.widest_access()?);
    if !lacks(access) {
        return Ok(access);
    }
    let note = format!("{harness} cannot give workspace access, so this worker is read-only");
    ceilings.caller.note(Some(ceilings.name), "access", harness.name(), &note);
    notes.push(note);
    Ok(Access::ReadOnly)
}

/// A workspace is a directory, so choosing another would widen it.
fn stays_in_workspace(ceilings: &Ceilings<'_>, spec: &Spec) -> Result<()> {
    if spec.access == Access::Workspace && !spec.origin_cwd().starts_with(ceilings.caller.cwd()?) {
        return ceilings.require_access(Access::Full, "writing outside its parent's directory");
    }
    Ok(())
}
