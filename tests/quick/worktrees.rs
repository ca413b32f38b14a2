//! Taking a worker's work without losing anything.

use crate::support::*;

/// Starts `w` in a worktree, and makes a change there as if it had.
fn attempt(world: &World, change: &str) {
    world
        .mh(&["spawn", "w", "-H", "pi", "--worktree", "--forbid", "secret", "--wait", "say up"])
        .ok();
    world.sh(&format!("cd '{}'; {change}", world.status("w")["cwd"].as_str().unwrap())).ok();
}

#[test]
fn merge_refuses_whatever_could_lose_or_surprise() {
    let world = World::with_stand_in();
    attempt(&world, "echo theirs >README.md; git commit -qam one; echo x >secret");
    assert_has!(world.mh(&["diff", "w"]).ok(), "-hello\n+theirs");
    assert_has!(world.mh(&["diff", "w", "--stat"]).ok(), "2 files changed");
    world.mh(&["send", "w", "hang"]).ok();
    assert_has!(world.mh(&["merge", "w", "--force"]).fails(1), "still active");
    world.mh(&["interrupt", "w"]).ok();
    world.mh(&["send", "w", "--wait", "say done"]).fails(3);
    assert_has!(world.mh(&["merge", "w"]).fails(1), "ended as rejected");

    world.sh("echo mine >README.md").ok();
    assert_has!(
        world.mh(&["merge", "w", "--force"]).fails(1),
        "your uncommitted changes to README.md"
    );
    world.sh("git commit -qam mine").ok();
    let repository = || world.sh("git rev-parse HEAD; git status --porcelain; cat README.md").ok();
    let before = repository();
    assert_has!(world.mh(&["merge", "w", "--force"]).fails(1), "conflict in README.md");
    assert_eq!(repository(), before);

    world
        .sh("git reset -q --hard HEAD~; git checkout -q --detach; touch other; git add other; git \
             commit -qm other")
        .ok();
    assert_eq!(
        world.mh(&["merge", "w", "--force", "--json"]).exits(0).json()["files"],
        json!(["README.md", "secret"])
    );
    world.mh(&["close", "w"]).ok();
    world.mh(&["rm", "w"]).ok();
    assert_eq!(
        world.sh("git branch --list 'mh/*'; ls ~/state/worktrees; git worktree list | wc -l").ok(),
        "1"
    );
}

#[test]
fn unmerged_work_of_every_kind_needs_force_to_be_removed() {
    let world = World::with_stand_in();
    for change in [
        "touch untracked",
        "echo x >>README.md",
        "git commit -q --allow-empty -m x",
        "git checkout -q --detach; git commit -q --allow-empty -m x",
    ] {
        attempt(&world, change);
        world.mh(&["close", "w"]).ok();
        assert_has!(world.mh(&["rm", "w"]).fails(1), "the worktree of w has");
        assert_eq!(
            world.mh(&["prune", "--older-than", "0s", "--json"]).json()["removed"],
            json!([])
        );
        world.mh(&["rm", "w", "--force"]).ok();
        assert_eq!(world.sh("git branch --list 'mh/*'; ls ~/state/worktrees").ok(), "");
    }
}

fn worktree_of(world: &World) -> String {
    world.status("w")["cwd"].as_str().unwrap().into()
}

#[test]
fn a_spawn_that_fails_late_leaves_a_revived_worker_its_worktree() {
    let world = World::with_stand_in();
    let points = Points::hold(&world, "supervisor.before_claim");
    let spawn = world.start(&["spawn", "w", "-H", "pi", "--worktree", "say never"]);
    let late = points.last();
    world.mh(&["stop", "w"]).ok();
    world.ask("sh echo precious >work");
    drop(late);
    assert_has!(spawn.finish().fails(1), "stopped before it started");
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.read("project/work"), "precious\n");
}

