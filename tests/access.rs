//! What a worker with less than full access can and cannot do.

use crate::support::*;

cases!(read_only_has_no_shell_and_no_writing_tool: pi("pi"), claude("claude"), opencode("opencode"));
fn read_only_has_no_shell_and_no_writing_tool(harness: &str) {
    let world = World::new();
    world.edit_json(".config/opencode/opencode.json", |config| {
        config["agent"] = json!({"build": {"permission": {"bash": "allow", "edit": "allow"}}})
    });
    assert_eq!(world.mh(&["run", "-H", harness, "--access", "read-only", "@@run touch x"]).ok(), "no such tool");
    let tools: Vec<_> = world.model.request("touch x").tools.iter().map(|tool| tool.to_lowercase()).collect();
    assert!(tools.contains(&"read".into()), "{tools:?}");
    assert!(
        !tools.iter().any(|tool| ["write", "edit", "patch", "task", "agent"]
            .iter()
            .any(|writer| tool.ends_with(writer) && tool != "todowrite")),
        "{tools:?}"
    );
}

#[test]
fn the_sandbox_holds_and_the_shims_work_in_it_on_codex() {
    let world = World::new();
    for (access, may_write_here) in [("read-only", false), ("workspace", true)] {
        let script = format!(
            "@@run touch {access}; touch ~/outside; mkfifo $MULTI_HARNESS_OUTBOX/../x; harness-done sandboxed\n@@say done"
        );
        world.mh(&["spawn", access, "-H", "codex", "--backend", "tmux", "--access", access, &script]).ok();
        assert_eq!(world.ended(access, "completed")["summary"], "sandboxed");
        // Neither the TUI's attaching nor a resume widens it.
        world.until_screen(access, "harness-done");
        world.mh(&["send", access, "--wait", &script]).ok();
        world.mh(&["stop", access]).ok();
        world.mh(&["send", access, "--wait", &script]).ok();
        assert_eq!(world.exists(&format!("project/{access}")), may_write_here);
        assert!(!world.exists("outside") && !world.exists(&format!("state/sessions/default/{access}/x")));
    }
}

#[test]
fn workers_nest_two_deep_each_in_a_session_of_its_own() {
    let world = World::new();
    world.write("third", "@@run multi-harness spawn third -H pi hello\n@@say second");
    world.spawn("pi", "process", "@@run multi-harness spawn second -H pi --wait <~/third\n@@say first");
    world.ended("w", "completed");
    world.model.request("nested only 2 deep");
    assert!(world.status("second")["session"].as_str().unwrap().starts_with("pi-"));
    assert_has!(world.mh(&["why"]).ok(), "ceilings.depth");
}
