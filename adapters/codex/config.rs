//! The command lines of a worker's app-server and TUI, and the request for its thread, which carry
//! all of our settings.

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::instructions::{self, Instructions};
use super::{profile, rpc};
use crate::adapters::assets::PINNED_ON_PATH;
use crate::adapters::{Program, Setup, Wiring};
use crate::platform::{IS_WINDOWS, env};

/// The name of the credential store for a login that ends with the server.
pub const IN_MEMORY: &str = "ephemeral";
const HOOK_TIMEOUT_S: u32 = 30;

/// Adds `-c KEY=VALUE`, with the value as inline TOML, in which keys may hold dots. `None` sets
/// nothing.
pub fn set(program: &mut Program, key: &str, value: impl Serialize) {
    if let Ok(value) = value.serialize(toml_edit::ser::ValueSerializer::new()) {
        program.option("-c", format!("{key}={value}"));
    }
}

/// Builds the app-server's command line. Without a `profile`, it has full access.
pub fn server(setup: &Setup, profile: Option<&Value>, uses_api_key: bool) -> Program {
    let spec = &setup.spec;
    // With no TUI to attach, Windows does without a Unix socket, which is new and rarely used
    // there.
    let is_on_stdio = IS_WINDOWS && !spec.has_pane();
    let mut server = Program::new(if is_on_stdio { Wiring::JsonLines } else { Wiring::Silent });
    server
        .args(["app-server"])
        .option("--listen", if is_on_stdio { "stdio://".into() } else { address(setup) });
    set(&mut server, "approval_policy", "never");
    set(&mut server, "model", &spec.model);
    set(&mut server, "model_reasoning_effort", &spec.effort);
    set(&mut server, instructions::KEY, instructions::server_default(setup));
    // With a goal, Codex starts turn after turn by itself.
    set(&mut server, "features.goals", false);
    match profile {
        None => set(&mut server, "sandbox_mode", "danger-full-access"),
        Some(profile) => {
            set(&mut server, "default_permissions", profile::NAME);
            set(&mut server, &format!("permissions.{}", profile::NAME), profile);
        }
    }
    set(&mut server, "cli_auth_credentials_store", uses_api_key.then_some(IN_MEMORY));
    // A login shell drops an inherited PATH, and a user may have Codex pass on next to nothing.
    for name in
        ["PATH", env::HOME, env::WORKER, env::LAUNCH_MARK, env::OUTBOX, env::PORT, env::CHECKOUT]
    {
        set(&mut server, &format!("shell_environment_policy.set.{name}"), setup.env.get(name));
    }
    guard_hook(&mut server, setup);
    server.args(&spec.harness_args);
    server
}

/// Builds the command line of a TUI that attaches to the worker's server.
pub fn tui(setup: &Setup, thread: Option<&str>) -> Program {
    let mut tui = Program::new(Wiring::Terminal);
    tui.args(["resume"]).option("--remote", address(setup)).args(thread);
    tui
}

/// Builds the request that starts a thread, or resumes one. No `cwd` is given: with one, Codex
/// writes into the user's config that the folder is trusted.
pub fn open_thread(setup: &Setup, instructions: &Instructions, resumed: Option<&str>) -> Value {
    let mut params = json!({"approvalPolicy": "never", "developerInstructions": instructions.text});
    // Where an administrator lists the profiles that are allowed, Codex ignores a sandbox mode.
    params["permissions"] =
        if setup.spec.access.has_every_tool() { ":danger-full-access" } else { profile::NAME }
            .into();
    let Some(thread) = resumed else { return rpc::request("open", "thread/start", params) };
    params["threadId"] = thread.into();
    params["excludeTurns"] = true.into();
    rpc::request("open", "thread/resume", params)
}

fn address(setup: &Setup) -> String {
    format!("unix://{}", setup.harness_socket.display())
}

/// Returns the name by which Codex lists and trusts our hook.
pub fn hook_key() -> String {
    let source =
        if IS_WINDOWS { r"C:\<session-flags>\config.toml" } else { "/<session-flags>/config.toml" };
    format!("{source}:pre_tool_use:0:0")
}

/// Returns the shell command of our hook.
pub fn hook_command(setup: &Setup) -> String {
    let exe = setup.assets.exe();
    // On Windows the command is read by PowerShell or by cmd, which share no way to quote a path.
    let program = if IS_WINDOWS { PINNED_ON_PATH.into() } else { exe.to_string_lossy() };
    shlex::try_join([&program, "hook"]).unwrap_or_default()
}

/// Adds our hook and trusts that one hook, for this process alone.
fn guard_hook(server: &mut Program, setup: &Setup) {
    let command = hook_command(setup);
    // Codex hashes this exact form, with its keys in this order.
    let hook =
        json!({"async": false, "command": command, "timeout": HOOK_TIMEOUT_S, "type": "command"});
    let hash = Sha256::digest(json!({"event_name": "pre_tool_use", "hooks": [hook]}).to_string());
    let trust: Value = json!({"trusted_hash": format!("sha256:{}", crate::text::hex(&hash))});
    set(server, "hooks.PreToolUse", json!([{"hooks": [hook]}]));
    set(server, "hooks.state", json!({hook_key(): trust}));
}
