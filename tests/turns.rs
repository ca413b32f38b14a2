//! Each way in which a turn can end gives one true outcome.

use crate::support::*;

/// A test for both routes of each harness, and for claude's paste fallback.
macro_rules! on_all_routes {
    ($test:ident) => {
        cases!(
            $test:
            pi_tmux("pi", "tmux"), pi_process("pi", "process"), codex_tmux("codex", "tmux"),
            codex_process("codex", "process"), claude_tmux("claude", "tmux"),
            claude_paste("claude", "paste"), claude_process("claude", "process"),
            opencode_tmux("opencode", "tmux"), opencode_process("opencode", "process")
        );
    };
}
pub(crate) use on_all_routes;

/// Sends `w` a task, which must end in this way.
#[track_caller]
pub fn task_ends(world: &World, prompt: &str, outcome: &str) -> Value {
    let task = world.mh(&["send", "w", prompt]).ok();
    world.ended(&task, outcome)
}

/// The backend for a route. `paste` is claude in a pane where our mod does not load.
pub fn backend_for<'a>(world: &World, route: &'a str) -> &'a str {
    if route != "paste" {
        return route;
    }
    // Any install writes out the plugins, even one that fails.
    world.mh(&["install", "pi"]);
    world.write("state/current/plugins/claude/mod/hooks/hooks.json", "{\"hooks\": {}}");
    "tmux"
}

on_each_route!(errors_queues_steering_and_interrupts);
fn errors_queues_steering_and_interrupts(harness: &str, backend: &str) {
    let world = World::new();
    world.spawn(harness, backend, "@@hold one\n@@say one");
    assert_eq!(
        world.mh(&["send", "w", "@@run harness-ask 'Which branch?'\n@@say two"]).ok(),
        "w.2"
    );
    world.model.request("@@hold one");
    assert_eq!(world.status("w")["queued"], 1);
    world.model.open("one");
    assert_eq!(world.ended("w.1", "completed")["answer"], "one");
    assert_eq!(world.ended("w.2", "needs_input")["summary"], "Which branch?");

    world.mh(&["send", "w", "@@hold steer\n@@run true\n@@say unsteered"]).ok();
    world.model.request("@@hold steer");
    world.until_status("w", |status| !status["elapsed_ms"].is_null());
    world.mh(&["steer", "w", "also mind the tests"]).ok();
    world.model.open("steer");
    world.ended("w.3", "completed");
    assert!(
        !world
            .model
            .requests("")
            .iter()
            .all(|request| !request.raw.contains("also mind the tests"))
    );

    world.mh(&["send", "w", "@@hold never\n@@say interrupted"]).ok();
    world.model.request("@@hold never");
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).exits(0).json()["outcome"], "interrupted");

    world.mh(&["send", "w", "@@flaky\n@@hold retry\n@@say retried"]).ok();
    world.model.nth_request(2, "@@flaky");
    world.until_status("w", |status| status["activity"].to_string().contains("retrying: "));
    world.model.open("retry");
    assert_eq!(world.ended("w", "completed")["answer"], "retried");

    // OpenCode backs off for over a minute from a broken connection, which tells it no time to
    // retry after.
    let broken =
        [("@@cut", "api"), ("@@drop", "api")].into_iter().filter(|_| harness != "opencode");
    for (script, kind) in
        [("@@fail 401", "auth"), ("@@fail 429", "rate_limit"), ("@@fail 500", "api")]
            .into_iter()
            .chain(broken)
    {
        let report = world.mh(&["send", "w", "--wait", "--json", script]).exits(3).json();
        assert_eq!(
            [&report["outcome"], &report["error"]["kind"], &report["answer"]],
            [&json!("failed"), &json!(kind), &Value::Null],
            "{script}: {report}"
        );
    }
    assert_eq!(world.ask("@@say well"), "well");
}

cases!(
    with_its_server_gone_a_task_fails_or_times_out:
    pi("pi", "failed"), claude("claude", "failed"), codex("codex", "timed_out"),
    opencode("opencode", "timed_out")
);
fn with_its_server_gone_a_task_fails_or_times_out(harness: &str, outcome: &str) {
    let world = World::new();
    world.spawn(harness, "process", "@@say warm");
    world.ended("w", "completed");
    world.model.listen(false);
    world
        .mh(&["send", "w", "--max-time", if outcome == "failed" { "1m" } else { "4s" }, "hello"])
        .ok();
    assert_eq!(world.ended("w", outcome)["error"]["kind"] == "api", outcome == "failed");
    world.model.listen(true);
    assert_eq!(world.ask("@@say well"), "well");
}

