//! The command-hook format that Claude Code and Codex share.

use serde_json::{Value, json};

pub fn asks_the_guard(event: &Value) -> bool {
    event["hook_event_name"] == "PreToolUse"
}

pub fn denial(reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    }})
}
