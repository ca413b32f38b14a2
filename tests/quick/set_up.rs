//! Worktrees that can run the project.

use crate::support::*;

#[test]
fn the_set_up_runs_once_in_bash_and_what_it_writes_is_not_the_workers() {
    let world = World::with_stand_in();
    world
        .sh("echo .env | tee .worktreeinclude >.gitignore; git add .; git commit -qm env; echo \
             KEY=hunter2 >.env")
        .ok();
    world.write(
        "terms.toml",
        "setup = 'source .env && echo $KEY >>~/ran && touch generated'\nallow = ['src/**']",
    );
    let check = "source .env && [[ -e generated ]]";
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--worktree",
            "--contract",
            "../terms.toml",
            "--check",
            check,
            "sh mkdir src; touch src/a",
        ])
        .ok();
    assert_eq!(world.ended("w", "completed")["verification"]["changed"], json!(["src/a"]));
    world.mh(&["stop", "w"]).ok();
    world.ask("say again");
    assert_eq!(world.read("ran"), "hunter2\n");
    assert_eq!(world.mh(&["merge", "w", "--json"]).json()["files"], json!(["src/a"]));
    assert_eq!(world.sh("grep -rl hunter2 ~/state/sessions").code, Some(1));
    world.sh("multi-harness close w; multi-harness rm w").ok();
}

#[test]
fn a_set_up_that_fails_is_the_tasks_failure_and_is_tried_again_for_the_next() {
    let world = World::with_stand_in();
    world
        .mh(&["spawn", "w", "-H", "pi", "--worktree", "--setup", "cat ~/needed", "say never"])
        .ok();
    let error = &world.ended("w", "failed")["error"];
    assert_eq!(error["kind"], "launch");
    assert_has!(error["message"], "needed: No such file");
    world.write("needed", "");
    assert_eq!(world.ask("say now"), "now");
    assert_eq!(world.read("stand-in.log"), "say now\n");
    assert_has!(
        world.mh(&["run", "-H", "pi", "--setup", "true", "say hi"]).fails(2),
        "add `--worktree`"
    );
}

#[test]
fn stopping_a_worker_ends_its_set_up() {
    let world = World::with_stand_in();
    world.mh(&["spawn", "w", "-H", "pi", "--worktree", "--setup", "sleep 999", "say never"]).ok();
    world.until_status("w", |status| status["activity"] == "setting up");
    world.mh(&["stop", "w"]).ok();
    world.assert_no_process();
}

#[test]
fn a_worktree_starts_from_a_commit_or_from_another_workers_verified_work() {
    let world = World::with_stand_in();
    world
        .sh("git switch -qc topic; touch on-topic; git add .; git commit -qm topic; git switch -q \
             main")
        .ok();
    world.mh(&["spawn", "a", "-H", "pi", "--from", "topic", "--wait", "sh touch first"]).ok();
    world.sh(&format!("touch '{}/unverified'", world.status("a")["cwd"].as_str().unwrap())).ok();
    world
        .mh(&[
            "spawn",
            "b",
            "-H",
            "pi",
            "--from",
            "a",
            "--allow",
            "second",
            "--wait",
            "sh ls | xargs >second",
        ])
        .ok();
    world.mh(&["merge", "b"]).ok();
    assert_has!(world.read("project/second"), "README.md first on-topic");
    assert_eq!(world.mh(&["merge", "a", "--json"]).exits(0).json()["files"], json!([]));

    assert_has!(
        world.mh(&["run", "-H", "pi", "--from", "nothing", "say hi"]).fails(1),
        "is not a worker, a run or a commit"
    );
    world.mh(&["send", "b", "--wait", "sh touch stray"]).fails(3);
    assert_has!(
        world.mh(&["run", "-H", "pi", "--from", "b", "say hi"]).fails(1),
        "b.2 ended as rejected"
    );
}

#[test]
fn files_in_git_lfs_are_checked_out_and_merged_through_it() {
    let world = World::with_stand_in();
    world
        .sh("git lfs install; git lfs track '*.bin'; seq 1000 >old.bin; git add .; git commit -qm \
             lfs")
        .ok();
    world.mh(&["spawn", "w", "-H", "pi", "--worktree", "--wait", "sh tac old.bin >new.bin"]).ok();
    world.mh(&["merge", "w"]).ok();
    assert_eq!(
        world.sh("head -1 new.bin; git show HEAD:new.bin | head -c 7; git status --porcelain").ok(),
        "1000\nversion"
    );
}

#[test]
fn a_file_over_1_mb_is_refused_at_once() {
    let world = World::with_stand_in();
    for flag in ["--contract", "--schema"] {
        assert_has!(
            world.mh(&["run", "-H", "pi", flag, "/dev/zero", "say hi"]).fails(1),
            "/dev/zero is over 1 MB"
        );
    }
    world.settings(&"# comment\n".repeat(200_000));
    assert_has!(world.mh(&["run", "-H", "pi", "say hi"]).fails(1), "config.toml is over 1 MB");
}
