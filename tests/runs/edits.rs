//! What a person does in a run's worktree, or on their own branch, while the run is parked.

use crate::support::*;

const WAITS: &str = "echo began >~/began; test -e ~/go || sleep 4321";

fn in_worktree(world: &World, script: &str) -> String {
    world.sh(&format!("cd $MULTI_HARNESS_HOME/worktrees/*; {script}")).ok()
}

/// Stops the run where something runs [`WAITS`].
fn start_and_stop(world: &World, options: &[&str]) {
    world.run_plan(&[options, &["--detach"]].concat()).ok();
    world.until_file("began", "began");
    world.mh(&["stop", "p"]).ok();
    world.write("go", "");
}

#[test]
fn a_step_that_is_done_by_hand_is_not_done_again() {
    let world = World::with_plan(&["touch a", "echo half >b; exit 1", "touch c"]);
    world.run_plan(&[]).exits(3);
    in_worktree(&world, "echo mine >b; git add b; git commit -qm 'By hand' -m 'Plan-Step: p/2'");
    assert_eq!(states(&world.mh(&["plan", "show", "p.md", "--json"]).json()), "done done todo");
    world.run_plan(&["--merge"]).ok();
    assert_eq!(world.sh("cat b; git log -3 --format=%s").ok(), "mine\nPart 3\nBy hand\nPart 1");
}

#[test]
fn a_rebase_and_a_commit_in_the_middle_of_a_step_stand_and_its_workers_own_commits_do_not() {
    let forges = "git commit -q --allow-empty -m Forged -m 'Plan-Step: p/2'";
    let world = World::with_plan(&["touch a", &format!("{forges}; {WAITS}; touch b")]);
    start_and_stop(&world, &[]);
    world.sh("touch m; git add m; git commit -qm Main").ok();
    in_worktree(&world, "git rebase -q main; touch mine; git add mine; git commit -qm Mine");
    world.run_plan(&["--merge"]).ok();
    assert_eq!(
        world.sh("git log -4 --format=%s; git show --format= --name-only").ok(),
        "Part 2\nMine\nPart 1\nMain\nb\np.md"
    );
}

#[test]
fn a_branch_that_is_reset_to_the_target_is_not_merged_by_that() {
    let world = World::with_plan(&["touch a", "test -e ~/go && touch b"]);
    world.run_plan(&[]).exits(3);
    in_worktree(&world, "git reset -q --hard main; touch ~/go");
    world.run_plan(&["--merge"]).ok();
    assert_eq!(world.steps_in("main"), "p/1 p/2");
}

#[test]
fn edits_after_a_stop_are_work_and_what_a_check_has_left_is_not() {
    let in_a_check = format!("touch litter; {WAITS}");
    for (review, check) in [(WAITS, "touch litter"), ("", &*in_a_check)] {
        let world = World::with_plan(&["touch a"]);
        world.write("review", format!("{review}\necho '{{\"verdict\": \"approve\"}}'"));
        start_and_stop(&world, &["--check", check]);
        in_worktree(&world, "echo mine >README.md; touch new");
        world.run_plan(&["--check", check, "--merge"]).ok();
        assert_eq!(
            world.sh("cat README.md; git ls-files | xargs").ok(),
            "mine\nREADME.md a new p.md",
            "{check}"
        );
    }
}

#[test]
fn edits_to_verified_work_are_named_and_kept() {
    let world = World::with_plan(&["touch a"]);
    world.run_plan(&[]).ok();
    in_worktree(&world, "echo mine >a");
    world.sh("git commit -q --allow-empty -m Moved").ok();
    assert_has!(world.mh(&["merge", "p"]).exits(0).stderr, "stay in the worktree: a");
    assert_eq!(world.read("project/a"), "");
    assert_has!(world.mh(&["rm", "p"]).fails(1), "uncommitted changes to a");
}

#[test]
fn a_check_that_is_mended_on_the_users_branch_lets_the_run_go_on() {
    let world = World::with_plan(&["touch a", "test -e ~/go && touch b"]);
    world.run_plan(&[]).exits(3);
    world.sh("touch ~/go; git commit -q --allow-empty -m Other").ok();
    let run = ["--check", "test -e mended", "--merge"];
    assert_has!(world.run_plan(&run).exits(3).json()["error"]["message"], "a check fails before");
    world.sh("touch mended; git add mended; git commit -qm Mend").ok();
    world.run_plan(&run).ok();
    assert_eq!(world.steps_in("main"), "p/1 p/2");
}

