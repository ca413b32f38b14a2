//! What a worker with less than full access can and cannot do.

use crate::support::*;
use crate::turns::{backend_for, on_all_routes};

cases!(
    read_only_has_no_shell_and_no_writing_tool:
    pi("pi"), claude("claude"), opencode("opencode")
);
fn read_only_has_no_shell_and_no_writing_tool(harness: &str) {
    let world = World::new();
    world.edit_json(".config/opencode/opencode.json", |config| {
        config["agent"] = json!({"build": {"permission": {"bash": "allow", "edit": "allow"}}})
    });
    assert_eq!(
        world.mh(&["run", "-H", harness, "--access", "read-only", "@@run touch x"]).ok(),
        "no such tool"
    );
    let tools: Vec<_> =
        world.model.request("touch x").tools.iter().map(|tool| tool.to_lowercase()).collect();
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
            "@@run touch {access}; touch ~/outside; mkfifo $MULTI_HARNESS_OUTBOX/../x; \
             harness-done sandboxed\n@@say done"
        );
        world
            .mh(&["spawn", access, "-H", "codex", "--backend", "tmux", "--access", access, &script])
            .ok();
        assert_eq!(world.ended(access, "completed")["summary"], "sandboxed");
        // Neither the TUI's attaching nor a resume widens it.
        world.until_screen(access, "harness-done");
        world.mh(&["send", access, "--wait", &script]).ok();
        world.mh(&["stop", access]).ok();
        world.mh(&["send", access, "--wait", &script]).ok();
        assert_eq!(world.exists(&format!("project/{access}")), may_write_here);
        assert!(
            !world.exists("outside")
                && !world.exists(&format!("state/sessions/default/{access}/x"))
        );
    }
}

#[test]
fn workers_nest_two_deep_each_in_a_session_of_its_own() {
    let world = World::new();
    world.write("third", "@@run multi-harness spawn third -H pi hello\n@@say second");
    world.spawn(
        "pi",
        "process",
        "@@run multi-harness spawn second -H pi --wait <~/third\n@@say first",
    );
    world.ended("w", "completed");
    world.model.request("nested only 2 deep");
    assert!(world.status("second")["session"].as_str().unwrap().starts_with("pi-"));
    assert_has!(world.mh(&["why"]).ok(), "ceilings.depth");
}

on_all_routes!(a_reviewer_reads_a_large_diff_and_its_authors_files);
fn a_reviewer_reads_a_large_diff_and_its_authors_files(harness: &str, route: &str) {
    reviews_a_large_diff(&World::new(), harness, route);
}

/// Both lie in the state directory, outside the reviewer's own.
pub fn reviews_a_large_diff(world: &World, harness: &str, route: &str) {
    let pi = std::fs::read_link(world.home.join("bin/pi")).unwrap();
    world.use_stand_in();
    let work = "sh seq -f 'line %g' 9000 >big; echo by-the-$((1 + 1))nd-hand >note";
    world.mh(&["spawn", "author", "-H", "pi", "--worktree", "--wait", work]).ok();
    world
        .run("ln", &["-sf", pi.to_str().unwrap(), world.home.join("bin/pi").to_str().unwrap()])
        .ok();

    let patch = world.home.join("state/sessions/default/w/diff.patch").display().to_string();
    let note = world.sh("ls ~/state/worktrees/*/note").ok();
    let read = |path: &str| match harness {
        "pi" => format!("@@tool read {}", json!({"path": path})),
        "codex" => format!("@@run head {path}"),
        "claude" => format!("@@tool Read {}", json!({"file_path": path, "limit": 50})),
        "opencode" => format!("@@tool read {}", json!({"filePath": path})),
        _ => format!("@@tool read_file {}", json!({"file_path": path})),
    };
    let script = format!("{}\n{}\n@@say reviewed", read(&patch), read(&note));
    let options =
        ["--backend", backend_for(world, route), "--access", "read-only", "--diff-of", "author"];
    world.mh(&[&["spawn", "w", "-H", harness], &options[..], &[&script]].concat()).ok();
    assert_eq!(world.ended("w", "completed")["answer"], "reviewed");
    let request = world.model.nth_request(3, "@@say reviewed");
    assert_has!(request.prompts.concat(), format!("and is in {patch}"));
    assert_has!(request.results[0], "+line 3");
    assert_has!(request.results[1], "by-the-2nd-hand");
}
