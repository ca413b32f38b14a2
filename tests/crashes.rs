//! Whatever dies, the task ends as crashed, nothing is left behind, and the conversation can be resumed.

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP};

use crate::support::*;

on_each_route!(every_death_is_reported_and_survived);
fn every_death_is_reported_and_survived(harness: &str, backend: &str) {
    let world = World::new();
    world.spawn(harness, backend, "@@say before");
    world.ended("w", "completed");
    let deaths: &[&str] =
        if backend == "tmux" { &["pid", "kill-pane", "kill-server"] } else { &["pid", "supervisor_pid"] };
    for death in deaths {
        let task = world
            .mh(&[
                "send",
                "w",
                &format!("@@run setsid -f sleep 4321 >/dev/null 2>&1; echo by\" \"{death}.\n@@hold never"),
            ])
            .ok();
        let queued = world.mh(&["send", "w", "@@say kept"]).ok();
        assert_has!(world.model.request(&format!("by {death}.")).raw, "@@say before");
        let (waiter, status) = (world.start(&["wait", &task, "--json"]), world.status("w"));
        match *death {
            "kill-pane" => drop(world.tmux(&[death, "-t", status["pane"].as_str().unwrap()])),
            "kill-server" => drop(world.tmux(&[death])),
            _ => kill(&status[death], SIGKILL),
        }
        assert_eq!(waiter.finish().exits(3).json()["outcome"], "crashed");
        assert_eq!(
            world.read(format!("{}/prompt.txt", world.ended(&queued, "crashed")["artifacts"].as_str().unwrap())),
            "@@say kept"
        );
        world.until_no_process();
        assert_eq!(world.status("w")["state"], "exited");
    }
    assert_eq!(world.ask("@@say after"), "after");
    assert_has!(world.model.request("@@say after").raw, "@@say before");
}

#[test]
fn a_crash_before_ready_has_the_end_of_the_output() {
    let world = World::new();
    world.script("bin/pi", "seq 100000; echo out of memory; kill -9 $$");
    for backend in ["process", "tmux", "zellij"] {
        world.mh(&["spawn", backend, "-H", "pi", "--backend", backend, "hello"]).ok();
        assert_has!(world.ended(backend, "crashed")["error"]["message"], "100000\\nout of memory");
    }
}

#[test]
fn a_harness_that_never_gets_ready_fails_to_launch() {
    let world = World::new();
    world.script("bin/pi", "exec sleep 4321");
    world.settings("start_timeout = '300ms'");
    world.spawn("pi", "process", "hello");
    assert_eq!(world.ended("w", "failed")["error"]["kind"], "launch");
    world.until_no_process();
}

#[test]
fn after_a_restart_status_is_true_at_once_and_send_resumes() {
    let world = World::new();
    world.spawn("pi", "tmux", "remember me\n@@hold never");
    world.model.request("remember me");
    let status = world.until_status("w", |status| !status["elapsed_ms"].is_null());
    // Frozen first, so that neither sees the other go. Their sockets stay behind, as after a power cut.
    for signal in [SIGSTOP, SIGKILL] {
        kill(&status["pid"], signal);
        kill(&status["supervisor_pid"], signal);
    }
    world.until_no_process();
    let status = world.status("w");
    assert_eq!([&status["state"], &status["outcome"]], ["exited", "crashed"]);
    assert_eq!(world.ask("@@say back"), "back");
    assert_has!(world.model.request("@@say back").raw, "remember me");
}

#[test]
fn stop_ends_all_of_a_workers_processes_politely_first_and_no_others() {
    let world = World::new();
    world.script("polite", "trap 'touch ~/warned; exit' TERM; touch ~/polite-up; while :; do sleep 4321 & wait; done");
    world.script("stubborn", "trap '' TERM; touch ~/stubborn-up; exec sleep 4322");
    let start = "for p in polite stubborn; do (setsid ~/$p >/dev/null 2>&1 &); until [ -e ~/$p-up ]; do :; done; done";
    let shared = "tmux -L shared new -d sleep 4323; multi-harness spawn inner -H pi --session inner '@@hold never'; codex app-server daemon start";
    world.mh(&["spawn", "other", "-H", "pi", "@@hold never"]).ok();
    world.spawn("pi", "process", &format!("@@run {start}; {shared}; echo all\" \"up\n@@hold never"));
    world.model.request("all up");
    world.mh(&["stop", "w"]).ok();

    let left = world.processes().join("\n");
    assert!(world.exists("warned"));
    for gone in ["sleep 4321", "sleep 4322"] {
        assert_lacks!(left, gone);
    }
    for spared in ["sleep 4323", "--managed-daemon"] {
        assert_has!(left, spared);
    }
    world.model.open("never");
    world.ended("other", "completed");
    world.ended("inner/inner", "completed");
}

#[test]
fn stop_works_on_a_killed_or_frozen_supervisor() {
    for signal in [SIGKILL, SIGSTOP] {
        let world = World::new();
        world.spawn("pi", "process", "@@run setsid -f sleep 4321 >/dev/null 2>&1; echo all\" \"up\n@@hold never");
        world.model.request("all up");
        let status = world.until_status("w", |status| !status["elapsed_ms"].is_null());
        kill(&status["supervisor_pid"], signal);
        world.mh(&["stop", "w"]).ok();
        world.assert_no_process();
    }
}

#[test]
fn stop_works_on_a_harness_that_floods_or_stops_reading() {
    for (prompt, backend) in [("flood", "tmux"), ("flood", "process"), ("deaf", "tmux")] {
        let world = World::with_stand_in();
        world.spawn("pi", backend, prompt);
        let status = world.until_status("w", |status| !status["elapsed_ms"].is_null());
        if prompt == "deaf" {
            world.sh("yes | head -c 1000000 | tmux load-buffer -; tmux paste-buffer").ok();
        } else if backend == "tmux" {
            world.until_screen("w", "flood flood");
        }
        assert!(peak_megabytes(&world, &status) < 40);
        world.mh(&["stop", "w"]).ok();
        world.ended("w", "stopped");
        world.assert_no_process();
    }
}

fn peak_megabytes(world: &World, status: &Value) -> u64 {
    world
        .sh(&format!("awk '/VmHWM/ {{ print $2 }}' /proc/{}/status", status["supervisor_pid"]))
        .ok()
        .parse::<u64>()
        .unwrap()
        >> 10
}

#[test]
fn a_50_mb_answer_arrives_whole_and_a_larger_one_is_a_clear_failure() {
    let world = World::with_stand_in();
    world.settings("park_after = '1h'");
    world.spawn("pi", "process", "big 50000000");
    assert_eq!(world.sh("multi-harness wait w | wc -c").ok(), "50000001");
    assert!(peak_megabytes(&world, &world.status("w")) < 200);
    assert!(world.read("state/sessions/default/w/journal.jsonl").len() < 20_000);
    assert_has!(world.mh(&["send", "w", "--wait", "big 70000000"]).fails(3), "more than 64 MiB");
}
