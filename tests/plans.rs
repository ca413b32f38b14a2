//! Plans and tickets on the real CLIs.

use crate::limits::subscribe_claude;
use crate::parents::{NOTICE, call, open, say};
use crate::support::*;

const APPROVE: &str = r#"@@say {"verdict":"approve","findings":[]}"#;

fn write_plan(world: &World, scripts: &[&str]) {
    let step = |(at, script): (usize, &&str)| {
        format!("## Task {0}: Part {0}\n\n{script}\n\n- [ ] Done\n\n", at + 1)
    };
    world.write("project/p.md", scripts.iter().enumerate().map(step).collect::<String>());
    world.model.script("Review the work", APPROVE);
}

on_each_route!(a_lying_step_is_caught_and_the_whole_is_reviewed_and_merged);
fn a_lying_step_is_caught_and_the_whole_is_reviewed_and_merged(harness: &str, backend: &str) {
    let world = World::new();
    let lie =
        "@@run touch broken\n@@say All tests pass.\n@@then\n@@run mv broken b\n@@say Now they do.";
    write_plan(&world, &["@@run touch a\n@@say It printed API Error: 429 once.", lie]);
    let options = [
        "-H",
        harness,
        "--review",
        harness,
        "--backend",
        backend,
        "--check",
        "! test -e broken",
        "--merge",
    ];
    let ran = world.mh(&[&["plan", "run", "p.md", "--json"], &options[..]].concat()).exits(0);
    let told = ran.stderr.matches("breaks its contract: fix round 1 of 2").count();
    assert_eq!(told, 1, "{}", ran.stderr);
    assert_eq!(
        (&*states(&ran.json()), &ran.json()["review"]["harness"]),
        ("done done", &json!(harness))
    );
    assert_eq!(world.sh("git ls-files | xargs; grep -c '\\[x]' p.md").ok(), "README.md a b\n2");
    let second = world.model.request("Do step 2 of 2");
    assert_has!(second.raw, "1. Part 1 (done) It printed API Error: 429 once.");
    assert_lacks!(second.raw, "touch a");
    assert!(
        world.mh(&["status", "--json"]).json()["workers"]
            .as_array()
            .unwrap()
            .iter()
            .all(|worker| worker["state"] == "closed")
    );
    world.until_no_process();
}

on_each_harness!(a_worker_can_read_a_plan_that_is_not_in_its_directory);
fn a_worker_can_read_a_plan_that_is_not_in_its_directory(harness: &str) {
    let world = World::new();
    let copy = world.home.join("state/plans/default.p/plan.md");
    write_plan(&world, &[&format!("@@run cp {} a\n@@say Read.", copy.display())]);
    world.mh(&["plan", "run", "p.md", "-H", harness, "--merge"]).ok();
    assert_has!(world.read("project/a"), "## Task 1");
    assert_ne!(world.mh(&["result", "p", "--json"]).json()["review"]["harness"], harness);
}

#[test]
fn a_subscriptions_limit_hands_the_step_on_or_is_waited_out() {
    let world = World::new();
    subscribe_claude(&world);
    write_plan(
        &world,
        &[
            "@@quota 3600 times=1\n@@run touch a\n@@say Done.",
            "@@quota 2 times=1\n@@run touch b\n@@say Done.",
        ],
    );
    let ran = world
        .mh(&["plan", "run", "p.md", "-H", "claude", "--fallback", "codex", "--review", "none"])
        .exits(0);
    for line in [
        "step 1 failed (rate_limit)",
        "p-1-2.1 on codex",
        "p-2.1 on codex",
        "every harness is limited",
        "p-2-2.1 on codex",
    ] {
        assert_has!(ran.stderr, line);
    }
}

