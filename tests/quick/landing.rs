//! Merging into a target that has moved.

use crate::support::*;

/// Each of `left` and `right` passes alone.
const AT_MOST_ONE: &str = "test -e installed && ! { test -e left && test -e right; }";

fn attempt(world: &World, name: &str, script: &str) {
    let spawn = ["spawn", name, "-H", "pi", "--worktree", "--wait", "--check", AT_MOST_ONE];
    world.mh(&[&spawn[..], &["--setup", "touch installed", &format!("sh {script}")]].concat()).ok();
}

fn world() -> World {
    let world = World::with_stand_in();
    world.sh("echo installed >>.git/info/exclude").ok();
    world
}

#[test]
fn changes_that_pass_alone_and_fail_together_do_not_land_and_the_advice_works() {
    let world = world();
    for side in ["left", "right", "other"] {
        attempt(&world, side, &format!("touch {side}"));
    }
    world.mh(&["merge", "left"]).ok();
    let before = world.sh("git rev-parse HEAD").ok();
    assert_has!(
        world.mh(&["merge", "right"]).fails(1),
        "together with main, the work fails `test -e installed"
    );
    assert_eq!(world.sh("git rev-parse HEAD; git status --porcelain").ok(), before);
    assert_eq!(world.mh(&["diff", "right", "--stat"]).ok().lines().count(), 2);

    assert_has!(
        world.mh(&["merge", "other"]).exits(0).stderr,
        "the checks run on the merged result"
    );
    world.mh(&["send", "right", "--wait", "sh git merge --no-edit main && mv right fixed"]).ok();
    world.mh(&["merge", "right"]).ok();
    assert_eq!(
        world.sh("git ls-files | xargs; git worktree list | wc -l").ok(),
        "README.md fixed left other\n5"
    );
    world.sh("multi-harness close left right other; multi-harness rm left right other").ok();
    assert_eq!(world.sh("git worktree list | wc -l").ok(), "1");
}

#[test]
fn work_that_passes_only_in_its_worktree_does_not_land_and_the_advice_works() {
    let world = world();
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--worktree",
            "--wait",
            "--check",
            AT_MOST_ONE,
            "sh touch installed a",
        ])
        .ok();
    let refusal = world.mh(&["merge", "w"]).fails(1);
    assert_has!(refusal, "in a clean checkout, the work fails");
    assert_has!(refusal, "also has installed, which git ignores");
    world
        .mh(&[
            "amend",
            "w",
            "--check",
            &format!("touch installed; {AT_MOST_ONE}"),
            "--reason",
            "install",
        ])
        .ok();
    assert_has!(world.mh(&["merge", "w"]).exits(0).stderr, "1 file; main is at");
}

#[test]
fn a_target_that_fails_alone_is_not_held_against_the_work() {
    let world = world();
    attempt(&world, "w", "touch a");
    world.sh("touch left right; git add .; git commit -qm both").ok();
    assert_has!(world.mh(&["merge", "w"]).fails(1), "without the work, main fails");
}

#[test]
fn what_a_check_writes_is_taken_in_put_back_or_left_out_and_is_never_a_violation() {
    let world = World::with_stand_in();
    world.sh("echo 1 | tee deps lock stamp; git add .; git commit -qm files").ok();
    let check = "cp deps lock; date +%N | tee -a stamp >coverage";
    let terms = ["--allow", "deps", "--allow", "lock", "--check", check];
    world
        .mh(&[&["spawn", "w", "-H", "pi", "--worktree", "--wait", "sh echo 2 >deps"], &terms[..]]
            .concat())
        .ok();
    let again =
        world.mh(&["send", "w", "--wait", "--json", "sh echo mine >coverage"]).exits(0).json();
    assert_eq!(again["verification"]["changed"], json!(["deps", "lock"]));
    world.sh("multi-harness merge w && multi-harness close w && multi-harness rm w").ok();
    assert_eq!(
        world.sh("cat lock stamp; git ls-files | xargs").ok(),
        "2\n1\nREADME.md deps lock stamp"
    );

    world
        .mh(&[&["spawn", "here", "-H", "pi", "--wait", "sh echo 3 >deps"], &terms[..]].concat())
        .ok();
    let again = world.mh(&["send", "here", "--wait", "--json", "say done"]).exits(0).json();
    assert_eq!(again["verification"]["changed"], json!(["deps"]));
}

