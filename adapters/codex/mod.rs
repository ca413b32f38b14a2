//! The adapter for Codex. Each worker has a private app-server, which we and the TUI both attach
//! to.
//!
//! [`config`] builds the command lines, with a permission [`profile`] and the [`instructions`].
//! [`launch`] takes the server to an open thread, and [`worker`] runs each [`turn`] in it over
//! [`rpc`]. A turn is assembled with [`answer`], [`report`] and [`background`]. [`parent`] and
//! [`inbox`] are Codex as a parent.

mod answer;
mod background;
mod config;
mod inbox;
mod instructions;
mod launch;
mod parent;
mod profile;
mod report;
mod rpc;
mod turn;
mod worker;

use std::path::PathBuf;

use serde_json::Value;

use super::{Adapter, Capabilities, LenientJson, Route, Setup};
use crate::error::Result;
use crate::guard::GuardedCall;
use crate::platform::IS_WINDOWS;
use crate::platform::env::Env;
use crate::platform::process_list::Process;

/// The adapter for Codex.
pub struct Codex;

fn codex_home(env: &Env) -> PathBuf {
    env.dir("CODEX_HOME", ".codex")
}

/// Reads the user's `config.toml`, or returns `Null` if there is none that can be read.
fn user_config(env: &Env) -> Value {
    let text = std::fs::read_to_string(codex_home(env).join("config.toml")).unwrap_or_default();
    toml::from_str(&text).unwrap_or_default()
}

impl Adapter for Codex {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "codex",
            vendor: Some("openai"),
            npm_package: "@openai/codex",
            tested_version: "0.177.3",
            sandboxed: true,
            enforces_budget: false,
            // Unlike the thread's id, it is the same in a sub-agent.
            conversation_variable: "CODEX_SESSION_ID",
            own_variables: &[
                "CODEX_THREAD_ID",
                "CODEX_TOOL_CALL_ID",
                "CODEX_CI",
                "CODEX_VERSION",
                "CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS",
                "CODEX_MANAGED_BY_NPM",
                "CODEX_MANAGED_PACKAGE_ROOT",
                "CODEX_SANDBOX",
                "CODEX_SANDBOX_NETWORK_DISABLED",
                parent::SERVER_SOCKET,
            ],
            startup_dialogs: &[],
            plugins: &[],
        }
    }

    fn needs_prices(&self) -> bool {
        true
    }

    fn route(&self, setup: Setup) -> Result<Box<dyn Route>> {
        Ok(Box::new(worker::AppServer::new(setup)))
    }

    fn tool_calls(&self, call: &Value) -> Vec<GuardedCall> {
        let command = call["tool_input"]["command"].text();
        // It is the call's `workdir`, which is not in `tool_input`.
        let cwd = call["cwd"].text().into();
        match call["tool_name"].text() {
            // The hook has this name for any shell.
            "Bash" if IS_WINDOWS => {
                vec![GuardedCall::PowerShell { command: command.into(), cwd }]
            }
            "Bash" => vec![GuardedCall::Shell { command: command.into(), cwd }],
            "apply_patch" => GuardedCall::of_patch(command),
            _ => Vec::new(),
        }
    }

    fn tool_name<'a>(&self, call: &'a Value) -> &'a str {
        call["tool_name"].text()
    }

    fn state_dirs(&self, env: &Env) -> Vec<PathBuf> {
        // Its app-server listens there whatever `TMPDIR` is, and leaves a link at the address that
        // it is given.
        let sockets =
            crate::platform::process::user_id().map(|id| format!("/tmp/codex-daemon-{id}").into());
        [codex_home(env)].into_iter().chain(sockets).collect()
    }

    fn credential_files(&self, env: &Env) -> Vec<PathBuf> {
        vec![codex_home(env).join("auth.json")]
    }

    fn policy_files(&self, env: &Env) -> Vec<PathBuf> {
        ["config.toml", "hooks.json", "rules"].map(|name| codex_home(env).join(name)).into()
    }

    fn remedy_for_exit(&self, output: &str) -> Option<&'static str> {
        output.contains("requirements do not allow `sandbox_mode").then_some(
            "use `--access workspace`, or have your administrator add danger-full-access to \
             `allowed_sandbox_modes`",
        )
    }

    /// Recognizes the daemon that all of a user's plain `codex` sessions run in, and its updater.
    fn is_shared_daemon(&self, process: &Process) -> bool {
        process.has_arg("app-server")
            && (process.has_arg("--managed-daemon") || process.has_arg("daemon"))
    }
}
