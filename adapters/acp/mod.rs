//! Any agent that speaks the Agent Client Protocol on its standard streams. It runs headless, and
//! is never a parent.
//!
//! [`rpc`] frames the messages, [`handshake`] opens a [`session`], and [`worker`] runs each
//! [`turn`] in it. The agent's [`tools`] reach the guard by its requests for [`permissions`].
//! [`built_in`] has the agents that need no settings.

mod built_in;
mod choices;
mod errors;
mod handshake;
mod notes;
mod permissions;
mod probe;
mod rpc;
mod session;
mod tools;
mod turn;
mod usage;
mod worker;

use std::path::PathBuf;

pub use built_in::{GEMINI, QWEN};
pub use probe::probe;
pub use rpc::message_in;
use serde_json::Value;

use super::assets::Assets;
use super::{
    Adapter, Capabilities, Effects, InstallStep, LeadPrograms, LeadSetup, LenientJson,
    ParentAdapter, Program, Route, Setup,
};
use crate::error::{Error, Kind, Result};
use crate::guard::GuardedCall;
use crate::model::spec::Spec;
use crate::platform::env::Env;

/// Adds what a worker needs to the command that starts its agent.
type Prepare = fn(&Setup, &mut Program, &mut Effects);

/// The adapter for one such agent.
pub struct Agent {
    capabilities: Capabilities,
    /// The arguments that follow the executable, unless the settings give a command.
    args: Option<&'static [&'static str]>,
    /// Refuses what is known not to work with this agent.
    check: fn(&Spec) -> Result<()>,
    prepare: Prepare,
    /// The modes in which it asks before it writes, and so the guard holds. Empty if they are not
    /// known.
    asking_modes: &'static [&'static str],
    /// Whether `prepare` takes the writing tools from a read-only worker. The protocol lets an
    /// agent write unasked.
    enforces_read_only: bool,
    /// The files that hold its credentials. These and `policy_files` are relative to the user's
    /// home.
    credential_files: &'static [&'static str],
    policy_files: &'static [&'static str],
}

impl Agent {
    /// Returns the adapter for an agent of which nothing is known but that it speaks the protocol.
    pub const fn named(name: &'static str) -> Self {
        Self {
            capabilities: Capabilities {
                name,
                vendor: None,
                npm_package: "",
                tested_version: "",
                sandboxed: false,
                enforces_budget: false,
                conversation_variable: "",
                own_variables: &[],
                startup_dialogs: &[],
                plugins: &[],
            },
            args: None,
            check: |_| Ok(()),
            prepare: |_, _, _| {},
            asking_modes: &[],
            enforces_read_only: false,
            credential_files: &[],
            policy_files: &[],
        }
    }

    /// Returns the arguments that start a built-in agent in this protocol.
    pub fn args(&self) -> Option<Vec<String>> {
        Some(self.args?.iter().map(|arg| (*arg).into()).collect())
    }

    /// Returns whether a read-only worker on this agent really cannot write.
    pub fn enforces_read_only(&self) -> bool {
        self.enforces_read_only
    }

    fn refuse(&self, lack: &str, remedy: &str) -> Error {
        Kind::Refused.error(format!("{} {lack}", self.capabilities.name), remedy)
    }

    fn is_no_parent(&self) -> Error {
        self.refuse("can be a worker, but not a parent", "name pi, codex, claude or opencode")
    }
}

impl Adapter for Agent {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn as_acp(&self) -> Option<&Agent> {
        Some(self)
    }

    fn route(&self, setup: Setup) -> Result<Box<dyn Route>> {
        Ok(Box::new(worker::AcpClient::new(setup, self)))
    }

    fn tool_calls(&self, call: &Value) -> Vec<GuardedCall> {
        tools::for_the_guard(call)
    }

    fn tool_name<'a>(&self, call: &'a Value) -> &'a str {
        call["name"].as_str().unwrap_or(call["title"].text())
    }

    fn state_dirs(&self, env: &Env) -> Vec<PathBuf> {
        let name = self.capabilities.name;
        let by_xdg = [
            ("XDG_CONFIG_HOME", ".config"),
            ("XDG_DATA_HOME", ".local/share"),
            ("XDG_STATE_HOME", ".local/state"),
        ];
        let by_xdg = by_xdg.map(|(variable, default)| env.dir(variable, default).join(name));
        let own = Some(env.home().join(format!(".{name}")))
            .filter(|dir| self.args.is_some() || dir.is_dir());
        // For an agent of the user's settings, these are a guess.
        own.into_iter().chain(by_xdg.into_iter().filter(|dir| dir.is_dir())).collect()
    }

    fn credential_files(&self, env: &Env) -> Vec<PathBuf> {
        self.credential_files.iter().map(|path| env.home().join(path)).collect()
    }

    fn policy_files(&self, env: &Env) -> Vec<PathBuf> {
        self.policy_files.iter().map(|path| env.home().join(path)).collect()
    }

    fn check(&self, spec: &Spec, _env: &Env) -> Result<()> {
        if spec.has_pane() {
            return Err(self.refuse("runs only headless", "use `--backend process`"));
        }
        if !spec.access.has_every_tool() && !self.enforces_read_only {
            let lack = "cannot be held to read-only access, since it may write without asking";
            return Err(self.refuse(lack, "use another harness for work that must only read"));
        }
        if !spec.forbid_commands.is_empty() {
            let lack = "cannot be forbidden a command, since it may run one without asking";
            return Err(self.refuse(lack, "use another harness, or forbid no commands"));
        }
        // Gemini CLI answers `continue` as if the failed turn had never been, and that would pass
        // for the result.
        if !spec.fallback_models.is_empty() || spec.limits.waits_for_reset {
            let lack = "cannot go on after a limit, since it may have dropped the turn that met it";
            return Err(self
                .refuse(lack, "use `--on-limit fail` and no fallback model, or run it as a plan"));
        }
        (self.check)(spec)
    }
}

impl ParentAdapter for Agent {
    fn lead(&self, _lead: &LeadSetup<'_>) -> Result<LeadPrograms> {
        Err(self.is_no_parent())
    }

    fn installation(
        &self,
        _wanted: bool,
        _assets: &Assets,
        _env: &Env,
    ) -> Result<Vec<InstallStep>> {
        Err(self.is_no_parent())
    }
}
