//! The commands whose behaviour depends on the real CLIs.

use crate::support::*;

#[test]
fn run_stops_its_workers_at_ctrl_c_or_the_deadline_and_stays_open_for_a_question() {
    let world = World::new();
    let run = world.start(&["run", "-H", "pi", "--backend", "tmux", "--json", "@@hold never"]);
    world.model.request("@@hold never");
    kill(&run.pid(), nix::sys::signal::SIGINT);
    assert_eq!(run.finish().exits(3).json()["outcome"], "stopped");
    assert_eq!(
        world
            .mh(&[
                "run",
                "-H",
                "pi",
                "--backend",
                "tmux",
                "--max-time",
                "1s",
                "--json",
                "@@hold never"
            ])
            .json()["outcome"],
        "timed_out"
    );
    // A copy of the command outlives it for as long as its watcher takes to close.
    assert!(
        world.processes().iter().all(|process| process.starts_with("multi-harness run")),
        "{:?}",
        world.processes()
    );

    let asked = world.mh(&["run", "-H", "pi", "--json", "@@run harness-ask Why?"]).exits(3).json();
    assert_eq!(
        world.mh(&["send", asked["worker"].as_str().unwrap(), "--wait", "@@say because"]).ok(),
        "because"
    );
}

#[test]
fn doctor_knows_the_tested_versions_and_gives_a_remedy_for_each_finding() {
    let world = World::new();
    world.script("bin/codex", "echo codex-cli 9.9.9");
    world.settings("bakend = 1");
    let findings = world.mh(&["doctor", "--json"]).exits(1).json()["findings"].take();
    assert!(
        findings
            .as_array()
            .unwrap()
            .iter()
            .all(|finding| (finding["level"] == "ok") == finding["remedy"].is_null())
    );
    assert_has!(findings, "9.9.9, where 0.177.3 was tested");
    assert_has!(findings, "did you mean `backend`?");
    let manifest: Value = serde_json::from_str(include_str!("../package.json")).unwrap();
    manifest["dependencies"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(package, _)| !package.contains("gemini") && !package.contains("qwen"))
        .for_each(|(_, version)| assert_has!(findings, version.as_str().unwrap()));
}
