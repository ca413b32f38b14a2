//! What hosted models and their providers do beyond a plain answer. Each has a true outcome and the
//! right answer.

use crate::limits::{assert_resets_in, subscribe_claude};
use crate::support::*;
use crate::turns::{backend_for, on_all_routes, task_ends};

on_all_routes!(whatever_a_provider_does_has_a_true_outcome);
fn whatever_a_provider_does_has_a_true_outcome(harness: &str, route: &str) {
    let world = World::new();
    subscribe_claude(&world);
    // pi compacts only what lies before the tokens that it keeps.
    world.edit_json(".pi/agent/settings.json", |settings| {
        settings["compaction"] = json!({"keepRecentTokens": 1})
    });
    let mut spawn = vec!["spawn", "w", "-H", harness, "--backend", backend_for(&world, route)];
    match (harness, route) {
        ("pi" | "opencode", _) => spawn.extend(["--model", "local/priced"]),
        ("claude", "process") => spawn.extend(["--max-budget-usd", "50"]),
        _ => {}
    }
    spawn.push(
        "@@think a thought\n@@text before\n@@also touch a\n@@run touch b\n@@think another\n@@say \
         after",
    );
    world.mh(&spawn).ok();
    assert_eq!(world.ended("w", "completed")["answer"], "after");
    assert!(world.exists("project/a") && world.exists("project/b"));
    assert_eq!(world.model.nth_request(2, "@@also").results.len(), 2);

    for (script, answer) in [
        ("@@flaky cut\n@@say cut-in-the-middle", json!("cut-in-the-middle")),
        ("@@flaky 529\n@@say at the second try", json!("at the second try")),
        ("@@think only a thought\n@@silent", Value::Null),
        ("@@say API Error: 429 usage limit reached", json!("API Error: 429 usage limit reached")),
    ] {
        assert_eq!(task_ends(&world, script, "completed")["answer"], answer, "{script}");
    }

    // Only Claude asks its model for the rest.
    let too_long = "@@limit the first ha\n@@then\n@@say lf and the second";
    if harness == "claude" {
        assert_eq!(
            task_ends(&world, too_long, "completed")["answer"],
            "the first half and the second"
        );
    } else {
        fails_of(&world, too_long, "api");
    }

    let compacted = task_ends(&world, "@@tokens 990000\n@@run true\n@@say compacted", "completed");
    assert_eq!(compacted["answer"], "compacted");
    assert_eq!(compacted["usage"]["context_tokens"], 107);
    let input = compacted["usage"]["input_tokens"].as_u64().unwrap();
    assert!((990_100..991_000).contains(&input), "{input}");
    assert_has!(world.model.requests("").pop().unwrap().raw, "A scripted summary.");

    fails_of(&world, "@@refuse I will not", "api");
    fails_of(&world, "@@expired", "auth");
    assert_resets_in(&fails_of(&world, "@@quota 7200\n@@say never", "rate_limit"), 7200);
    assert_eq!(world.ask("@@say well"), "well");
}

/// Returns the error.
#[track_caller]
fn fails_of(world: &World, script: &str, kind: &str) -> Value {
    let mut report = task_ends(world, script, "failed");
    assert_eq!(
        [&report["error"]["kind"], &report["answer"]],
        [&json!(kind), &Value::Null],
        "{script}: {report}"
    );
    assert_eq!(report["error"]["resets_at"].is_null(), kind != "rate_limit", "{report}");
    report["error"].take()
}
