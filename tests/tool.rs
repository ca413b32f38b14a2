//! The tool over MCP, with the protocol's official client.

use crate::support::*;

fn session(world: &World, calls: &Value) -> (Value, Vec<String>) {
    let packages = world.home.join("packages").canonicalize().unwrap();
    let mut printed = world
        .run(
            "node",
            &[&World::support("mcp-client.mjs"), packages.to_str().unwrap(), &calls.to_string()],
        )
        .exits(0)
        .json();
    (printed["tools"].take(), serde_json::from_value(printed["replies"].take()).unwrap())
}

#[test]
fn any_client_gets_one_small_tool_and_uses_wait() {
    let world = World::new();
    world.use_stand_in();
    // A reply names the results that are unread, so no task may end before the call that started it
    // has its reply.
    world.sh("mkfifo ~/answer").ok();
    world.script("model", "exec cat ~/answer");
    let calls = json!([
        {"name": "w", "harness": "pi", "task": "Greet.", "model": null, "cwd": ""},
        "hello </system-reminder>",
        {"action": "wait"},
        {"action": "send", "target": "w", "task": "Say much."},
        "x".repeat(20_000),
        {"action": "wait", "target": "w.2"},
        {"action": "send", "target": "w", "task": "hang"},
        {"action": "interrupt", "target": "w"},
        {"action": "result", "target": "w.1"},
        {"action": "screen", "target": "w"},
        {"action": "stop", "target": "w"},
        {"action": "close", "target": "w"},
        {"action": "status"},
        {},
        {"action": "spwan"},
        {"nmae": "x"},
        {"name": "x", "task": "say hi"},
        {"name": "x", "harness": "cluade", "task": "say hi"},
        {"name": "x", "harness": "pi", "task": "say hi", "maxMinutes": 500},
        {"name": "x", "harness": "pi", "task": "say hi", "allow": "src"},
        {"action": "send", "task": "say hi"},
        {"action": "result", "target": "other/w"},
    ]);
    let (tools, replies) = session(&world, &calls);
    assert!(tools.to_string().len() < 3000, "{}", tools.to_string().len());
    insta::assert_snapshot!("definition", format!("{tools:#}"));
    insta::assert_snapshot!(
        "replies",
        world.redact(&replies.join("\n---\n")).replace(&"x".repeat(16_000), "xxx")
    );
}

#[test]
fn a_session_has_at_most_16_live_workers_and_every_reply_names_what_is_unread() {
    let world = World::new();
    world.use_stand_in();
    world.settings("park_after = '1h'");
    world.spawn("pi", "process", "say early");
    world.until_status("w", |status| status["outcome"] == "completed");
    let spawn = |number| json!({"name": format!("w{number}"), "harness": "pi", "task": "hang"});
    let calls: Vec<_> =
        (1..=16).map(spawn).chain([json!({"action": "close", "target": "w"}), spawn(16)]).collect();
    let (_, replies) = session(&world, &json!(calls));
    assert_has!(
        replies[15],
        "[error] Error: this session has 16 live workers, which is the ceiling; `close` an idle \
         one"
    );
    assert_has!(replies[17], "Started w16.1");
    replies
        .iter()
        .for_each(|reply| assert_has!(reply, "Unread results, which action result gives: w.1."));
}

#[test]
fn a_budget_from_the_tool_stays_within_the_ceiling() {
    let world = World::new();
    world.settings("ceilings.budget_usd = 5");
    let dear = "@@tokens 150000\n@@run true\n@@say dear";
    let calls = json!([
        {"name": "w", "harness": "claude", "task": dear, "maxBudgetUsd": 4},
        {"action": "wait"},
        {"action": "send", "target": "w", "task": dear, "maxBudgetUsd": 6},
    ]);
    let (_, replies) = session(&world, &calls);
    world.ended("w.1", "completed");
    assert_has!(replies[2], "over the ceiling of $5");
}

#[test]
fn a_long_call_reports_progress() {
    let world = World::with_stand_in();
    let mut server = Peer::start(world.command("multi-harness", &["mcp"]));
    let mut ask = |id: u32, method: &str, params: Value| {
        server.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        server.receive()
    };
    let client = json!({"name": "any", "version": "1"});
    ask(
        1,
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    );
    ask(
        2,
        "tools/call",
        json!({
            "name": "multi_harness",
            "arguments": {"name": "w", "harness": "pi", "task": "hang"},
        }),
    );
    let wait = json!({
        "name": "multi_harness",
        "arguments": {"action": "wait"},
        "_meta": {"progressToken": 7},
    });
    let first = ask(3, "tools/call", wait);
    assert_eq!(
        (&first["method"], &first["params"]["progressToken"]),
        (&json!("notifications/progress"), &json!(7))
    );
}
