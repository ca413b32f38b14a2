//! What is wrong with a host is said at once, with the remedy, and leaves no worker.

use super::*;
use crate::quick::notices::{call, mcp};

#[track_caller]
fn refusal(world: &World, options: &[&str]) -> String {
    let error =
        world.mh(&[&["spawn", "w", "--json"], options, &["say hi"]].concat()).json()["error"]
            .take();
    assert_eq!(world.mh(&["status", "--json"]).json()["workers"], json!([]));
    format!("{}\n{}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap())
}

const ON_BOX: [&str; 4] = ["-H", "pi", "--host", "box"];

#[test]
fn a_missing_or_older_binary_gives_the_command_that_fixes_it() {
    let (world, host) = with_host();
    host.world.sh("rm ~/bin/multi-harness").ok();
    assert_has!(refusal(&world, &ON_BOX), "box has no multi-harness");
    // As the first release answers, which has no hosts.
    host.world
        .script("bin/multi-harness", r#"echo "error: unrecognized subcommand '$1'" >&2; exit 2"#);
    let said = refusal(&world, &ON_BOX);
    assert_has!(said, "box has a multi-harness that is too old");
    world.sh(said.split('`').nth(1).unwrap()).ok();
    spawn(&world, &[], "say hi");
}

#[test]
fn ssh_is_never_left_waiting_for_a_person() {
    let (world, _host) = with_host();
    world.sh("mv ~/ssh/known ~/known").ok();
    assert_has!(refusal(&world, &ON_BOX), "Host key verification failed");
    world.sh("mv ~/known ~/ssh/known; rm ~/ssh/key*").ok();
    let said = refusal(&world, &ON_BOX);
    assert_has!(said, "Permission denied");
    assert_has!(said, "`ssh box true`");
}

#[test]
fn what_only_the_host_knows_is_refused_by_name() {
    let (world, host) = with_host();
    assert_has!(refusal(&world, &["-H", "qwen", "--host", "box"]), "qwen is not installed on box");
    assert_has!(
        refusal(&world, &[&ON_BOX[..], &["--cwd", "nowhere"]].concat()),
        "on box: there is no directory"
    );
    assert_has!(refusal(&world, &["-H", "pi", "--host=-oProxyCommand=x"]), "is not a host");
    host.world.settings("[ceilings]\nmax_time = '1m'");
    assert_has!(
        refusal(&world, &[&ON_BOX[..], &["--worktree"]].concat()),
        "on box: 15m is over the ceiling"
    );
    assert_eq!(world.sh("git worktree list | wc -l; git branch --list 'mh/*'").ok(), "1");
}

#[test]
fn an_agent_may_use_only_the_hosts_that_the_settings_name() {
    let (world, host) = with_host();
    let mut server = mcp(&world);
    let spawn = json!({"name": "w", "harness": "pi", "host": "box", "task": "arguments"});
    server.send(call(1, spawn.clone()));
    assert_has!(server.receive(), "an agent may use only the hosts that the settings name");
    assert_has!(
        world.sh("PI_SESSION_ID=c multi-harness run -H pi --host box hi").fails(1),
        "an agent may use only"
    );
    assert_eq!(host.connections_so_far(), 0);

    world.settings("[host.box]\n[harness.pi]\nargs = ['--api-key', 'local-key']");
    host.world.settings("[harness.pi]\nargs = ['--its-own']");
    server.send(call(2, spawn));
    assert_has!(server.receive(), "Started w.1");
    server.send(call(3, json!({"action": "wait"})));
    assert_has!(server.receive(), "--its-own");
    host.world.sh("grep -r local-key $MULTI_HARNESS_HOME/sessions").exits(1);
}

#[test]
fn what_a_host_sends_is_text_of_a_limited_size() {
    let world = World::with_stand_in();
    world.settings("[host.box]\ncommand = ['false-host']");
    world.script("bin/false-host", r"printf '\033[2Jgone\n' >&2");
    assert_has!(
        world.mh(&["run", "-H", "pi", "--host", "box", "hi"]).fails(1),
        r"box is out of reach: \u{1b}[2Jgone"
    );
    world.script("bin/false-host", "echo multi-harness-host 99 9.9; cat");
    assert_has!(refusal(&world, &ON_BOX), "box has multi-harness 9.9, which is too new");
    world.script("bin/false-host", "echo multi-harness-host 1 0.1; exec cat /dev/zero");
    assert_has!(refusal(&world, &ON_BOX), "it sent a message over 64 MiB");
}

#[test]
fn the_users_ceiling_on_depth_holds_over_there() {
    let (world, host) = with_host();
    world.settings("[ceilings]\ndepth = 1");
    spawn(&world, &[], "sh multi-harness spawn kid -H pi 'say hi' 2>~/said");
    world.ended("w", "completed");
    assert_has!(host.world.read("said"), "do this task yourself");
}
