//! Each race is forced by holding a real process at a named point. Others are covered where their
//! subject is: stale and foreign signals in `turns` and `people`, and receipts for pushes in
//! `notices`.

use nix::sys::signal::Signal::SIGKILL;

use crate::support::*;

fn idle() -> World {
    let world = World::with_stand_in();
    world.spawn("pi", "process", "say up");
    world.ended("w", "completed");
    world
}

#[test]
fn a_turn_that_ends_just_after_the_waiter_looked_is_seen() {
    let world = idle();
    let points = Points::hold_if(&world, |name, _| {
        matches!(name, "supervisor.before_finish" | "states.looked")
    });
    world.mh(&["send", "w", "say hi"]).ok();
    let supervisor = points.next();
    let waiter = world.start(&["wait", "w"]);
    let looked = points.last();
    drop(supervisor);
    world.until_status("w", |status| status["outcome"] == "completed");
    drop(looked);
    assert_eq!(waiter.finish().ok(), "hi");
}

#[test]
fn a_task_reaches_the_harness_only_once_it_is_recorded_and_then_even_if_its_sender_dies() {
    let world = idle();
    let points =
        Points::hold_if(&world, |name, _| matches!(name, "file.append" | "send.committed"));
    let sender = world.start(&["send", "w", "say second"]);
    let unrecorded = points.next();
    assert_eq!(world.read("stand-in.log"), "say up\n");
    drop(unrecorded);
    let recorded = points.last();
    kill(&recorded.pid, SIGKILL);
    sender.finish();
    assert_eq!(world.ended("w.2", "completed")["answer"], "second");
}

#[test]
fn two_spawns_of_one_name_make_one_worker_and_two_sends_make_two_tasks() {
    let world = World::with_stand_in();
    let points = Points::hold(&world, "file.rename");
    let spawns = ["w", "W"].map(|name| world.start(&["spawn", name, "-H", "pi", "say up"]));
    drop([points.next(), points.last()]);
    let mut codes = spawns.map(|spawn| spawn.finish().code);
    codes.sort();
    assert_eq!(codes, [Some(0), Some(1)]);

    world.ended("w", "completed");
    world.mh(&["stop", "w"]).ok();
    let points = Points::hold(&world, "launch.before");
    let first = world.start(&["send", "w", "--wait", "say one"]);
    let launching = points.last();
    world.mh(&["send", "w", "say two"]).ok();
    drop(launching);
    assert_eq!(
        [json!(first.finish().ok()), world.ended("w.3", "completed")["answer"].take()],
        ["one", "two"]
    );
}

#[test]
fn of_stop_and_an_ending_the_first_record_wins() {
    for (point, max_time, prompt) in [
        ("supervisor.before_finish", "1h", "say late"),
        ("supervisor.before_deadline", "1s", "hang"),
    ] {
        let world = idle();
        let points = Points::hold(&world, point);
        world.mh(&["send", "w", "--max-time", max_time, prompt]).ok();
        let supervisor = points.last();
        let stop = world.start(&["stop", "w"]);
        world.ended("w.2", "stopped");
        drop(supervisor);
        stop.finish().ok();
        assert_eq!(world.mh(&["events"]).ok().matches("w.2").count(), 1);
    }
}

#[test]
fn a_supervisor_that_is_stopped_before_its_claim_runs_nothing() {
    let world = World::with_stand_in();
    let points = Points::hold(&world, "supervisor.before_claim");
    let spawn = world.start(&["spawn", "w", "-H", "pi", "say never"]);
    let late = points.last();
    assert_eq!(world.status("w")["state"], "starting");
    world.mh(&["stop", "w"]).ok();
    assert_eq!(world.ask("say next run"), "next run");
    drop(late);
    assert_has!(spawn.finish().fails(1), "stopped before it started");
    assert_eq!(world.ask("say still there"), "still there");
    assert_eq!(world.read("stand-in.log"), "say next run\nsay still there\n");
}

#[test]
fn probes_never_make_a_live_supervisor_look_dead_or_a_new_one_fail() {
    let world = idle();
    let script = "for p in 1 2 3; do while [ ! -e ~/enough ]; do multi-harness status >/dev/null; \
                  done & done
        for n in $(seq 10); do multi-harness stop w; multi-harness send w --wait \"say $n\"; done; \
                  touch ~/enough; wait";
    assert_eq!(world.sh(script).ok(), "1\n2\n3\n4\n5\n6\n7\n8\n9\n10");
}

#[test]
fn an_exit_is_reported_after_its_last_event_even_if_a_grandchild_holds_the_pipe() {
    let world = World::with_stand_in();
    let result = json!({"type": "result", "is_error": false, "result": "last words"});
    world.script(
        "bin/claude",
        &format!(
            "sleep 4321 & echo '{}'; echo '{result}'",
            json!({"type": "system", "subtype": "init", "session_id": "s"})
        ),
    );
    assert_eq!(world.mh(&["run", "-H", "claude", "hello"]).ok(), "last words");
    world.script("bin/claude", "sleep 4321 & echo last words >&2; exit 7");
    assert_has!(
        world.mh(&["run", "-H", "claude", "hello"]).fails(3),
        "(exit status: 7)\nlast words"
    );
}

#[test]
fn a_reused_pid_is_not_signalled() {
    let world = idle();
    let mut bystander = world.command("sleep", &["4321"]).spawn().unwrap();
    let status = world.status("w");
    kill(&status["supervisor_pid"], SIGKILL);
    world.sh("flock ~/state/sessions/default/w/alive true").ok();
    let journal = "state/sessions/default/w/journal.jsonl";
    let reuse = |text: String, key: &str| {
        text.replace(
            &format!("\"{key}\":{},", status[key]),
            &format!("\"{key}\":{},", bystander.id()),
        )
    };
    world.write(journal, reuse(reuse(world.read(journal), "pid"), "supervisor_pid"));
    world.mh(&["stop", "w"]).ok();
    assert_eq!(bystander.try_wait().unwrap(), None);
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

#[test]
fn a_result_stays_unread_if_its_reader_dies_first() {
    let world = idle();
    let points = Points::hold(&world, "result.printed");
    let reader = world.start(&["send", "w", "--wait", "say hi"]);
    let printed = points.last();
    kill(&printed.pid, SIGKILL);
    reader.finish();
    assert_eq!(world.mh(&["wait"]).ok(), "hi");
}

#[test]
fn a_harness_that_is_given_up_on_is_ended_before_it_can_take_the_task() {
    let world = World::with_stand_in();
    world.settings("start_timeout = '200ms'");
    world.script(
        "bin/pi",
        &format!("mkfifo ~/gate; read -r _ <~/gate; exec {}", World::support("stand-in.mjs")),
    );
    world.spawn("pi", "process", "say too late");
    world.ended("w", "failed");
    world.until_no_process();
    assert!(!world.exists("stand-in.log"));
}

#[test]
fn a_detached_supervisor_holds_none_of_its_callers_pipes() {
    let world = World::with_stand_in();
    assert_eq!(world.sh("echo \"$(multi-harness spawn w -H pi hang 2>&1 7>&1)\"").ok(), "w.1");
}
