//! The agents that need no settings. The tests run each of them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Agent;
use crate::adapters::{Capabilities, Effect, Effects, Program, Setup};
use crate::error::{Kind, Result};
use crate::model::options::Access;
use crate::model::spec::Spec;
use crate::platform::{IS_MACOS, IS_WINDOWS};
use crate::store::files;

/// Gemini CLI.
pub static GEMINI: Agent = Agent {
    capabilities: Capabilities {
        vendor: Some("google"),
        npm_package: "@google/gemini-cli",
        tested_version: "0.72.0",
        plugins: &[(
            "plugins/gemini/read-only.toml",
            include_str!("../../plugins/gemini/read-only.toml"),
        )],
        ..Agent::named("gemini").capabilities
    },
    args: Some(ASKS_FIRST),
    check: check_gemini,
    prepare: prepare_gemini,
    asking_modes: ASKING_MODES,
    enforces_read_only: true,
    credential_files: &[".gemini/oauth_creds.json", ".gemini/mcp-oauth-tokens.json"],
    policy_files: &[".gemini/settings.json", ".gemini/trustedFolders.json", ".gemini/policies"],
};

/// Qwen Code.
pub static QWEN: Agent = Agent {
    capabilities: Capabilities {
        npm_package: "@qwen-code/qwen-code",
        tested_version: "0.24.4",
        ..Agent::named("qwen").capabilities
    },
    args: Some(ASKS_FIRST),
    check: |_| Ok(()),
    prepare: prepare_qwen,
    asking_modes: ASKING_MODES,
    enforces_read_only: true,
    credential_files: &[".qwen/oauth_creds.json", ".qwen/mcp-oauth-tokens.json"],
    policy_files: &[".qwen/settings.json", ".qwen/trustedFolders.json"],
};

/// The arguments that make an agent ask before it writes. In any other mode, such calls would
/// bypass the guard.
const ASKS_FIRST: &[&str] = &["--acp", "--approval-mode=default"];
const ASKING_MODES: &[&str] = &["default", "plan"];
/// Allows no MCP server, by naming one that does not exist. An empty list would allow every server.
const NO_MCP: &str = "--allowed-mcp-server-names=multi-harness-allows-none";

const QWEN_DEFAULTS: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";
/// Removes the tools that start the model again after the turn, and one that needs a person.
const QWEN_UNATTENDED: &str = "--exclude-tools=agent,ask_user_question,create_sub_session,\
                               get_goal,list_agents,loop_wakeup,monitor,propose_goal,send_message,\
                               update_goal";
const QWEN_READING: &str = "--core-tools=read_file,grep_search,glob,list_directory";
/// Removes the tools that do more than read, and that `--core-tools` does not cover.
const QWEN_NOT_READING: &str = "--exclude-tools=enter_plan_mode,enter_worktree,exit_plan_mode,\
                                exit_worktree,record_artifact,report_findings,skill,task_stop,\
                                tool_call,tool_search";

/// Returns the folder of an administrator's files, which is `name` under `/etc` and on Windows.
fn system_dir(name: &str, name_on_macos: &str) -> PathBuf {
    if IS_MACOS {
        return Path::new("/Library/Application Support").join(name_on_macos);
    }
    Path::new(if IS_WINDOWS { r"C:\ProgramData" } else { "/etc" }).join(name)
}

/// Refuses Gemini CLI on a system that has policies of its own. It then drops ours, and the
/// protocol has no way to ask whether it has.
fn check_gemini(spec: &Spec) -> Result<()> {
    let dir = system_dir("gemini-cli", "GeminiCli").join("policies");
    let is_policy =
        |entry: std::fs::DirEntry| entry.file_name().as_encoded_bytes().ends_with(b".toml");
    if spec.access == Access::ReadOnly
        && std::fs::read_dir(&dir).is_ok_and(|entries| entries.flatten().any(is_policy))
    {
        let cause = format!(
            "gemini cannot be held to read-only access, since it ignores every policy but those in \
             {}",
            dir.display()
        );
        return Err(Kind::Refused.error(cause, "use another harness for work that must only read"));
    }
    Ok(())
}

fn prepare_gemini(setup: &Setup, gemini: &mut Program, _: &mut Effects) {
    if setup.spec.access == Access::ReadOnly {
        gemini
            .option("--admin-policy", setup.assets.plugin("gemini/read-only.toml"))
            .args([NO_MCP]);
    }
    // Its reading tools stay inside the folders that it is given.
    for dir in setup.spec.given_dirs.iter().filter(|dir| dir.is_dir()) {
        gemini.option("--include-directories", dir);
    }
}

fn prepare_qwen(setup: &Setup, qwen: &mut Program, out: &mut Effects) {
    qwen.args([QWEN_UNATTENDED]);
    if setup.spec.access == Access::ReadOnly {
        qwen.args([QWEN_READING, QWEN_NOT_READING, NO_MCP]);
    }
    for switch in
        ["QWEN_CODE_DISABLE_CRON", "QWEN_CODE_DISABLE_WORKFLOWS", "QWEN_DISABLE_AUTO_TITLE"]
    {
        qwen.env.set(switch, "1");
    }
    // After each turn a model would go on to write down memories. No flag switches only that off.
    if let Some(mut defaults) = qwen_system_defaults(setup) {
        defaults["memory"]["enableManagedAutoMemory"] = false.into();
        defaults["memory"]["enableManagedAutoDream"] = false.into();
        let path = setup.worker_dir.join("qwen-defaults.json");
        qwen.env.set(QWEN_DEFAULTS, &path);
        out.push(Effect::Keep(path, defaults.to_string()));
    }
}

/// Reads the administrator's defaults, which ours replace. Returns `None` for a malformed file,
/// which is left for Qwen to report.
fn qwen_system_defaults(setup: &Setup) -> Option<Value> {
    let settings =
        setup.env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH").and_then(|path| Path::new(path).parent());
    let dir = settings.map_or_else(|| system_dir("qwen-code", "QwenCode"), Path::to_owned);
    let path = setup
        .env
        .get(QWEN_DEFAULTS)
        .map_or_else(|| dir.join("system-defaults.json"), PathBuf::from);
    let Some(text) = files::if_present(std::fs::read_to_string(path)).ok()? else {
        return Some(json!({}));
    };
    let options = jsonc_parser::ParseOptions::default();
    let defaults: Value =
        jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &options).ok()?;
    let can_be_added_to =
        defaults.is_object() && (defaults["memory"].is_object() || defaults["memory"].is_null());
    can_be_added_to.then_some(defaults)
}
