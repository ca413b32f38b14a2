//! The user's settings, a trusted project's, and roles.
//!
//! [`Settings`] is the user's `config.toml`, with a module for each larger table. A [`project`]
//! adds to it once a person has given their [`trust`]. [`roles`] gathers each [`role`]. A worker's
//! [`options`] are declared once, for all these files and for flags and the tool. [`file`] and
//! [`front_matter`] read what people write.

mod agent_file;
mod agents;
pub mod effort;
pub mod file;
pub mod forge;
pub mod front_matter;
pub mod host;
pub mod options;
pub mod plans;
pub mod project;
pub mod role;
pub mod roles;
mod sandbox;
mod terms;
pub mod trust;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use self::effort::EffortFloor;
use self::host::HostSettings;
use self::options::{HasOptions, OptionPlace, OptionSet, WithOptions, WorkerOptions};
use self::plans::PlanSettings;
use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::model::host::Host;
use crate::model::options::{Access, Posture, Rule};
use crate::model::price::Prices;
use crate::platform::env::Env;

/// Returns the folder of the user's settings and roles.
pub fn user_dir(env: &Env) -> PathBuf {
    env.dir("XDG_CONFIG_HOME", ".config").join("multi-harness")
}

/// Returns where a program that the settings name is. A path starts at `~` or at their folder, and
/// a bare name stays.
fn program_path(named: PathBuf, env: &Env) -> PathBuf {
    match named.strip_prefix("~") {
        Ok(rest) => env.home().join(rest),
        Err(_) if named.components().count() > 1 => user_dir(env).join(named),
        Err(_) => named,
    }
}

/// The user's `config.toml`.
#[derive(Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(skip)]
    options: WorkerOptions,
    #[serde(deserialize_with = "file::duration")]
    pub start_timeout: Duration,
    #[serde(deserialize_with = "file::duration")]
    pub park_after: Duration,
    /// Whether a parent that says it is quitting takes its active tasks with it.
    pub stop_tasks_on_quit: bool,
    /// A program with its arguments, which is told when a run, or a worker with no parent, ends or
    /// needs someone.
    pub notify: Vec<String>,
    pub ceilings: CeilingSettings,
    pub guard: GuardSettings,
    pub sandbox: sandbox::SandboxSettings,
    pub plans: PlanSettings,
    pub host: BTreeMap<Host, HostSettings>,
    forge: BTreeMap<String, forge::ForgeSettings>,
    #[serde(deserialize_with = "agents::tables")]
    harness: agents::Tables,
}

/// The limits that nothing but this file can raise.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CeilingSettings {
    #[serde(deserialize_with = "file::duration")]
    pub max_time: Duration,
    /// The most workers that a session may have live. If it is unset, only the tool is limited.
    pub live_workers: Option<usize>,
    pub depth: u32,
    #[serde(deserialize_with = "file::amount")]
    pub budget_usd: Option<f64>,
    pub min_effort: Option<EffortFloor>,
    /// Raises what a parent with limited access may give its workers.
    pub sandboxed_parent_access: Option<Access>,
    /// Whether a pull request that an agent asks for is pushed with no person's approval.
    pub agents_may_push: bool,
}

/// Which of the guard's rules hold.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuardSettings {
    /// Whether a harness that does not call the guard is refused.
    pub required: bool,
    #[serde(deserialize_with = "switchable_rules")]
    pub off: Vec<Rule>,
    pub posture: Option<Posture>,
}

impl Default for GuardSettings {
    fn default() -> Self {
        Self { required: true, off: Vec::new(), posture: None }
    }
}

fn switchable_rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
    let rules = Vec::<Rule>::deserialize(deserializer)?;
    match rules.iter().find(|rule| rule.always_holds()) {
        Some(rule) => Err(D::Error::custom(format!(
            "the rule `{rule}` cannot be switched off; remove it from the list"
        ))),
        None => Ok(rules),
    }
}

/// What `[harness.NAME]` holds beside options.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HarnessSettings {
    executable: Option<PathBuf>,
    acp: Option<agents::AcpCommand>,
    /// The models that may be used. With none listed, any may.
    pub allowed_models: Vec<file::Pattern>,
    pub prices: Prices,
}

