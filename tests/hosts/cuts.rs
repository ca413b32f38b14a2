//! A connection may end anywhere, and any process here may die.

use std::collections::HashSet;

use nix::sys::signal::Signal::SIGKILL;

use super::*;

#[test]
fn with_a_cut_at_every_message_each_prompt_and_each_result_comes_once() {
    let (world, host) = with_host();
    let mut seen = HashSet::new();
    let points = Points::hold_if(&world, move |name, _| {
        name.starts_with("host.message.") && seen.insert(name.to_owned())
    });
    let (over, is_over) = std::sync::mpsc::channel::<()>();
    let cutter = std::thread::spawn(move || {
        let is_over = || is_over.try_recv() == Err(std::sync::mpsc::TryRecvError::Disconnected);
        std::iter::from_fn(|| points.next_unless(is_over)).map(|held| held.fail()).count()
    });

    spawn(&world, &["--worktree"], "sh echo 1 >>a");
    world.mh(&["send", "w", "sh echo 2 >>a"]).ok();
    let results = world.mh(&["wait", "--json"]).exits(0).json_lines();
    assert_eq!(Vec::from_iter(results.iter().map(|result| &result["task"])), ["w.1", "w.2"]);
    assert_eq!(world.mh(&["events", "--json"]).json_lines().len(), 2);
    for verb in ["merge", "close", "rm"] {
        world.mh(&[verb, "w"]).ok();
    }
    drop(over);
    let cuts = cutter.join().unwrap();
    assert!(cuts > 40 && host.connections_so_far() > 40, "only {cuts} cuts");
    assert_eq!(host.prompts(), ["sh echo 1 >>a", "sh echo 2 >>a"]);
    assert_eq!(world.read("project/a"), "1\n2\n");
}

#[test]
fn a_host_out_of_reach_is_no_outcome_and_its_worker_goes_on() {
    let (world, host) = with_host();
    spawn(&world, &[], AT_GATE);
    let waiting = world.start(&["wait", "w", "--json"]);
    host.go_away();
    assert_eq!(until_out_of_reach(&world, "w")["outcome"], Value::Null);
    assert_has!(world.mh(&["status"]).ok(), "box is out of reach");
    for verb in [&["send", "w", "say never"][..], &["stop", "w"]] {
        assert_eq!(
            world.mh(&[verb, &["--json"]].concat()).exits(1).json()["error"]["kind"],
            "unreachable"
        );
    }
    open_gate(&host);
    host.world.mh(&["wait", "w"]).ok();

    host.come_back();
    assert_eq!(waiting.finish().exits(0).json()["answer"], "exit 0");
    world.until_status("w", |status| {
        status["out_of_reach"].is_null() && status["unread"] == json!([])
    });
    assert_eq!(world.ask("say later"), "later");
    assert_eq!(host.prompts(), [AT_GATE, "say later"]);
}

#[test]
fn a_request_that_the_host_is_in_the_middle_of_is_not_carried_out_again() {
    let (world, host) = with_host();
    spawn(&world, &[], "say up");
    for (point, prompt) in [("send.committed", "say one"), ("request.before_receipt", "say two")] {
        let points = Points::hold(&host.world, point);
        let sending = world.start(&["send", "w", "--wait", prompt]);
        let held = points.last();
        host.go_away();
        host.come_back();
        kill(&held.pid, SIGKILL);
        assert_eq!(sending.finish().ok(), prompt[4..]);
    }
    assert_eq!(host.prompts(), ["say up", "say one", "say two"]);
}

#[test]
fn a_request_whose_answer_is_lost_for_good_says_so_and_its_result_still_comes() {
    let (world, host) = with_host();
    spawn(&world, &[], "say up");
    world.mh(&["wait"]).ok();
    world.mh(&["stop", "w"]).ok();
    let points = Points::hold(&host.world, "request.before_receipt");
    let sending = world.start(&["send", "w", "--json", "say once"]);
    let held = points.last();
    host.go_away();
    drop(held);
    assert_eq!(sending.finish().exits(1).json()["error"]["kind"], "unconfirmed");
    host.come_back();
    world.until_status("w", |status| status["unread"] == json!(["w.2"]));
    assert_eq!(host.prompts(), ["say up", "say once"]);
}

#[test]
fn a_link_that_is_killed_is_started_again_by_whoever_waits_or_looks() {
    let (world, host) = with_host();
    spawn(&world, &[], AT_GATE);
    kill(&world.pid_of("connect box"), SIGKILL);
    open_gate(&host);
    host.world.mh(&["wait", "w"]).ok();
    world.until_status("w", |status| status["outcome"] == "completed");

    world.mh(&["send", "w", "hang"]).ok();
    let points = Points::hold(&world, "states.looked");
    let waiting = world.start(&["wait", "w.2", "--json"]);
    drop(points.last());
    kill(&world.pid_of("connect box"), SIGKILL);
    kill(
        &host.world.until_status("w", |status| status["pid"].is_number())["supervisor_pid"],
        SIGKILL,
    );
    assert_eq!(waiting.finish().exits(3).json()["outcome"], "crashed");
}

#[test]
fn a_spawn_that_dies_once_its_mirror_is_there_is_carried_out_all_the_same() {
    let (world, host) = with_host();
    let points = Points::hold(&world, "entrust.made");
    let spawning = world.start(&["spawn", "w", "-H", "pi", "--host", "box", "say made"]);
    kill(&points.last().pid, SIGKILL);
    spawning.finish();
    assert_eq!(world.ended("w", "completed")["answer"], "made");
    assert_eq!(host.prompts(), ["say made"]);
}

#[test]
fn a_worker_that_its_host_has_lost_has_crashed_and_one_whose_host_is_lost_can_be_removed() {
    let (world, host) = with_host();
    spawn(&world, &[], "hang");
    world.mh(&["spawn", "other", "-H", "pi", "--host", "box", "hang"]).ok();
    host.go_away();
    assert_has!(world.mh(&["rm", "other", "--force"]).exits(0).stderr, "stays there as guest-");
    host.world.sh("multi-harness stop w && multi-harness rm --force w").ok();
    host.come_back();
    assert_eq!(world.ended("w", "crashed")["error"]["message"], "box no longer has the worker");
    assert_has!(world.mh(&["send", "w", "say hi"]).fails(1), "box no longer has w");
    world.mh(&["rm", "w"]).ok();
}
