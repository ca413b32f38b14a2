//! Several attempts side by side, and taking one without losing anything.

use crate::support::*;

#[test]
fn every_harness_works_in_a_worktree_without_a_trust_dialog_and_run_ends_in_a_table() {
    let mut world = World::new();
    world.write("project/.pi/extensions/theirs.js", "export default () => {}");
    world.write(".pi/agent/trust.json", json!({world.cwd.to_str().unwrap(): true}).to_string());
    world.sh("mkdir sub; touch sub/keep; git add .; git commit -qm more; echo mine >>README.md").ok();
    world.cwd.push("sub");
    let run = [
        "run",
        "-H",
        "claude,codex,pi,opencode",
        "--backend",
        "tmux",
        "--worktree",
        "--check",
        "test -e made",
        "@@run seq 3 >made\n@@say done",
    ];
    let said = world.mh(&run).exits(0).stderr;
    assert_has!(said, "without your uncommitted changes to README.md");
    assert_lacks!(said, "blocked");
    let rows: Vec<Vec<_>> = said
        .lines()
        .skip_while(|line| !line.starts_with("HARNESS"))
        .skip(1)
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(rows.len(), 4);
    assert_eq!(
        [&rows[1][..6], &rows[1][7..11]].concat(),
        ["codex", "completed", "1/1", "1", "+3", "-0", "214", "unknown", "multi-harness", "merge"]
    );
    assert!(!world.exists("project/sub/made"));

    world.mh(&["merge", rows[1][11]]).ok();
    assert_eq!(world.read("project/sub/made"), "1\n2\n3\n");
    assert_eq!(world.sh("git status --porcelain").ok(), " M README.md");
}

/// Starts `w` in a worktree, and makes a change there as if it had.
fn attempt(world: &World, change: &str) {
    world.mh(&["spawn", "w", "-H", "pi", "--worktree", "--forbid", "secret", "--wait", "say up"]).ok();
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
    assert_has!(world.mh(&["merge", "w", "--force"]).fails(1), "your uncommitted changes to README.md");
    world.sh("git commit -qam mine").ok();
    let repository = || world.sh("git rev-parse HEAD; git status --porcelain; cat README.md").ok();
    let before = repository();
    assert_has!(world.mh(&["merge", "w", "--force"]).fails(1), "conflict in README.md");
    assert_eq!(repository(), before);

    world
        .sh("git reset -q --hard HEAD~; git checkout -q --detach; touch other; git add other; git commit -qm other")
        .ok();
    assert_eq!(world.mh(&["merge", "w", "--force", "--json"]).exits(0).json()["files"], json!(["README.md", "secret"]));
    world.mh(&["close", "w"]).ok();
    world.mh(&["rm", "w"]).ok();
    assert_eq!(world.sh("git branch --list 'mh/*'; ls ~/state/worktrees; git worktree list | wc -l").ok(), "1");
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
        assert_eq!(world.mh(&["prune", "--older-than", "0s", "--json"]).json()["removed"], json!([]));
        world.mh(&["rm", "w", "--force"]).ok();
        assert_eq!(world.sh("git branch --list 'mh/*'; ls ~/state/worktrees").ok(), "");
    }
}
