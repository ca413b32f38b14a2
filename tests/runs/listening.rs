//! What a run does with its workers' words, and with what they leave in the tree.

use super::tickets;
use crate::support::*;

const KEY: &str =
    "printf -- '-----BEGIN %s PRIVATE KEY-----\\n%064d\\n%064d\\n' OPENSSH 7 7 >id_key";

fn spoken(world: &World, options: &[&str]) -> Ran {
    world.mh(&[&["plan", "run", "p.md"], &ON_PI[..], options].concat())
}

/// Runs `approve`, which must show these words, and says yes.
fn approve(world: &World, name: &str, shown: &str) -> String {
    let pane = world.at_terminal(&["approve", name]);
    assert_has!(pane.shows("Accept these? [y/N]"), shown);
    pane.submit("y");
    pane.until(|screen| screen.contains("\nexit "))
}

#[test]
fn a_worker_that_says_no_is_believed_at_no_cost_and_its_work_is_kept() {
    let world = World::with_plan(&[
        "touch a broken; echo The plan is wrong.; echo '**Status:** partial'",
        "touch b",
    ]);
    let said = spoken(&world, &["--check", "! test -e broken", "--merge"]).fails(3);
    assert_has!(
        said,
        "p is blocked. Its worker says: The plan is wrong.\nnext: multi-harness send p ANSWER"
    );
    let run = world.mh(&["result", "p", "--json"]).exits(3).json();
    assert_eq!(
        (&*states(&run), &run["outcome"], world.prompts().len()),
        ("blocked todo", &json!("needs_input"), 1)
    );
    assert_has!(world.mh(&["report"]).ok(), "p asks: The plan is wrong.");
    assert_has!(world.mh(&["diff", "p", "--step", "1", "--stat"]).ok(), "2 files changed");

    world.write("follow-up", "rm broken; echo Makes a.; echo Subject: Make a");
    let run = world.mh(&["send", "p", "--wait", "--json", "Only a."]).exits(0).json();
    assert_eq!(run["decisions"], json!(["Only a."]));
    let told = "It outranks the plan:\n- Asked: The plan is wrong.\n  Answer: Only a.";
    world.prompts()[2..].iter().for_each(|prompt| assert_has!(prompt, told));
    assert_has!(
        world.sh("git log -1 --format=%B HEAD~").ok(),
        "Make a\n\nMakes a.\n\nPlan-Step: p/1"
    );
}

#[test]
fn a_fix_round_may_end_honestly_and_never_describes_the_commit() {
    let world =
        World::with_plan(&["touch a broken; echo Adds a.; echo Subject: Add a; echo Status: done"]);
    let options = ["--check", "! test -e broken", "--merge"];
    world.write("follow-up", "echo The check contradicts the step.");
    let said = spoken(&world, &options).fails(3);
    assert_has!(said, "p: its worker says: The check contradicts the step.\np rejected (contract)");
    assert_has!(world.prompts()[1], "`Status: blocked`");

    world.write("follow-up", "echo It cannot be done.; echo Status: blocked");
    assert_has!(spoken(&world, &options).fails(3), "Its worker says: It cannot be done.");
    assert_eq!(world.prompts().len(), 5);

    world.write("follow-up", "rm broken; echo Sorry.; echo Subject: Fix it");
    spoken(&world, &options).ok();
    assert_has!(world.sh("git log -1 --format=%B").ok(), "Add a\n\nAdds a.\n\nPlan-Step: p/1");
}

#[test]
fn a_step_that_changes_nothing_must_say_that_it_is_done() {
    let world = World::with_plan(&["touch a", "echo Hm."]);
    world.write("follow-up", "echo Well.");
    let run = world.run_plan(&[]).exits(3).json();
    assert_eq!((&*states(&run), world.prompts().len()), ("done blocked", 3));
    assert_has!(run["summary"], "Well.");

    world.write("follow-up", "echo Status: done");
    assert_has!(
        world.mh(&["send", "p", "--wait", "Is it?"]).ok(),
        "p completed: 1 of 2 steps (and 1 unchanged)"
    );
}