#[test]
fn a_stop_in_a_commit_hook_loses_neither_the_step_nor_what_a_person_then_does() {
    for by_hand in [":", "touch mine", "touch mine; git add mine; git commit -qm Mine"] {
        let world = World::with_plan(&["touch a"]);
        world.script("project/.git/hooks/pre-commit", WAITS);
        start_and_stop(&world, &[]);
        in_worktree(&world, by_hand);
        world.run_plan(&["--merge"]).ok();
        assert_eq!(
            (&*world.steps_in("main"), world.exists("project/mine")),
            ("p/1", by_hand != ":"),
            "{by_hand}"
        );
        assert_eq!(world.prompts().len(), if by_hand == ":" { 2 } else { 3 });
    }
}

#[test]
fn a_merge_by_hand_is_waited_for_and_is_not_undone() {
    let world = World::with_plan(&["echo plan >a"]);
    world.run_plan(&[]).ok();
    world.sh("echo mine >a; git add a; git commit -qm Mine").ok();
    in_worktree(&world, "git merge main || echo both >a; git add a");
    assert_has!(
        world.run_plan(&["--check", "grep both a"]).exits(3).json()["error"]["message"],
        "a merge is under way"
    );
    in_worktree(&world, "git commit -qm Both");
    world.run_plan(&["--check", "grep both a", "--merge"]).ok();
    assert_eq!(world.read("project/a"), "both\n");
}

#[test]
fn a_commit_in_place_of_a_parked_conflict_stands() {
    let world = World::with_plan(&["echo plan >a"]);
    world.run_plan(&[]).ok();
    world.sh("echo mine >a; git add a; git commit -qm Theirs").ok();
    world.mh(&["merge", "p"]).exits(1);
    in_worktree(&world, "touch mine; git add mine; git commit -qm Mine");
    world.sh("git reset -q --hard HEAD~").ok();
    world.run_plan(&["--merge"]).ok();
    assert_eq!(world.sh("git log -2 --format=%s").ok(), "Mine\nPart 1");
}

#[test]
fn what_a_check_rewrites_before_a_stop_does_not_land() {
    let world = World::with_plan(&["touch a"]);
    let check = format!("if test -e m; then echo formatted >>m; {WAITS}; fi");
    world.run_plan(&["--check", &check]).ok();
    world.sh("touch m; git add m; git commit -qm Main").ok();
    start_and_stop(&world, &["--check", &check, "--merge"]);
    world.mh(&["merge", "p"]).ok();
    assert_eq!(world.sh("cat m; git ls-files a").ok(), "a");
}

#[test]
fn a_skipped_steps_work_is_set_aside_and_named_and_a_persons_edit_beside_it_lands() {
    let world = World::with_plan(&["echo half >a; exit 1", "touch b"]);
    world.run_plan(&["--allow", "a", "--allow", "b"]).exits(3);
    in_worktree(&world, "echo mine >notes");
    world.sh("sed -i '0,/\\[ \\]/s//[x]/' p.md").ok();
    let run = world.run_plan(&["--allow", "a", "--allow", "b", "--merge"]).exits(0).json();
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md b notes p.md");
    assert_eq!(run["set_aside"][0]["what"], "the unfinished work of step 1");
    let kept = run["set_aside"][0]["ref"].as_str().unwrap();
    assert_has!(world.mh(&["rm", "p"]).exits(0).stderr, kept);
    assert_eq!(
        world.sh(&format!("git show {kept}:a; git for-each-ref refs/multi-harness | wc -l")).ok(),
        "half\n1"
    );
}

#[test]
fn a_squash_costs_no_step_and_no_review() {
    let world = World::with_plan(&["echo 1 >>a", "echo 2 >>a"]);
    world.run_plan(&[]).ok();
    in_worktree(&world, "git reset -q --soft main; git commit -qm Both; git branch -m feature");
    world.mh(&["merge", "p"]).ok();
    assert_eq!(
        (world.prompts().len(), &*world.sh("xargs <a; git log -1 --format=%s").ok()),
        (3, "1 2\nBoth")
    );
    assert_has!(
        world.mh(&["rm", "p"]).exits(0).stderr,
        "the branch feature has a name that you gave it, and stays"
    );
}

