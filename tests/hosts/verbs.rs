//! Each verb does to a worker on a host what it does to one here.

use super::*;
use crate::parents::{NOTICE, call, open, say};

#[test]
fn a_whole_life_over_one_connection() {
    let (world, host) = with_host();
    world.settings("park_after = '10m'");
    spawn(&world, &[], "sh pwd >where; env >environment");
    assert_eq!(world.ended("w", "completed")["answer"], "exit 0");
    let status = world.status("w");
    assert_eq!(
        (&status["host"], status["cwd"].as_str()),
        (&json!("box"), host.world.home.to_str())
    );
    assert_eq!(host.world.read("where").trim(), host.world.home.to_str().unwrap());
    for local in ["s3cr3t", world.home.to_str().unwrap()] {
        assert_lacks!(host.world.read("environment"), local);
    }

    let text = "echo 'a' \"$(b)\" `c` é\n\x1b[2J\\";
    assert_eq!(world.ask(text), text);
    assert_eq!(world.ask("big 3000000").len(), 3_000_000);
    world.write("schema.json", r#"{"type": "array"}"#);
    assert_eq!(
        world
            .mh(&["send", "w", "--schema", "../schema.json", "--wait", "--json", "say [1]"])
            .json()["data"],
        json!([1])
    );

    world.mh(&["send", "w", "hang"]).ok();
    world.mh(&["send", "w", "hang"]).ok();
    assert_has!(world.mh(&["close", "w"]).fails(1), "w still has work");
    world.until_status("w", |status| status["elapsed_ms"].is_number());
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).json()["outcome"], "interrupted");
    assert_has!(world.mh(&["rm", "w", "--force"]).fails(1), "`close` or `stop` it first");
    assert_has!(world.mh(&["stop", "w"]).exits(0).stderr, "w.6 stopped");
    assert_eq!(world.ask("say again"), "again");

    let push = json!([{"tool": "bash", "input": {"command": "git push --force origin main"}}]);
    assert_has!(world.ask(&format!("judge {push}")), "force");
    assert_has!(world.mh(&["why"]).ok(), "git push --force");
    assert_has!(world.mh(&["logs", "w"]).ok(), "git push");
    assert_eq!(world.mh(&["events", "--json"]).json_lines().len(), 8);
    assert_eq!(world.mh(&["attest", "--json"]).json()["intact"], true);
    assert_has!(world.mh(&["handoff", "w"]).ok(), "on box");

    world.mh(&["close", "w"]).ok();
    world.mh(&["rm", "w"]).ok();
    assert_eq!(host.world.sh("ls $MULTI_HARNESS_HOME/sessions").ok(), "");
    assert_eq!(host.connections_so_far(), 1);
}

