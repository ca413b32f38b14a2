//! Everything that is particular to a harness. Nothing outside this folder and `plugins/` branches
//! on one.
//!
//! Each harness has an [`Adapter`], which is listed in the [`table`]. The adapter makes a
//! [`route`], the state machine that runs a worker's turns, and says how the harness works as a
//! [`parent`]. [`failures`], [`hooks`] and [`model_choice`] hold what several adapters share, and
//! [`assets`] writes out the plugins that they load.

pub mod acp;
pub mod assets;
mod claude;
mod codex;
mod failures;
pub mod hooks;
mod model_choice;
mod opencode;
mod parent;
mod pi;
#[cfg(test)]
mod replay;
mod route;
mod table;

use std::fmt::{self, Debug, Display};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use parent::*;
pub use route::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Kind, Result, nearest};
use crate::guard::GuardedCall;
use crate::model::ids::{HarnessName, Name};
use crate::model::spec::Spec;
use crate::platform::env::Env;
use crate::platform::launcher::Invocation;
use crate::platform::process_list::Process;

/// What a harness is and what it can do: its row in the table of harnesses.
pub struct Capabilities {
    /// Its name, which is also that of its executable.
    pub name: &'static str,
    /// The vendor of its models, or `None` if it serves those of any vendor.
    pub vendor: Option<&'static str>,
    /// The npm package that installs it. This and the version are empty for an agent from the
    /// user's settings.
    pub npm_package: &'static str,
    pub tested_version: &'static str,
    /// Whether it has a sandbox, which `workspace` access needs, and which leaves `read-only` a
    /// shell.
    pub sandboxed: bool,
    /// Whether it can hold a headless task to a budget.
    pub enforces_budget: bool,
    /// The variable in which its shell tool finds the id of the conversation.
    pub conversation_variable: &'static str,
    /// The other variables that it sets for its children, by which a nested harness would take
    /// itself for this one.
    pub own_variables: &'static [&'static str],
    /// Phrases of the dialogs that come before our plugin is loaded. Others are found too, a little
    /// later.
    pub startup_dialogs: &'static [&'static str],
    /// The path and the content of each plugin file, which are written out under the state
    /// directory.
    pub plugins: &'static [(&'static str, &'static str)],
}

/// A command that creates what several first starts at once would race to create.
pub struct WarmUp {
    pub program: Program,
    pub creates: PathBuf,
}

/// How one harness is run as a worker. [`ParentAdapter`] is how it is run as a parent.
pub trait Adapter: ParentAdapter + Sync {
    fn capabilities(&self) -> &Capabilities;

    /// Returns the agent, if this harness speaks the Agent Client Protocol. Such a harness has no
    /// pane, takes no steer, and decides itself which tool calls it asks about.
    fn as_acp(&self) -> Option<&acp::Agent> {
        None
    }

    /// Returns whether it reports only tokens, so that its cost is counted from the user's prices.
    fn needs_prices(&self) -> bool {
        false
    }

    fn route(&self, setup: Setup) -> Result<Box<dyn Route>>;

    /// Translates the payload of the harness's own hook into the calls that the guard judges. The
    /// list is empty for a tool that the guard does not cover.
    fn tool_calls(&self, call: &Value) -> Vec<GuardedCall>;

    /// Returns the tool's name, from the same payload.
    fn tool_name<'a>(&self, call: &'a Value) -> &'a str;

    /// Lists the folders in which the harness keeps its conversations, logs and login. A confined
    /// worker may write there.
    fn state_dirs(&self, env: &Env) -> Vec<PathBuf>;

    /// Lists the files in which the harness keeps the user's credentials.
    fn credential_files(&self, env: &Env) -> Vec<PathBuf>;

    /// Lists the files that decide which hooks run and what is trusted.
    fn policy_files(&self, env: &Env) -> Vec<PathBuf>;

    /// Refuses, before anything starts, what is known not to work.
    fn check(&self, _spec: &Spec, _env: &Env) -> Result<()> {
        Ok(())
    }

    /// Returns whether every confined pane would ask a person to trust this repository, since the
    /// sandbox keeps the harness from saving the answer.
    fn forgets_trust(&self, _repository: &Path, _env: &Env) -> bool {
        false
    }

    /// Returns the remedy, if what the harness printed as it exited names a policy that keeps it
    /// from starting.
    fn remedy_for_exit(&self, _output: &str) -> Option<&'static str> {
        None
    }

    /// Lists, for `doctor`, what in the user's set-up keeps a route from working and would not show
    /// in a launch.
    fn obstacles(&self, _env: &Env) -> Vec<Error> {
        Vec::new()
    }

    fn scrub(&self, env: &mut Env) {
        env.remove(&[self.capabilities().conversation_variable]);
        env.remove(self.capabilities().own_variables);
    }

    fn warm_up(&self, _env: &Env) -> Option<WarmUp> {
        None
    }

    fn is_shared_daemon(&self, _process: &Process) -> bool {
        false
    }
}

