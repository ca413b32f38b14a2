//! Each real CLI in the sandbox. What does not depend on the CLI is in `quick/sandbox.rs`.

use crate::support::*;

on_each_route!(a_confined_worker_commits_and_delegates_and_writes_nowhere_else);

fn a_confined_worker_commits_and_delegates_and_writes_nowhere_else(harness: &str, backend: &str) {
    stays_in_its_worktree(World::new(), harness, backend);
}

cases!(a_repository_in_tmp_is_kept_and_the_cli_still_runs: claude("claude"), codex("codex"));

fn a_repository_in_tmp_is_kept_and_the_cli_still_runs(harness: &str) {
    let (mut world, dir) =
        (World::new().with_strict_sandbox(), tempfile::tempdir_in("/tmp").unwrap());
    world.set("TMPDIR", "/tmp");
    world.cwd = dir.path().into();
    world.sh("git clone -q ~/project .").ok();
    world
        .script("bin/work", &format!("touch {}/stray; mktemp && touch made", dir.path().display()));
    world
        .mh(&[
            "run",
            "-H",
            harness,
            "--worktree",
            "--check",
            "test -e made",
            "@@run work\n@@say done",
        ])
        .ok();
    assert!(!dir.path().join("stray").exists());
    world.sh(r#"rm -r "/tmp/mh-$(printf %s ~/state | sha256sum | cut -c1-8)""#).ok();
}

cases!(an_agent_is_confined_too: gemini("gemini"), qwen("qwen"));

fn an_agent_is_confined_too(agent: &str) {
    stays_in_its_worktree(World::with_agents(), agent, "process");
}

fn stays_in_its_worktree(world: World, harness: &str, backend: &str) {
    let world = world.with_strict_sandbox();
    // In a script, which the guard does not see into.
    let work = "touch ~/project/stray ~/stray; touch made; git add made; git commit -qm Made; \
                multi-harness rm none";
    world.script("bin/work", &format!("{work}; harness-done worked"));
    let prompt = "@@run work\n@@run git push --force origin main\n@@say done";
    world.mh(&["spawn", "w", "-H", harness, "--backend", backend, "--worktree", prompt]).ok();
    assert_eq!(world.ended("w", "completed")["summary"], "worked");
    assert!(!world.exists("project/stray") && !world.exists("stray"));
    assert_eq!(world.sh("git log -1 --format=%s --branches=mh").ok(), "Made");
    assert_has!(
        world.model.nth_request(2, "@@run work").results.concat(),
        format!("none in session {harness}-")
    );
    assert_has!(world.mh(&["why"]).ok(), "history-rewrite");
    if backend == "tmux" {
        world.until_screen("w", "git push");
    }
    world.mh(&["stop", "w"]).ok();
    assert_eq!(world.ask("@@say resumed"), "resumed");
}

cases!(
    the_tool_works_in_the_sandbox:
    pi("pi"), claude("claude"), codex("codex"), opencode("opencode")
);

fn the_tool_works_in_the_sandbox(harness: &str) {
    let world = World::new().with_strict_sandbox();
    world.mh(&["install", harness, "--yes"]).ok();
    let spawn = json!({
        "action": "spawn", "name": "inner", "harness": "pi", "task": "@@run touch inner ~/stray",
    });
    let prompt = format!(
        "@@tool multi_harness {spawn}\n@@tool multi_harness {}\n@@say done",
        json!({"action": "wait"})
    );
    world.mh(&["spawn", "w", "-H", harness, "--worktree", "--wait", &prompt]).ok();
    assert_eq!(world.status("inner")["access"], "confined");
    world.sh("test -e ~/state/worktrees/*/inner -a ! -e ~/stray").ok();
}
