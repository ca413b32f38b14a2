//! The adapter for Claude Code.
//!
//! There are three routes, which share the command line in [`launch`]. [`headless`] runs `claude
//! -p` once for each turn. In a pane, [`tui`] drives Claude [`by_mod`], or [`by_paste`] where mods
//! are off. Each has a module that assembles a turn, with [`answer`], [`meter`] and [`denials`].
//! [`parent`] and [`inbox`] are Claude as a parent.

mod answer;
mod by_mod;
mod by_paste;
mod confirm;
mod denials;
mod headless;
mod headless_work;
mod inbox;
mod launch;
mod meter;
mod mod_work;
mod parent;
mod pasted_turn;
mod status_file;
mod transcript;
mod tui;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use super::{Adapter, Capabilities, LenientJson, Route, Setup, failures, read_json};
use crate::error::{Error, Kind, Result};
use crate::guard::GuardedCall;
use crate::model::outcome::{Failure, FailureKind};
use crate::model::spec::Spec;
use crate::platform::env::Env;

/// The adapter for Claude Code.
pub struct Claude;

/// The model name on Claude's own notices, such as an error, which look like replies.
const SYNTHETIC: &str = "<synthetic>";
const UNSEEN_LOGINS: &str = "A worker does not get the CLAUDE_CODE_OAUTH_TOKEN of a claude \
                             parent, nor a Mac's Keychain under ssh. Put the token of `claude \
                             setup-token` under `env` in ~/.claude/settings.json.";
const MANIFEST: &str = include_str!("../../plugins/claude/plugin.json");

fn config_dir(env: &Env) -> PathBuf {
    env.dir("CLAUDE_CONFIG_DIR", ".claude")
}

/// Returns the file in which Claude keeps its MCP servers and trusted folders.
fn state_file(env: &Env) -> PathBuf {
    env.dir("CLAUDE_CONFIG_DIR", "").join(".claude.json")
}

