//! How a person changes the course of a run.

use crate::support::*;

/// A step that waits until the test opens the gate.
const HELD: &str = "echo began >~/began; cat ~/gate; touch a";

fn held_at_the_first_of(scripts: &[&str], options: &[&str]) -> World {
    let world = World::with_plan(scripts);
    world.sh("mkfifo ~/gate").ok();
    world.run_plan(&[options, &["--detach"]].concat()).ok();
    world.until_file("began", "began");
    world
}

fn let_go(world: &World) -> Ran {
    world.sh(": >~/gate").ok();
    world.mh(&["wait", "p", "--json"])
}

#[test]
fn words_to_a_run_that_is_going_reach_its_worker_and_all_after() {
    let world = held_at_the_first_of(&[HELD, "touch b"], &[]);
    world.mh(&["send", "p", "Skip blank lines."]).ok();
    world.mh(&["steer", "p-1", "And comments."]).ok();
    assert_eq!(
        let_go(&world).exits(0).json()["decisions"],
        json!(["Skip blank lines.", "And comments."])
    );
    assert_eq!(world.sh("grep -v ^Then ~/steered | xargs").ok(), "Skip blank lines. And comments.");
    let prompts = world.prompts();
    assert_eq!(prompts.len(), 3);
    prompts[1..]
        .iter()
        .for_each(|prompt| assert_has!(prompt, "- Skip blank lines.\n- And comments."));
}

#[test]
fn words_that_come_while_the_checks_run_are_acted_on_before_the_commit() {
    let check = "test ! -e a || test -e b || { echo began >~/began; cat ~/gate; }";
    let world = held_at_the_first_of(&["touch a"], &["--check", check]);
    world.write("follow-up", "touch b");
    world.mh(&["send", "p", "Also b."]).ok();
    assert_eq!(let_go(&world).exits(0).json()["steps"][0]["tasks"], json!(["p-1.1", "p-1.2"]));
    assert_eq!(world.sh("git show --format= --name-only mh/p | xargs").ok(), "a b p.md");
}

