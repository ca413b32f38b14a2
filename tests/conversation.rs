//! A worker's whole life, on all 12 pairs of harness and backend.

use crate::support::*;

cases!(
    a_whole_life:
    pi_tmux("pi", "tmux"), pi_zellij("pi", "zellij"), pi_process("pi", "process"),
    codex_tmux("codex", "tmux"), codex_zellij("codex", "zellij"), codex_process("codex", "process"),
    claude_tmux("claude", "tmux"), claude_zellij("claude", "zellij"),
    claude_process("claude", "process"), opencode_tmux("opencode", "tmux"),
    opencode_zellij("opencode", "zellij"), opencode_process("opencode", "process")
);

const CONFIG: [&str; 4] = [
    ".claude/settings.json",
    ".config/opencode/opencode.json",
    ".pi/agent/models.json",
    ".codex/config.toml",
];

/// Codex's TUI keeps notes of its own in its config.
pub fn config(world: &World) -> [String; 4] {
    CONFIG.map(|path| world.read(path).split("\n[tui").next().unwrap().trim_end().into())
}

fn a_whole_life(harness: &str, backend: &str) {
    let mut world = World::new();
    match backend {
        "tmux" => drop(world.enter_tmux((200, 50))),
        "zellij" => world.enter_zellij(),
        _ => {}
    }
    let config_before = config(&world);
    let own_processes = world.processes();
    world.set("CLAUDECODE", "the parent's");
    world.set("FROM_CALLER", "yes");

    world.spawn(
        harness,
        "auto",
        "@@run echo \"seen $FROM_CALLER ${CLAUDECODE#1}.\"; studio-done all well\n@@say first",
    );
    let first = world.ended("w", "completed");
    assert_has!(world.model.request("seen yes .").raw, "harness-ask");
    assert_eq!(
        [&first["answer"], &first["summary"], &first["harness"]],
        ["first", "all well", harness]
    );
    assert_eq!([&first["usage"]["input_tokens"], &first["usage"]["output_tokens"]], [200, 14]);
    assert_eq!(first["usage"]["cost_usd"].is_null(), harness != "claude");
    assert_eq!(first["model"], world.model.request("studio-done").model);
    let status = world.status("w");
    assert_eq!([&status["backend"], &status["state"]], [backend, "idle"]);

    text_arrives_byte_for_byte(&world, harness, backend);

    let failed = world.mh(&["send", "w", "--wait", "--json", "@@fail 400"]).exits(3).json();
    assert_eq!([&failed["outcome"], &failed["error"]["kind"]], ["failed", "api"]);
    assert_has!(failed["error"]["message"], "scripted failure");
    let recovered = world.mh(&["send", "w", "--wait", "--json", "@@say recovered"]).exits(0).json();
    assert_eq!(
        [&recovered["answer"], &recovered["summary"], &recovered["usage"]["input_tokens"]],
        [&json!("recovered"), &Value::Null, &json!(100)]
    );
    if backend != "process" {
        world.until_screen("w", "recovered");
    }

    let busy = world
        .mh(&[
            "send",
            "w",
            "@@run setsid -f sleep 4321 >/dev/null 2>&1; echo left\" \"behind\n@@hold never",
        ])
        .ok();
    let queued = world.mh(&["send", "w", "@@say never sent"]).ok();
    world.model.request("left behind");
    assert_has!(world.mh(&["close", "w"]).fails(1), "still has work");
    world.mh(&["stop", "w"]).ok();
    assert_eq!(world.processes().len(), own_processes.len(), "{:#?}", world.processes());
    world.ended(&busy, "stopped");
    world.ended(&queued, "stopped");

    assert_eq!(world.ask("@@say resumed"), "resumed");
    assert_has!(world.model.request("@@say resumed").raw, "@@say recovered");
    assert!(world.model.requests("never sent").is_empty());
    world.mh(&["close", "w"]).ok();
    assert_eq!(world.processes().len(), own_processes.len(), "{:#?}", world.processes());
    assert_eq!(world.status("w")["state"], "closed");

    let artifacts = first["artifacts"].as_str().unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&world.read(format!("{artifacts}/result.json"))).unwrap(),
        first
    );
    assert_has!(world.read(format!("{artifacts}/prompt.txt")), "studio-done");
    assert_has!(world.read(format!("{artifacts}/events.jsonl")), "first");
    assert_eq!(world.exists(&format!("{artifacts}/screen.txt")), backend != "process");
    assert_eq!(config(&world), config_before);
    assert_eq!(world.sh("grep -rlI s3cr3t-value ~/state || true").ok(), "");
}

fn text_arrives_byte_for_byte(world: &World, harness: &str, backend: &str) {
    let long = "naïve 漢字 🙂 \u{200b}\u{2028}".repeat(8000);
    for (number, start) in ["/clear", "!ls", "@README.md", "-x"].into_iter().enumerate() {
        let bulk = if number == 3 { long.as_str() } else { "" };
        let text = format!(
            "{start} \"quoted\" 'too' $HOME `x`\r\n\ttab\n@@say exact {number}\n{bulk} \\ "
        );
        assert_eq!(
            world.mh_reading(&["send", "w", "--wait"], &text).ok(),
            format!("exact {number}")
        );
        let request = world.model.request(&format!("exact {number}"));
        // No route into Claude's TUI takes a leading slash.
        let sent = if (harness, start) == ("claude", "/clear") && backend != "process" {
            format!("Task:\n{text}")
        } else {
            text
        };
        assert!(request.prompts.contains(&sent), "{start}: {:.300?}", request.prompts.last());
        assert_has!(request.raw, "@@say first");
    }
}

on_each_harness!(a_headless_worker_parks_and_resumes_with_its_model_and_effort);
fn a_headless_worker_parks_and_resumes_with_its_model_and_effort(harness: &str) {
    let mut world = World::new();
    world.settings("park_after = '50ms'");
    world.cwd = world.home.join("a dir #(touch HIT); 'x'");
    std::fs::create_dir(&world.cwd).unwrap();
    let (model, named) = match harness {
        "claude" => ("claude-sonnet-4-6", "claude-sonnet-4-6"),
        "codex" => ("other", "other"),
        _ => ("local/other", "other"),
    };
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            harness,
            "--model",
            model,
            "--effort",
            "high",
            "--wait",
            "@@say one",
        ])
        .ok();
    world.until_no_process();
    assert_eq!(world.status("w")["state"], "parked");

    let second = world
        .mh(&["send", "w", "--wait", "--json", "@@run echo \"in $PWD.\"\n@@say two"])
        .exits(0)
        .json();
    assert_eq!([&second["model"], &second["usage"]["input_tokens"]], [&json!(named), &json!(200)]);
    let request = world.model.request(&format!("in {}.", world.cwd.display()));
    assert_eq!(request.model, named);
    assert_has!(request.raw, "@@say one");
    assert_has!(request.raw, "effort\":\"high\"");
}

#[test]
fn run_puts_answers_side_by_side_and_closes_its_workers() {
    let world = World::new();
    let printed = world.mh(&["run", "-H", "codex,pi", "@@say sound"]).ok();
    let lines: Vec<_> = printed.lines().map(|line| line.rsplit(".1 ").next().unwrap()).collect();
    assert_eq!(lines, ["(codex): completed", "sound", "", "(pi): completed", "sound"]);
    world.assert_no_process();
    assert_eq!(world.mh(&["status"]).ok().matches("closed").count(), 2);
}
