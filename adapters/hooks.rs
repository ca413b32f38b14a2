//! The command-hook format that Claude Code and Codex share.

use serde_json::{Value, json};

use super::{Effects, Setup, Signal};
use crate::error::Kind;
use crate::guard::QUESTION;
use crate::model::options::Posture;
use crate::model::spec::Spec;

/// The files by which a project can switch these hooks off, or stop an agent that has none from
/// asking.
pub const PROJECT_SWITCHES: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".qwen/settings.json",
];

/// Returns whether this hook event asks if a tool call may run.
pub fn asks_the_guard(event: &Value) -> bool {
    event["hook_event_name"] == "PreToolUse"
}

/// Returns whether a hook can put a call to the person. Only Claude Code opens its permission
/// dialog for a hook, and only its TUI has one.
pub fn can_ask_the_person(spec: &Spec) -> bool {
    spec.harness.as_str() == "claude" && spec.has_pane()
}

/// Builds the hook's answer for a call to which the guard objects.
pub fn objection(reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": if reason.starts_with(QUESTION) { "ask" } else { "deny" },
        "permissionDecisionReason": reason,
    }})
}

/// Signals that the harness has shown that it does not call our hook. Returns whether the launch
/// may go on.
pub fn report_missing(setup: &Setup, cause: &str, remedy: &str, out: &mut Effects) -> bool {
    let spec = &setup.spec;
    let asked_for = [
        (spec.limits.max_tool_calls.is_some(), "its tool calls cannot be counted"),
        (!spec.forbid_commands.is_empty(), "no command can be forbidden"),
        (spec.posture == Some(Posture::Strict), "the strict posture cannot hold"),
    ];
    let error = |loss: &str, remedy: &str| {
        Kind::Config
            .error(format!("{} does not call our hook, so {loss}: {cause}", spec.harness), remedy)
    };
    let signal = match asked_for.into_iter().find(|(is_asked, _)| *is_asked) {
        Some((_, loss)) => Signal::Refused(error(loss, remedy)),
        None if setup.requires_guard => {
            let remedy = format!(
                "{remedy}, or accept that with `required = false` under `[guard]` in your settings"
            );
            Signal::Refused(error("the guard is off", &remedy))
        }
        None => Signal::Unguarded(error("the guard is off", remedy)),
    };
    let goes_on = matches!(signal, Signal::Unguarded(_));
    out.signal(signal);
    goes_on
}
