//! Several attempts side by side.

use crate::support::*;

#[test]
fn every_harness_works_in_a_worktree_without_a_trust_dialog_and_run_ends_in_a_table() {
    let mut world = World::new();
    world.write("project/.pi/extensions/theirs.js", "export default () => {}");
    world.write(".pi/agent/trust.json", json!({world.cwd.to_str().unwrap(): true}).to_string());
    world
        .sh("mkdir sub; touch sub/keep; git add .; git commit -qm more; echo mine >>README.md")
        .ok();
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
        .take(4)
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
