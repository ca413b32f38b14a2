//! The disk fails, and nothing that was recorded is lost. These need no CLI, and take too long for
//! the quick tests.

use std::cell::RefCell;

use nix::sys::signal::Signal::SIGKILL;

use crate::support::*;

const JOURNAL: &str = "state/sessions/default/w/journal.jsonl";

/// Fails the Nth file operation of any process during `script`, or kills the process there. False
/// if it has fewer.
fn fault(world: &World, script: &str, nth: usize, kills: bool) -> bool {
    let mut count = 0;
    let points = Points::hold_if(world, move |name, _| {
        count += usize::from(name.starts_with("file."));
        name.starts_with("file.") && count == nth
    });
    let child = RefCell::new(
        world.command("bash", &["-c", &format!("exec >~/out 2>&1; {script}")]).spawn().unwrap(),
    );
    let held = points.next_unless(|| child.borrow_mut().try_wait().unwrap().is_some());
    let was_reached = held.is_some();
    match held {
        Some(held) if kills => kill(&held.pid, SIGKILL),
        Some(held) => held.fail(),
        None => {}
    }
    child.borrow_mut().wait().unwrap();
    was_reached
}

cases!(
    a_fault_at_every_file_operation_of_a_task_keeps_the_invariants:
    failing(false), killing(true)
);
fn a_fault_at_every_file_operation_of_a_task_keeps_the_invariants(kills: bool) {
    let world = World::with_stand_in();
    world.spawn("pi", "process", "say up");
    let mut nth = 0;
    loop {
        nth += 1;
        assert_eq!(world.ask("say well"), "well");
        let before = world.mh(&["events", "--json"]).ok();
        let was_reached =
            fault(&world, &format!("multi-harness send w --wait 'say task {nth}.'"), nth, kills);

        let newest = world.mh(&["wait", "w", "--json"]).json();
        let events = world.mh(&["events", "--json"]).exits(0);
        assert!(events.stdout.starts_with(&before));
        let ended: Vec<_> = events.json_lines().iter().map(|event| event["task"].clone()).collect();
        assert_eq!(
            ended,
            (1..=ended.len()).map(|number| format!("w.{number}")).collect::<Vec<_>>()
        );
        assert_eq!(ended.last(), Some(&newest["task"]));
        let runs = world.read("stand-in.log").matches(&format!("task {nth}.")).count();
        match newest["answer"].as_str() {
            Some("well") => assert_eq!(runs, 0, "an unrecorded task ran"),
            Some(answer) => assert_eq!((answer, runs), (format!("task {nth}.").as_str(), 1)),
            None => assert!(newest["outcome"] == "crashed" && runs <= 1, "{newest}"),
        }
        if !was_reached {
            break;
        }
    }
    assert!(nth > 12, "{nth}");
}

cases!(
    a_fault_at_every_file_operation_of_a_spawn_leaves_a_whole_worker_or_none:
    failing(false), killing(true)
);
fn a_fault_at_every_file_operation_of_a_spawn_leaves_a_whole_worker_or_none(kills: bool) {
    let world = World::with_stand_in();
    world.mh(&["run", "-H", "pi", "say up"]).ok();
    let mut nth = 1;
    while fault(&world, "multi-harness spawn w -H pi hang", nth, kills) {
        if world.exists(JOURNAL) {
            assert!(kills || world.read("out") == "w.1\n", "{nth}: {}", world.read("out"));
            world.mh(&["stop", "w"]).ok();
            assert_eq!(world.ask("say whole"), "whole");
            world.sh("multi-harness close w; multi-harness rm w --force").ok();
        } else if !kills {
            assert_has!(world.read("out"), "No space left on device");
        }
        nth += 1;
    }
    assert!(nth > 12, "{nth}");
}

