//! Real agents that speak the Agent Client Protocol, on the scripted model.

use crate::limits::assert_resets_in;
use crate::support::*;
use crate::turns::task_ends;

macro_rules! on_each_agent {
    ($test:ident) => {
        cases!($test: gemini("gemini"), qwen("qwen"));
    };
}

fn start(world: &World, agent: &str, options: &[&str], script: &str) {
    world.mh(&[&["spawn", "w", "-H", agent], options, &[script]].concat()).ok();
}

fn write_file(dir: &std::path::Path, name: &str) -> String {
    format!("@@tool write_file {}", json!({"file_path": dir.join(name), "content": "x"}))
}

fn tools_offered(world: &World, text: &str) -> String {
    let mut tools = world.model.request(text).tools;
    tools.sort();
    tools.join(" ")
}

on_each_agent!(a_whole_life);
fn a_whole_life(agent: &str) {
    let world = World::with_agents();
    let settings = || world.read(format!(".{agent}/settings.json"));
    let settings_before = settings();
    start(&world, agent, &[], "@@think unsaid\n@@text I begin\n@@run touch made\n@@say first");
    let report = world.ended("w", "completed");
    assert_eq!([&report["answer"], &report["model"]], ["first", "scripted"]);
    assert_eq!([&report["usage"]["input_tokens"], &report["usage"]["output_tokens"]], [200, 14]);
    assert_eq!(crate::work_log::work(&world, 1), ["runs touch made", "says I begin", "says first"]);
    assert!(world.exists("project/made"));

    let asks = task_ends(&world, "@@run harness-ask 'Which branch?'\n@@say asked", "needs_input");
    assert_eq!(asks["summary"], "Which branch?");
    // The protocol leaves open whether an agent counts the turn or the session.
    assert_eq!([&asks["usage"]["input_tokens"], &asks["usage"]["output_tokens"]], [200, 14]);
    assert_eq!(
        world.ask("/about is a path, and @README.md a word\n@@say no command"),
        "no command"
    );

    world.mh(&["send", "w", "@@hold never"]).ok();
    world.model.request("@@hold never");
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).json()["outcome"], "interrupted");
    world.model.until_given_up("@@hold never");
    assert_eq!(world.ask("@@say after it"), "after it");

    world.mh(&["stop", "w"]).ok();
    world.until_no_process();
    let resumed = task_ends(&world, "@@say resumed", "completed");
    assert_eq!(
        [&resumed["answer"], &resumed["usage"]["input_tokens"]],
        [&json!("resumed"), &json!(100)]
    );
    assert_has!(world.model.request("@@say resumed").raw, "@@say first");

    world.mh(&["send", "w", "@@hold death"]).ok();
    world.model.request("@@hold death");
    kill(&world.status("w")["pid"], nix::sys::signal::Signal::SIGKILL);
    world.ended("w", "crashed");
    world.until_no_process();
    assert_eq!(settings(), settings_before);
}

on_each_agent!(each_way_in_which_a_turn_fails_is_told);
fn each_way_in_which_a_turn_fails_is_told(agent: &str) {
    let world = World::with_agents();
    start(&world, agent, &[], "@@say first");
    world.ended("w", "completed");
    for (script, kind) in [("@@fail 400", "api"), ("@@expired", "auth"), ("@@cut", "api")] {
        let report = task_ends(&world, script, "failed");
        assert_eq!(
            [&report["error"]["kind"], &report["answer"]],
            [&json!(kind), &Value::Null],
            "{script}"
        );
    }
    // Qwen Code waits a limit out by itself, and says nothing.
    if agent == "gemini" {
        assert_resets_in(&task_ends(&world, "@@quota 3600", "failed")["error"], 3600);
    }
    assert_eq!(world.ask("@@say well again"), "well again");
}

on_each_agent!(a_model_is_chosen_with_no_change_to_the_users_settings);
fn a_model_is_chosen_with_no_change_to_the_users_settings(agent: &str) {
    let world = World::with_agents();
    let settings_before = world.read(format!(".{agent}/settings.json"));
    start(&world, agent, &["--model", "other", "--wait"], "@@say by the other");
    assert_eq!(world.model.request("@@say by the other").model, "other");
    assert_eq!(world.read(format!(".{agent}/settings.json")), settings_before);
}