#[test]
fn a_worker_may_tick_and_commit_and_file_the_plan_and_a_persons_box_stays_open() {
    let ticks = "sed -i 's/\\[ \\]/[x]/' p.md";
    let first = format!(
        "touch a; {ticks}; git add -A; git commit -qm own; echo For the person: try it on $(echo \
         a) phone"
    );
    let world = World::with_plan(&[
        &format!("{first}\n- [ ] Try it on a phone."),
        "mkdir completed; git mv p.md completed",
    ]);
    let run = world.run_plan(&["--merge", "--allow", "a"]).exits(0).json();
    assert_eq!((&run["for_person"], world.prompts().len()), (&json!(["try it on a phone"]), 3));
    assert_eq!(world.sh("git status -s; git ls-files | xargs").ok(), "README.md a completed/p.md");
    assert_eq!(world.sh("cut -c1-5 completed/p.md | grep '^- ' | xargs").ok(), "- [x] - [ ] - [x]");
    assert_has!(world.mh(&["report"]).ok(), "Needs you\n  p leaves this to you: try it on a phone");
    world.write("fix", "echo It is filed.");
    assert_has!(world.mh(&["send", "p", "--wait", "Where is the plan?"]).ok(), "It is filed.");
}

#[test]
fn any_other_edit_of_the_plan_is_set_aside_and_its_worker_is_told() {
    let world = World::with_plan(&["touch a; sed -i '/Task [2]/,$d' p.md", "touch b"]);
    let run = world.run_plan(&["--merge"]).exits(0).json();
    assert_has!(world.prompts()[1], "Only the run changes p.md, so your edit has been undone.");
    assert_eq!(
        (&*states(&run), &run["set_aside"][0]["what"]),
        ("done done", &json!("an edit of p.md in the worktree"))
    );
    assert_eq!(world.read("project/p.md").matches("[x]").count(), 2);
}

#[test]
fn a_dispute_is_read_once_and_the_person_may_accept_what_is_open() {
    let world = World::with_plan(&["touch a"]);
    world.answers(
        "review",
        &json!({"verdict": "revise", "findings": [{"path": "a", "problem": "It is empty."}]}),
    );
    world.write("fix", "echo It is meant to be.");
    assert_has!(
        spoken(&world, &["--merge", "--allow", "a"]).fails(3),
        "p: its worker says: It is meant to be."
    );
    let prompts = world.prompts();
    let kinds = Vec::from_iter(prompts.iter().map(|prompt| &prompt[..6]));
    assert_eq!(kinds, ["Do ste", "Review", "Every ", "Review", "Every "]);
    assert_has!(prompts[1], "could change only these paths:\n- a");
    assert_has!(
        prompts[3],
        "The last review found:\n- a: It is empty.\n\nThe worker who was to fix that says:\nIt is \
         meant"
    );
    for words in ["do: touch a", "diff --git a/a b/a", "fix something said:\nIt is meant to be."] {
        assert_has!(prompts[4], words);
    }
    assert_has!(approve(&world, "p", "The review found: a: It is empty."), "exit 0");
    assert_eq!((world.prompts().len(), world.exists("project/a")), (5, true));
}

#[test]
fn a_fix_commit_says_what_it_fixes_and_the_next_review_gets_that_fix() {
    let world = World::with_plan(&["touch a"]);
    let revise = r#"{"verdict":"revise","findings":[{"path":"a","problem":"It is empty."}]}"#;
    world.write(
        "review",
        format!(
            r#"test -s a && echo '{{"verdict":"approve","notes":["A nit."]}}' || echo '{revise}'"#
        ),
    );
    world.write("fix", "echo full >a; echo You are right, sorry.");
    assert_has!(spoken(&world, &["--merge"]).ok(), "approves.\n- Note: A nit.");
    let message =
        "Fix what the review found in a\n\nThe review found:\n- a: It is empty.\n\nPlan: p";
    assert_eq!(world.sh("git log -1 --format=%B").ok(), message);
    assert_has!(world.prompts()[3], "Changed since:\n    diff --git a/a b/a");
}