#[test]
fn a_contract_holds_in_a_directory_of_the_hosts_and_the_link_leaves_when_all_is_done() {
    let (world, host) = with_host();
    world.settings("park_after = '1s'");
    spawn(&world, &["--cwd", "project", "--allow", "a", "--check", "test -e a"], "sh echo 1 >b");
    assert_eq!(world.ended("w", "rejected")["verification"]["violations"][0]["path"], "b");
    assert_has!(world.mh(&["diff", "w"]).ok(), "+++ b/b");
    world.mh(&["amend", "w", "--allow", "b", "--check", "test -e b", "--reason", "It is b."]).ok();
    world.ask("say now");
    assert_eq!(world.mh(&["run", "-H", "pi", "--host", "box", "say once"]).ok(), "once");
    world.until_no_process();
    host.world.until_no_process();

    assert_eq!(world.ask("say woken"), "woken");
    world.mh(&["close", "w"]).ok();
    assert_eq!(
        world.mh(&["prune", "--older-than", "0s", "--json"]).json()["removed"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(host.world.sh("ls $MULTI_HARNESS_HOME/sessions").ok(), "");
}

#[test]
fn a_launcher_of_the_users_stands_in_for_ssh_and_never_sees_a_task() {
    let world = World::with_stand_in();
    let host = World::with_stand_in();
    let environment: String =
        host.env.iter().map(|(name, value)| format!(" {name}='{value}'")).collect();
    world.script(
        "bin/enter",
        &format!("echo \"$@\" >>~/entered; shift; exec env -i{environment} \"$@\""),
    );
    world.settings("[host.pod]\ncommand = ['enter', 'a pod']");
    assert_eq!(world.mh(&["run", "-H", "pi", "--host", "pod", "say inside"]).ok(), "inside");
    assert_eq!(
        (&*world.read("entered"), &*host.read("stand-in.log")),
        ("a pod multi-harness serve-host\n", "say inside\n")
    );
    assert_has!(world.mh(&["doctor"]).stdout, "it has pi, codex");

    // It has no keep-alive, so a connection that has died in silence is ours to notice.
    world.mh(&["spawn", "w", "-H", "pi", "--host", "pod", AT_GATE]).ok();
    host.until_file("at-gate", "here");
    kill(&host.pid_of("serve-host"), nix::sys::signal::Signal::SIGSTOP);
    host.sh(": >~/gate").ok();
    world.ended("w", "completed");
}

#[test]
fn any_login_shell_will_do() {
    let (world, host) = with_host();
    for shell in ["tcsh", "fish", "zsh", "nu"] {
        let path = which::which(shell).unwrap().display().to_string();
        let forced = format!(
            r#"ForceCommand cd; . ~/ssh/environment; SHELL={path} exec {path} -c "$SSH_ORIGINAL_COMMAND""#
        );
        host.world
            .sh("sed -i '/^ForceCommand/d' ~/ssh/config; mkdir -p ~/.local/bin; cp -P \
                 ~/bin/multi-harness ~/.local/bin")
            .ok();
        host.world.write("ssh/config", format!("{}{forced}\n", host.world.read("ssh/config")));
        host.go_away();
        host.come_back();
        assert_eq!(
            world.mh(&["run", "-H", "pi", "--host", "box", &format!("say {shell}")]).ok(),
            shell
        );
    }
}

#[test]
fn a_person_sees_and_enters_a_real_pane_over_there() {
    let world = World::with_stand_in();
    let host = world.add_host("box", World::new());
    spawn(&world, &["--backend", "tmux", "--cwd", "project"], "@@say from afar");
    assert_eq!(world.ended("w", "completed")["answer"], "from afar");
    world.mh(&["send", "w", "@@hold steer\n@@run true\n@@say unsteered"]).ok();
    host.world.model.request("@@hold steer");
    world.until_status("w", |status| status["elapsed_ms"].is_number());
    world.mh(&["steer", "w", "Mind the tests."]).ok();
    host.world.model.open("steer");
    world.ended("w", "completed");
    assert!(
        host.world.model.requests("").iter().any(|request| request.raw.contains("Mind the tests."))
    );

    world.mh(&["keys", "w", "x", "y", "z"]).ok();
    world.until_screen("w", "xyz");
    world.terminal((160, 50), &["multi-harness", "top"]).shows("xyz");

    let pane = world.at_terminal(&["attach", "w"]);
    pane.shows("xyz");
    pane.draft("typed-here");
    world.until_screen("w", "typed-here");
    pane.press("C-b");
    pane.press("d");
    pane.shows("exit 0");
}

#[test]
fn each_real_cli_works_there_and_a_real_parent_here_is_told() {
    let world = World::new();
    let host = world.add_host("box", World::new());
    let all = HARNESSES.join(",");
    let options = ["--host", "box", "--worktree", "--check", "test -e made", "--json"];
    let ran = world
        .mh(&[&["run", "-H", &all], &options[..], &["@@run touch made\n@@say Made."]].concat())
        .exits(0);
    world.mh(&["merge", ran.json_lines()[1]["worker"].as_str().unwrap()]).ok();
    assert!(world.exists("project/made") && world.model.requests("Made.").is_empty());

    world.settings("[host.box]");
    let pane = open(&world, "pi", true, &[]);
    let spawn =
        json!({"name": "far", "harness": "codex", "host": "box", "task": "@@say Greetings."});
    pane.submit(&format!("{}\n{}", call(&spawn), say("sent")));
    assert_has!(world.model.request(NOTICE).prompts.concat(), "far.1 (codex): completed");
    assert_eq!(host.world.model.requests("Greetings.").len(), 1);
}
