//! Whatever dies, the task ends as crashed, nothing is left behind, and the conversation can be
//! resumed.

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP};

use crate::support::*;

on_each_route!(every_death_is_reported_and_survived);
fn every_death_is_reported_and_survived(harness: &str, backend: &str) {
    let world = World::new();
    world.spawn(harness, backend, "@@say before");
    world.ended("w", "completed");
    let deaths: &[&str] = if backend == "tmux" {
        &["pid", "kill-pane", "kill-server"]
    } else {
        &["pid", "supervisor_pid"]
    };
    for death in deaths {
        let task = world
            .mh(&[
                "send",
                "w",
                &format!(
                    "@@run setsid -f sleep 4321 >/dev/null 2>&1; echo by\" \"{death}.\n@@hold \
                     never"
                ),
            ])
            .ok();
        let queued = world.mh(&["send", "w", "@@say kept"]).ok();
        assert_has!(world.model.request(&format!("by {death}.")).raw, "@@say before");
        let waiter = world.start(&["wait", &task, "--json"]);
        let status = world.status("w");
        match *death {
            "kill-pane" => drop(world.tmux(&[death, "-t", status["pane"].as_str().unwrap()])),
            "kill-server" => drop(world.tmux(&[death])),
            _ => kill(&status[death], SIGKILL),
        }
        assert_eq!(waiter.finish().exits(3).json()["outcome"], "crashed");
        assert_eq!(
            world.read(format!(
                "{}/prompt.txt",
                world.ended(&queued, "crashed")["artifacts"].as_str().unwrap()
            )),
            "@@say kept"
        );
        world.until_no_process();
        assert_eq!(world.status("w")["state"], "exited");
    }
    assert_eq!(world.ask("@@say after"), "after");
    assert_has!(world.model.request("@@say after").raw, "@@say before");
}

#[test]
fn after_a_restart_status_is_true_at_once_and_send_resumes() {
    let world = World::new();
    world.spawn("pi", "tmux", "remember me\n@@hold never");
    world.model.request("remember me");
    let status = world.until_status("w", |status| !status["elapsed_ms"].is_null());
    // Frozen first, so that neither sees the other go. Their sockets stay behind, as after a power
    // cut.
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
    world.script(
        "polite",
        "trap 'touch ~/warned; exit' TERM; touch ~/polite-up; while :; do sleep 4321 & wait; done",
    );
    world.script("stubborn", "trap '' TERM; touch ~/stubborn-up; exec sleep 4322");
    let start = "for p in polite stubborn; do (setsid ~/$p >/dev/null 2>&1 &); until [ -e ~/$p-up \
                 ]; do :; done; done";
    let shared = "tmux -L shared new -d sleep 4323; multi-harness spawn inner -H pi --session \
                  inner '@@hold never'; codex app-server daemon start";
    world.mh(&["spawn", "other", "-H", "pi", "@@hold never"]).ok();
    world.spawn(
        "pi",
        "process",
        &format!("@@run {start}; {shared}; echo all\" \"up\n@@hold never"),
    );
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
        world.spawn(
            "pi",
            "process",
            "@@run setsid -f sleep 4321 >/dev/null 2>&1; echo all\" \"up\n@@hold never",
        );
        world.model.request("all up");
        let status = world.until_status("w", |status| !status["elapsed_ms"].is_null());
        kill(&status["supervisor_pid"], signal);
        world.mh(&["stop", "w"]).ok();
        world.assert_no_process();
    }
}
