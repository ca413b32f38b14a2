//! The commands' own behaviour.

use crate::support::*;

fn tasks(reports: Vec<Value>) -> Vec<String> {
    reports
        .iter()
        .map(|report| {
            format!(
                "{} {}",
                report["task"].as_str().unwrap(),
                report["outcome"].as_str().unwrap_or("open")
            )
        })
        .collect()
}

#[test]
fn wait_covers_open_and_unread_tasks_and_its_exit_code_tells_the_worst() {
    let world = World::with_stand_in();
    assert_eq!(world.mh(&["wait"]).ok(), "");
    world.mh(&["spawn", "quick", "-H", "pi", "say done"]).ok();
    world.mh(&["spawn", "slow", "-H", "pi", "hang"]).ok();
    assert_eq!(
        tasks(world.mh(&["wait", "--any", "--json"]).exits(0).json_lines()),
        ["quick.1 completed"]
    );
    assert_eq!(
        tasks(world.mh(&["wait", "--timeout", "50ms", "--json"]).exits(124).json_lines()),
        ["slow.1 open"]
    );
    world.mh(&["stop", "--all"]).ok();
    assert_eq!(
        tasks(world.mh(&["wait", "quick", "slow", "--json"]).exits(3).json_lines()),
        ["quick.1 completed", "slow.1 stopped"]
    );
    assert_eq!(
        tasks(world.mh(&["events", "--json"]).exits(0).json_lines()),
        ["quick.1 completed", "slow.1 stopped"]
    );
}

#[test]
fn the_json_of_a_task_and_of_a_worker_keeps_its_shape() {
    let world = World::with_stand_in();
    let open = world.mh(&["spawn", "w", "-H", "pi", "--json", "say hi"]).json();
    let mut ended = world.ended("w", "completed");
    assert_eq!(open["uid"], ended["uid"]);
    world.mh(&["close", "w"]).ok();
    (ended["uid"], ended["duration_ms"]) = (json!("UID"), json!(ended["duration_ms"].is_u64()));
    let mut status = world.status("w");
    status["created_at"] = status["created_at"].is_string().into();
    insta::assert_snapshot!(world.redact(&format!("{ended:#}\n{status:#}")));
}

#[test]
fn sessions_keep_their_own_workers_and_their_own_unread_results() {
    let world = World::with_stand_in();
    world.mh(&["spawn", "w", "-H", "pi", "--session", "a", "say of a"]).ok();
    assert_eq!(world.mh(&["wait", "w"]).ok(), "of a");
    assert_eq!(world.status("a/w")["unread"], json!(["w.1"]));
    assert_has!(world.mh(&["wait", "w", "--session", "b"]).fails(1), "no worker w in session b");
    assert_eq!(
        world.sh("MULTI_HARNESS_SESSION=b multi-harness spawn W -H pi --wait 'say of b'").ok(),
        "of b"
    );
    assert_has!(world.mh(&["result", "w"]).fails(1), "use one of a/w, b/w");
    assert_eq!(
        world.sh("stat -c %a ~/state ~/state/sessions ~/state/sessions/a/w | uniq").ok(),
        "700"
    );
}

#[test]
fn a_name_stays_taken_until_rm_and_a_uid_is_never_reused() {
    let world = World::with_stand_in();
    let first = world.mh(&["spawn", "w", "-H", "pi", "--json", "say hi"]).json();
    world.until_status("w", |status| status["outcome"] == "completed");
    world.mh(&["close", "w"]).ok();
    assert_has!(world.mh(&["send", "w", "say hi"]).fails(1), "is closed");
    assert_has!(world.mh(&["spawn", "w", "-H", "pi", "say hi"]).fails(1), "is taken");
    assert_has!(world.mh(&["rm", "w"]).fails(1), "unread");
    let prune = |age| world.mh(&["prune", "--older-than", age, "--json"]).json()["removed"].take();
    assert_eq!(prune("0s"), json!([]));

    // A closed pipe is no panic, and hands over nothing.
    assert_eq!(
        world.sh("mkfifo ~/p; exec 3<>~/p 4>~/p 3<&-; multi-harness result w >&4").fails(141),
        ""
    );
    assert_eq!(prune("0s"), json!([]));
    world.mh(&["result", "w"]).ok();
    assert_eq!([prune("1h"), prune("0s")], [json!([]), json!(["default/w"])]);
    assert_ne!(
        world.mh(&["spawn", "w", "-H", "pi", "--json", "say hi"]).json()["uid"],
        first["uid"]
    );
}

#[test]
fn logs_and_events_follow_and_progress_is_drawn_only_on_a_terminal() {
    let world = World::with_stand_in();
    let events = world.terminal((120, 20), &["multi-harness", "events", "-f"]);
    world.spawn("pi", "process", "hang");
    let logs = world.terminal((120, 20), &["multi-harness", "logs", "w", "-f"]);
    let waiting = world.terminal((120, 20), &["multi-harness", "wait", "w"]);
    assert_has!(waiting.shows("running"), "w.1 (pi)");
    logs.shows("w.1  accepted");
    world.mh(&["interrupt", "w"]).ok();
    assert_eq!(world.mh(&["send", "w", "--wait", "after 600 later"]).exits(0).stderr, "w.2\n");
    events.shows("w.2  completed: later");
    logs.shows("w.2  completed: later");
}

#[test]
fn completions_offer_worker_names() {
    let world = World::with_stand_in();
    world.mh(&["spawn", "reviewer", "-H", "pi", "say hi"]).ok();
    for (shell, set_up) in [
        (["bash", "--norc"], "source <(multi-harness completions bash)"),
        (["zsh", "-f"], "autoload compinit; compinit -u; source <(multi-harness completions zsh)"),
        (["fish", "--no-config"], "multi-harness completions fish | source"),
    ] {
        let pane = world.terminal((200, 20), &shell);
        pane.until(|screen| !screen.is_empty());
        pane.submit(&format!("{set_up}; echo read''y"));
        pane.until(|screen| screen.lines().skip_while(|line| *line != "ready").count() > 1);
        pane.draft("multi-harness send rev");
        pane.press("Tab");
        pane.shows("send reviewer");
    }
}
