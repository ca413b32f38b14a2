//! Bad input gets a quick error with its cause and remedy, and leaves nothing behind.

use crate::support::*;

#[test]
fn each_mistake_is_named_and_leaves_no_worker() {
    let world = World::with_stand_in();
    world.mh(&["spawn", "reviewer", "-H", "pi", "hang"]).ok();
    world.until_status("reviewer", |status| status["state"] == "running");
    world
        .sh("rm ~/bin/opencode ~/bin/zellij; git init -q ~/empty; echo 'alow = []' \
             >~/contract.toml")
        .ok();
    let commands = [
        "spawn x -H opencode hi",
        "spawn x -H cluade hi",
        "spawn x hi",
        "spawn x -H pi --cwd nowhere hi",
        "spawn 'a b' -H pi hi",
        "spawn Reviewer -H pi hi",
        "spawn x -H pi ' '",
        r"spawn x -H pi < <(printf 'caf\351')",
        "spawn x -H pi < <(yes é | head -c 1000100)",
        "spawn x -H pi --access workspace hi",
        "spawn x -H pi --backend zellij hi",
        "spawn x -H pi --max-time 5h hi",
        "spawn x -H pi --max-time 10ms hi",
        "spawn x -H pi --max-budget-usd 1 hi",
        "spawn x --role reviwer hi",
        "spawn x --role architect hi",
        "spawn x -H pi --cwd ~/tmp --worktree hi",
        "spawn x -H pi --cwd ~/empty --check true hi",
        "spawn x -H pi --allow 'src/[' hi",
        "spawn x -H pi --contract ~/contract.toml hi",
        "spawn x -H pi --contract /dev/null hi",
        "spawn x -H pi --fix-rounds 2 hi",
        "run -H pi,opencode hi",
        "send reviwer hi",
        "send reviewer.1 hi",
        "result reviewer.2",
        "result reviewer",
        "close reviewer",
        "rm reviewer",
        "diff reviewer",
        "merge reviewer",
        "attach reviewer",
        "top",
        "wait nobody --json",
        "wait --nonsense --json",
    ];
    let said = commands.map(|command| {
        let ran = world.sh(&format!("GIT_CEILING_DIRECTORIES=~ multi-harness {command}"));
        format!("$ {command}\n{}{}exit {}\n", ran.stdout, ran.stderr, ran.code.unwrap())
    });
    insta::assert_snapshot!(world.redact(&said.join("\n")));
    if has_namespaces() {
        assert_has!(
            world.sh("unshare -r multi-harness spawn x -H claude hi").fails(1),
            "refuses full access as root"
        );
    }
    assert_eq!(
        world.sh("ls -A ~/state/sessions/default; git branch --list 'mh/*'").ok(),
        "reviewer"
    );
}

#[test]
fn control_characters_are_exact_in_a_pipe_and_never_raw_on_a_terminal() {
    let world = World::with_stand_in();
    let answer = "a\x1b]0;owned\x07\u{9b}2Jb";
    assert_eq!(
        world.mh(&["spawn", "w", "-H", "pi", "--wait", &format!("say {answer}")]).ok(),
        answer
    );
    let json = world.mh(&["result", "w", "--json"]);
    assert!(json.json()["answer"] == answer && !json.stdout.trim().contains(char::is_control));

    let pane = world.terminal(
        (200, 30),
        &["sh", "-c", "multi-harness result w; multi-harness logs w; echo shown; cat"],
    );
    assert_eq!(pane.shows("shown").matches(r"a\u{1b}]0;owned\u{7}\u{9b}2Jb").count(), 4);
    assert_ne!(world.tmux(&["display", "-p", "-t", &pane.id, "#{pane_title}"]), "owned");
}

#[test]
fn a_task_of_exactly_the_limit_passes_and_a_byte_order_mark_is_no_part_of_it() {
    let world = World::with_stand_in();
    let task = format!("say hi\n{}", "x".repeat(1_000_000 - 7));
    assert_eq!(
        world
            .mh_reading(&["spawn", "w", "-H", "pi", "--wait", "-"], format!("\u{feff}{task}"))
            .ok(),
        "hi"
    );
    assert!(world.read("state/sessions/default/w/tasks/1/prompt.txt") == task);
}