impl Adapter for Claude {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "claude",
            vendor: Some("anthropic"),
            npm_package: "@anthropic-ai/claude-code",
            tested_version: "2.1.358",
            sandboxed: false,
            enforces_budget: true,
            conversation_variable: "CLAUDE_CODE_SESSION_ID",
            own_variables: &[
                "CLAUDECODE",
                "CLAUDE_PID",
                "CLAUDE_EFFORT",
                "CLAUDE_PROJECT_DIR",
                "CLAUDE_ENV_FILE",
                "CLAUDE_PLUGIN_ROOT",
                "CLAUDE_PLUGIN_DATA",
                "CLAUDE_CODE_CHILD_SESSION",
                "CLAUDE_CODE_SESSION_ATTENDED",
                "CLAUDE_CODE_ENTRYPOINT",
                "CLAUDE_CODE_EXECPATH",
                "CLAUDE_CODE_MESSAGING_SOCKET",
                "CLAUDE_CODE_MESSAGING_TOKEN",
                "CLAUDE_CODE_CHILD_NOTES_DIR",
                "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS",
                "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
                "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
            ],
            startup_dialogs: &[
                "Trust this folder",
                "Trust this repository",
                "running in Bypass Permissions mode",
                "Detected a custom API key",
                "Auto (match terminal)",
                "Select login method",
            ],
            plugins: &[
                (
                    "plugins/claude/guard/.claude-plugin/plugin.json",
                    include_str!("../../plugins/claude/guard/plugin.json"),
                ),
                (
                    "plugins/claude/guard/hooks/hooks.json",
                    include_str!("../../plugins/claude/guard/hooks.json"),
                ),
                ("plugins/claude/mod/.claude-plugin/plugin.json", MANIFEST),
                (
                    "plugins/claude/mod/hooks/hooks.json",
                    include_str!("../../plugins/claude/mod/hooks.json"),
                ),
                (
                    "plugins/claude/mod/hooks/register.js",
                    include_str!("../../plugins/claude/mod/register.js"),
                ),
                ("plugins/claude/paste/.claude-plugin/plugin.json", MANIFEST),
                (
                    "plugins/claude/paste/hooks/hooks.json",
                    include_str!("../../plugins/claude/paste/hooks.json"),
                ),
                ("plugins/claude/parent/.claude-plugin/plugin.json", MANIFEST),
                (
                    "plugins/claude/parent/skills/multi-harness/SKILL.md",
                    crate::adapters::assets::SKILL,
                ),
            ],
        }
    }

    fn route(&self, setup: Setup) -> Result<Box<dyn Route>> {
        Ok(if setup.spec.has_pane() {
            Box::new(tui::Tui::new(setup))
        } else {
            Box::new(headless::Headless::new(setup))
        })
    }

    fn tool_calls(&self, call: &Value) -> Vec<GuardedCall> {
        let input = &call["tool_input"];
        match call["tool_name"].text() {
            // Its shell keeps its directory from one call to the next.
            "Bash" | "Monitor" => {
                vec![GuardedCall::Shell {
                    command: input["command"].text().into(),
                    cwd: call["cwd"].text().into(),
                }]
            }
            "PowerShell" => {
                vec![GuardedCall::PowerShell {
                    command: input["command"].text().into(),
                    cwd: call["cwd"].text().into(),
                }]
            }
            "Write" | "Edit" | "MultiEdit" => {
                vec![GuardedCall::Write(input["file_path"].text().into())]
            }
            "NotebookEdit" => vec![GuardedCall::Write(input["notebook_path"].text().into())],
            "Read" => vec![GuardedCall::Read(input["file_path"].text().into())],
            "Grep" => vec![GuardedCall::Read(input["path"].text().into())],
            _ => Vec::new(),
        }
    }

    fn tool_name<'a>(&self, call: &'a Value) -> &'a str {
        call["tool_name"].text()
    }

    fn state_dirs(&self, env: &Env) -> Vec<PathBuf> {
        vec![config_dir(env)]
    }

    fn credential_files(&self, env: &Env) -> Vec<PathBuf> {
        vec![config_dir(env).join(".credentials.json")]
    }

    fn policy_files(&self, env: &Env) -> Vec<PathBuf> {
        vec![config_dir(env).join("settings.json"), state_file(env)]
    }

    fn check(&self, spec: &Spec, env: &Env) -> Result<()> {
        if spec.access.has_every_tool() && refuses_bypass(env) {
            Err(bypass_as_root())
        } else {
            Ok(())
        }
    }

    fn forgets_trust(&self, repository: &Path, env: &Env) -> bool {
        let projects = &read_json(&state_file(env))["projects"];
        projects[&*repository.to_string_lossy()]["hasTrustDialogAccepted"] != true
    }

    fn remedy_for_exit(&self, output: &str) -> Option<&'static str> {
        output.contains("disableSideloadFlags").then_some(
            "our plugin needs `--plugin-dir`, so have your administrator lift \
             `disableSideloadFlags`, or use another harness",
        )
    }

    fn obstacles(&self, env: &Env) -> Vec<Error> {
        let path = config_dir(env).join("settings.json");
        let settings = read_json(&path);
        let remove = |key| format!("remove `{key}` from {}", path.display());
        let mut obstacles = Vec::new();
        if matches!(settings["crossSessionInbound"].text(), "hold" | "refuse") {
            let message = "a claude parent's inbox holds back pushed results";
            obstacles.push(Kind::Config.error(message, remove("crossSessionInbound")));
        }
        if refuses_bypass(env) {
            obstacles.push(bypass_as_root());
        }
        obstacles
    }
}

fn refuses_bypass(env: &Env) -> bool {
    crate::platform::process::is_administrator() && env.get("IS_SANDBOX") != Some("1")
}

fn bypass_as_root() -> Error {
    Kind::Refused.error(
        "claude refuses full access as root",
        "run as another user, or use `--access read-only`",
    )
}

/// Classifies an API error. `class` is Claude's own word for the error, which is often just
/// `unknown`.
fn api_failure(class: &str, status: Option<u64>, message: &str) -> Failure {
    match class {
        "rate_limit" => failures::limit(message),
        "billing_error" => failures::out_of_credit(message),
        "authentication_failed" if message.starts_with("Not logged in") => {
            FailureKind::Auth.because(format!("{message}\n{UNSEEN_LOGINS}"))
        }
        "authentication_failed"
        | "oauth_org_not_allowed"
        | "cloud_credential_error"
        | "account_on_hold"
        | "verification_required" => FailureKind::Auth.because(message),
        "overloaded" | "server_error" => failures::outage(message),
        "unknown" | "" => failures::of_request(status, message),
        _ => FailureKind::Api.because(message),
    }
}

/// Reads the reset from Claude's report of a subscription's limit.
fn reset_in(limit: &Value) -> Option<SystemTime> {
    failures::epoch_time(limit["resetsAt"].as_f64().filter(|_| limit["status"] == "rejected")?)
}

fn non_blank(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

/// Keeps a prompt from being read as a command. The TUI takes a leading `/` for a command on every
/// route, and a pasted `!` for a shell command.
fn as_plain_text(prompt: String, special: &[char]) -> String {
    if prompt.trim_start().starts_with(special) { format!("Task:\n{prompt}") } else { prompt }
}
