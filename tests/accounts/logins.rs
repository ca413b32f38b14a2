//! The kinds of login.

use super::{fails, sign_in_claude};
use crate::limits::assert_resets_in;
use crate::support::*;
use crate::turns::{backend_for, task_ends};

cases!(a_team_plans_errors_are_told_apart: claude_tmux("tmux"), claude_paste("paste"), claude_process("process"));
fn a_team_plans_errors_are_told_apart(route: &str) {
    let world = World::new();
    sign_in_claude(&world, "team");
    world.spawn("claude", backend_for(&world, route), "@@quota 7200");
    assert_resets_in(&world.ended("w", "failed")["error"], 7200);

    let prefix = "anthropic-ratelimit-unified";
    let of_one_model = json!({
        "error": {"type": "rate_limit_error", "message": "Over the limit."},
        "headers": {
            format!("{prefix}-status"): "rejected",
            format!("{prefix}-representative-claim"): "seven_day_opus",
            format!("{prefix}-reset"): std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 300_000,
            format!("{prefix}-5h-utilization"): 0.1,
            format!("{prefix}-5h-reset"): std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 7200,
        },
    });
    assert_resets_in(&task_ends(&world, &format!("@@error 429 {of_one_model}"), "failed")["error"], 300_000);
    assert_eq!(task_ends(&world, "@@expired", "failed")["error"]["kind"], "auth");
}

#[test]
fn a_token_that_a_claude_parent_withholds_is_named_with_the_way_round() {
    let world = World::new();
    sign_in_claude(&world, "max");
    std::fs::remove_file(world.home.join(".claude/.credentials.json")).unwrap();
    assert_has!(fails(&world, &["-H", "claude"], "hello", "auth"), "under `env` in ~/.claude/settings.json");
    crate::limits::subscribe_claude(&world);
    assert_eq!(world.mh(&["run", "-H", "claude", "@@say signed in"]).ok(), "signed in");
}
