//! What a task sets going is part of that task, or is switched off.

use crate::support::*;
use crate::turns::backend_for;

/// Unlike `scripted`, it is one that Codex knows, and is given a JavaScript tool and the newer kind
/// of sub-agent.
pub const CODEX_MODEL: &str = "gpt-6.3-astra";
const LONG_COMMAND: &str = "sleep 4321";

fn runs_long_command(world: &World) -> bool {
    world.processes().iter().any(|argv| argv == LONG_COMMAND)
}

#[track_caller]
fn until_long_command(world: &World, runs: bool) {
    until(|| {
        if runs_long_command(world) == runs {
            Ok(())
        } else {
            Err(format!("{:#?}", world.processes()))
        }
    });
}

/// The directive by which a harness's model hands `script` to a sub-agent.
fn delegate(harness: &str, script: &str) -> String {
    match harness {
        "claude" => format!("@@tool Agent {}", json!({"description": "d", "prompt": script})),
        "codex" => format!("@@tool spawn_agent {}", json!({"message": script})),
        _ => format!(
            "@@tool task {}",
            json!({"description": "d", "prompt": script, "subagent_type": "general"})
        ),
    }
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.join(" ")
}

const CLAUDE_TOOLS: &str = "Agent Bash Edit EnterWorktree ExitWorktree ListAgents NotebookEdit \
                            Read ReportFindings SendMessage Skill TaskStop WebFetch WebSearch \
                            Write";
const CLAUDE_PANE_TOOLS: &str = "AskUserQuestion EnterPlanMode ExitPlanMode McpTaskCheck";
const CODEX_TOOLS: &str = "close_agent exec_command list_agent_models request_user_input \
                           resume_agent send_input spawn_agent view_image wait_agent write_stdin";
const OPENCODE_TOOLS: &str =
    "bash edit glob grep question read skill task todowrite webfetch write";
const NEW_TOOL: &str =
    "see if a new tool can leave work going after a turn; then wait for that, or switch it off";

cases!(the_tools_on_offer_are_known:
    pi("pi", "tmux", &["bash edit read write"]),
    codex("codex", "process", &[super::CODEX_TOOLS]),
    claude_tmux("claude", "tmux", &[super::CLAUDE_TOOLS, super::CLAUDE_PANE_TOOLS]),
    claude_process("claude", "process", &[super::CLAUDE_TOOLS]),
    opencode("opencode", "tmux", &[super::OPENCODE_TOOLS]));
fn the_tools_on_offer_are_known(harness: &str, backend: &str, known: &[&str]) {
    let mut world = World::new();
    // Claude then offers at once those that it would defer.
    world.set("ENABLE_TOOL_SEARCH", "false");
    world.spawn(harness, backend, "@@say hello");
    let offered = world.model.request("@@say hello").tools;
    let known = known.iter().flat_map(|names| names.split(' '));
    assert_eq!(sorted(offered.iter().map(String::as_str)), sorted(known), "{NEW_TOOL}");
}

#[test]
fn the_tools_on_offer_to_a_model_that_writes_javascript_are_known_on_codex() {
    let world = World::new();
    let script = "@@tool exec text('nested: ' + ALL_TOOLS.map((tool) => tool.name).sort().join(' \
                  '))\n@@say done";
    world.mh(&["run", "-H", "codex", "--model", CODEX_MODEL, script]).ok();
    let request = world.model.nth_request(2, "ALL_TOOLS");
    let direct = "exec followup_task interrupt_agent list_agent_models list_agents \
                  request_user_input_async send_message send_message_to_user_async sleep \
                  spawn_agent wait wait_agent";
    assert_eq!(sorted(request.tools.iter().map(String::as_str)), direct, "{NEW_TOOL}");
    let nested = "apply_patch clock__curr_time exec_command list_mcp_resource_templates \
                  list_mcp_resources message_user__request_user_input read_mcp_resource \
                  view_image write_stdin";
    assert_eq!(request.results[0].split_once("nested: ").unwrap().1, nested, "{NEW_TOOL}");
}

