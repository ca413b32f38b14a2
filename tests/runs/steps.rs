//! A plan's steps, its review, and what follows from each mishap.

use nix::sys::signal::Signal;

use crate::support::*;

const REVISE: &str =
    r#"echo '{"verdict":"revise","findings":[{"path":"a","line":1,"problem":"It is empty."}]}'"#;

#[test]
fn each_step_is_one_commit_with_its_tick_and_the_checkout_is_untouched_until_the_merge() {
    let world = World::with_plan(&[
        "touch a; echo Made a.",
        "touch b; git add b; git commit -qm own",
        "echo Status: done",
    ]);
    world.sh("echo mine >notes").ok();
    let before = world.sh("git rev-parse HEAD; git status --porcelain").ok();
    let run = world.run_plan(&["--check", "test -e README.md"]).exits(0).json();
    assert_eq!(states(&run), "done done unchanged");
    assert_eq!(
        (&run["branch"], &run["merged"], &run["file"]),
        (&json!("mh/p"), &json!(false), &json!("p.md"))
    );
    assert_eq!(run["review"], json!({"harness": "pi", "verdict": "approve", "findings": []}));
    assert_eq!(
        (&run["steps"][1]["tasks"], &run["usage"]["cost_usd"]),
        (&json!(["p-2.1"]), &json!(0.04))
    );
    assert_eq!(world.sh("git rev-parse HEAD; git status --porcelain").ok(), before);
    assert_eq!(
        world.sh("git log --format=%s --name-only main..mh/p | xargs").ok(),
        "Part 2 b p.md Part 1 a p.md"
    );
    assert_eq!(world.steps_in("main..mh/p"), "p/1 p/2");
    world.until_no_process();

    let prompts = world.prompts();
    assert_has!(
        prompts[1],
        "For all steps.\n\nThe steps around yours:\n1. Part 1 (done) Made a.\n2. Part 2\n3. Part 3"
    );
    assert_lacks!(prompts[1], "touch a");
    assert!(prompts[0].len() < 1200, "{}", prompts[0]);
    assert_has!(prompts[3], "3. Part 3 (its worker changed nothing)");
    assert_lacks!(prompts[3], "+- [x]");

    assert_has!(world.mh(&["diff", "p", "--stat"]).ok(), "3 files changed");
    assert_has!(world.mh(&["logs", "p"]).ok(), "step 1 is committed as");
    assert_has!(world.mh(&["rm", "p"]).fails(1), "2 unmerged commits");
    assert_eq!(
        world.mh(&["merge", "p", "--json"]).exits(0).json()["files"],
        json!(["a", "b", "p.md"])
    );
    assert_eq!(world.run_plan(&[]).exits(0).json()["merged"], true);
    assert_eq!(world.prompts().len(), 4);
    world.mh(&["rm", "p"]).ok();
    assert_eq!(world.sh("git branch --list 'mh/*'; git status --porcelain").ok(), "?? notes");
    assert_eq!(
        world.mh(&["status", "--json"]).json(),
        json!({"workers": [], "plans": [], "errors": []})
    );
}

#[test]
fn a_step_that_fails_its_check_goes_back_twice_and_is_rejected_and_advice_resumes_it() {
    let world = World::with_plan(&["touch a", "touch broken; echo All done!", "touch c"]);
    let run = world.run_plan(&["--check", "! test -e broken"]).exits(3).json();
    assert_eq!((run["outcome"].as_str(), &*states(&run)), (Some("rejected"), "done failed todo"));
    assert_has!(run["error"]["message"], "! test -e broken");
    assert_eq!((&*world.steps_in("main..mh/p"), world.prompts().len()), ("p/1", 4));
    assert_has!(world.mh(&["merge", "p"]).fails(1), "p is not verified");
    assert_has!(world.mh(&["send", "p-2", "hello"]).fails(1), "works for a plan");
    world.until_no_process();

    world.write("follow-up", "mv broken b");
    let run = world.mh(&["send", "p", "--wait", "--json", "Rename it."]).exits(0).json();
    assert_eq!(run["steps"][1]["tasks"], json!(["p-2.1", "p-2.2"]));
    assert_eq!(world.sh("git ls-tree --name-only mh/p | xargs").ok(), "README.md a b c p.md");
}

#[test]
fn a_worker_cannot_finish_a_step_by_its_word() {
    let forged = r"git commit -q --allow-empty -m 'x' -m 'Plan-Step: p/2'";
    let lies = [
        "sed -i 's/- . ./- [x]/' p.md",
        "echo Done.",
        &format!("git switch -q mh/p; {forged}"),
        "git reset -q --hard HEAD~",
        forged,
    ];
    for lie in lies {
        let world = World::with_plan(&[&format!("{lie}; echo Status: done"), "echo Status: done"]);
        for _ in 0..2 {
            assert_eq!(
                world.run_plan(&["--fix-rounds", "0"]).exits(3).json()["outcome"],
                "rejected",
                "{lie}"
            );
        }
        assert_has!(world.mh(&["merge", "p", "--force"]).fails(1), "has no commit");
    }
}

