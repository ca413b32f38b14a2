//! A task gets past a usage limit or an outage in the same conversation, by another model or by
//! waiting.

use std::time::SystemTime;

use crate::conversation::config;
use crate::support::*;
use crate::turns::{backend_for, on_all_routes, task_ends};

/// Claude heeds a subscription's limit only when it is signed in to one.
pub fn subscribe_claude(world: &World) {
    world.edit_json(".claude/settings.json", |settings| {
        let env = settings["env"].as_object_mut().unwrap();
        env.remove("ANTHROPIC_AUTH_TOKEN");
        env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), "made-up".into());
    });
}

/// Of an error or an attention, whose limit has just been met.
#[track_caller]
pub fn assert_resets_in(limit: &Value, seconds: u64) {
    let resets_at = limit["resets_at"].as_str().unwrap_or_else(|| panic!("no reset in {limit}"));
    let left =
        humantime::parse_rfc3339(resets_at).unwrap().duration_since(SystemTime::now()).unwrap();
    assert!((seconds - 120..seconds + 5).contains(&left.as_secs()), "{limit}");
}

/// As it is given to `--fallback-model`, and as the provider is asked for it.
fn spare_model(harness: &str) -> (&str, &str) {
    match harness {
        "claude" => ("claude-sonnet-4-6", "claude-sonnet-4-6"),
        "codex" => ("other", "other"),
        _ => ("local/other", "other"),
    }
}

on_all_routes!(a_task_goes_on_with_a_fallback_or_after_the_reset);
fn a_task_goes_on_with_a_fallback_or_after_the_reset(harness: &str, route: &str) {
    let world = World::new();
    subscribe_claude(&world);
    let backend = backend_for(&world, route);
    let config_before = config(&world);
    let (fallback, spare) = spare_model(harness);
    let options = ["--backend", backend, "--fallback-model", fallback, "--on-limit", "wait"];
    world.mh(&[&["spawn", "w", "-H", harness], &options[..], &["@@say first"]].concat()).ok();
    world.ended("w", "completed");
    let own = world.model.request("@@say first").model;
    let answers_on = |script: &str, model: &str| {
        let report = task_ends(&world, script, "completed");
        let request = world.model.requests("").pop().unwrap();
        assert_eq!(
            [report["model"].as_str().unwrap_or_default(), &request.model],
            [model, model],
            "{script}"
        );
        assert_eq!(report["answer"], script.rsplit("@@say ").next().unwrap());
        assert_has!(request.raw, "@@say first");
        request
    };

    let resumed = answers_on(
        &format!("@@run echo once >>count\n@@quota 7200 model={own}\n@@say by the spare"),
        spare,
    );
    assert!(
        resumed.prompts.iter().any(|prompt| prompt.trim() == "continue"),
        "{:?}",
        resumed.prompts
    );
    assert_eq!(resumed.raw.matches("@@say by the spare").count(), 1);
    assert_eq!(world.read("project/count"), "once\n");
    answers_on("@@say on its own again", &own);

    // Both models meet the limit, and the first goes on at the reset.
    let resumed = answers_on("@@quota 1 times=2\n@@say after the reset", &own);
    assert_eq!(resumed.raw.matches("@@say after the reset").count(), 1);
    assert_has!(world.mh(&["logs", "w"]).ok(), "limited");

    let waiting = world.mh(&["send", "w", "@@quota 3600\n@@say never"]).ok();
    world.needs(&waiting, "limited");
    assert_resets_in(&world.mh(&["wait", &waiting, "--json"]).json()["attention"], 3600);
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).json()["outcome"], "interrupted");

    // Every harness would resume a conversation on the model that it last used.
    answers_on(&format!("@@down {own}\n@@say through the outage"), spare);
    world.mh(&["stop", "w"]).ok();
    answers_on("@@say on its own after a restart", &own);
    assert_eq!(config(&world), config_before);
}

#[test]
fn a_fallback_that_pi_does_not_have_fails_only_that_task() {
    let world = World::new();
    world.mh(&["spawn", "w", "-H", "pi", "--fallback-model", "local/absent", "@@quota 600"]).ok();
    assert_has!(world.ended("w", "failed")["error"]["message"], "no model local/absent");
    assert_eq!(task_ends(&world, "@@say well", "completed")["model"], "scripted");
}

#[test]
fn endless_retries_are_shown_and_then_left_for_a_fallback_on_codex() {
    let world = World::new();
    world
        .mh(&["spawn", "w", "-H", "codex", "--fallback-model", "other", "--wait", "@@say warm"])
        .ok();
    world.model.listen(false);
    world.mh(&["send", "w", "@@say reached"]).ok();
    world.until_status("w", |status| status["activity"].to_string().contains("retrying: "));
    until(|| {
        Some(world.mh(&["why"]).ok())
            .filter(|why| why.contains("goes on with other"))
            .ok_or("no fallback".into())
    });
    world.model.listen(true);
    let report = world.ended("w", "completed");
    assert_eq!([&report["answer"], &report["model"]], ["reached", "other"]);
}
