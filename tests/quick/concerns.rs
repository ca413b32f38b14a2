//! What is said of a worker's diff, and what that holds up.

use crate::support::*;

#[test]
fn a_changed_check_and_a_removed_test_are_named_and_a_new_test_is_not() {
    let world = World::with_stand_in();
    world.sh("echo 'def test_a(): assert a' >test_a.py; git add .; git commit -qm test").ok();
    let check = "sh check.sh && test -f notes.md && test -f test_b.py";
    let task = "sh echo true >check.sh; touch notes.md; echo 'def test_b(): other(1)' >test_b.py; \
                rm test_a.py";
    world.mh(&["spawn", "w", "-H", "pi", "--check", check, task]).ok();
    assert_eq!(
        world.ended("w", "completed")["verification"]["touched_checks"],
        json!(["check.sh", "test_a.py"])
    );
}

#[test]
fn a_secret_holds_up_a_merge_until_it_is_removed_and_reaches_no_commit() {
    let world = World::with_stand_in();
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--worktree",
            "--wait",
            "sh echo TOKEN=hunter2 >.env; touch work",
        ])
        .ok();
    let refused = world.mh(&["merge", "w"]);
    assert!(
        refused.stderr.contains(".env: a new environment file")
            && !refused.stderr.contains("hunter2")
    );
    assert_eq!(world.sh("git log --all --format=%s -- .env work").ok(), "");
    world.mh(&["send", "w", "--wait", "sh rm .env"]).ok();
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.sh("git ls-files .env work").ok().trim(), "work");
}

#[test]
fn a_link_in_an_earlier_commit_holds_up_a_merge_and_force_takes_it() {
    let world = World::with_stand_in();
    let task = "sh ln -s /etc out; git add .; git commit -qm link; git rm -q out; touch work";
    world.mh(&["spawn", "w", "-H", "pi", "--worktree", "--wait", task]).ok();
    let refused = world.mh(&["merge", "w"]);
    assert!(
        refused.stderr.contains("the history of w")
            && refused.stderr.contains("out: a link to /etc")
    );
    assert_eq!(world.sh("git ls-files work").ok(), "");
    world.mh(&["merge", "w", "--force"]).ok();
    assert_eq!(world.sh("git ls-files work").ok().trim(), "work");
}
