//! Every verb is a JSON request, and one with an id takes effect once however often it comes.

use nix::sys::signal::Signal::SIGKILL;
use uuid::Uuid;

use crate::support::*;

fn envelope(id: Uuid, request: &Value) -> String {
    json!({"id": id, "request": request}).to_string()
}

#[track_caller]
fn reply(world: &World, id: Uuid, request: &Value) -> Value {
    world.mh_reading(&["request"], envelope(id, request)).exits(0).json_lines().pop().unwrap()
}

#[test]
fn a_repeat_gets_the_first_reply_and_changes_nothing() {
    let world = World::with_stand_in();
    let worker = json!({"worker": "w"});
    let requests = [
        json!({
            "spawn": {
                "name": "w", "harness": "pi",
                "options": {"worktree": true, "max_time": "1m"},
                "prompt": "hang",
            },
        }),
        json!({"send_task": {"worker": worker, "prompt": "sh touch made"}}),
        json!({"interrupt": {"worker": worker}}),
        json!({"wait": {"targets": [worker], "until": {}}}),
        json!({
            "amend": {
                "worker": worker,
                "terms": {"checks": ["true"]},
                "drops_allow": false, "drops_checks": false, "reason": "r",
            },
        }),
        json!({"merge": {"worker": worker, "force": false}}),
        json!({"stop": {"workers": [worker]}}),
        json!({"remove": {"worker": worker, "force": true}}),
    ];
    let requests = requests.map(|request| (Uuid::new_v4(), request));
    let mut replies = Vec::new();
    for (id, request) in &requests {
        replies.push(reply(&world, *id, request));
        assert!(replies.last().unwrap().get("Ok").is_some(), "{request}: {replies:?}");
        // All so far come again, now that things have moved on.
        let again: Vec<_> = requests[..replies.len()]
            .iter()
            .map(|(id, request)| reply(&world, *id, request))
            .collect();
        assert_eq!(again, replies);
    }
    assert_eq!(replies[3]["Ok"]["tasks"][0]["Ok"]["task"], "w.2");
    assert_eq!(replies[5]["Ok"]["files"], json!(["made"]));
    assert_eq!(reply(&world, Uuid::new_v4(), &requests[1].1)["Err"]["kind"], "not_found");
}

#[test]
fn a_request_that_died_before_its_reply_is_not_carried_out_twice() {
    let world = World::with_stand_in();
    let die_at = |point, id, request: &Value| {
        let points = Points::hold(&world, point);
        let dying = world
            .command(
                "bash",
                &["-c", "exec multi-harness request <<<$0 >/dev/null", &envelope(id, request)],
            )
            .spawn();
        kill(&points.last().pid, SIGKILL);
        dying.unwrap().wait().unwrap();
    };
    let ids = [(); 3].map(|()| Uuid::new_v4());
    let spawn = json!({"spawn": {"name": "w", "harness": "pi", "prompt": "say up"}});
    die_at("request.before_receipt", ids[0], &spawn);
    assert_eq!(reply(&world, ids[0], &spawn)["Ok"]["task"]["task"], "w.1");

    let send = json!({"send_task": {"worker": {"worker": "w"}, "prompt": "hang"}});
    die_at("send.committed", ids[1], &send);
    world.mh(&["send", "w", "hang"]).ok();
    assert_eq!(reply(&world, ids[1], &send)["Ok"]["task"], "w.2");

    world.ended("w.1", "completed");
    let interrupt = json!({"interrupt": {"worker": {"worker": "w"}}});
    die_at("request.before_receipt", ids[2], &interrupt);
    assert_has!(reply(&world, ids[2], &interrupt)["Err"]["message"], "may have taken effect");
    let status = world.status("w");
    assert_eq!([&status["task"], &status["queued"]], [&json!("w.3"), &json!(0)]);
}