#[test]
fn a_retry_that_outlasts_the_deadline_times_out_on_opencode() {
    let world = World::new();
    world.spawn("opencode", "process", "@@say warm");
    world.ended("w", "completed");
    world.mh(&["send", "w", "--max-time", "5s", "@@cut"]).ok();
    world.ended("w", "timed_out");
    assert_has!(world.mh(&["logs", "w"]).ok(), "retrying");
    assert_eq!(world.ask("@@say well"), "well");
}

cases!(
    a_sub_agent_settles_nothing:
    claude_tmux("claude", "tmux"), claude_process("claude", "process"),
    opencode_process("opencode", "process"), codex_process("codex", "process")
);
fn a_sub_agent_settles_nothing(harness: &str, backend: &str) {
    let world = World::new();
    let inner = "@@hold inner\n@@say from the sub-agent";
    let script = match harness {
        "claude" => {
            format!("@@tool Agent {}\n@@say the end", json!({"description": "d", "prompt": inner}))
        }
        "codex" => format!(
            "@@tool spawn_agent {}\n@@hold outer\n@@say the end\n@@then\n@@say the end",
            json!({"message": inner})
        ),
        _ => format!(
            "@@tool task {}\n@@say the end",
            json!({"description": "d", "prompt": inner, "subagent_type": "general"})
        ),
    };
    world.spawn(harness, backend, &script);
    world.model.request(inner);
    world.model.open("inner");
    if harness == "codex" {
        world.until_file("state/sessions/default/w/tasks/1/events.jsonl", "turn/completed");
        world.model.open("outer");
    }
    let report = world.ended("w", "completed");
    assert_eq!(report["answer"], "the end");
    assert!(report["usage"]["input_tokens"].as_u64() >= Some(300), "{report}");
}

#[test]
fn a_headless_worker_is_stopped_at_its_deadline() {
    let world = World::new();
    world.mh(&["spawn", "w", "-H", "pi", "--max-time", "1s", "@@hold never"]).ok();
    world.ended("w", "timed_out");
    world.until_no_process();
    assert_has!(world.mh(&["why"]).ok(), "stopped after 1s");
}

#[test]
fn a_tui_stays_open_as_overdue_and_its_late_result_counts() {
    let world = World::new();
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--backend",
            "tmux",
            "--max-time",
            "1s",
            "@@hold late\n@@say late",
        ])
        .ok();
    world.needs("w", "overdue");
    assert_has!(world.mh(&["send", "w", "more"]).fails(1), "overdue");
    world.model.open("late");
    assert_eq!(world.ended("w", "completed")["answer"], "late");
}

#[test]
fn a_budget_holds_headless_claude_for_each_task_alone() {
    let world = World::new();
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "claude",
            "--max-budget-usd",
            "0.0008",
            "@@run true\n@@run true\n@@say dear",
        ])
        .ok();
    assert_eq!(world.ended("w", "failed")["error"]["kind"], "budget");
    assert_eq!(world.ask("@@say cheap"), "cheap");
}

cases!(
    signed_out_is_a_failure_in_its_own_words:
    pi_tmux("pi", "tmux"), pi_process("pi", "process"), codex_tmux("codex", "tmux"),
    claude_process("claude", "process"), claude_tmux("claude", "tmux")
);
fn signed_out_is_a_failure_in_its_own_words(harness: &str, backend: &str) {
    let world = World::new();
    world.sh("rm ~/.pi/agent/* ~/.codex/config.toml").ok();
    world.edit_json(".claude/settings.json", |settings| {
        drop(settings["env"].as_object_mut().unwrap().remove("ANTHROPIC_AUTH_TOKEN"))
    });
    world.spawn(harness, backend, "hello");
    let error = world.ended("w", "failed")["error"].take();
    assert_eq!(error["kind"], "auth", "{error}");
    assert_has!(error["message"], "login");
}

on_each_route!(an_exit_at_start_is_a_failure_in_its_own_words);
fn an_exit_at_start_is_a_failure_in_its_own_words(harness: &str, backend: &str) {
    let world = World::new();
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            harness,
            "--backend",
            backend,
            "--harness-arg",
            "--no-such-flag=1",
            "hello",
        ])
        .ok();
    let error = world.ended("w", "failed")["error"].take();
    assert_eq!(error["kind"], "launch", "{error}");
    assert_has!(
        error["message"],
        if harness == "opencode" { "--hostname" } else { "no-such-flag" }
    );
    world.until_no_process();
}