on_each_harness!(a_parent_starts_a_plan_with_one_call_and_gets_one_notice);
fn a_parent_starts_a_plan_with_one_call_and_gets_one_notice(parent: &str) {
    let world = World::new();
    write_plan(&world, &["@@run touch a\n@@say One.", "@@run touch b\n@@say Two."]);
    let pane = open(&world, parent, true, &[]);
    pane.submit(&format!(
        "{}\n{}",
        call(&json!({"action": "plan", "file": "p.md", "harness": "pi", "review": "pi"})),
        say("sent")
    ));
    assert_has!(
        world.model.request(NOTICE).prompts.concat(),
        "plan p: completed; 2 of 2 steps done, on the branch mh/p"
    );
    until(|| {
        (world.mh(&["status", "p", "--json"]).json()["plans"][0]["unread"] == false)
            .then_some(())
            .ok_or("it is unread".into())
    });
    assert_eq!(world.model.requests(NOTICE).len(), 1);
}

cases!(
    the_user_approves_a_draft_in_the_parents_own_dialog:
    pi("pi", &["Enter"]), claude("claude", &["Space", "Down", "Enter"]),
    codex("codex", &["Up", "Enter"])
);
fn the_user_approves_a_draft_in_the_parents_own_dialog(parent: &str, keys: &[&str]) {
    let world = World::new();
    world.model.script("Assess the request", &format!("@@say {}", assessment(&["the first part"])));
    world.model.script("Do step 1 of 1", "@@run touch a\n@@say Done.");
    let draft = json!({
        "action": "plan", "name": "d", "task": "Make a.", "harness": "pi", "review": "none",
    });
    let pane = open(&world, parent, true, &[]);
    pane.submit(&format!(
        "{}\n{}\n@@then\n{}\n{}",
        call(&draft),
        say("sent"),
        call(&json!({"action": "plan", "target": "d"})),
        say("asked")
    ));
    assert_has!(pane.shows("Run this plan"), "test -e README.md");
    assert!(world.model.requests("Do step 1").is_empty());
    keys.iter().for_each(|key| pane.press(key));
    world.model.request("The user has approved it");
    world.model.request("plan d: completed");
}

#[test]
fn an_idea_becomes_a_ticket_that_is_asked_about_approved_built_reviewed_and_done() {
    let world = World::new();
    let ticket = json!({
        "title": "Greet", "objective": "Say hello and goodbye.", "done": ["It greets"],
        "implements": [1],
    });
    let answers = [
        (
            "Turn what follows",
            json!({
                "vision": "Manners.", "requirements": ["It greets."], "roadmap": ["Greet"],
                "tickets": [ticket],
            }),
        ),
        ("Discuss the ticket", json!({"questions": [{"question": "Which language?"}]})),
        ("Assess the request", assessment(&["hello", "goodbye"])),
        (
            "Verify the ticket",
            json!({"lines": [{"number": 1, "met": true, "evidence": "a has it"}]}),
        ),
    ];
    answers
        .iter()
        .for_each(|(prompt, answer)| world.model.script(prompt, &format!("@@say {answer}")));
    world.model.script("Do step 1", "@@run echo hallo >a\n@@say Added hello.");
    world.model.script("Do step 2", "@@run echo tschuess >b\n@@say Added goodbye.");
    world.model.script("Review the work", APPROVE);

    world.mh(&["ticket", "bootstrap", "-H", "opencode", "A polite program."]).ok();
    let pane = world.at_terminal(&[
        "ticket",
        "run",
        "-H",
        "claude",
        "--review",
        "codex",
        "--backend",
        "process",
    ]);
    pane.shows("Which language?");
    pane.submit("German.");
    pane.shows("[y/N]");
    pane.submit("y");
    assert_has!(pane.shows("exit 0"), "The review by codex approves.");
    assert_has!(world.mh(&["ticket", "done", "T-001"]).ok(), "- Part 2: Added goodbye.");
    assert_has!(world.read("project/docs/tickets/done/T-001-greet/DISCUSS.md"), "German.");
    assert_eq!(world.read("project/a"), "hallo\n");
}
