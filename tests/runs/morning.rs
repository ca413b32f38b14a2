//! The morning after: what the screens lead with, taking the work, and clearing it away.

use crate::quick::notices::{call, mcp};
use crate::support::*;

/// Returns the line of a screen that starts with this name.
#[track_caller]
fn row(screen: &str, name: &str) -> String {
    let mut lines = screen.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    lines.find(|words| words.first() == Some(&name)).expect(screen).join(" ")
}

fn worktree_of(world: &World, run: &str) -> String {
    world.mh(&["status", run, "--json"]).json()["plans"][0]["worktree"].as_str().unwrap().into()
}

#[test]
fn the_screens_lead_with_this_repository_whoever_started_its_work() {
    let world = World::with_plan(&["touch a"]);
    world.sh("cp -r . ../other").ok();
    world.run_plan(&["--session", "parent"]).exits(0);
    let question = format!("{}or not?", "This way ".repeat(150));
    world.mh(&["spawn", "asks", "-H", "pi", "--wait", &format!("sh harness-ask '{question}'")]);
    world.sh("cd ../other; multi-harness spawn far -H pi --wait 'sh harness-ask Why?'").exits(3);

    let status = world.mh(&["status"]).exits(0);
    assert_has!(row(&status.stdout, "p"), "p to merge");
    assert_has!(row(&status.stdout, "p"), "by parent");
    assert_lacks!(status.stdout, "far");
    assert_eq!(row(&status.stderr, "~/other"), "~/other 1 worker; 1 needs you");
    let worktree = worktree_of(&world, "p");
    assert_has!(world.mh(&["status", "p"]).ok(), &worktree);
    assert_has!(world.sh(&format!("cd {worktree}; multi-harness status")).ok(), "asks");
    let of_session = world.mh(&["status", "--json"]).json();
    assert_eq!(
        (&of_session["plans"], &of_session["workers"][1]["name"]),
        (&json!([]), &json!("far"))
    );

    let report = world.mh(&["report"]).ok();
    assert_has!(Vec::from_iter(report.split_whitespace()).join(" "), &question);
    assert_has!(report, "$ multi-harness merge parent/p");
    assert_has!(row(&report, "~/other"), "1 needs you");
    assert!(report.lines().all(|line| line.chars().count() <= 80), "{report}");
    let recent = world.mh(&["report", "--since", "0s", "--json"]).json();
    assert_eq!((&recent["tasks"], &recent["needs"][0]["subject"]), (&json!([]), &json!("asks.1")));
    assert_eq!(world.mh(&["report", "--since", "1h", "--json"]).json()["total"]["tasks"], 2);

    let top = world.terminal((80, 24), &["multi-harness", "top"]);
    assert_has!(top.shows("s answer"), "1 needs you, 1 to merge. Listed last: 1 elsewhere");
    top.press("j");
    top.shows("m merge");
    top.press("d");
    top.shows("diff --git a/a b/a");
    ["m", "y"].into_iter().for_each(|key| top.press(key));
    top.shows("merged from p");
    assert_has!(row(&world.mh(&["status"]).ok(), "p"), "p merged");
    assert_has!(world.mh(&["rm", "p"]).fails(1), "`result p --session parent`");
    world.mh(&["result", "p", "--session", "parent"]).ok();
    world.mh(&["rm", "p"]).ok();
}

#[test]
fn a_steps_worker_has_its_own_diff_and_new_work_can_start_from_a_verified_run() {
    let world = World::with_plan(&["touch a", "harness-ask Which?"]);
    assert_has!(world.run_plan(&[]).exits(3).stderr, "step 2 needs an answer");
    assert_has!(row(&world.mh(&["status"]).ok(), "p"), "1 of 2 steps, asks: Which?");
    let from_p = ["spawn", "w", "-H", "pi", "--from", "p", "--wait", "sh ls a b"];
    assert_has!(world.mh(&from_p).fails(1), "p is not verified");
    world.write("follow-up", "touch b");
    world.mh(&["send", "p", "--wait", "Make b."]).ok();
    assert_eq!(world.mh(&from_p).ok(), "exit 0");
    let files = |name| {
        world.sh(&format!("multi-harness diff {name} | sed -n 's,^diff.* b/,,p' | xargs")).ok()
    };
    assert_eq!(["p-1", "p-2", "p"].map(files), ["a p.md", "b p.md", "a b p.md"]);
}

