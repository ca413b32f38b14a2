//! The agents that need no settings. The tests run each of them.

use super::Agent;
use crate::adapters::{Capabilities, Program, Setup};
use crate::model::options::Access;

/// Gemini CLI.
pub static GEMINI: Agent = Agent {
    capabilities: Capabilities {
        vendor: Some("google"),
        npm_package: "@google/gemini-cli",
        tested_version: "0.72.0",
        plugins: &[("plugins/gemini/read-only.toml", include_str!("../../plugins/gemini/read-only.toml"))],
        ..Agent::named("gemini").capabilities
    },
    args: Some(ASKS_FIRST),
    prepare: prepare_gemini,
    enforces_read_only: true,
    credential_files: &[".gemini/oauth_creds.json", ".gemini/mcp-oauth-tokens.json"],
    policy_files: &[".gemini/settings.json", ".gemini/trustedFolders.json", ".gemini/policies"],
};

/// Qwen Code.
pub static QWEN: Agent = Agent {
    capabilities: Capabilities {
        npm_package: "@qwen-code/qwen-code",
        tested_version: "0.24.4",
        plugins: &[("plugins/qwen/defaults.json", include_str!("../../plugins/qwen/defaults.json"))],
        ..Agent::named("qwen").capabilities
    },
    args: Some(ASKS_FIRST),
    prepare: prepare_qwen,
    enforces_read_only: true,
    credential_files: &[".qwen/oauth_creds.json", ".qwen/mcp-oauth-tokens.json"],
    policy_files: &[".qwen/settings.json", ".qwen/trustedFolders.json"],
};

/// In any other mode, calls that write would pass the guard by.
const ASKS_FIRST: &[&str] = &["--acp", "--approval-mode=default"];
/// An empty list would allow every server.
const NO_MCP: &str = "--allowed-mcp-server-names=multi-harness-allows-none";

const QWEN_DEFAULTS: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";
/// Those that set a model going after the turn, and one that needs a person.
const QWEN_UNATTENDED: &str = "--exclude-tools=agent,ask_user_question,create_sub_session,get_goal,list_agents,\
    loop_wakeup,monitor,propose_goal,send_message,update_goal";
const QWEN_READING: &str = "--core-tools=read_file,grep_search,glob,list_directory";
/// `--core-tools` does not cover these.
const QWEN_NOT_READING: &str = "--exclude-tools=enter_plan_mode,enter_worktree,exit_plan_mode,exit_worktree,record_artifact,\
    report_findings,skill,task_stop,tool_call,tool_search";

fn prepare_gemini(setup: &Setup, gemini: &mut Program) {
    if setup.spec.access == Access::ReadOnly {
        gemini.option("--admin-policy", setup.assets.plugin("gemini/read-only.toml")).args([NO_MCP]);
    }
    // Its reading tools stay inside the folders that it is given.
    for dir in setup.spec.given_dirs.iter().filter(|dir| dir.is_dir()) {
        gemini.option("--include-directories", dir);
    }
}

fn prepare_qwen(setup: &Setup, qwen: &mut Program) {
    qwen.args([QWEN_UNATTENDED]);
    if setup.spec.access == Access::ReadOnly {
        qwen.args([QWEN_READING, QWEN_NOT_READING, NO_MCP]);
    }
    for switch in ["QWEN_CODE_DISABLE_CRON", "QWEN_CODE_DISABLE_WORKFLOWS", "QWEN_DISABLE_AUTO_TITLE"] {
        qwen.env.set(switch, "1");
    }
    // After each turn a model would go on to write down memories. No flag switches only that off.
    if setup.env.get(QWEN_DEFAULTS).is_none() {
        qwen.env.set(QWEN_DEFAULTS, setup.assets.plugin("qwen/defaults.json"));
    }
}
