//! What a worker does and uses is reported as it happens, in one form for every harness.

use crate::support::*;
use crate::turns::{backend_for, on_all_routes, task_ends};

/// The directive by which a harness's model writes the file `made`.
fn write_file(world: &World, harness: &str) -> String {
    let path = world.cwd.join("made");
    match harness {
        "pi" => format!("@@tool write {}", json!({"path": path, "content": "x"})),
        "claude" => format!("@@tool Write {}", json!({"file_path": path, "content": "x"})),
        "opencode" => format!("@@tool write {}", json!({"filePath": path, "content": "x"})),
        _ => {
            let patch = json!("*** Begin Patch\n*** Add File: made\n+x\n*** End Patch");
            format!("@@tool exec await tools.apply_patch({patch})")
        }
    }
}

/// Codex gives its patch tool only to a model that it knows, which calls every tool from
/// JavaScript.
fn run(harness: &str, command: &str) -> String {
    match harness {
        "codex" => format!("@@tool exec await tools.exec_command({})", json!({"cmd": command})),
        _ => format!("@@run {command}"),
    }
}

/// Sorted, since words and calls reach the supervisor by different ways.
pub fn work(world: &World, task: u32) -> Vec<String> {
    let printed = world.mh(&["logs", "w", "--json"]).ok();
    let entries = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut work: Vec<_> = entries
        .filter(|entry| entry["task"] == task)
        .filter_map(|entry| {
            Some(format!("{} {}", entry["kind"].as_str()?, entry["text"].as_str()?))
        })
        .collect();
    work.sort();
    work
}

on_all_routes!(work_is_logged_counted_and_limited);
fn work_is_logged_counted_and_limited(harness: &str, route: &str) {
    let world = World::new();
    let model = match harness {
        "claude" => "claude-sonnet-4-6",
        "codex" => crate::background::CODEX_MODEL,
        _ => "local/priced",
    };
    let script = format!(
        "@@think unsaid\n@@text I begin\n{}\n{}\n@@say done",
        run(harness, "true"),
        write_file(&world, harness)
    );
    let options =
        ["--backend", backend_for(&world, route), "--model", model, "--max-tool-calls", "2"];
    world.mh(&[&["spawn", "w", "-H", harness], &options[..], &[&script]].concat()).ok();
    let usage = world.ended("w", "completed")["usage"].take();
    assert_eq!(work(&world, 1), ["edits made", "runs true", "says I begin", "says done"]);
    assert_eq!(
        [&usage["input_tokens"], &usage["output_tokens"], &usage["context_tokens"]],
        [300, 21, 107]
    );
    assert!(usage["context_window"].as_u64() >= Some(200_000), "{usage}");

    let calls = ["touch 1", "touch 2", "touch 3", "touch 4"]
        .map(|command| run(harness, command))
        .join("\n");
    if route != "paste" {
        too_many_calls_fail(&world, &calls);
    }
    if route == "process" {
        answers_are_held_to_a_schema(&world);
    }

    let task = world
        .mh(&["send", "w", &format!("@@text halfway\n{}\n@@hold never", run(harness, "true"))])
        .ok();
    let number = task.strip_prefix("w.").unwrap().parse().unwrap();
    let knows_cost = harness != "codex" && route != "paste";
    let journal = "state/sessions/default/w/journal.jsonl";
    until(|| {
        let line: Value =
            serde_json::from_str(world.read(journal).lines().last().unwrap()).unwrap_or_default();
        let used = &line["state"]["open"][0]["used"];
        let is_counted = used["output_tokens"] == 7 && used["cost_usd"].is_number() == knows_cost;
        let work = work(&world, number);
        if is_counted && work == ["runs true", "says halfway"] {
            Ok(())
        } else {
            Err(format!("{work:?} {line}"))
        }
    });
    world.mh(&["stop", "w"]).ok();
    let usage = world.ended(&task, "stopped")["usage"].take();
    assert_eq!([&usage["input_tokens"], &usage["output_tokens"]], [100, 7]);
    assert_eq!(
        usage["cost_usd"].as_f64().is_some_and(|cost| cost > 0.0 && cost < 0.0006),
        knows_cost,
        "{usage}"
    );

    // After its Esc, the paste route takes no task until Claude is started again.
    if route == "paste" {
        too_many_calls_fail(&world, &calls);
    }
}

fn too_many_calls_fail(world: &World, calls: &str) {
    assert_eq!(task_ends(world, calls, "failed")["error"]["kind"], "budget");
    assert_eq!(
        ["2", "3", "4"].map(|name| world.exists(&format!("project/{name}"))),
        [true, false, false]
    );
}

fn answers_are_held_to_a_schema(world: &World) {
    let schema =
        json!({"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}});
    world.write("project/schema.json", schema.to_string());
    let send = |script: &str| world.mh(&["send", "w", "--schema", "schema.json", script]).ok();

    let mended = send("@@say prose\n@@then\n@@say {\"n\": 3}");
    assert_eq!(world.ended(&mended, "completed")["data"], json!({"n": 3}));

    let before = world.model.requests("").len();
    let misfit = send(&["@@say {\"n\": \"x\"}"; 4].join("\n@@then\n"));
    assert_eq!(world.ended(&misfit, "rejected")["data"], Value::Null);
    assert_eq!(world.model.requests("").len() - before, 3);
}