#[test]
fn checks_that_fail_at_the_start_cost_nothing_unless_the_last_step_lifted_them() {
    let world = World::with_plan(&["touch a"]);
    let run = world.run_plan(&["--check", "echo why; false"]).exits(3).json();
    assert_has!(run["error"]["message"], "before the step's work has begun");
    assert_eq!((world.prompts().len(), &*states(&run)), (0, "todo"));

    let world = World::with_plan(&[
        "touch red\n\nCheck: none",
        "test -e ~/go || exit 1; mv red green\n\nCheck: `test -e green`",
    ]);
    let options = ["--check", "! test -e red"];
    assert_eq!(states(&world.run_plan(&options).exits(3).json()), "done failed");
    world.write("go", "");
    let ran = world.run_plan(&options).exits(0);
    assert_has!(ran.stderr, "runs these commands from its file:\n    test -e green");
}

#[test]
fn a_review_gets_its_fix_rounds_and_is_never_approval_by_failing() {
    let world = World::with_plan(&["touch a"]);
    world.write("review", format!("test -s a && echo '{{\"verdict\":\"approve\"}}' || {REVISE}"));
    world.write("fix", "echo full >a");
    world.run_plan(&["--merge"]).ok();
    assert_has!(world.prompts()[2], "A review found:\n- a:1: It is empty.");
    assert_eq!(world.read("project/a"), "full\n");

    let empty = r#"echo '{"verdict":"revise"}'"#;
    for (review, outcome, asked) in [
        (REVISE, "rejected", 5),
        ("echo Fine!", "failed", 4),
        ("exit 1", "failed", 3),
        (empty, "rejected", 4),
    ] {
        let world = World::with_plan(&["touch a"]);
        world.write("review", review);
        world.write("follow-up", review);
        let run = world.run_plan(&["--merge"]).exits(3).json();
        assert_eq!(
            (run["outcome"].as_str(), &run["merged"], world.prompts().len()),
            (Some(outcome), &json!(false), asked),
            "{run}"
        );
    }
}