#[test]
fn a_question_to_finished_work_prints_its_answer_and_costs_no_review() {
    let world = World::with_plan(&["touch a"]);
    world.write("fix", "echo Because the plan says so.");
    for (options, prompts) in [(&[][..], 3), (&["--merge"], 4)] {
        world.run_plan(options).ok();
        assert_has!(world.mh(&["send", "p", "--wait", "Why a?"]).ok(), "Because the plan says so.");
        assert_eq!(world.prompts().len(), prompts);
    }
}

#[test]
fn a_secret_goes_back_once_and_one_that_stays_holds_up_every_merge() {
    let world = World::with_plan(&[&format!("touch a; {KEY}")]);
    world.write("follow-up", "rm id_key");
    assert_eq!(world.run_plan(&["--merge"]).exits(0).json()["concerns"], json!([]));
    assert_eq!(
        world.sh("git log --format= --name-only main | sort -u | xargs").ok(),
        "README.md a p.md"
    );

    // The history has it, though the finished work has not.
    let world = World::with_plan(&[&format!("touch a; {KEY}"), "rm id_key"]);
    let run = world.run_plan(&[]).exits(0).json();
    assert_eq!(
        (&run["concerns"][0]["kind"], &run["hint"]),
        (&json!("secret"), &json!("multi-harness approve p"))
    );
    assert_has!(
        world.prompts()[3],
        "Code has found these in the diff. Check that the plan calls for each:\n- id_key"
    );
    assert_has!(world.mh(&["merge", "p"]).fails(1), "waits for a person to accept this:\n- id_key");
    assert_has!(world.mh(&["report"]).ok(), "id_key");
    assert_has!(approve(&world, "p", "id_key"), "exit 0");
    world.mh(&["merge", "p"]).ok();
}

#[test]
fn a_deleted_test_that_no_reviewer_has_seen_holds_up_only_a_merge_that_nobody_watches() {
    let world = World::with_plan(&["git rm -q test_a.py"]);
    world
        .sh("printf 'def test_a():\\n    assert f()\\n' >test_a.py; git add -A; git commit -qm \
             Test")
        .ok();
    let run = world
        .mh(&["plan", "run", "p.md", "-H", "pi", "--review", "none", "--merge", "--json"])
        .exits(4)
        .json();
    assert_eq!(
        (&run["concerns"][0]["kind"], &run["touched_checks"]),
        (&json!("test_removed"), &json!(["test_a.py"]))
    );
    assert!(world.exists("project/test_a.py"));
    world.mh(&["merge", "p"]).ok();
    assert!(!world.exists("project/test_a.py"));
}

#[test]
fn a_path_that_a_worker_asks_for_can_be_allowed_and_a_failed_check_cannot() {
    let world = World::with_plan(&["touch a; harness-ask 'May I add lib/b.sh?'"]);
    world.run_plan(&["--allow", "a"]).exits(3);
    world.sh("sed -i 's|do: .*|do: mkdir lib; touch lib/b.sh broken|' p.md").ok();
    world
        .mh(&[
            "amend",
            "p",
            "--allow",
            "a",
            "--allow",
            "broken",
            "--check",
            "! test -e broken",
            "--reason",
            "r",
        ])
        .ok();
    let screen = approve(&world, "p", "Workers may change lib/b.sh");
    assert_has!(screen, "exit 3");
    assert_lacks!(screen, "outside the allowed paths");
    assert_has!(world.at_terminal(&["approve", "p"]).shows("exit 1"), "has nothing open to accept");
}

