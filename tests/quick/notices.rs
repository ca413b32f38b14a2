//! The tool's two transports, and the pushing of results.

use crate::support::*;

/// `multi-harness mcp`, after the handshake.
pub fn mcp(world: &World) -> Peer {
    mcp_that_can(world, json!({}))
}

pub fn mcp_that_can(world: &World, capabilities: Value) -> Peer {
    let mut server = Peer::start(world.command("multi-harness", &["mcp"]));
    let client = json!({
        "protocolVersion": "2025-06-18", "capabilities": capabilities,
        "clientInfo": {"name": "any", "version": "1"},
    });
    server.send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": client}));
    server.receive();
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    server
}

pub fn call(id: u32, args: Value) -> Value {
    json!({
        "jsonrpc": "2.0", "id": id, "method": "tools/call",
        "params": {"name": "multi_harness", "arguments": args},
    })
}

#[test]
fn a_slow_call_holds_up_only_the_calls_about_its_own_worker() {
    let world = World::with_stand_in();
    world.sh("mkfifo ~/gate").ok();
    world.script("project/.git/hooks/post-checkout", "touch ~/hooked; cat ~/gate");
    let mut server = mcp(&world);
    server.send(call(1, json!({"name": "w", "harness": "pi", "worktree": true, "task": "say hi"})));
    server.send(call(2, json!({"action": "send", "target": "w", "task": "say more"})));
    until(|| world.exists("hooked").then_some(()).ok_or("no hook".into()));
    server.send(json!({"jsonrpc": "2.0", "id": 3, "method": "ping"}));
    assert_eq!(server.receive()["id"], 3);
    server.send(call(4, json!({"action": "status"})));
    assert_has!(server.receive(), "You have no workers");

    world.sh(": >~/gate").ok();
    assert_has!(server.receive(), "Started w.1");
    assert_has!(server.receive(), "Sent w.2");
}

#[test]
fn a_result_is_read_only_once_its_reply_has_been_written() {
    let world = World::with_stand_in();
    world.spawn("pi", "process", "say hi");
    world.until_status("w", |status| status["outcome"] == "completed");
    let result = call(1, json!({"action": "result", "target": "w"}));
    let mut unheard = mcp(&world);
    unheard.stop_reading();
    unheard.send(result.clone());
    unheard.finish();
    assert_eq!(world.status("w")["unread"], json!(["w.1"]));

    let mut heard = mcp(&world);
    heard.send(result);
    assert_has!(heard.receive(), "> hi");
    heard.finish();
    assert_eq!(world.status("w")["unread"], json!([]));
}

#[test]
fn a_push_that_fails_is_recorded_and_tried_again_and_later_notices_arrive() {
    let world = World::with_stand_in();
    let mut link = Peer::start(world.command("multi-harness", &["link", "pi"]));
    link.receive();
    link.send(json!({"op": "attend", "conversation": "c"}));
    world.mh(&["spawn", "w", "-H", "pi", "--session", "pi-c", "say one"]).ok();
    assert_has!(link.receive()["text"], "> one");
    link.send(json!({"op": "failed", "conversation": "c", "error": "the server is busy"}));
    assert_has!(link.receive()["text"], "> one");
    link.send(json!({"op": "received", "conversation": "c"}));
    assert_has!(world.mh(&["why"]).ok(), "push  the server is busy  failed; trying again in 1s");

    world.mh(&["send", "pi-c/w", "say two"]).ok();
    assert_has!(link.receive()["text"], "> two");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux shows who waits for a lock")]
fn one_controller_holds_a_session_and_a_result_is_pushed_again_until_its_receipt_is_recorded() {
    let world = World::with_stand_in();
    world.mh(&["spawn", "w", "-H", "pi", "--session", "pi-c", "say hi"]).ok();
    let link = |name: &str| {
        let feed = r#"echo '{"op":"attend","conversation":"c"}'; until grep -qs '"push"' ~/$0; do sleep 0.05; done; echo '{"op":"received","conversation":"c"}'; exec sleep 4321"#;
        world
            .command(
                "bash",
                &["-c", &format!("exec multi-harness link pi < <({feed}) >~/$0"), name],
            )
            .spawn()
            .unwrap()
    };
    let points = Points::hold(&world, "notifier.delivered");
    let mut first = link("first");
    let held = points.last();
    let mut second = link("second");
    until(|| {
        world
            .sh("grep -- '->' /proc/locks")
            .stdout
            .contains(&format!(" {} ", second.id()))
            .then_some(())
            .ok_or("it does not wait".into())
    });
    assert_lacks!(world.read("second"), "> hi");

    first.kill().unwrap();
    first.wait().unwrap();
    drop(held);
    world.until_status("pi-c/w", |status| status["unread"] == json!([]));
    assert_has!(world.read("second"), "> hi");
    second.kill().unwrap();
    second.wait().unwrap();
}