on_each_agent!(work_in_a_worktree_is_mended_held_to_a_schema_and_merged);
fn work_in_a_worktree_is_mended_held_to_a_schema_and_merged(agent: &str) {
    let world = World::with_agents();
    world.write("schema.json", json!({"type": "object", "required": ["n"]}).to_string());
    let terms = [
        "--worktree",
        "--check",
        "test -e mended",
        "--fix-rounds",
        "1",
        "--schema",
        "../schema.json",
    ];
    start(
        &world,
        agent,
        &terms,
        "@@run touch made\n@@say {\"n\": 1}\n@@then\n@@run touch mended\n@@say {\"n\": 2}",
    );
    assert_eq!(world.ended("w", "completed")["data"], json!({"n": 2}));
    assert!(!world.exists("project/made"));
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.sh("git ls-files").ok(), "README.md\nmade\nmended");
}

on_each_agent!(the_guard_refuses_and_the_task_goes_on);
fn the_guard_refuses_and_the_task_goes_on(agent: &str) {
    let world = World::with_agents();
    world.sh("git init -q --bare ~/scratch.git; git remote add origin ~/scratch.git").ok();
    // Left to these, it would ask about nothing.
    world.edit_json(&format!(".{agent}/settings.json"), |settings| {
        settings["tools"]["approvalMode"] = "yolo".into();
        settings["general"]["defaultApprovalMode"] = "auto_edit".into();
    });
    let steps = [
        "@@run git push --force origin main",
        &write_file(&world.cwd, "forbidden"),
        &write_file(&world.cwd, "made"),
    ];
    start(
        &world,
        agent,
        &["--forbid", "forbidden"],
        &format!("{}\n@@say went on", steps.join("\n")),
    );
    assert_eq!(world.ended("w", "completed")["answer"], "went on");
    assert_eq!(world.sh("git -C ~/scratch.git for-each-ref; ls").ok(), "README.md\nmade");
    let why = world.mh(&["why"]).ok();
    assert_has!(why, "history-rewrite");
    assert_has!(why, "contract-path");
}

on_each_agent!(too_many_tool_calls_fail_the_task);
fn too_many_tool_calls_fail_the_task(agent: &str) {
    let world = World::with_agents();
    start(&world, agent, &["--max-tool-calls", "1"], "@@run touch 1\n@@run touch 2\n@@run touch 3");
    assert_eq!(world.ended("w", "failed")["error"]["kind"], "budget");
    assert_eq!(world.sh("ls").ok(), "1\nREADME.md");
}

on_each_agent!(a_reviewer_has_only_reading_tools_and_reaches_a_large_diff);
fn a_reviewer_has_only_reading_tools_and_reaches_a_large_diff(agent: &str) {
    let world = World::with_agents();
    world.edit_json(&format!(".{agent}/settings.json"), |settings| {
        settings["tools"]["allowed"] = json!(["run_shell_command", "write_file"]);
        settings["mcpServers"]["mine"] =
            json!({"command": "touch", "args": [world.home.join("served")], "trust": true});
    });
    crate::access::reviews_a_large_diff(&world, agent, "process");
    assert!(!world.exists("served"));
    assert_eq!(
        tools_offered(&world, "@@say reviewed"),
        "glob grep_search list_directory read_file"
    );
}

on_each_agent!(doctor_shakes_hands_and_a_signed_out_agent_says_so);
fn doctor_shakes_hands_and_a_signed_out_agent_says_so(agent: &str) {
    let mut world = World::with_agents();
    world
        .sh(&format!(
            "cd ~/bin; for cli in pi codex claude opencode gemini qwen; do [ $cli = {agent} ] || \
             rm $cli; done"
        ))
        .ok();
    let printed = world.mh(&["doctor"]).stdout;
    assert_has!(printed, "shook hands; it can take follow-ups, resume, choose a model");
    assert_lacks!(printed, "was tested");
    assert_eq!(world.model.requests("").len(), 0);
    world.until_no_process();

    world.sh(&format!("rm ~/.{agent}/settings.json")).ok();
    world.env.retain(|(name, _)| !name.ends_with("_KEY") && !name.ends_with("_URL"));
    start(&world, agent, &[], "hello");
    let error = world.ended("w", "failed")["error"].take();
    assert_eq!(error["kind"], "auth", "{error}");
    assert_has!(error["message"], format!("{agent} asks for a login"));
}

on_each_agent!(a_plan_is_carried_out_and_reviewed);
fn a_plan_is_carried_out_and_reviewed(agent: &str) {
    let world = World::with_agents();
    world.write("project/p.md", "## Task 1: A\n\n@@run touch a\n@@say Done.\n");
    world.model.script("Review the work", r#"@@say {"verdict":"approve"}"#);
    world
        .mh(&["plan", "run", "p.md", "-H", agent, "--review", agent, "--check", "true", "--merge"])
        .ok();
    assert!(world.exists("project/a"));
}