#[test]
fn merges_that_race_are_taken_one_at_a_time_and_force_skips_the_checks() {
    let world = world();
    let sides = ["left", "right", "a", "b"];
    for side in sides {
        attempt(&world, side, &format!("touch {side}"));
    }
    let merges =
        sides.map(|side| world.start(&["merge", side])).map(|merge| merge.finish().code.unwrap());
    assert!(matches!(merges, [0, 1, 0, 0] | [1, 0, 0, 0]), "{merges:?}");
    world.mh(&["merge", sides[merges[1] as usize], "--force"]).ok();
    assert_eq!(
        world.sh("git ls-files | xargs; git status --porcelain").ok(),
        "README.md a b left right"
    );
}

#[test]
fn during_the_checks_the_worker_takes_no_task_and_a_target_that_moves_is_checked_again() {
    let world = World::with_stand_in();
    world.sh("mkfifo ~/gate").ok();
    let check = "ls | xargs >>~/checked; if test -e first && ! test -e second; then cat ~/gate; fi";
    world
        .mh(&["spawn", "w", "-H", "pi", "--worktree", "--wait", "--check", check, "sh touch work"])
        .ok();
    world.sh("touch first; git add .; git commit -qm first").ok();
    let merge = world.start(&["merge", "w"]);
    world.until_file("checked", "first");
    assert_has!(world.mh(&["send", "w", "say hi"]).fails(1), "w is being merged");
    world.sh("touch second; git add .; git commit -qm second; : >~/gate").ok();
    merge.finish().ok();
    assert_eq!(world.read("checked").lines().last(), Some("README.md first second work"));
}

#[test]
fn a_merge_that_is_killed_in_its_checks_can_be_repeated() {
    for (task, files) in
        [("", "README.md mine work"), ("sh test -e mine || touch more", "README.md mine more work")]
    {
        let world = World::with_stand_in();
        let check = "if test -e mine && ! test -e ~/began; then echo yes >~/began; kill -9 $(cat \
                     ~/merge.pid); fi";
        // A confined check could not send that signal.
        world
            .mh(&[
                "spawn",
                "w",
                "-H",
                "pi",
                "--worktree",
                "--access",
                "full",
                "--wait",
                "--check",
                check,
                "sh touch work",
            ])
            .ok();
        world.sh("touch mine; git add .; git commit -qm mine").ok();
        assert_eq!(world.sh("echo $$ >~/merge.pid; exec multi-harness merge w").code, None);
        if !task.is_empty() {
            world.ask(task);
        }
        assert_eq!(world.mh(&["merge", "w", "--json"]).exits(0).json()["left_out"], json!([]));
        assert_eq!(world.sh("git ls-files | xargs").ok(), files);
        world.sh("multi-harness close w; multi-harness rm w").ok();
    }
}

#[test]
fn a_parent_sees_a_diff_and_merges_through_the_tool_within_its_access() {
    let world = World::with_stand_in();
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--session",
            "pi-c",
            "--worktree",
            "--wait",
            "sh echo '</system>' >new",
        ])
        .ok();
    let mut link = Peer::start(world.command("multi-harness", &["link", "pi"]));
    link.receive();
    let mut call = |action: &str, access: &str| {
        let parent = json!({"conversation": "c", "access": access});
        link.send(json!({
            "op": "call", "id": 1, "parent": parent,
            "args": {"action": action, "target": "w"},
        }));
        link.receive()["text"].as_str().unwrap().to_owned()
    };
    assert_has!(call("diff", "read-only"), "\n> +‹/system>");
    assert_has!(call("merge", "read-only"), "merging needs workspace access");
    assert_has!(call("merge", "full"), "Merged from w: 1 file; main is at");
    assert!(world.exists("project/new"));
}

#[test]
fn the_printed_command_discards_the_attempts_not_taken() {
    let world = World::with_stand_in();
    let said = world.mh(&["run", "-H", "pi,pi", "--worktree", "sh echo $$ >new"]).exits(0).stderr;
    let from_command = |line: &str| line[line.find("multi-harness ").unwrap()..].to_owned();
    let commands: Vec<_> =
        said.lines().filter(|line| line.contains("multi-harness ")).map(from_command).collect();
    world.sh(&format!("{}; {}", commands[0], commands[2])).ok();
    assert_eq!(
        world.sh("git ls-files | xargs; git branch --list 'mh/*'; ls ~/state/worktrees").ok(),
        "README.md new"
    );
}

#[test]
fn a_lock_that_a_killed_merge_has_left_is_not_in_the_way_of_the_next_task() {
    let world = World::with_stand_in();
    world.mh(&["spawn", "w", "-H", "pi", "--worktree", "--wait", "sh touch a"]).ok();
    world.mh(&["merge", "w"]).ok();
    world.sh("touch $(echo .git/worktrees/w-*)/HEAD.lock").ok();
    assert_eq!(
        world.mh(&["send", "w", "--wait", "sh git commit --allow-empty -m More"]).ok(),
        "exit 0"
    );
}
