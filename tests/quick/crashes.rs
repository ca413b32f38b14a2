//! A harness that fails or misbehaves.

use crate::support::*;

#[test]
fn a_crash_before_ready_has_the_end_of_the_output() {
    let world = World::with_stand_in();
    world.script("bin/pi", "seq 100000; echo out of memory; kill -9 $$");
    for backend in ["process", "tmux", "zellij"] {
        world.mh(&["spawn", backend, "-H", "pi", "--backend", backend, "hello"]).ok();
        assert_has!(world.ended(backend, "crashed")["error"]["message"], "100000\\nout of memory");
    }
}

#[test]
fn a_harness_that_never_gets_ready_fails_to_launch() {
    let world = World::with_stand_in();
    world.script("bin/pi", "exec sleep 4321");
    world.settings("start_timeout = '300ms'");
    world.spawn("pi", "process", "hello");
    assert_eq!(world.ended("w", "failed")["error"]["kind"], "launch");
    world.until_no_process();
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
        assert!(peak_megabytes(&world, &status) < if cfg!(target_os = "linux") { 15 } else { 40 });
        world.mh(&["stop", "w"]).ok();
        world.ended("w", "stopped");
        world.assert_no_process();
    }
}

fn peak_megabytes(world: &World, status: &Value) -> u64 {
    let pid = &status["supervisor_pid"];
    // The pages of a debug build's own code are left out. Elsewhere only the present size can be
    // had.
    let kilobytes = match cfg!(target_os = "linux") {
        true => format!(
            "awk '/VmHWM/ {{ peak = $2 }} /RssFile/ {{ print peak - $2 }}' /proc/{pid}/status"
        ),
        false => format!("ps -o rss= -p {pid}"),
    };
    world.sh(&kilobytes).ok().trim().parse::<u64>().unwrap() >> 10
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

#[test]
fn a_headless_task_that_is_held_before_it_is_accepted_times_out() {
    let world = World::with_stand_in();
    world.mh(&["spawn", "w", "-H", "pi", "--max-time", "1s", "dialog"]).ok();
    world.ended("w", "timed_out");
    assert_has!(world.mh(&["logs", "w"]).ok(), "blocked: Really?");
    world.until_no_process();
}
