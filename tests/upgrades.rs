//! An upgrade happens under running workers, and two builds share one state directory.

use crate::support::*;

#[test]
fn replacing_the_binary_breaks_no_worker_and_no_installed_parent() {
    let world = World::new();
    world.sh("cp ~/bin/multi-harness ~/copy; mv ~/copy ~/bin/multi-harness; multi-harness install pi --yes").ok();
    world.spawn("claude", "process", "@@hold replaced\n@@run harness-done still here\n@@say done");
    world.model.request("@@hold replaced");
    world.sh("cp ~/bin/multi-harness ~/upgrade; echo broken >~/bin/multi-harness").ok();
    world.model.open("replaced");
    world.sh("echo '@@tool multi_harness {\"action\": \"status\"}' | pi -p").ok();
    world.model.request("You have no workers");

    world.sh("mv ~/upgrade ~/bin/multi-harness; multi-harness run -H pi hello; multi-harness prune").ok();
    assert_eq!(world.ended("w", "completed")["summary"], "still here");
    assert_eq!(
        world.mh(&["send", "w", "--wait", "--json", "@@run harness-done and here"]).json()["summary"],
        "and here"
    );
    assert_eq!(world.sh("multi-harness close w; multi-harness prune; ls ~/state/assets | wc -l").ok(), "1");
}

/// The released build and this one, as `old` and `new` on PATH.
fn two_builds() -> World {
    let world = World::with_stand_in();
    let released = std::env::var("MULTI_HARNESS_TEST_RELEASED").expect("run the tests with scripts/test");
    world.script("bin/old", &format!("exec '{released}' \"$@\""));
    world.script("bin/new", "exec multi-harness \"$@\"");
    world
}

cases!(one_builds_workers_obey_the_other: old_workers("old", "new"), new_workers("new", "old"));
fn one_builds_workers_obey_the_other(theirs: &str, ours: &str) {
    let world = two_builds();
    let by = |build: &str, args: &[&str]| world.run(build, args);
    let contract = ["--worktree", "--check", "test -e README.md"];
    for (name, task) in
        [("idle", "sh touch idle"), ("running", "sh cat ~/running; touch running"), ("queued", "sh cat ~/queued")]
    {
        world.sh(&format!("mkfifo ~/{name}")).ok();
        by(theirs, &[&["spawn", name, "-H", "pi", "--backend", "tmux", task], &contract[..]].concat()).ok();
    }
    by(theirs, &["send", "queued", "sh touch queued"]).ok();
    by(ours, &["wait", "idle"]).ok();
    let supervisors = || ["idle", "running", "queued"].map(|name| world.status(name)["supervisor_pid"].take());
    let before = supervisors();

    for name in ["idle", "running", "queued"] {
        by(ours, &["send", name, &format!("sh touch {name}-more")]).ok();
    }
    assert_has!(by(ours, &["merge", "running"]).fails(1), "still active");
    world.sh(": >~/running; : >~/queued").ok();
    for name in ["idle", "running", "queued"] {
        assert_eq!(by(ours, &["wait", name]).ok(), "exit 0");
        by(ours, &["merge", name]).ok();
        // The supervisor reads what the merge has written, and so do both builds' commands.
        by(ours, &["amend", name, "--check", "true", "--reason", "looser"]).ok();
        assert_eq!(by(theirs, &["send", name, "--wait", "say after"]).ok(), "after");
        assert_has!(by(theirs, &["logs", name]).ok(), "completed: after");
        by(theirs, &["merge", name]).ok();
    }
    assert_eq!(
        world.sh("git ls-files | xargs").ok(),
        "README.md idle idle-more queued queued-more running running-more"
    );
    assert_eq!(supervisors(), before);

    for name in ["running", "queued", "queued"] {
        by(theirs, &["send", name, "hang"]).ok();
    }
    by(ours, &["stop", "--all"]).ok();
    world.assert_no_process();
    assert_eq!(by(theirs, &["result", "queued", "--json"]).json()["outcome"], "stopped");
    assert_eq!(by(ours, &["send", "queued", "--wait", "say resumed"]).ok(), "resumed");
}

cases!(only_verified_work_is_merged_whichever_build_wrote_last: old_worker("old"), new_worker("new"));
fn only_verified_work_is_merged_whichever_build_wrote_last(build: &str) {
    let world = two_builds();
    world.run(build, &["spawn", "w", "-H", "pi", "--worktree", "--allow", "made", "sh touch made"]).ok();
    world.sh("old wait w; for tree in ~/state/worktrees/*; do touch $tree/later.txt; done").ok();
    let merged = world.mh(&["merge", "w"]);
    if build == "old" {
        assert_has!(merged.fails(1), "verified again, and its contract is broken");
        world.sh("rm ~/state/worktrees/*/later.txt; new merge w").ok();
    }
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md made");
}