#[test]
fn allowing_a_path_waives_no_finding() {
    let world = World::with_plan(&["touch a"]);
    let revise = r#"{"verdict":"revise","findings":[{"problem":"It loses data."}]}"#;
    world.write(
        "review",
        format!(r#"test -e lib/b.sh && echo '{{"verdict":"approve"}}' || echo '{revise}'"#),
    );
    world.write(
        "fix",
        "grep -q '^- `lib' $prompt && mkdir lib && touch lib/b.sh || harness-ask 'May I add \
         lib/b.sh?'",
    );
    world.run_plan(&["--allow", "a", "--merge"]).exits(3);
    assert_lacks!(approve(&world, "p", "Workers may change lib/b.sh"), "The review found");
    assert!(world.exists("project/lib/b.sh"));
}

#[test]
fn a_checks_output_is_live_in_the_logs_and_whole_in_a_file() {
    let world = World::with_plan(&["touch a"]);
    world.sh("mkfifo ~/gate").ok();
    let check =
        r"test ! -e a || { printf '\033[31mfirst\033[0m\n'; cat ~/gate; seq 5000; exit 1; }";
    world.run_plan(&["--check", check, "--fix-rounds", "0", "--detach"]).ok();
    let following = world.at_terminal(&["logs", "p", "-f"]);
    following.shows("p  | first");
    assert_has!(world.mh(&["logs", "p-1"]).ok(), "p-1  | first");
    world.sh(": >~/gate").ok();
    let said = world.mh(&["wait", "p"]).fails(3);
    assert_has!(said, "exit 1\n      first\n      1\n");
    assert_has!(said, "4999\n      5000");
    let found = world.mh(&["result", "p-1", "--json"]).json()["verification"]["checks"][0].clone();
    assert_eq!(world.read(found["output_file"].as_str().unwrap()).lines().count(), 5002);
}

#[test]
fn a_ticket_of_one_step_makes_three_commits_whatever_happens_to_it() {
    let world = tickets::with_ticket();
    world.answers("discuss", &json!({"questions": [{"question": "Empty files?"}]}));
    let mut asking = assessment(&[]);
    (asking["recommendation"], asking["question"]) = (json!("ask"), json!("One step or two?"));
    world.answers("draft", &asking);
    world.mh(&tickets::run(&["--check", "test ! -e mine"])).exits(3);
    assert_has!(
        world.mh(&["send", "T-001", "--wait", "Yes."]).fails(3),
        "T-001 asks: One step or two?"
    );
    assert_has!(world.prompts()[1], "leave them out of `checks`:\n    test ! -e mine");

    world.answers("draft", &assessment(&["touch a b; true docs/x.md"]));
    world.mh(&["send", "T-001", "--wait", "One."]).exits(4);
    let revise = r#"{"verdict":"revise","findings":[{"path":"a","problem":"It is empty."}]}"#;
    world.write(
        "review",
        format!(r#"test -s a && echo '{{"verdict":"approve"}}' || echo '{revise}'"#),
    );
    world.write("fix", "echo more >>a");
    world.write(
        "verify",
        format!("touch litter; pwd >~/verified-in; echo '{}'", tickets::judged(false)),
    );
    let pane = world.at_terminal(&["approve", "T-001"]);
    assert_has!(pane.shows("[y/N]"), "which their workers cannot change:\n    step 1: docs/x.md");
    pane.submit("y");
    pane.shows("exit 3");
    assert_eq!(world.status("T-001-verify")["access"], world.status("T-001-1")["access"]);
    assert!(!world.exists(world.read("verified-in").trim()));
    let prompts = world.prompts();
    assert_has!(prompts[4], "- [ ] b exists");
    prompts[3..].iter().for_each(|prompt| {
        assert_has!(prompt, "Answer: Yes.\n- Asked: One step or two?\n  Answer: One.")
    });

    world.mh(&["ticket", "run", "T-001"]).exits(3);
    assert_eq!(world.prompts().len(), prompts.len());
    world.mh(&["send", "T-001", "--wait", "Add more."]).exits(3);
    assert_has!(approve(&world, "T-001", "Not met: b exists: looked for b"), "exit 0");
    assert_has!(
        world.mh(&["ticket", "done", "T-001"]).ok(),
        "Not met, and accepted by a person: looked for b"
    );
    let log = "chore(T-001): write the plan,feat(T-001/01): Part 1,fix(T-001): Apply the changes \
               that were asked for in T-001";
    assert_eq!(world.sh("git log --reverse --format=%s | sed 1d | paste -sd,").ok(), log);
    assert_has!(
        world.sh("git log -1 --format=%b").ok(),
        "Asked for:\n- Add more.\n\nAlso: fix(T-001): Fix what the review"
    );
    assert_eq!(
        world.sh("cat a | xargs; git ls-files litter; git branch --list 'mh/*'").ok(),
        "more more"
    );
}
