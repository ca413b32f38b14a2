//! Roles on the real CLIs.

use crate::support::*;

on_each_harness!(a_role_reaches_the_system_prompt);
fn a_role_reaches_the_system_prompt(harness: &str) {
    let world = World::new();
    world.mh(&["spawn", "w", "-H", harness, "--role", "oracle", "--wait", "hello"]).ok();
    assert_has!(world.model.request("hello").raw, "You are consulted because");
    assert_eq!(world.status("w")["access"], "read-only");
}
