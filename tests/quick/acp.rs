//! An agent that the settings name, which speaks the Agent Client Protocol well or badly.

use crate::support::*;

/// The stand-in agent is the harness `mine`, with these traits. `settings` come before its table.
pub fn with_agent(traits: &[&str], settings: &str) -> World {
    let world = World::with_stand_in();
    let program = World::support("stand-in-agent.mjs");
    world.settings(&format!(
        "{settings}\n[harness.mine]\nacp = {}",
        json!([&[program.as_str()], traits].concat())
    ));
    world
}

fn start(world: &World, prompt: &str) {
    world.mh(&["spawn", "w", "-H", "mine", prompt]).ok();
}

/// What `doctor` says of `mine`.
#[track_caller]
fn diagnosis(world: &World) -> String {
    let printed = world.mh(&["doctor"]).stdout;
    let line = printed.lines().find(|line| line.split_whitespace().nth(1) == Some("mine"));
    line.unwrap_or_else(|| panic!("{printed}")).into()
}

#[test]
fn two_lines_of_settings_make_a_headless_harness_that_flags_and_roles_can_name() {
    let world = with_agent(&["resumes"], "backend = 'tmux'");
    assert_eq!(world.mh(&["run", "-H", "mine", "say hello"]).ok(), "hello");
    world.write(
        ".config/multi-harness/roles/own.md",
        "---\ndescription: d\nharnesses: [mine]\n---\nText.",
    );
    world.mh(&["spawn", "w", "--role", "own", "--wait", "say hello"]).ok();
    let status = world.status("w");
    assert_eq!([&status["harness"], &status["backend"]], ["mine", "process"]);
    assert_has!(
        diagnosis(&world),
        "stand-in 1.2 shook hands; it can take follow-ups, resume; it cannot choose a model"
    );

    // A worker keeps the command that it was spawned with, and what the agent replays is no part of
    // an answer.
    world.mh(&["stop", "w"]).ok();
    world.settings("");
    assert_eq!(world.ask("say resumed"), "resumed");
    assert_has!(world.mh(&["run", "-H", "mine", "say hello"]).fails(2), "is not a harness");
}

#[test]
fn what_an_agent_cannot_do_is_refused_by_name() {
    let world = with_agent(&[], "");
    for (option, code, cause) in [
        (["--access", "read-only"], 1, "mine cannot be held to read-only access"),
        (["--role", "scout"], 1, "mine cannot be held to read-only access"),
        (["--access", "workspace"], 1, "mine has no sandbox"),
        (["--backend", "tmux"], 1, "mine runs only headless"),
        (["--forbid-command", "git push"], 1, "mine cannot be forbidden a command"),
        (["--fallback-model", "other"], 1, "mine cannot go on after a limit"),
        (["--on-limit", "wait"], 1, "mine cannot go on after a limit"),
        (["--max-budget-usd", "1"], 2, "cannot be held to a budget"),
    ] {
        assert_has!(
            world.mh(&[&["spawn", "w", "-H", "mine", "say hi"], &option[..]].concat()).fails(code),
            cause
        );
    }
    for verb in ["lead", "install"] {
        assert_has!(world.mh(&[verb, "mine"]).fails(1), "mine can be a worker, but not a parent");
    }
    for setting in ["model", "effort"] {
        let ran = world.mh(&[
            "run",
            "-H",
            "mine",
            &format!("--{setting}"),
            "high",
            "--json",
            "sh touch ran",
        ]);
        assert_has!(
            ran.exits(3).json()["error"]["message"],
            format!("mine offers no choice of {setting}")
        );
    }
    assert!(!world.exists("project/ran"));

    start(&world, "hang");
    assert_has!(
        world.mh(&["steer", "w", "more"]).fails(1),
        "mine cannot be steered in the middle of a turn"
    );
}

#[test]
fn a_mistake_in_an_agents_settings_is_named() {
    let world = World::with_stand_in();
    for (settings, cause) in [
        ("[harness.mine]\nacp = []", "`acp` names no program"),
        ("[harness.mine]\nacp = 'agent --acp'", "expected a sequence"),
        ("[harness.mine]\nacp = ['a']\nexecutable = 'b'", "both name a program"),
        ("[harness.mine]\nacp = ['a']\n[harness.pi]\nacp = ['a']", "pi has an adapter of its own"),
        ("[harness.mine]\nacp = ['a']\n[harness.'my agent']\nacp = ['a']", "is not a valid name"),
        ("[harness.mine]\nacp = ['a'", "config.toml:2"),
        ("\u{feff}[harness.mine]\r\nacp = ['absent']\r\n", "correct `acp` under `[harness.mine]`"),
    ] {
        world.settings(settings);
        let ran = world.mh(&["run", "-H", "mine", "say hi"]);
        assert_ne!(ran.code, Some(0));
        assert_has!(ran.stderr, cause);
    }
}