cases!(
    a_sub_agent_that_outlasts_the_turn_is_waited_for_on_codex:
    older("scripted"), newer(super::CODEX_MODEL)
);
fn a_sub_agent_that_outlasts_the_turn_is_waited_for_on_codex(model: &str) {
    let world = World::new();
    let spawn = |script: &str, name: &str| match model {
        CODEX_MODEL => {
            format!(
                "@@tool spawn_agent {}",
                json!({"message": script, "task_name": name, "fork_turns": "none"})
            )
        }
        _ => delegate("codex", script),
    };
    let until_turn_is_over = |task: u32| {
        world.until_file(
            &format!("state/sessions/default/w/tasks/{task}/events.jsonl"),
            "turn/completed",
        );
    };
    let touch = match model {
        CODEX_MODEL => "@@tool exec await tools.exec_command({cmd: 'touch made'})",
        _ => "@@run touch made",
    };

    let script = spawn(&format!("@@hold late\n{touch}"), "late") + "\n@@say the end";
    world
        .mh(&["spawn", "w", "-H", "codex", "--model", model, "--check", "test -e made", &script])
        .ok();
    world.model.request("@@hold late\n");
    until_turn_is_over(1);
    world.model.open("late");
    let report = world.ended("w", "completed");
    assert_eq!(report["answer"], "the end");
    assert_eq!(report["usage"]["input_tokens"], 400);

    world.mh(&["send", "w", &(spawn("@@hold waited\n", "waited") + "\n@@say the end")]).ok();
    world.model.request("@@hold waited\n");
    until_turn_is_over(2);
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).json()["outcome"], "interrupted");
    world.model.until_given_up("@@hold waited\n");

    world
        .mh(&["send", "w", &(spawn("@@hold orphan\n", "orphan") + "\n@@hold failure\n@@fail 400")])
        .ok();
    world.model.request("@@hold orphan\n");
    world.model.open("failure");
    world.ended("w", "failed");
    world.model.until_given_up("@@hold orphan\n");
}

cases!(
    an_interrupt_ends_a_sub_agent_and_its_command:
    codex("codex", "process"), opencode("opencode", "process"), claude_tmux("claude", "tmux"),
    claude_paste("claude", "paste"), claude_process("claude", "process")
);
fn an_interrupt_ends_a_sub_agent_and_its_command(harness: &str, route: &str) {
    let world = World::new();
    let inner = format!("@@run {LONG_COMMAND}; true\n@@hold inner");
    world.spawn(
        harness,
        backend_for(&world, route),
        &(delegate(harness, &inner) + "\n@@hold outer"),
    );
    until_long_command(&world, true);
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).json()["outcome"], "interrupted");
    until_long_command(&world, false);
    world.model.until_given_up("@@hold");
}

#[test]
fn a_background_terminal_outlives_its_task_only_without_a_contract_on_codex() {
    let world = World::new();
    let command = format!("echo $$ >~/pid; trap '' TERM; exec {LONG_COMMAND}");
    let script =
        format!("@@tool exec_command {}\n@@say up", json!({"cmd": command, "yield_time_ms": 1000}));
    let is_gone = "test -s ~/pid && ! kill -0 $(cat ~/pid)";
    world.mh(&["spawn", "bound", "-H", "codex", "--check", is_gone, &script]).ok();
    world.ended("bound", "completed");
    world.sh("rm ~/pid").ok();

    world.spawn("codex", "process", &script);
    world.ended("w", "completed");
    assert_eq!(world.ask("@@say next"), "next");
    assert!(runs_long_command(&world));
}

cases!(nothing_runs_in_the_background_on_claude: tmux("tmux"), paste("paste"));
fn nothing_runs_in_the_background_on_claude(route: &str) {
    let world = World::new();
    world.edit_json(".claude/settings.json", |settings| {
        settings["env"]["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"] = "1".into();
    });
    let command = json!({
        "command": format!("{LONG_COMMAND}; true"), "run_in_background": true, "timeout": 500,
    });
    let teammate =
        json!({"description": "d", "name": "mate", "prompt": "\n@@sleep 1\n@@run touch made"});
    let script = format!("@@tool Bash {command}\n@@tool Agent {teammate}\n@@say the end");
    world.spawn("claude", backend_for(&world, route), &script);
    assert_eq!(world.ended("w", "completed")["answer"], "the end");
    assert!(!runs_long_command(&world));
    assert!(world.exists("project/made"));
}

cases!(
    an_unread_steer_does_not_outlive_its_task:
    pi_process("pi", "process"), claude_tmux("claude", "tmux"), claude_process("claude", "process")
);
fn an_unread_steer_does_not_outlive_its_task(harness: &str, backend: &str) {
    let world = World::new();
    let steer = |gate: &str, words: &str| {
        world.model.request(gate);
        world.until_status("w", |status| !status["elapsed_ms"].is_null());
        world.mh(&["steer", "w", words]).ok();
    };
    world.spawn(harness, backend, "@@hold never");
    steer("@@hold never", "@@hold stray");
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).json()["outcome"], "interrupted");
    world.model.until_given_up("@@hold stray");
    assert_eq!(world.ask("@@say next"), "next");

    world.mh(&["send", "w", "@@hold last\n@@say unsteered"]).ok();
    steer("@@hold last", "@@say late");
    world.model.open("last");
    assert_eq!(world.ended("w", "completed")["answer"], "late");

    // After a failure the harness goes on to the steer, so that turn is the task's too.
    world.mh(&["send", "w", "@@hold failure\n@@fail 401"]).ok();
    steer("@@hold failure", "@@say steered");
    world.model.open("failure");
    assert_eq!(world.ended("w", "completed")["answer"], "steered");
}
