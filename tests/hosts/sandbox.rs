//! The sandbox on a host.

use super::spawn;
use crate::support::*;

#[test]
fn a_worker_and_a_runs_set_up_are_confined_there() {
    let world = World::with_plan(&["touch a ~/stray; true"]);
    let host = world.add_host("box", World::for_plans().with_strict_sandbox());
    host.world.settings("sandbox.writable = ['~/prompts']");
    spawn(&world, &["--worktree"], "sh touch one ~/stray; git add . && git commit -m One");
    assert_eq!(world.ended("w", "completed")["answer"], "exit 0");
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.ask("sh git commit --allow-empty -m Two"), "exit 0");
    world.run_plan(&["--host", "box", "--setup", "touch ~/stray; true", "--merge"]).ok();
    assert!(
        world.exists("project/one") && world.exists("project/a") && !host.world.exists("stray")
    );
}

#[test]
fn a_host_without_landlock_gives_full_access_by_default_and_refuses_confined() {
    let (world, mut old) = (World::with_stand_in(), World::with_stand_in());
    old.set("MULTI_HARNESS_TEST_LANDLOCK_ABI", "0");
    let _host = world.add_host("box", old);
    let run = ["run", "-H", "pi", "--host", "box", "--worktree", "say x"];
    assert_has!(world.mh(&run).exits(0).stderr, "no sandbox: on box, it needs Linux");
    assert_has!(
        world.mh(&[&run[..], &["--access", "confined"]].concat()).exits(1).stderr,
        "no confined access"
    );
}
