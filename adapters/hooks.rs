//! The command-hook format that Claude Code and Codex share.

use serde_json::{Value, json};

use crate::guard::QUESTION;
use crate::model::spec::Spec;

/// The files by which a project can switch these hooks off, or stop an agent that has none from asking.
pub const PROJECT_SWITCHES: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".qwen/settings.json",
];

pub fn asks_the_guard(event: &Value) -> bool {
    event["hook_event_name"] == "PreToolUse"
}

/// Only Claude Code opens its permission dialog for a hook, and only its TUI has one.
pub fn can_ask_the_person(spec: &Spec) -> bool {
    spec.harness.as_str() == "claude" && spec.has_pane()
}

/// The hook's answer when the guard has this against a call.
pub fn objection(reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": if reason.starts_with(QUESTION) { "ask" } else { "deny" },
        "permissionDecisionReason": reason,
    }})
}
