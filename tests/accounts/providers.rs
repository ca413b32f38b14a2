//! The ways in which providers differ, and fail.

use base64::prelude::*;

use crate::limits::assert_resets_in;
use crate::support::*;
use crate::turns::{backend_for, on_all_routes};

cases!(
    stop_with_tool_calls_is_not_the_end:
    pi_process("pi", "process"), opencode_tmux("opencode", "tmux"),
    opencode_process("opencode", "process")
);
fn stop_with_tool_calls_is_not_the_end(harness: &str, backend: &str) {
    let world = World::new();
    world.spawn(
        harness,
        backend,
        "@@finish stop\n@@run touch one\n@@finish stop\n@@run touch two\n@@say both",
    );
    assert_eq!(world.ended("w", "completed")["answer"], "both");
    assert!(world.exists("project/two"));
}

on_all_routes!(a_lack_of_credit_is_not_waited_out);
fn a_lack_of_credit_is_not_waited_out(harness: &str, route: &str) {
    let world = World::new();
    let (status, error) = match harness {
        "claude" => (
            400,
            json!({"type": "invalid_request_error", "message": "Your credit balance is too low."}),
        ),
        _ => (
            429,
            json!({
                "type": "insufficient_quota", "code": "insufficient_quota",
                "message": "Check your plan.",
            }),
        ),
    };
    let script = format!(
        "@@error {status} {}",
        json!({"error": error, "headers": {"retry-after-ms": "10"}})
    );
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            harness,
            "--backend",
            backend_for(&world, route),
            "--on-limit",
            "wait",
            &script,
        ])
        .ok();
    let report = world.mh(&["wait", "w", "--json"]).json();
    assert_eq!([&report["outcome"], &report["error"]["kind"]], ["failed", "api"], "{report}");
}

#[test]
fn what_pi_would_retry_gets_a_fallback() {
    let world = World::new();
    // Only pi's own list knows these words.
    let busy = json!({"error": {"message": "reached this model's admission ceiling"}});
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--fallback-model",
            "local/other",
            &format!("@@error 200 {busy}"),
        ])
        .ok();
    world.ended("w", "failed");
    assert_has!(world.mh(&["why"]).ok(), "goes on with local/other");
}

#[test]
fn a_limit_on_chatgpts_websocket_has_its_reset_on_pi() {
    let world = World::new();
    let claims = json!({"https://api.openai.com/auth": {"chatgpt_account_id": "made-up"}});
    world.edit_json(".pi/agent/models.json", |models| {
        models["providers"]["local"]["api"] = "openai-codex-responses".into();
        models["providers"]["local"]["apiKey"] =
            format!("e30.{}.x", BASE64_STANDARD.encode(claims.to_string())).into();
    });
    world.spawn("pi", "process", "hello");
    assert_resets_in(&world.ended("w", "failed")["error"], 7200);
}

#[test]
fn a_path_keeps_its_leading_at_sign_on_pi() {
    let world = World::new();
    let write = json!({"path": "@types/a.d.ts", "content": "x"});
    world
        .mh(&[
            "run",
            "-H",
            "pi",
            "--allow",
            "@types/**",
            &format!("@@tool write {write}\n@@say done"),
        ])
        .ok();
    assert!(world.exists("project/@types/a.d.ts"));
}