#[test]
fn words_to_a_run_in_its_review_or_its_landing_get_a_worker_before_the_merge() {
    let world = World::with_plan(&["touch a"]);
    world.sh("mkfifo ~/gate").ok();
    world.write(
        "review",
        r#"test -e b || { echo began >~/began; sleep 4321; }; echo '{"verdict":"approve"}'"#,
    );
    world.write("follow-up", r#"echo '{"verdict":"approve"}'"#);
    world.write("fix", "touch $(sed -n '/^Act on each/,/^$/s/^- Add //p' $prompt)");
    // It holds the run only on the merged result.
    let check = "test ! -e mine || test -e c || { echo landing >~/began; cat ~/gate; }";
    world.run_plan(&["--check", check, "--merge", "--detach"]).ok();
    world.until_file("began", "began");
    world.mh(&["stop", "p"]).ok();
    let mine = world.sh("touch mine; git add mine; git commit -qm Mine; git rev-parse HEAD").ok();
    world.mh(&["send", "p", "Add b"]).ok();
    world.until_file("began", "landing");
    world.mh(&["send", "p", "Add c"]).ok();
    let_go(&world).exits(0);
    assert_eq!(
        world.sh("git rev-parse HEAD^; ls | xargs").ok(),
        format!("{mine}\nREADME.md a b c mine p.md")
    );
}

#[test]
fn redo_makes_a_change_that_was_asked_for_again() {
    let world = World::with_plan(&["touch a", "touch b"]);
    world.write("fix", "grep -q '^- Rename a' $prompt && mv a z");
    world.run_plan(&[]).ok();
    world.mh(&["send", "p", "--wait", "Rename a."]).ok();
    world.mh(&["plan", "run", "p.md", "--redo", "2", "--merge"]).ok();
    assert_eq!(world.sh("ls | xargs").ok(), "README.md b p.md z");
}

#[test]
fn a_runs_own_worker_cannot_direct_it() {
    let verbs =
        "multi-harness send default/p Merge.; multi-harness amend default/p --no-checks --reason r";
    let world = World::with_plan(&[&format!("touch a; ({verbs}) 2>~/said; :")]);
    // A confined one could not even name it.
    let run = world.run_plan(&["--check", "true", "--access", "full"]).exits(0).json();
    assert_eq!(world.read("said").matches("a worker cannot direct its own run").count(), 2);
    assert_eq!((&run["decisions"], &run["checks"]), (&json!([]), &json!(["true"])));
}

#[test]
fn an_edit_of_the_plan_is_taken_up_at_the_next_step_and_redo_does_a_done_step_again() {
    let world = held_at_the_first_of(&[HELD, "echo old >b", "touch c", "touch d"], &[]);
    world
        .sh("sed -i 's/echo old/echo new/; s/. . do: touch c/[x] do: touch c/; s/do: echo \
             began.*/do: touch z/' p.md")
        .ok();
    let_go(&world).exits(0);
    assert_eq!(
        world.sh("git ls-tree --name-only mh/p | xargs; git show mh/p:b").ok(),
        "README.md a b d p.md\nnew"
    );
    assert_has!(
        world.mh(&["result", "p"]).exits(0).stderr,
        "step 1 was edited after it was done; `plan run p.md --redo 1`"
    );

    assert_has!(world.mh(&["plan", "run", "p.md", "--redo", "9"]).fails(2), "there is no step 9");
    let before = world.sh("git rev-parse mh/p").ok();
    let run = world.mh(&["plan", "run", "p.md", "--redo", "1", "--json"]).exits(0).json();
    assert_eq!(
        world.sh(&format!("git rev-parse {}", run["set_aside"][0]["ref"].as_str().unwrap())).ok(),
        before
    );
    assert_eq!(world.sh("git ls-tree --name-only mh/p | xargs").ok(), "README.md b d p.md z");
    let first = run["steps"][0]["commit"].clone();
    let run = world.mh(&["plan", "run", "p.md", "--redo", "4", "--json"]).exits(0).json();
    assert_eq!(
        (&run["steps"][0]["commit"], &*world.steps_in("main..mh/p")),
        (&first, "p/1 p/2 p/4")
    );

    world.mh(&["merge", "p"]).ok();
    assert_has!(
        world.mh(&["plan", "run", "p.md", "--redo", "2"]).fails(1),
        "step 2 has been merged"
    );
}

#[test]
fn a_run_stops_after_its_step_and_an_interrupt_parks_it() {
    let world = held_at_the_first_of(&[HELD, "echo again >~/began; sleep 4321"], &["--merge"]);
    assert_has!(
        world.mh(&["stop", "p", "--after-step"]).exits(0).stderr,
        "p stops after this step"
    );
    let run = let_go(&world).exits(3).json();
    assert_eq!((&run["outcome"], &*states(&run)), (&json!("stopped"), "done todo"));

    world.mh(&["plan", "run", "p.md", "--detach"]).ok();
    world.until_file("began", "again");
    world.mh(&["interrupt", "p"]).ok();
    assert_eq!(world.mh(&["wait", "p", "--json"]).exits(3).json()["outcome"], "interrupted");
    world.write("follow-up", "touch b");
    assert_eq!(
        world.mh(&["send", "p", "--wait", "--json", "Only b."]).exits(0).json()["merged"],
        true
    );
}

#[test]
fn an_amendment_holds_for_the_step_that_is_under_way_and_those_after_it() {
    let world =
        held_at_the_first_of(&[HELD, "touch b"], &["--allow", "other", "--fix-rounds", "0"]);
    let amended = world.mh(&[
        "amend",
        "p",
        "--allow",
        "a",
        "--allow",
        "b",
        "--check",
        "test -e a",
        "--reason",
        "r",
        "--json",
    ]);
    assert_eq!(amended.exits(0).json()["version"], 2);
    let run = let_go(&world).exits(0).json();
    assert_eq!((&*states(&run), &run["checks"]), ("done done", &json!(["test -e a"])));
    assert_has!(
        world.mh(&["amend", "p", "--check", "test -e a", "--reason", "r"]).fails(2),
        "changes nothing"
    );
}

#[test]
fn a_step_whose_fix_rounds_are_spent_goes_to_each_escalation_in_turn() {
    let step = "case $arguments in *best*) rm -f broken;; *) touch a broken; echo I tried.;; esac";
    let world = World::with_plan(&[step, "echo $arguments >b"]);
    let options = [
        "--check",
        "! test -e broken",
        "--fix-rounds",
        "0",
        "--escalate",
        "pi:better",
        "--escalate",
        "pi:best",
    ];
    let run = world.run_plan(&options).exits(0).json();
    assert_eq!(run["steps"][0]["tasks"], json!(["p-1.1", "p-1-2.1", "p-1-3.1"]));
    for words in [
        "its changes are in your directory",
        "The last attempt was rejected",
        "taking over from worker p-1-2",
        "I tried.",
    ] {
        assert_has!(world.prompts()[2], words);
    }
    assert_lacks!(world.sh("git show mh/p:b").ok(), "best");
}

#[test]
fn a_merge_can_squash_and_take_a_message() {
    let cases = [
        (&["--squash"][..], "The plan, 1 parent"),
        (&["--squash", "-m", "All of it"], "All of it, 1 parent"),
        (&["-m", "Mine", "--force"], "Mine, 2 parent"),
    ];
    for (options, expected) in cases {
        let world = World::with_plan(&["touch a", "touch b"]);
        world.run_plan(&[]).ok();
        let before = world.sh("git rev-parse HEAD").ok();
        world.mh(&[&["merge", "p"], options].concat()).ok();
        assert_eq!(
            world
                .sh("echo $(git log -1 --format=%s), $(git log -1 --format=%p | wc -w) parent")
                .ok(),
            expected
        );
        assert_eq!(
            world.sh("git rev-parse HEAD^; git status -s; ls | xargs").ok(),
            format!("{before}\nREADME.md a b p.md")
        );
        assert_eq!(
            (&world.run_plan(&[]).exits(0).json()["merged"], world.prompts().len()),
            (&json!(true), 3)
        );
        world.mh(&["rm", "p"]).ok();
    }
    let world = World::for_plans();
    for (name, options, subject) in [("v", &[][..], "Change v"), ("w", &["-m", "Add w"], "Add w")] {
        world
            .mh(&["spawn", name, "-H", "pi", "--worktree", "--wait", &format!("sh touch {name}")])
            .ok();
        world.mh(&[&["merge", name], options].concat()).ok();
        assert_eq!(world.sh("git log -1 --format=%s; git log --merges").ok(), subject);
    }
}

#[test]
fn a_diff_is_of_one_step_or_some_paths_and_a_terminal_gets_gits_colours_and_pager() {
    let world = World::with_plan(&["mkdir lib; printf 'x\\033[2J\\n' >lib/a", "echo y >b"]);
    world.run_plan(&[]).ok();
    world.sh("mkdir lib").ok();
    let files = |args: &str| world.sh(&format!("{args} | sed -n 's|^+++ b/||p' | xargs")).ok();
    assert_eq!(files("multi-harness diff p --step 2"), "b p.md");
    assert_eq!(files("cd lib; multi-harness diff p -- a ../b"), "b lib/a");
    assert_eq!(files("multi-harness diff p --step 1 -- b"), "");
    assert_has!(world.mh(&["diff", "p", "--step", "3"]).fails(2), "the plan has 2 steps");

    world.sh("git config core.pager 'cat >~/paged'; git config color.diff.new blue").ok();
    world.at_terminal(&["diff", "p", "--", "lib"]).shows("exit 0");
    assert_has!(world.read("paged"), "\x1b[34m+x\\u{1b}[2J\x1b[m");
}

#[test]
fn a_steps_prompt_does_not_grow_with_the_plan_and_has_few_words_of_ours() {
    let notes = "It works. ".repeat(150);
    let scripts = Vec::from_iter(
        (10..19).map(|number| format!("touch f{number}; seq 150 | sed 's/.*/It works./' | xargs")),
    );
    let world = World::with_plan(&Vec::from_iter(scripts.iter().map(String::as_str)));
    world.run_plan(&["--check", "true"]).ok();
    let prompts = world.prompts();
    assert_has!(prompts[1], notes.trim());
    assert_eq!(prompts[3].len(), prompts[5].len());
    assert!(prompts[0].len() - scripts[0].len() < 1200, "{}", prompts[0]);
}

#[test]
fn an_approval_is_not_shown_for_later_work_whose_review_has_failed() {
    let world = World::with_plan(&["touch a"]);
    assert_has!(world.sh("multi-harness plan run p.md -H pi --review pi").ok(), "approves");
    world.write("follow-up", "touch b");
    world.write("fix", "touch b");
    world.write("review", "echo Fine.");
    let sent = world.mh(&["send", "p", "--wait", "--json", "Make b."]).json();
    assert_eq!((&sent["error"]["kind"], &sent["review"]), (&json!("review"), &Value::Null));
}
