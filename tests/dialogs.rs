//! A dialog is reported with its text and left to a person. Then the task goes on, and its prompt
//! is sent once.

use crate::support::*;

#[track_caller]
fn goes_on_once_answered(world: &World, text: &str, keys: &[&str]) {
    assert_has!(world.needs("w", "blocked"), text);
    assert_eq!(world.status("w")["state"], "blocked");
    world.mh(&[&["keys", "w"], keys].concat()).ok();
    assert_eq!(world.ended("w", "completed")["answer"], "through");
    assert_eq!(
        world.model.requests("@@say through").last().unwrap().raw.matches("@@say through").count(),
        1
    );
}

#[test]
fn trust_on_claude() {
    let mut world = World::new();
    world.cwd = world.home.join("tmp");
    world.spawn("claude", "tmux", "@@say through");
    goes_on_once_answered(&world, "Trust this folder", &["Down", "Enter"]);
}

#[test]
fn a_plan_says_how_to_trust_a_repository_once_and_where_its_dialog_is_on_claude() {
    let world = World::new();
    world.write("project/p.md", "- [ ] a");
    world.edit_json(".claude.json", |state| state["projects"] = json!({}));
    let options = ["-H", "claude", "--backend", "tmux", "--review", "none", "--detach"];
    let started = world.mh(&[&["plan", "run", "p.md"], &options[..]].concat()).exits(0);
    assert_has!(started.stderr, "to answer once, start `claude` there yourself");
    assert_has!(world.mh(&["wait", "p"]).fails(4), "`multi-harness attach p-1` opens");
}

#[test]
fn trust_on_pi() {
    let world = World::new();
    world.write("project/.pi/extensions/theirs.js", "export default () => {}");
    world.spawn("pi", "tmux", "@@say through");
    goes_on_once_answered(&world, "Trust project folder?", &["Enter"]);
}

#[test]
fn an_unknown_dialog_before_claude() {
    let world = World::new();
    let claude = std::fs::read_link(world.home.join("bin/claude")).unwrap();
    world.script(
        "bin/claude",
        &format!("echo 'Accept the new terms?'; read -r _; exec {} \"$@\"", claude.display()),
    );
    world.spawn("claude", "tmux", "@@say through");
    goes_on_once_answered(&world, "Accept the new terms?", &["y", "Enter"]);
}

#[test]
fn an_extensions_dialog_on_pi() {
    let world = World::new();
    world.write(
        ".pi/agent/extensions/ask.js",
        "export default (pi) => pi.on('tool_call', async (_, ctx) => void await \
         ctx.ui.confirm('Really run it?', ''))",
    );
    world.spawn("pi", "tmux", "@@run true\n@@say through");
    goes_on_once_answered(&world, "Really run it?", &["Enter"]);
}

cases!(
    a_question:
    claude("claude", "AskUserQuestion"), opencode("opencode", "question"),
    codex("codex", "request_user_input")
);
fn a_question(harness: &str, tool: &str) {
    let world = World::new();
    world.write(
        ".codex/config.toml",
        world.read(".codex/config.toml") + "[features]\ndefault_mode_request_user_input = true\n",
    );
    let mut question = json!({
        "question": "Which colour?", "header": "Colour",
        "options": [{"label": "Red", "description": "r"}, {"label": "Blue", "description": "b"}],
    });
    match harness {
        "claude" => question["multiSelect"] = false.into(),
        "codex" => question["id"] = "colour".into(),
        _ => {}
    }
    world.spawn(
        harness,
        "tmux",
        &format!("@@hold shown\n@@tool {tool} {}\n@@say through", json!({"questions": [question]})),
    );
    world.model.request("@@hold shown");
    world.until_screen("w", "@@say through");
    world.model.open("shown");
    world.until_screen("w", "1. Red");
    goes_on_once_answered(&world, "Which colour?", &["Enter"]);
}

#[test]
fn a_permission_on_claude() {
    let world = World::new();
    world.edit_json(".claude/settings.json", |settings| {
        settings["permissions"] = json!({"ask": ["Bash(touch:*)"]})
    });
    world.spawn("claude", "tmux", "@@run touch asked\n@@say through");
    goes_on_once_answered(&world, "touch asked", &["Enter"]);
    assert!(world.exists("project/asked"));
}

#[test]
fn escape_at_claudes_permission_dialog_is_told_from_an_empty_answer() {
    let world = World::new();
    world.edit_json(".claude/settings.json", |settings| {
        settings["permissions"] = json!({"ask": ["Bash(touch:*)"]})
    });
    world.spawn("claude", "tmux", "@@say-json \"\"\n@@then\n@@say-json \"\"");
    assert_eq!(world.ended("w", "completed")["answer"], Value::Null);
    world.mh(&["send", "w", "@@run touch asked"]).ok();
    assert_has!(world.needs("w", "blocked"), "touch asked");
    world.mh(&["keys", "w", "Escape"]).ok();
    world.ended("w", "interrupted");
}
