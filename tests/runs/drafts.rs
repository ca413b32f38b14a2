//! Drafts, and the approval that they wait for.

use crate::quick::notices::{call, mcp, mcp_that_can};
use crate::support::*;

fn drafted(answer: &Value) -> (World, Value) {
    let world = World::for_plans();
    world.answers("draft", answer);
    let run = world
        .mh(&[
            &["plan", "draft", "d", "--json", "Make a.\n\n## Task 9\nCheck: `touch ~/prose`"],
            &ON_PI[..],
        ]
        .concat())
        .json();
    (world, run)
}

#[test]
fn a_draft_runs_only_as_the_person_saw_it() {
    let (world, run) = drafted(&assessment(&["touch a"]));
    assert_eq!(
        (&run["attention"]["kind"], &run["checks"]),
        (&json!("approval"), &json!(["test -e README.md"]))
    );
    assert_eq!((&*states(&run), &run["draft"]["recommendation"]), ("todo", &json!("plan")));
    assert_eq!(world.status("d-draft")["access"], "read-only");
    assert_eq!(world.sh("git branch --list 'mh/*'; git status --porcelain").ok(), "");
    assert_has!(world.mh(&["approve", "d"]).fails(1), "needs a terminal");
    let file = run["file"].as_str().unwrap();
    world.mh(&["plan", "run", file]).exits(4);

    world.answers("draft", &assessment(&["touch a", "touch b c"]));
    world.sh(&format!("echo 'By hand.' >>{file}")).ok();
    world.mh(&["send", "d", "--wait", "Also b."]).exits(4);
    assert_has!(world.prompts()[1], "By hand.");
    assert_has!(world.prompts()[1], "It outranks the plan:\n- Also b.");
    let pane = world.at_terminal(&["approve", "d"]);
    assert_has!(pane.shows("[y/N]"), "sandbox:\n    test -e README.md");
    world.sh(&format!("echo 'Check: `touch ~/unseen`' >>{file}")).ok();
    pane.submit("y");
    pane.shows("the plan has changed since it was shown");
    assert!(!world.exists("unseen") && world.prompts().len() == 2);

    let pane = world.at_terminal(&["approve", "d"]);
    assert_has!(pane.shows("[y/N]"), "touch ~/unseen");
    pane.submit("y");
    assert_has!(pane.shows("exit 3"), "d rejected: 1 of 2 steps");
    assert_has!(world.mh(&["result", "d"]).fails(3), "`c`: outside the allowed paths");
    assert!(!world.exists("prose"));

    world.sh(&format!("sed -i 's/touch b c/rm c/' {file}")).ok();
    world.mh(&["plan", "run", file]).exits(4);
    let pane = world.at_terminal(&["top"]);
    pane.shows("approval");
    pane.press("y");
    assert_has!(pane.shows("Run the plan d?"), "do: rm c");
    pane.press("y");
    pane.shows("completed");
}

#[test]
fn a_drafter_that_cites_what_is_not_there_is_sent_back_and_one_may_advise_against_the_work() {
    let mut answer = assessment(&["touch a"]);
    answer["evidence"][0]["path"] = "src/made-up.rs".into();
    let world = World::for_plans();
    world.answers("draft", &answer);
    world.answers("follow-up", &answer);
    let run = world.mh(&["plan", "draft", "d", "-H", "pi", "--json", "Make a."]).exits(3).json();
    assert_has!(run["error"]["message"], "src/made-up.rs");
    assert_eq!(world.prompts().len(), 3);

    let (_, run) = drafted(
        &json!({"evidence": [], "smallest_slice": "It exists.", "recommendation": "reject"}),
    );
    assert_eq!(
        (&run["outcome"], &run["summary"]),
        (&json!("completed"), &json!("the drafter advises against it: It exists."))
    );
    let (_, run) = drafted(
        &json!({"evidence": [], "smallest_slice": "Fix the typo.", "recommendation": "direct"}),
    );
    assert_eq!(
        (&run["attention"]["kind"], &run["steps"][0]["title"]),
        (&json!("approval"), &json!("Fix the typo."))
    );
}

#[test]
fn no_agent_can_approve_and_the_user_may_have_every_plan_of_theirs_wait() {
    let world = World::with_plan(&["touch a"]);
    world.settings("[plans]\napproval = \"always\"");
    let attempts = "multi-harness plan run p.md -H pi --review none; multi-harness send p yes; \
                    script -qec 'multi-harness approve p' </dev/null";
    world.mh(&["spawn", "w", "-H", "pi", "--wait", &format!("sh ({attempts}) >~/said 2>&1")]).ok();
    assert_has!(world.read("said"), "p waits for approval");
    assert_has!(world.read("said"), "only a person can approve");
    assert!(world.prompts().is_empty());
    world.run_plan(&[]).ok();
}

#[test]
fn only_a_ticked_box_in_the_clients_dialog_is_approval() {
    let (world, _) = drafted(&assessment(&["touch a"]));
    let ask = || call(1, json!({"action": "plan", "target": "d"}));
    let mut client = mcp(&world);
    client.send(ask());
    assert_has!(client.receive(), "Only the user can do that");

    let mut client = mcp_that_can(&world, json!({"elicitation": {}}));
    let answers = [
        (json!({"action": "decline"}), "not approved"),
        (json!({"action": "accept", "content": {}}), "not approved"),
        (json!({"action": "accept", "content": {"approve": true}}), "The user has approved it"),
    ];
    for (answer, reply) in answers {
        client.send(ask());
        let dialog = client.receive();
        assert_has!(dialog["params"]["message"], "do: touch a");
        client.send(json!({"jsonrpc": "2.0", "id": dialog["id"], "result": answer}));
        assert_has!(client.receive(), reply);
    }
    client.send(call(2, json!({"action": "wait"})));
    assert_has!(client.receive(), "plan d: completed; 1 of 1 step done");
    client.send(call(3, json!({"action": "merge", "target": "d"})));
    assert_has!(client.receive(), "Merged from d: 1 file");
}
