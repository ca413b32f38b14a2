//! Where the state directory is makes no difference.

use crate::support::*;

on_each_harness!(a_very_long_state_path_with_odd_characters_works);
fn a_very_long_state_path_with_odd_characters_works(harness: &str) {
    let mut world = World::new();
    world.set(
        "MULTI_HARNESS_HOME",
        &format!("{}/it's #S {}/state;", world.home.display(), "long".repeat(50)),
    );
    world.spawn(harness, "tmux", "@@run harness-done found\n@@say far");
    assert_eq!(world.ended("w", "completed")["summary"], "found");
    world.mh(&["close", "w"]).ok();
}
