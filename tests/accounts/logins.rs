//! The kinds of login.

use base64::prelude::*;

use super::{fails, manage, sign_in_claude};
use crate::limits::assert_resets_in;
use crate::support::*;
use crate::turns::{backend_for, task_ends};

cases!(
    a_team_plans_errors_are_told_apart:
    claude_tmux("tmux"), claude_paste("paste"), claude_process("process")
);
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
    assert_resets_in(
        &task_ends(&world, &format!("@@error 429 {of_one_model}"), "failed")["error"],
        300_000,
    );
    assert_eq!(task_ends(&world, "@@expired", "failed")["error"]["kind"], "auth");
}

#[test]
fn a_token_that_a_claude_parent_withholds_is_named_with_the_way_round() {
    let world = World::new();
    sign_in_claude(&world, "max");
    std::fs::remove_file(world.home.join(".claude/.credentials.json")).unwrap();
    assert_has!(
        fails(&world, &["-H", "claude"], "hello", "auth"),
        "under `env` in ~/.claude/settings.json"
    );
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
    world.settings("max_budget_usd = 0.5");
    fails(&world, &claude, dear, "budget");
    world.settings("");
    world.mh(&["spawn", "w", "-H", "claude", "--wait", dear]).ok();
    assert_lacks!(world.read("state/sessions/default/w/tasks/1/events.jsonl"), "subscriptionType");
    world.mh(&["send", "w", "--max-budget-usd", "0.1", dear]).ok();
    assert_eq!(world.ended("w", "failed")["error"]["kind"], "budget");
}

#[test]
fn a_plans_budget_binds_a_subscription_on_claude() {
    let world = World::new();
    sign_in_claude(&world, "max");
    world.write(
        "project/p.md",
        "## Task 1: Spend\n\n@@tokens 150000\n@@run touch a\n@@run touch b\n@@say dear\n",
    );
    let options = ["-H", "claude", "--review", "none", "--max-budget-usd", "0.1", "--json"];
    assert_eq!(
        world.mh(&[&["plan", "run", "p.md"], &options[..]].concat()).json()["error"]["kind"],
        "budget"
    );
}

#[test]
fn a_limit_is_told_apart_on_a_managed_machine_on_claude() {
    let world = World::new();
    sign_in_claude(&world, "max");
    if manage(
        &world,
        "claude",
        &[("claude-code/managed-settings.json", r#"{"cleanupPeriodDays": 30}"#)],
    ) {
        world.spawn("claude", "tmux", "@@quota 7200");
        assert_resets_in(&world.ended("w", "failed")["error"], 7200);
        assert_eq!(world.ask("@@say goes on"), "goes on");
    }
}

pub fn require_codex_login(world: &World) {
    let config = world.read(".codex/config.toml");
    world.write(
        ".codex/config.toml",
        config.replace("wire_api", "requires_openai_auth = true\nwire_api"),
    );
}

cases!(a_chatgpt_plans_limit_has_its_reset: codex_tmux("tmux"), codex_process("process"));
fn a_chatgpt_plans_limit_has_its_reset(backend: &str) {
    let world = World::new();
    require_codex_login(&world);
    let plan = json!({"chatgpt_account_id": "made-up", "chatgpt_plan_type": "plus"});
    let claims = json!({
        "exp": 4_102_444_800_u64, "email": "test@example.invalid",
        "https://api.openai.com/auth": plan,
    });
    let token = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
    let tokens = json!({
        "id_token": token, "access_token": token, "refresh_token": "made-up",
        "account_id": "made-up",
    });
    let login =
        json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2100-01-01T00:00:00Z"});
    world.write(".codex/auth.json", login.to_string());
    world.spawn("codex", backend, "@@say signed in");
    world.ended("w", "completed");
    assert_resets_in(&task_ends(&world, "@@quota 7200", "failed")["error"], 7200);
}

cases!(
    a_key_in_the_environment_signs_in_and_is_not_stored:
    codex_tmux("tmux"), codex_process("process")
);
fn a_key_in_the_environment_signs_in_and_is_not_stored(backend: &str) {
    let mut world = World::new();
    require_codex_login(&world);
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