#[test]
fn a_torn_line_is_dropped_and_damage_is_one_workers_error() {
    let world = World::with_stand_in();
    world.spawn("pi", "process", "say one");
    world.mh(&["spawn", "other", "-H", "pi", "--wait", "say hi"]).ok();
    world.ended("w", "completed");
    world.sh(&format!("printf '{{\"format\":1,\"wor' >>~/{JOURNAL}")).ok();
    assert_eq!(world.ask("say two"), "two");
    assert_eq!(world.mh(&["result", "w.1"]).ok(), "one");

    world.sh(&format!("echo junk >>~/{JOURNAL}")).ok();
    assert_has!(world.mh(&["send", "w", "say three"]).fails(1), "journal.jsonl is damaged");
    assert_has!(world.mh(&["logs", "w"]).exits(1).stdout, "completed: two");
    let status = world.mh(&["status", "--json"]).json();
    assert_eq!([&status["workers"][0]["name"], &status["errors"][0]["kind"]], ["other", "state"]);
    world.sh("multi-harness rm w --force; multi-harness close other").ok();
    world.until_no_process();
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_untouched() {
    let world = World::with_stand_in();
    world.sh("multi-harness spawn w -H pi --wait 'say hi'; multi-harness close w").ok();
    let newer = world.read(JOURNAL) + "{\"format\":99,\"shape\":\"new\"}\n";
    world.write(JOURNAL, &newer);
    for command in [&["status", "w"][..], &["send", "w", "hi"], &["rm", "w", "--force"]] {
        assert_has!(world.mh(command).fails(1), "has format 99, and this version reads format 1");
    }
    world.mh(&["prune", "--older-than", "0s"]).ok();
    assert_eq!(world.read(JOURNAL), newer);
}

#[test]
fn a_waiter_says_so_when_the_state_is_deleted_or_no_watcher_is_left() {
    let world = World::with_stand_in();
    world.spawn("pi", "process", "hang");
    if has_namespaces() {
        let starved =
            "unshare -r sh -c 'echo 0 >/proc/sys/user/max_inotify_instances; multi-harness wait w'";
        assert_has!(world.sh(starved).fails(1), "no inotify instance");
    }
    world.until_status("w", |status| !status["elapsed_ms"].is_null());

    let points = Points::hold(&world, "states.looked");
    let waiter = world.start(&["wait", "w"]);
    let looked = points.last();
    world.sh("rm -r ~/state").ok();
    drop(looked);
    assert_has!(waiter.finish().fails(1), "state/sessions/default/w");
    assert_eq!(world.mh(&["spawn", "w", "-H", "pi", "--wait", "say anew"]).ok(), "anew");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it fills the queue of inotify")]
fn a_waiter_whose_events_overflow_looks_again() {
    let world = World::with_stand_in();
    world.spawn("pi", "process", "hang");
    let points = Points::hold(&world, "states.looked");
    let waiter = world.start(&["wait", "w", "--json"]);
    drop(points.last());
    kill(&waiter.pid(), nix::sys::signal::SIGSTOP);
    world
        .sh("cd ~/state/sessions/default/w; seq $(($(cat /proc/sys/fs/inotify/max_queued_events) \
             + 9)) | xargs touch")
        .ok();
    world.mh(&["interrupt", "w"]).ok();
    kill(&waiter.pid(), nix::sys::signal::SIGCONT);
    assert_eq!(waiter.finish().json()["outcome"], "interrupted");
}

#[test]
fn what_a_later_build_wrote_is_skipped_and_kept() {
    let world = World::with_stand_in();
    world.spawn("pi", "process", "hang");
    world.until_status("w", |status| !status["elapsed_ms"].is_null());
    let last =
        || serde_json::from_str::<Value>(world.read(JOURNAL).lines().last().unwrap()).unwrap();
    let mut later = last();
    later["events"] = json!([{"event": "reviewed", "by": "codex"}]);
    later["state"]["review"] = json!({"verdict": "approve"});
    later["state"]["open"][0]["schema"] = "review.json".into();
    world.run("sh", &["-c", "printf '%s\\n' \"$1\" >>~/$0", JOURNAL, &later.to_string()]).ok();
    world.edit_json("state/sessions/default/w/worker.json", |spec| {
        spec["rules_off"] = json!(["a-later-rule"])
    });

    world.mh(&["send", "w", "say next"]).ok();
    assert_eq!(last()["state"]["open"][0]["schema"], "review.json");
    world.mh(&["interrupt", "w"]).ok();
    assert_eq!(world.ended("w", "completed")["answer"], "next");
    assert_eq!(last()["state"]["review"]["verdict"], "approve");
    assert_has!(world.mh(&["logs", "w"]).ok(), "completed: next");
}