#[test]
fn a_worktree_that_is_deleted_or_damaged_is_made_again_with_the_saved_work() {
    for damage in ["rm -r $PWD", "rm .git", "rm -r ~/state/plans/*/baseline"] {
        let world = World::with_plan(&["test -e half && exec touch whole; touch half; exit 1"]);
        world
            .mh(&[
                "plan",
                "run",
                "p.md",
                "-H",
                "pi",
                "--review",
                "none",
                "--on-limit",
                "fail",
                "--max-total-usd",
                "0.01",
            ])
            .exits(3);
        in_worktree(&world, damage);
        world.run_plan(&["--merge"]).ok();
        assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md half p.md whole", "{damage}");
    }
}

#[test]
fn a_persons_edit_is_no_violation_and_no_conflict_for_the_step_that_it_goes_into() {
    let world = World::with_plan(&["test -e ~/go || exit 1; mkdir new; mv old/a new"]);
    world.sh("mkdir old; seq 9 >old/a; git add .; git commit -qm Old").ok();
    let options = ["--forbid", "old/notes", "--merge"];
    world.run_plan(&options).exits(3);
    in_worktree(&world, "touch old/notes ~/go");
    world.run_plan(&options).ok();
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md new/a old/notes p.md");
}

#[test]
fn a_step_that_is_dropped_before_a_merge_by_hand_is_not_ticked() {
    let world = World::with_plan(&["touch a", "touch b"]);
    world.run_plan(&[]).ok();
    in_worktree(&world, "git reset -q --hard HEAD~");
    world.sh("git merge -q mh/p").ok();
    world.run_plan(&["--merge"]).ok();
    assert_eq!(world.sh("git ls-files | xargs; git status --porcelain").ok(), "README.md a b p.md");
}

#[test]
fn a_lost_baseline_deletes_nothing_outside_a_sparse_checkout() {
    let world = World::with_plan(&["test -e ~/go && touch a"]);
    world
        .sh("mkdir in out; touch in/x out/x; git add .; git commit -qm Files; git sparse-checkout \
             set in")
        .ok();
    world.run_plan(&[]).exits(3);
    world.sh("rm ~/state/plans/*/baseline/baseline.json; touch ~/go").ok();
    world.run_plan(&["--merge"]).ok();
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md a in/x out/x p.md");
}

#[test]
fn advice_outlasts_a_review_that_is_switched_off_and_a_step_that_is_reworded() {
    let world = World::with_plan(&["touch a"]);
    world.write("review", "exit 1");
    world.run_plan(&[]).exits(3);
    world.mh(&["plan", "run", "p.md", "--review", "none"]).ok();
    world.write("fix", "touch b");
    world.sh("multi-harness send p --wait 'Add b.' && git cat-file -e mh/p:b").ok();

    let world = World::with_plan(&["harness-ask Which?"]);
    world.write("follow-up", "harness-ask Sure?");
    world.run_plan(&[]).exits(3);
    world.mh(&["send", "p", "--wait", "Use no network."]).exits(3);
    world.write("project/p.md", plan_of(&["touch a"]));
    world.run_plan(&[]).ok();
    assert_has!(world.prompts()[2], "Use no network.");
}

#[test]
fn a_run_takes_in_your_repaired_branch_though_its_step_or_your_edits_are_begun() {
    for (step, in_the_worktree) in [
        ("touch a; test -e ~/go || harness-ask Now?", "git rebase -q main"),
        ("touch a", "touch mine"),
    ] {
        let world = World::with_plan(&[step]);
        let (options, breaks) =
            (["--check", "! test -e broken"], "touch broken; git add broken; git commit -qm Break");
        world.sh(if step == "touch a" { breaks } else { ":" }).ok();
        let worktree = world.run_plan(&options).exits(3).json()["worktree"].clone();
        world
            .sh(&format!("test -e broken || {{ {breaks}; }}; (cd {worktree}; {in_the_worktree})"))
            .ok();
        world.sh("git rm -q broken; git commit -qm Repair; touch ~/go").ok();
        world.run_plan(&options).ok();
    }
}
