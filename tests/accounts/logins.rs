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

#[test]
fn the_default_budget_binds_only_a_login_that_pays_by_the_token_on_claude() {
    let world = World::new();
    let dear = "@@tokens 150000\n@@run true\n@@run true\n@@say dear";
    let claude = ["-H", "claude"];
    fails(&world, &claude, dear, "budget");
    world.settings("max_budget_usd = 20");
    assert_eq!(world.mh(&["run", "-H", "claude", dear]).ok(), "dear");
    world.settings("max_budget_usd = 20\nceilings.budget_usd = 0.1");
    fails(&world, &claude, dear, "budget");

    sign_in_claude(&world, "max");
    world.settings("ceilings.budget_usd = 0.1");
    fails(&world, &claude, dear, "budget");
    world.settings("ceilings.budget_usd = 20");
    world.mh(&["spawn", "w", "-H", "claude", "--wait", dear]).ok();
    assert_lacks!(world.read("state/sessions/default/w/tasks/1/events.jsonl"), "subscriptionType");
    world.mh(&["send", "w", "--max-budget-usd", "0.1", dear]).ok();
    assert_eq!(world.ended("w", "failed")["error"]["kind"], "budget");
}

cases!(a_key_in_the_environment_signs_in_and_is_not_stored: codex_tmux("tmux"), codex_process("process"));
fn a_key_in_the_environment_signs_in_and_is_not_stored(backend: &str) {
    let mut world = World::new();
    world.write(
        ".codex/config.toml",
        world.read(".codex/config.toml").replace("wire_api", "requires_openai_auth = true\nwire_api"),
    );
    assert_has!(fails(&world, &["-H", "codex"], "hello", "auth"), "codex login");

    world.set("CODEX_API_KEY", "sk-made-up");
    world.spawn("codex", backend, "@@say signed in");
    assert_eq!(world.ended("w", "completed")["answer"], "signed in");
    if backend == "tmux" {
        world.until_screen("w", "@@say signed in");
    }
    assert!(!world.exists(".codex/auth.json"));
    assert_eq!(world.sh("grep -rlsI sk-made-up ~/state/sessions || true").ok(), "");
}
