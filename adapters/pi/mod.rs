//! The adapter for pi. An extension carries tasks in and events out, in the TUI and in RPC mode
//! alike.
//!
//! [`worker`] is the route, which assembles each [`turn`], and [`parent`] is pi as a parent.

mod parent;
mod turn;
mod worker;

use std::path::PathBuf;

use serde_json::Value;

use super::{Adapter, Capabilities, LenientJson, Route, Setup};
use crate::error::Result;
use crate::guard::GuardedCall;
use crate::platform::env::Env;

/// The adapter for pi.
pub struct Pi;

fn agent_dir(env: &Env) -> PathBuf {
    env.dir("PI_CODING_AGENT_DIR", ".pi/agent")
}

impl Adapter for Pi {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "pi",
            vendor: None,
            npm_package: "@earendil-works/pi-coding-agent",
            tested_version: "1.11.0",
            sandboxed: false,
            enforces_budget: false,
            conversation_variable: "PI_SESSION_ID",
            own_variables: &[
                "AI_AGENT",
                "PI_CODING_AGENT",
                "PI_SESSION_FILE",
                "PI_PROVIDER",
                "PI_MODEL",
                "PI_REASONING_LEVEL",
            ],
            startup_dialogs: &["Trust project folder?"],
            plugins: &[
                ("plugins/pi/worker.mjs", include_str!("../../plugins/pi/worker.mjs")),
                ("plugins/pi/parent.mjs", include_str!("../../plugins/pi/parent.mjs")),
                ("plugins/pi/package.json", include_str!("../../plugins/pi/package.json")),
            ],
        }
    }

    fn route(&self, setup: Setup) -> Result<Box<dyn Route>> {
        Ok(Box::new(worker::Extension::new(setup)))
    }

    fn tool_calls(&self, call: &Value) -> Vec<GuardedCall> {
        let input = &call["input"];
        // pi takes a file's URL for its path.
        let path = || input["path"].text().trim_start_matches("file://").into();
        match call["tool"].text() {
            "bash" => vec![GuardedCall::shell(input["command"].text())],
            "powershell" => vec![GuardedCall::PowerShell {
                command: input["command"].text().into(),
                cwd: PathBuf::new(),
            }],
            "write" | "edit" => vec![GuardedCall::Write(path())],
            "read" | "grep" => vec![GuardedCall::Read(path())],
            _ => Vec::new(),
        }
    }

    fn tool_name<'a>(&self, call: &'a Value) -> &'a str {
        call["tool"].text()
    }

    fn state_dirs(&self, env: &Env) -> Vec<PathBuf> {
        vec![agent_dir(env)]
    }

    fn credential_files(&self, env: &Env) -> Vec<PathBuf> {
        vec![agent_dir(env).join("auth.json")]
    }

    fn policy_files(&self, env: &Env) -> Vec<PathBuf> {
        ["settings.json", "trust.json", "extensions"].map(|name| agent_dir(env).join(name)).into()
    }
}
