//! The user's own hooks run beside ours, and where ours are off there is a fallback or a clear
//! failure.

use crate::support::*;

const BLOCKS_ONCE: &str = r#"[ -e ~/blocked ] || { touch ~/blocked; echo '{"decision": "block", "reason": "not yet"}'; }"#;

fn add_stop_hook(world: &World) {
    let hook = json!({"Stop": [{"hooks": [{"type": "command", "command": BLOCKS_ONCE}]}]});
    world.edit_json(".claude/settings.json", |settings| settings["hooks"] = hook);
}

cases!(
    another_stop_hook_settles_nothing_early:
    claude_tmux("claude", "tmux"), claude_process("claude", "process"), pi_process("pi", "process"),
    codex_process("codex", "process")
);
fn another_stop_hook_settles_nothing_early(harness: &str, backend: &str) {
    let world = World::new();
    add_stop_hook(&world);
    world.write(
        ".codex/hooks.json",
        json!({
            "hooks": {
                "Stop": [{"hooks": [{"type": "command", "command": BLOCKS_ONCE, "timeout": 9}]}],
            },
        })
        .to_string(),
    );
    let hashed = json!({
        "event_name": "stop",
        "hooks": [{"async": false, "command": BLOCKS_ONCE, "timeout": 9, "type": "command"}],
    });
    world.write("hashed", hashed.to_string());
    world.sh(r#"printf '[hooks.state."%s:stop:0:0"]\ntrusted_hash = "sha256:%.64s"\n' ~/.codex/hooks.json "$(sha256sum ~/hashed)" >>~/.codex/config.toml"#).ok();
    let extension = "let n = 0; export default (pi) => pi.on('agent_end', () => { if (!n++) \
                     pi.sendUserMessage('not yet', {deliverAs: 'followUp'}) })";
    world.write(".pi/agent/extensions/again.js", extension);

    world.spawn(harness, backend, "@@say too early\n@@then\n@@say the end");
    assert_eq!(world.ended("w", "completed")["answer"], "the end");
}

#[test]
fn the_users_plugins_and_config_content_are_kept_on_opencode() {
    let mut world = World::new();
    world.write(
        "theirs.mjs",
        "export default { id: 't', server: async () => ({ 'shell.env': async (_, { env }) => { \
         env.THEIRS = 'ran' } }) }",
    );
    let content = format!(
        "{{ // theirs\n \"plugin\": [\"{}/theirs.mjs\",], \"permission\": {{\"bash\": \"ask\"}} }}",
        world.home.display()
    );
    world.set("OPENCODE_CONFIG_CONTENT", &content);
    world.spawn(
        "opencode",
        "process",
        "@@run echo \"$THEIRS $OPENCODE_CONFIG_CONTENT.\"\n@@say done",
    );
    world.ended("w", "completed");
    world.model.request(&format!("ran {content}."));

    world.set("OPENCODE_PURE", "1");
    assert_has!(world.mh(&["run", "-H", "opencode", "hello"]).fails(1), "OPENCODE_PURE");
}

#[test]
fn without_the_mod_text_is_pasted_only_while_idle_and_untouched_on_claude() {
    let world = World::new();
    add_stop_hook(&world);
    world.mh(&["install", "pi"]).fails(1);
    world.write("state/current/plugins/claude/mod/hooks/hooks.json", "{\"hooks\": {}}");

    world.spawn("claude", "tmux", "!ls \x1b[201~\n@@say too early\n@@then\n@@say pasted");
    assert_eq!(world.ended("w", "completed")["answer"], "pasted");
    assert_has!(world.read("state/sessions/default/w/supervisor.log"), "paste route");
    assert_has!(world.mh(&["send", "w", "--wait", "@@fail 400"]).fails(3), "scripted failure");

    let pane = world.pane_of("w");
    pane.draft("@@say theirs");
    world.until_file("state/sessions/default/w/supervisor.log", "paused");
    world.mh(&["send", "w", "@@hold never\n@@say ours"]).ok();
    assert_has!(world.needs("w", "paused"), "draft");
    pane.press("Enter");
    assert_lacks!(world.model.request("@@hold never").prompts.concat(), "theirs");
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).json()["outcome"], "interrupted");
}
