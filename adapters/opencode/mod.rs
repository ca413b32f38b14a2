//! The adapter for OpenCode. A server plugin carries tasks in and events out, in the TUI and
//! headless alike.
//!
//! [`launch`] and [`config`] build the command line and the settings. [`worker`] is the route,
//! which assembles each [`turn`], and [`parent`] is OpenCode as a parent.

mod config;
mod launch;
mod parent;
mod turn;
mod worker;

use std::path::PathBuf;

use serde_json::Value;

use super::{Adapter, Capabilities, LenientJson, Program, Route, Setup, WarmUp, Wiring};
use crate::error::{Error, Kind, Result};
use crate::guard::GuardedCall;
use crate::model::spec::Spec;
use crate::platform::IS_WINDOWS;
use crate::platform::env::Env;

/// The adapter for OpenCode.
pub struct OpenCode;

fn config_dir(env: &Env) -> PathBuf {
    env.dir("XDG_CONFIG_HOME", ".config").join("opencode")
}

fn data_dir(env: &Env) -> PathBuf {
    env.dir("XDG_DATA_HOME", ".local/share").join("opencode")
}

impl Adapter for OpenCode {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "opencode",
            vendor: None,
            npm_package: "opencode-ai",
            tested_version: "1.19.5",
            sandboxed: false,
            enforces_budget: false,
            // OpenCode exports none, so our plugins do.
            conversation_variable: "MULTI_HARNESS_OPENCODE_SESSION",
            own_variables: &["OPENCODE", "AGENT", "OPENCODE_PID"],
            startup_dialogs: &[],
            plugins: &[
                ("plugins/opencode/worker.mjs", include_str!("../../plugins/opencode/worker.mjs")),
                ("plugins/opencode/parent.mjs", include_str!("../../plugins/opencode/parent.mjs")),
                (
                    "plugins/opencode/session.mjs",
                    include_str!("../../plugins/opencode/session.mjs"),
                ),
            ],
        }
    }

    fn route(&self, setup: Setup) -> Result<Box<dyn Route>> {
        Ok(Box::new(worker::Plugin::new(setup)?))
    }

    fn tool_calls(&self, call: &Value) -> Vec<GuardedCall> {
        let args = &call["args"];
        match call["tool"].text() {
            "bash" => {
                let command = || args["command"].text().into();
                let cwd = || args["workdir"].text().into();
                // There the tool runs PowerShell or Git Bash, and the call does not say which.
                let as_powershell =
                    IS_WINDOWS.then(|| GuardedCall::PowerShell { command: command(), cwd: cwd() });
                as_powershell
                    .into_iter()
                    .chain([GuardedCall::Shell { command: command(), cwd: cwd() }])
                    .collect()
            }
            "write" | "edit" | "multiedit" => {
                vec![GuardedCall::Write(args["filePath"].text().into())]
            }
            "apply_patch" | "patch" => GuardedCall::of_patch(args["patchText"].text()),
            "read" => vec![GuardedCall::Read(args["filePath"].text().into())],
            "grep" => vec![GuardedCall::Read(args["path"].text().into())],
            _ => Vec::new(),
        }
    }

    fn tool_name<'a>(&self, call: &'a Value) -> &'a str {
        call["tool"].text()
    }

    fn state_dirs(&self, env: &Env) -> Vec<PathBuf> {
        vec![
            config_dir(env),
            data_dir(env),
            env.dir("XDG_STATE_HOME", ".local/state").join("opencode"),
        ]
    }

    fn credential_files(&self, env: &Env) -> Vec<PathBuf> {
        ["auth.json", "mcp-auth.json"].map(|name| data_dir(env).join(name)).into()
    }

    fn policy_files(&self, env: &Env) -> Vec<PathBuf> {
        ["opencode.json", "opencode.jsonc", "plugins"].map(|name| config_dir(env).join(name)).into()
    }

    fn check(&self, spec: &Spec, env: &Env) -> Result<()> {
        if spec.harness_args.iter().any(|arg| arg == "--pure") {
            return Err(plugins_are_off("--pure"));
        }
        if spec.model.iter().chain(&spec.fallback_models).any(|model| !model.contains('/')) {
            return Err(Kind::Usage.error(
                "opencode names a model as PROVIDER/MODEL",
                "`opencode models` lists them",
            ));
        }
        self.obstacles(env).into_iter().next().map_or(Ok(()), Err)
    }

    fn obstacles(&self, env: &Env) -> Vec<Error> {
        let pure = matches!(env.get("OPENCODE_PURE"), Some("1" | "true"))
            .then(|| plugins_are_off("OPENCODE_PURE"));
        pure.into_iter().chain(config::of_user(env).err()).collect()
    }

    fn scrub(&self, env: &mut Env) {
        env.remove(&[self.capabilities().conversation_variable]);
        env.remove(self.capabilities().own_variables);
        config::restore(env);
    }

    /// Creates the database, since first starts that race to create it fail.
    fn warm_up(&self, env: &Env) -> Option<WarmUp> {
        let mut program = Program::new(Wiring::Silent);
        program.args(["db", "select 1"]);
        Some(WarmUp { program, creates: data_dir(env).join("opencode.db") })
    }
}

fn plugins_are_off(switch: &str) -> Error {
    Kind::Refused.error(
        format!("{switch} keeps opencode from loading our plugin"),
        "remove it from the worker's environment or arguments",
    )
}