#[test]
fn a_parent_that_adopts_a_shells_run_is_the_one_to_read_it() {
    let mut world = World::with_plan(&["harness-ask Which?"]);
    world.run_plan(&[]).exits(3);
    world.set("MULTI_HARNESS_SESSION", "parent");
    let mut inbox = Peer::start(world.command("multi-harness", &["link", "pi"]));
    inbox.receive();
    inbox.send(json!({"op": "attend", "conversation": "c"}));
    let mut parent = mcp(&world);
    let mut ask = |args: Value| {
        parent.send(call(1, args));
        parent.receive().to_string()
    };
    assert_has!(ask(json!({"action": "result", "target": "p"})), "action adopt");
    assert_has!(ask(json!({"action": "adopt", "target": "p"})), "Which?");
    assert_has!(ask(json!({"action": "status"})), "p (plan): needs_input");
    world.write("follow-up", "touch a");
    ask(json!({"action": "send", "target": "p", "task": "That one."}));
    assert_has!(inbox.receive()["text"], "completed");
    world.mh(&["result", "p", "--session", "default"]).ok();
    assert_has!(ask(json!({"action": "status"})), "which action result gives: p");
    assert_has!(ask(json!({"action": "wait"})), "completed");
    assert_has!(ask(json!({"action": "merge", "target": "p"})), "Merged from p");
    assert_lacks!(ask(json!({"action": "status"})), "unread");
    assert_eq!(world.mh(&["status", "--json", "--session", "other"]).json()["plans"], json!([]));
}

#[test]
fn only_what_has_landed_is_cleared_and_a_hand_edit_has_a_way_out() {
    let world = World::with_plan(&["touch a"]);
    world.run_plan(&["--merge"]).exits(0);
    for name in ["landed", "by-hand", "waits"] {
        let task = format!("sh touch {name}; git add .; git commit -m {name}");
        world
            .mh(&["spawn", name, "-H", "pi", "--worktree", "--access", "full", "--wait", &task])
            .ok();
    }
    world.mh(&["merge", "landed"]).ok();
    world.sh("git merge -q $(git branch --list 'mh/by-hand*' --format '%(refname)')").ok();
    let worktree = worktree_of(&world, "p");
    world.write(&format!("{worktree}/a"), "x".repeat(100_000));

    let cleared = world.mh(&["rm", "--merged", "--json"]).json();
    assert_eq!(cleared["removed"], json!(["default/by-hand", "default/landed"]));
    assert_eq!(cleared["kept"], json!(["p has uncommitted changes to a"]));
    assert_has!(
        world.mh(&["rm", "p"]).fails(1),
        &format!("commit it in {worktree} and then run `merge p`")
    );
    world.sh(&format!("git -C {worktree} commit -qam Mine; multi-harness merge p")).ok();
    assert_eq!(world.read("project/a").len(), 100_000);

    let prune = |options: &[&str]| {
        world.mh(&[&["prune", "--older-than", "0s", "--json"], options].concat()).json()
    };
    let mut foreseen = prune(&["--dry-run"]);
    assert_eq!(
        (&foreseen["removed"], &foreseen["kept"]),
        (&json!(["default/p"]), &json!(["waits is idle"]))
    );
    assert!(foreseen["freed_bytes"].as_u64() > Some(100_000) && world.exists(&worktree));
    foreseen["dry_run"] = false.into();
    assert_eq!(prune(&[]), foreseen);
    assert!(!world.exists(&worktree));
}