/// Which plans wait for a person.
#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalPolicy {
    /// Those that a model has written for `plan draft` or a ticket.
    #[default]
    Drafts,
    /// Also every plan that an agent starts.
    Always,
}

impl HasOptions for Settings {
    const PLACE: OptionPlace = OptionPlace::Settings;
}

impl HasOptions for HarnessSettings {
    const PLACE: OptionPlace = OptionPlace::HarnessSettings;
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            options: WorkerOptions::default(),
            start_timeout: Duration::from_mins(2),
            park_after: Duration::from_secs(30),
            stop_tasks_on_quit: true,
            notify: Vec::new(),
            ceilings: CeilingSettings::default(),
            guard: GuardSettings::default(),
            sandbox: sandbox::SandboxSettings::default(),
            plans: PlanSettings::default(),
            host: BTreeMap::new(),
            forge: BTreeMap::new(),
            harness: agents::Tables::new(),
        }
    }
}

impl Default for CeilingSettings {
    fn default() -> Self {
        Self {
            max_time: Duration::from_hours(4),
            live_workers: None,
            depth: 2,
            budget_usd: None,
            min_effort: None,
            sandboxed_parent_access: None,
            agents_may_push: false,
        }
    }
}

impl Settings {
    /// Returns the path of the user's `config.toml`.
    pub fn path(env: &Env) -> PathBuf {
        user_dir(env).join("config.toml")
    }

    /// Reads the user's settings. With no file, they are the defaults.
    pub fn load(env: &Env) -> Result<Self> {
        let path = Self::path(env);
        let Some(text) = file::read(&path)? else { return Ok(Self::default()) };
        agents::add_those_in(&text);
        let WithOptions { own, options } = file::parse_toml::<WithOptions<Self>>(&text, &path)?;
        Ok(Self { options, ..own })
    }

    /// Makes the names of the user's agents known. A mistake in the file is left to the verb that
    /// loads it.
    pub fn add_agents(env: &Env) {
        if let Ok(Some(text)) = file::read(&Self::path(env)) {
            agents::add_those_in(&text);
        }
    }

    /// Returns the settings of one harness.
    pub fn of(&self, harness: Harness) -> HarnessSettings {
        self.harness.get(&harness).map(|table| table.own.clone()).unwrap_or_default()
    }

    /// Returns the default options for a worker on this harness.
    pub fn options_for(&self, harness: Harness) -> WorkerOptions {
        let own = self.harness.get(&harness).map(|table| table.options.clone()).unwrap_or_default();
        own.or(self.options.clone())
    }

    /// Returns a harness's program: a path, or a name to look up on PATH.
    pub fn executable(&self, harness: Harness, env: &Env) -> PathBuf {
        let own = self.of(harness);
        let chosen = own
            .executable
            .or(own.acp.map(|command| command.program))
            .unwrap_or_else(|| harness.name().into());
        program_path(chosen, env)
    }

    /// Returns the `notify` command, if there is one.
    pub fn notify_command(&self, env: &Env) -> Option<Command> {
        let (program, args) = self.notify.split_first()?;
        let mut command = Command::new(program_path(program.into(), env));
        command.args(args).current_dir(env.home());
        Some(command)
    }

    /// Returns the arguments of an agent that speaks the Agent Client Protocol, or `None` for any
    /// other harness.
    pub fn acp_args(&self, harness: Harness) -> Result<Option<Vec<String>>> {
        let Some(agent) = harness.as_acp() else { return Ok(None) };
        let args = self.of(harness).acp.map(|command| command.args).or(agent.args());
        args.map(Some).ok_or_else(|| {
            Kind::Config.error(
                format!("{harness} is no longer in the settings"),
                "restore its `acp` line in your settings, or use another harness",
            )
        })
    }

    /// Finds a harness's program, and fails if it is not installed.
    pub fn locate(&self, harness: Harness, env: &Env) -> Result<PathBuf> {
        harness.locate(&self.executable(harness, env), env)
    }
}
