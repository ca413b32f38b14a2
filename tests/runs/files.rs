//! Plans as people keep them, and as they change while a run is parked.

use crate::support::*;

#[test]
fn a_plan_is_ticked_in_one_character_wherever_and_however_it_was_saved() {
    let clean = plan_of(&["touch a", "touch b"]);
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for (path, text, commits) in [
        ("project/d [1]/p.md", &windows, true),
        ("project/p.md", &windows, false),
        ("elsewhere/p.md", &clean, false),
    ] {
        let world = World::for_plans();
        world.write(path, text);
        if commits {
            world.sh("git add -A && git commit -qm Plan").ok();
        }
        world.mh(&[&["plan", "run", &format!("../{path}")], &ON_PI[..]].concat()).ok();
        assert_eq!(world.read(path), *text);
        world.mh(&["merge", "p"]).ok();
        assert_eq!(world.read(path), text.replace("[ ]", "[x]"), "{path}");
        assert_eq!(world.steps_in("main"), "p/1 p/2");
    }
}

#[test]
fn a_copy_of_the_plan_is_not_the_workers_to_edit_either() {
    let world = World::for_plans();
    world.write(
        "project/p.md",
        plan_of(&[r#"touch a; echo >>"$(sed -n '1s/.* plan in \(.*\), and no.*/\1/p' $prompt)""#]),
    );
    assert_has!(
        world.run_plan(&["--fix-rounds", "0"]).exits(3).json()["error"]["message"],
        "the plan was edited"
    );
}

#[test]
fn a_parked_run_takes_up_an_edited_plan_and_repeats_no_step() {
    let world = World::with_plan(&["touch a", "exit 1"]);
    assert_eq!(states(&world.run_plan(&[]).exits(3).json()), "done failed");
    let edited = "## Task 1: First of all\n- [ ] do: touch z\n## Task 2: Part 1\n\n- [ ] do: \
                  touch a\n## Task 3: Part 2\n- [ ] do: touch b\n";
    world.write("project/p.md", edited);
    assert_eq!(states(&world.mh(&["plan", "show", "p.md", "--json"]).json()), "todo done failed");
    world.mh(&["plan", "run", "p.md", "--merge"]).ok();
    assert_eq!(
        world
            .prompts()
            .iter()
            .filter(|prompt| prompt.starts_with("Do step") && prompt.contains("do: touch a"))
            .count(),
        1
    );
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md a b p.md z");
    assert_eq!(world.read("project/p.md"), edited.replace("[ ]", "[x]"));
}

#[test]
fn git_alone_holds_the_progress_and_a_person_may_change_the_branch() {
    let world = World::with_plan(&["touch a", "touch b", "test -e ~/go && touch c"]);
    world.run_plan(&[]).exits(3);
    world.until_no_process();
    world
        .sh("rm -r $MULTI_HARNESS_HOME; git worktree prune; git branch -f mh/p mh/p~; touch ~/go; \
             rm -r ~/prompts")
        .ok();
    assert_eq!(states(&world.mh(&["plan", "show", "p.md", "--json"]).json()), "done todo todo");
    let run = world.run_plan(&[]).exits(0).json();
    assert_eq!((world.prompts().len(), &*world.steps_in("main..mh/p")), (3, "p/1 p/2 p/3"));

    world
        .sh(&format!("cd {} && touch d && git add d && git commit -qm Mine", run["worktree"]))
        .ok();
    world.mh(&["merge", "p"]).ok();
    assert_has!(world.prompts()[3], "diff --git a/d b/d");
}

#[test]
fn what_cannot_run_says_why_and_starts_nothing() {
    let world = World::for_plans();
    let many = "- [ ] x\n".repeat(1001);
    for (text, cause) in
        [(" \n", "is empty"), (&*many, "over 1,000 steps"), (&*"x".repeat(1_100_000), "1 MB")]
    {
        world.write("project/p.md", text);
        assert_has!(world.run_plan(&[]).exits(1).stdout, cause);
    }
    world.write("project/p.md", "- [ ] do: touch a");
    let refusals: [(&[&str], &str); 4] = [
        (&["p.md", "gone.md", "-H", "pi"], "gone.md"),
        (&["p.md"], "no harness is named"),
        (&["p.md", "-H", "pi", "--review", "nobody"], "nobody"),
        (&["p.md", "-H", "pi", "--fallback", "pi:x", "--check", " "], "a check is empty"),
    ];
    for (args, cause) in refusals {
        assert_has!(world.mh(&[&["plan", "run"], args].concat()).stderr, cause);
    }
    assert_eq!(world.mh(&["status", "--json"]).json()["plans"], json!([]));

    world.write("project/p.md", "- [x] do: touch a");
    assert_eq!(world.run_plan(&[]).exits(0).json()["summary"], "every step is done already");
    assert_eq!((world.prompts().len(), &*world.sh("git branch --list 'mh/*'").ok()), (0, ""));
    assert_has!(
        world.sh("cd ~ && multi-harness plan show project/p.md").ok(),
        "p: 1 of 1 step done"
    );
}

#[test]
fn plans_with_one_file_name_get_names_of_their_own() {
    let world = World::for_plans();
    world.write("project/001 Login/tasks.md", "- [ ] do: touch a");
    world.write("project/002-logout/tasks.md", "- [ ] do: touch b");
    for _ in 0..2 {
        let ran = world.mh(&[
            &["plan", "run", "--json", "001 Login/tasks.md", "002-logout/tasks.md"],
            &ON_PI[..],
        ]
        .concat());
        let names: Vec<_> =
            ran.exits(0).json_lines().iter().map(|run| run["plan"].clone()).collect();
        assert_eq!(names, ["tasks", "002-logout-tasks"]);
    }
    assert_eq!(world.prompts().len(), 4);
}