#[test]
fn a_spawn_that_fails_takes_back_its_worktree_unless_someone_has_worked_there() {
    let world = World::with_stand_in();
    let spawn = ["spawn", "w", "-H", "pi", "--worktree", "--backend", "tmux", "say never"];
    world.script("bin/tmux", "exit 1");
    world.mh(&spawn).fails(1);
    assert_eq!(
        world
            .sh("git branch --list 'mh/*'; ls -A ~/state/worktrees; ls -A ~/state/sessions/default")
            .ok(),
        ""
    );

    world.script(
        "bin/tmux",
        "for tree in ~/state/worktrees/*; do echo precious >$tree/work; done; exit 1",
    );
    world.mh(&spawn).fails(1);
    assert_eq!(world.read(format!("{}/work", worktree_of(&world))), "precious\n");
}

#[test]
fn what_changes_after_the_verdict_is_merged_only_by_force() {
    let world = World::with_stand_in();
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--worktree",
            "--allow",
            "src/**",
            "--wait",
            "sh mkdir src; touch src/a",
        ])
        .ok();
    world.write(&format!("{}/later.txt", worktree_of(&world)), "unverified");
    assert_has!(world.mh(&["merge", "w"]).exits(0).stderr, "stay in the worktree: later.txt");
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md src/a");
    assert_has!(world.mh(&["logs", "w"]).ok(), "merged as");
    world.mh(&["close", "w"]).ok();
    assert_has!(world.mh(&["rm", "w"]).fails(1), "uncommitted changes to later.txt");
    assert_eq!(
        world.mh(&["merge", "w", "--force", "--json"]).json()["files"],
        json!(["later.txt"])
    );
}

#[test]
fn a_repository_inside_the_worktree_is_neither_merged_as_a_pointer_nor_removed() {
    let world = World::with_stand_in();
    let task = "sh git init app && cd app && touch main.rs && git add . && git commit -m app && \
                cd .. && git add . && git commit -m pointer";
    world.mh(&["spawn", "w", "-H", "pi", "--worktree", "--wait", task]).ok();
    world.mh(&["close", "w"]).ok();
    assert_has!(world.mh(&["merge", "w"]).fails(1), "app is a git repository of its own");
    world.sh("git merge -q $(git branch --list 'mh/*' --format '%(refname)')").ok();
    assert_has!(world.mh(&["rm", "w"]).fails(1), "commits inside app that exist nowhere else");
    assert_eq!(world.mh(&["prune", "--older-than", "0s", "--json"]).json()["removed"], json!([]));
}

#[test]
fn the_advice_after_a_conflict_works_under_a_contract() {
    let world = World::with_stand_in();
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--worktree",
            "--allow",
            "README.md",
            "--wait",
            "sh echo theirs >README.md",
        ])
        .ok();
    world.sh("echo mine >README.md; touch elsewhere; git add .; git commit -qm mine").ok();
    let refusal = world.mh(&["merge", "w"]).fails(1);
    let advice = refusal.split('`').nth(1).unwrap();
    world
        .mh(&["send", "w", &format!("sh {advice}; echo both >README.md; git commit -am merged")])
        .ok();
    assert_eq!(world.ended("w", "completed")["verification"]["changed"], json!(["README.md"]));
    assert_lacks!(world.mh(&["diff", "w"]).ok(), "elsewhere");
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.read("project/README.md"), "both\n");
}

#[test]
fn no_hook_runs_for_a_parent_with_limited_access() {
    let mut world = World::with_stand_in();
    for hook in ["post-checkout", "post-index-change", "reference-transaction"] {
        world.script(&format!("project/.git/hooks/{hook}"), "touch ~/ran");
    }
    let whole_life = "multi-harness spawn w -H pi --worktree --wait 'say hi'; multi-harness diff \
                      w; multi-harness close w";
    world.set("CODEX_SESSION_ID", "parent");
    world.set("CODEX_SANDBOX", "seatbelt");
    world.sh(whole_life).ok();
    assert_has!(world.mh(&["merge", "w"]).fails(1), "merging needs workspace access");
    world.mh(&["rm", "w"]).ok();
    assert!(!world.exists("ran"));

    world.set("CODEX_SANDBOX", "");
    world.sh(whole_life).ok();
    assert!(world.exists("ran"));
}