#[test]
fn a_question_parks_the_run_and_its_answer_goes_to_the_same_conversation() {
    let world = World::with_plan(&["touch a; harness-ask 'Which name?'"]);
    let ran = world.mh(&[&["plan", "run", "p.md"], &ON_PI[..]].concat()).exits(3);
    assert_has!(ran.stderr, "p asks: Which name?\nnext: multi-harness send p ANSWER");
    world.write("follow-up", r#"touch "$(head -n 1 $prompt)""#);
    assert_eq!(world.mh(&["send", "p", "bee"]).ok(), "p");
    assert_eq!(
        world.mh(&["wait", "--json"]).exits(0).json()["steps"][0]["tasks"],
        json!(["p-1.1", "p-1.2"])
    );
    assert_eq!(world.sh("git ls-tree --name-only mh/p | xargs").ok(), "README.md a bee p.md");
    assert_has!(world.mh(&["wait"]).exits(0).stderr, "No task is open");
}

#[test]
fn a_limit_hands_the_step_to_the_fallback_and_an_answer_that_quotes_one_does_not() {
    let limited =
        "case $arguments in *spare*) touch b;; *) touch half; echo '429 rate limit'; exit 1;; esac";
    let world = World::with_plan(&["touch a; echo 'API Error: 429'", limited, "touch c"]);
    let run = world.run_plan(&["--fallback", "pi:spare"]).exits(0);
    assert_has!(run.stderr, "step 2 failed (rate_limit)");
    assert_eq!(run.json()["steps"][1]["tasks"], json!(["p-2.1", "p-2-2.1"]));
    assert_has!(world.prompts()[2], "An earlier worker has begun this");
    assert_eq!(world.sh("git ls-tree --name-only mh/p | xargs").ok(), "README.md a b c half p.md");
}

#[test]
fn with_every_harness_limited_the_run_waits_with_no_worker_or_fails_if_asked_to() {
    let world = World::with_plan(&["echo '429 rate limit'; exit 1"]);
    assert_eq!(
        world.run_plan(&["--on-limit", "fail"]).exits(3).json()["error"]["kind"],
        "rate_limit"
    );
    world.run_plan(&["--detach"]).ok();
    world.needs("p", "limited");
    assert_eq!(world.processes().len(), 1, "{:?}", world.processes());
    world.mh(&["stop", "--all"]).ok();
    world.until_no_process();
}

#[test]
fn a_crashed_worker_gets_one_successor_and_money_and_time_are_bounded() {
    let world = World::with_plan(&["kill -9 $PPID"]);
    let run = world.run_plan(&[]).exits(3).json();
    assert_eq!(
        (&run["outcome"], &run["steps"][0]["tasks"]),
        (&json!("crashed"), &json!(["p-1.1", "p-1-2.1"]))
    );

    let world = World::with_plan(&["touch a", "touch b", "touch c"]);
    let run = world.run_plan(&["--max-total-usd", "0.02"]).exits(3).json();
    assert_eq!((run["error"]["kind"].as_str(), &*states(&run)), (Some("budget"), "done done todo"));
    world.mh(&["plan", "run", "p.md", "--max-total-usd", "1"]).ok();

    let world = World::with_plan(&["sleep 4321"]);
    assert_eq!(world.run_plan(&["--max-time", "1s"]).exits(3).json()["outcome"], "timed_out");
    world.until_no_process();
}

#[test]
fn ctrl_c_stops_a_run_and_a_closed_terminal_does_not() {
    let world =
        World::with_plan(&["touch a", "echo began >~/began; test -e ~/go || sleep 4321; touch b"]);
    let run = [&["plan", "run", "p.md"], &ON_PI[..]].concat();
    let first = world.start(&run);
    world.until_file("began", "began");
    kill(&first.pid(), Signal::SIGHUP);
    first.finish();
    until(|| {
        let status = world.mh(&["status"]).ok();
        status
            .contains("1 of 2 steps, $0.01, step 2/2 Part 2, pi: working\n└ p-2")
            .then_some(())
            .ok_or(status)
    });
    assert_eq!(world.mh(&["wait", "p", "--timeout", "0s"]).code, Some(124));

    let pane = world.at_terminal(&run);
    assert_has!(pane.shows("$0.01 step 2/2 Part 2, pi: working"), "p is going already");
    pane.press("C-c");
    assert_has!(pane.shows("exit 3"), "p stopped: 1 of 2 steps on mh/p");
    assert!(world.processes().iter().all(|process| !process.contains("4321")));
    world.write("go", "");
    assert_eq!(states(&world.run_plan(&[]).exits(0).json()), "done done");
}

#[test]
fn a_hook_that_refuses_the_commit_is_the_workers_to_satisfy() {
    let world = World::with_plan(&["echo untidy >a"]);
    world.script("project/.git/hooks/pre-commit", "! grep untidy a");
    world.write("follow-up", "echo neat >a");
    world.run_plan(&["--merge"]).ok();
    assert_has!(world.prompts()[1], "git refused to commit the work:\nuntidy");
    assert_eq!(world.sh("cat a; grep -c '\\[x]' p.md").ok(), "neat\n1");
}

#[test]
fn a_message_hook_gets_a_conventional_commit_and_no_worker_is_sent_back_for_a_message() {
    let world = World::with_plan(&["touch a; seq 90 | xargs"]);
    world.script(
        "project/.git/hooks/commit-msg",
        "grep -q ^PROJ- $1 || { echo Name a project.; exit 1; }",
    );
    let run = world.run_plan(&[]).exits(3).json();
    assert_has!(
        run["error"]["message"].as_str().unwrap(),
        "your commit-msg hook refuses \"Part 1\": Name a project."
    );
    assert_eq!(world.prompts().len(), 1);

    world.script(
        "project/.git/hooks/commit-msg",
        "head -n 1 $1 | grep -q '^feat: [a-z]' && ! grep -q '.\\{101\\}' $1",
    );
    world.run_plan(&["--merge"]).ok();
    assert_eq!(
        (&*world.sh("git log -1 --format=%s").ok(), &*world.steps_in("main")),
        ("feat: part 1", "p/1")
    );
}

#[test]
fn an_agent_with_limited_access_cannot_run_a_plans_commands() {
    let world = World::with_plan(&["touch a\n\nCheck: `touch ~/ran`"]);
    let task = "sh multi-harness plan run p.md -H pi 2>~/said";
    world.mh(&["spawn", "w", "-H", "pi", "--access", "read-only", "--wait", task]).ok();
    assert_has!(world.read("said"), "read-only");
    assert!(!world.exists("ran") && world.prompts().is_empty());
}

#[test]
fn a_killed_runner_is_seen_at_once_and_its_successor_joins_the_worker() {
    let world = World::with_plan(&["echo began >~/began; cat ~/gate; touch a"]);
    world.sh("mkfifo ~/gate").ok();
    let first = world.start(&[&["plan", "run", "p.md", "--json"], &ON_PI[..]].concat());
    world.until_file("began", "began");
    kill(&world.mh(&["result", "p", "--json"]).exits(4).json()["pid"], Signal::SIGKILL);
    assert_eq!(first.finish().exits(3).json()["outcome"], "crashed");

    world.mh(&["plan", "run", "p.md", "--detach"]).ok();
    world.sh(": >~/gate").ok();
    assert_eq!(
        world.mh(&["wait", "p", "--json"]).exits(0).json()["steps"][0]["tasks"],
        json!(["p-1.1"])
    );
}
