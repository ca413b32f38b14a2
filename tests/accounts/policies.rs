//! What the user's, a project's and an administrator's settings do to a worker.

use super::{fails, manage};
use crate::support::*;

const CODEX_REQUIREMENTS: &str = "codex/requirements.toml";

cases!(a_prompt_that_a_hook_blocks_is_a_failure:
    claude_tmux("claude", "tmux"), claude_process("claude", "process"),
    codex_tmux("codex", "tmux"), codex_process("codex", "process"));
fn a_prompt_that_a_hook_blocks_is_a_failure(harness: &str, backend: &str) {
    let world = World::new();
    let command = "! grep -q password || { echo no secrets >&2; exit 2; }";
    let hooks = json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]});
    world.edit_json(".claude/settings.json", |settings| settings["hooks"] = hooks);
    let managed = format!("hooks.UserPromptSubmit = [{{hooks = [{{type = 'command', command = '{command}'}}]}}]");
    if harness == "codex" && !manage(&world, harness, &[(CODEX_REQUIREMENTS, &managed)]) {
        return;
    }
    world.spawn(harness, backend, "my password");
    let error = world.ended("w", "failed")["error"].take();
    assert_eq!(error["kind"], "delivery");
    assert_has!(error["message"], "no secrets");
    assert_eq!(world.ask("@@say harmless"), "harmless");
}

#[test]
fn a_turn_whose_every_edit_is_denied_is_a_failure_on_claude() {
    let world = World::new();
    let rules = json!({"deny": ["Edit(denied)"], "ask": ["Edit(asked)"]});
    world.write("project/.claude/settings.json", json!({"permissions": rules}).to_string());
    let write = |name: &str| format!("@@tool Write {}\n", json!({"file_path": world.cwd.join(name), "content": "x"}));
    for name in ["denied", "asked"] {
        assert_has!(fails(&world, &["-H", "claude"], &write(name), "launch"), "denied every edit");
    }
    world.mh(&["run", "-H", "claude", &(write("denied") + &write("allowed"))]).ok();
}

cases!(the_users_own_agent_is_held_to_read_only: opencode_tmux("tmux"), opencode_process("process"));
fn the_users_own_agent_is_held_to_read_only(backend: &str) {
    let world = World::new();
    world.edit_json(".config/opencode/opencode.json", |config| config["default_agent"] = "mine".into());
    let agent = "---\nmode: primary\npermission:\n  bash: allow\n  '*': allow\n  webfetch: deny\n---\nMy own agent.\n";
    world.write(".config/opencode/agents/mine.md", agent);
    world
        .mh(&["spawn", "w", "-H", "opencode", "--backend", backend, "--access", "read-only", "--wait", "@@say hi"])
        .ok();
    let request = world.model.request("@@say hi");
    assert_has!(request.raw, "My own agent.");
    let offered =
        ["read", "bash", "edit", "write", "task", "webfetch"].map(|tool| request.tools.contains(&tool.into()));
    assert_eq!(offered, [true, false, false, false, false, false], "{:?}", request.tools);
}
