//! The command line and the variables that a worker's OpenCode starts with.

use serde_json::{Value, json};

use super::config;
use crate::adapters::{Program, Setup, Wiring};
use crate::error::Result;
use crate::model::options::Access;
use crate::platform::env::Env;

/// Only the TUI can open a session on its own screen, so it is started on this prompt, which the
/// plugin replaces.
const PLACEHOLDER: &str = "Starting a multi-harness task";

/// Builds OpenCode's command line, which resumes `session` if there is one.
pub fn opencode(setup: &Setup, session: Option<&str>) -> Program {
    let spec = &setup.spec;
    let mut opencode =
        Program::new(if spec.has_pane() { Wiring::Terminal } else { Wiring::Silent });
    match (spec.has_pane(), session) {
        // Unlike `serve`, it loads its plugins at once, and ends with its stdin.
        (false, _) => opencode.args(["acp"]).option("--cwd", &spec.cwd),
        (true, Some(session)) => opencode.args([&spec.cwd]).args(["--auto", "--session", session]),
        (true, None) => opencode
            .args([&spec.cwd])
            .args(["--auto", "--prompt", PLACEHOLDER])
            .option_if("--model", spec.model.as_ref()),
    };
    opencode.args(&spec.harness_args);
    opencode
}

/// Returns the variables that a worker's OpenCode starts with.
pub fn variables(setup: &Setup) -> Result<Env> {
    // A background sub-agent would let the session go idle before the work is done.
    let mut extra = vec![("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "0")];
    let password = uuid::Uuid::new_v4().to_string();
    if !setup.spec.has_pane() {
        // Headless, OpenCode listens on a port that every local user can reach.
        extra.push(("OPENCODE_SERVER_PASSWORD", &password));
    }
    config::with(settings(setup), &extra, &setup.env)
}

fn settings(setup: &Setup) -> Value {
    let has_pane = setup.spec.has_pane();
    let writing =
        ["bash", "edit", "task"].into_iter().filter(|_| setup.spec.access == Access::ReadOnly);
    let denied: Vec<_> = writing.chain((!has_pane).then_some("question")).collect();
    let options = json!({"placeholder": PLACEHOLDER, "headless": !has_pane, "denied": denied});
    json!({
        "plugin": [[setup.assets.plugin("opencode/worker.mjs"), options]],
        "instructions": [setup.instructions_file],
    })
}
