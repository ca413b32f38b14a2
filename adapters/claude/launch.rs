//! The command line that all three routes share.

use serde_json::{Value, json};

use crate::adapters::{Program, Setup, Wiring};
use crate::model::options::Access;

const READING_TOOLS: &str = "Read,Glob,Grep";

/// The variables that keep sub-agents and commands inside the turn that calls them. What Claude
/// runs in the background ends a turn early and starts another later, and not every route could
/// stop it.
const FOREGROUND_ONLY: [(&str, &str); 4] = [
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_DISABLE_CRON", "1"),
    ("CLAUDE_CODE_DISABLE_WORKFLOWS", "1"),
    ("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS", "0"),
];
/// The tools that could still start the model after its turn. The last three are offered to some
/// accounts only.
const WAKING_TOOLS: &str = "Monitor,ScheduleWakeup,McpEvents,RemoteTrigger,SetGoal";

/// Builds Claude's command line. `plugin` is loaded beside the guard's, and `model` replaces the
/// worker's.
pub fn claude(setup: &Setup, wiring: Wiring, plugin: Option<&str>, model: Option<&str>) -> Program {
    let spec = &setup.spec;
    let mut claude = Program::new(wiring);
    claude
        .option("--plugin-dir", setup.assets.plugin("claude/guard"))
        .option_if("--plugin-dir", plugin.map(|name| setup.assets.plugin("claude").join(name)))
        .option_if("--resume", setup.conversation.as_ref())
        .option("--name", spec.name.as_str())
        .option("--append-system-prompt-file", &setup.instructions_file)
        .option_if("--model", model.or(spec.model.as_deref()))
        .option_if("--effort", spec.effort.as_ref());
    claude.option("--permission-mode", permission_mode(spec.access));
    if !spec.access.has_every_tool() {
        claude.option("--tools", READING_TOOLS).option("--allowedTools", READING_TOOLS);
        claude.args(["--strict-mcp-config"]);
    }
    keep_in_foreground(&mut claude);
    claude.args(&spec.harness_args);
    claude.env.set("MULTI_HARNESS_EXE", setup.assets.exe());
    claude
}

/// Returns Claude's name for the mode that gives this access.
pub fn permission_mode(access: Access) -> &'static str {
    if access.has_every_tool() { "bypassPermissions" } else { "dontAsk" }
}

fn keep_in_foreground(claude: &mut Program) {
    // Both ways: the user's settings beat the environment, and a `--settings` of theirs replaces
    // ours.
    for (name, value) in FOREGROUND_ONLY {
        claude.env.set(name, value);
    }
    // Left to itself, the TUI takes a task up again when a usage limit resets, long after its
    // outcome.
    let settings =
        json!({"env": Value::from_iter(FOREGROUND_ONLY), "autoContinueAtUsageLimit": false});
    claude.option("--settings", settings.to_string());
    // With `=`, since it would also take the user's arguments that follow.
    claude.args([format!("--disallowedTools={WAKING_TOOLS}")]);
}