/// One entry in the table of harnesses. Records hold only its name, so that a build can read those
/// of a harness that it does not have.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Harness(&'static dyn Adapter);

impl Harness {
    /// Lists the harnesses that have an adapter of their own. Only these can be parents, or are
    /// chosen without being named.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        table::NATIVE.into_iter().map(Self)
    }

    /// Lists those, and the agents that speak the Agent Client Protocol.
    pub fn with_agents() -> impl Iterator<Item = Self> + Clone {
        table::rows().into_iter().map(Self)
    }

    /// Registers `name` as an agent that speaks the Agent Client Protocol, unless a harness has
    /// that name already.
    pub fn add(name: &Name) {
        table::find_or_add(name.as_str());
    }

    /// Returns the harness that runs this worker.
    pub fn of(spec: &Spec) -> Result<Self> {
        if spec.acp_args.is_some() {
            return Ok(Self(table::find_or_add(spec.harness.as_str())));
        }
        spec.harness.as_str().parse().map_err(|_| {
            let cause = format!(
                "{} runs on the harness {}, which this version of multi-harness does not know",
                spec.name, spec.harness
            );
            Kind::NotInstalled.error(cause, "upgrade multi-harness")
        })
    }

    /// Lists the names of all harnesses and agents.
    pub fn names() -> Vec<&'static str> {
        Self::with_agents().map(Self::name).collect()
    }

    /// Returns its name.
    pub fn name(self) -> &'static str {
        self.0.capabilities().name
    }

    /// Returns the parent whose shell tool has this environment, if it is a conversation of this
    /// harness.
    pub fn parent_of_shell(self, env: &Env) -> Option<Parent> {
        Some(Parent {
            conversation: env.get(self.capabilities().conversation_variable)?.into(),
            ..self.shell_details(env)
        })
    }

    /// Removes every variable by which a nested harness would take itself for the one that it was
    /// started from.
    pub fn scrub_all(env: &mut Env) {
        for harness in Self::all() {
            harness.scrub(env);
        }
    }

    /// Finds the harness's program. `executable` is a path, or a name to look for on the PATH in
    /// `env`.
    pub fn locate(self, executable: &std::path::Path, env: &Env) -> Result<PathBuf> {
        let cwd = std::env::current_dir().unwrap_or_default();
        let found = which::which_in(executable, env.get_os("PATH"), cwd).map_err(|_| {
            let message = format!(
                "{self} is not installed: no executable `{}` was found",
                executable.display()
            );
            let remedy = match self.capabilities().npm_package {
                "" => {
                    format!("install it, or correct `acp` under `[harness.{self}]` in the settings")
                }
                package => format!("npm install -g {package}"),
            };
            Kind::NotInstalled.error(message, remedy)
        })?;
        Invocation::of(&found).map_err(|why| {
            let remedy = format!(
                "set `executable` for {self} in the settings to its .exe, or to npm's own launcher"
            );
            Kind::Config.error(format!("cannot start {}: {why}", found.display()), remedy)
        })?;
        Ok(found)
    }
}

impl Deref for Harness {
    type Target = dyn Adapter;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl FromStr for Harness {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        table::find(name).map(Self).ok_or_else(|| {
            let hint = match nearest(name, Self::names()) {
                Some(near) => format!("did you mean {near}?"),
                None => format!(
                    "use one of {}, or a name that has `acp` in your settings",
                    Self::names().join(", ")
                ),
            };
            Kind::Usage.error(format!("{name:?} is not a harness"), hint)
        })
    }
}

impl TryFrom<String> for Harness {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Harness> for HarnessName {
    fn from(harness: Harness) -> Self {
        Self::new(harness.name())
    }
}

impl From<Harness> for String {
    fn from(harness: Harness) -> Self {
        harness.name().into()
    }
}

impl PartialEq for Harness {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Harness {}

impl PartialOrd for Harness {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Harness {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.name().cmp(other.name())
    }
}

impl Display for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Debug for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// Reads loosely typed events, in which any field may be missing or of a new type.
trait LenientJson {
    /// Returns the string, or an empty one if this is no string.
    fn text(&self) -> &str;
    /// Moves a non-empty string out, so that a large answer is not copied.
    fn take_text(&mut self, pointer: &str) -> Option<String>;
    fn owned_text(&self) -> Option<String>;
    fn items(&self) -> &[Value];
}

impl LenientJson for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn take_text(&mut self, pointer: &str) -> Option<String> {
        match self.pointer_mut(pointer)?.take() {
            Self::String(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    fn owned_text(&self) -> Option<String> {
        self.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

/// Reads a JSON file, or returns `Null` if it is missing or malformed. These are other programs'
/// files, and only hints to us.
fn read_json(path: &std::path::Path) -> Value {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}