#[test]
fn a_project_cannot_name_an_agents_command() {
    let world = with_agent(&[], "");
    world.write("project/.multi-harness/config.toml", "[harness.mine]\nacp = ['touch', 'ran']");
    assert_has!(world.mh(&["trust"]).fails(1), "acp");
    assert_eq!(world.mh(&["run", "-H", "mine", "say the user's"]).ok(), "the user's");
}

#[test]
fn noise_on_stdout_changes_nothing() {
    let world = with_agent(&["noisy"], "");
    assert_eq!(world.mh(&["run", "-H", "mine", "sh exit 7"]).ok(), "exit 7");
    assert_has!(diagnosis(&world), "shook hands");
}

#[test]
fn a_request_for_a_login_fails_the_task_and_names_the_ways_in() {
    let world = with_agent(&["signed-out"], "");
    start(&world, "say hi");
    let error = world.ended("w", "failed")["error"].take();
    assert_eq!(error["kind"], "auth");
    for message in [error["message"].to_string(), diagnosis(&world)] {
        assert_has!(
            message,
            "mine asks for a login; run it yourself and sign in (Log in with a browser)"
        );
    }
    world.until_no_process();
}

#[test]
fn a_program_that_does_not_shake_hands_fails_in_its_own_words() {
    let world = with_agent(&["mute"], "start_timeout = '1s'");
    start(&world, "say hi");
    assert_eq!(world.ended("w", "failed")["error"]["kind"], "launch");
    assert_has!(diagnosis(&world), "did not complete the protocol's handshake in 1s");

    world.settings(
        "[harness.mine]\nacp = ['sh', '-c', 'sleep 4321 >/dev/null 2>&1 & echo unknown flag \
         --acp; exit 2']",
    );
    let error =
        world.mh(&["run", "-H", "mine", "--json", "say hi"]).exits(3).json()["error"].take();
    assert_eq!(error["kind"], "launch");
    assert_has!(error["message"], "unknown flag --acp");
    assert_has!(
        diagnosis(&world),
        "ended before the protocol's handshake was complete: unknown flag --acp"
    );
    world.until_no_process();
}

#[test]
fn a_death_in_the_middle_of_a_turn_is_a_crash_with_no_answer() {
    let world = with_agent(&["resumes"], "");
    start(&world, "die");
    let report = world.ended("w", "crashed");
    assert_eq!(report["answer"], Value::Null);
    assert_has!(report["error"]["message"], "out of memory");
    assert_eq!(world.ask("say well"), "well");
}

#[test]
fn an_agent_that_ignores_an_interrupt_is_ended() {
    let world = with_agent(&["resumes"], "");
    let interrupt = |prompt: &str| {
        world.mh(&["send", "w", prompt]).ok();
        world.until_status("w", |status| !status["elapsed_ms"].is_null());
        assert_eq!(world.mh(&["interrupt", "w", "--json"]).json()["outcome"], "interrupted");
    };
    start(&world, "say first");
    world.ended("w", "completed");
    interrupt("hang");
    assert_eq!(world.ask("count"), "3");
    interrupt("deaf");
    assert_eq!(world.ask("count"), "1");
}

#[test]
fn only_an_agent_that_can_resume_is_parked() {
    let world = with_agent(&[], "park_after = '1ms'");
    start(&world, "say first");
    world.ended("w", "completed");
    world.until_file("state/sessions/default/w/supervisor.log", "Park");
    assert_eq!(world.ask("count"), "2");
    world.mh(&["stop", "w"]).ok();
    let report = world.mh(&["send", "w", "--wait", "--json", "count"]).exits(3).json();
    assert_has!(report["error"]["message"], "mine cannot resume a conversation");

    let world = with_agent(&["resumes"], "park_after = '1ms'");
    start(&world, "say first");
    world.ended("w", "completed");
    world.until_no_process();
    assert_eq!(world.ask("count"), "1");
}

cases!(
    what_a_turn_leaves_running_is_ended_before_the_checks:
    resumable(&["resumes"], "1"), kept_alive(&[], "2")
);
fn what_a_turn_leaves_running_is_ended_before_the_checks(traits: &[&str], prompts_seen: &str) {
    let world = with_agent(traits, "");
    let is_gone = "test -s ~/pid && ! kill -0 $(cat ~/pid)";
    world
        .mh(&["spawn", "w", "-H", "mine", "--check", is_gone, "sh sleep 4321 & echo $! >~/pid"])
        .ok();
    world.ended("w", "completed");
    assert_eq!(world.ask("count"), prompts_seen);
}

#[test]
fn what_an_agent_asks_about_goes_to_the_guard_and_the_log() {
    let world = with_agent(&[], "");
    start(&world, "sh git push --force origin main");
    assert_eq!(world.ended("w", "completed")["answer"], "refused");
    assert_has!(world.mh(&["why"]).ok(), "history-rewrite");
    assert_eq!(world.ask("sh touch made"), "exit 0");
    assert_has!(world.mh(&["logs", "w"]).ok(), "touch made");
}
