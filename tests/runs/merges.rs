//! Landing a plan's branch.

use crate::support::*;

#[test]
fn ten_plans_land_four_at_a_time_and_the_target_always_passes_its_checks() {
    let world = World::for_plans();
    // Each plan passes alone with a count of 1, and any two together need it mended.
    let check = r#"test "$(ls made 2>/dev/null | wc -l)" = "$(cat count)""#;
    let count = "ls made | wc -l >count";
    let step = |n| {
        format!(
            "- [ ] do: mkdir -p made ~/at; touch made/{n} ~/at/{n}; ls ~/at | wc -l >>~/at-once; \
             {count}; rm ~/at/{n}"
        )
    };
    let files: Vec<_> = (0..10).map(|n| format!("p{n}.md")).collect();
    files.iter().enumerate().for_each(|(n, file)| world.write(&format!("project/{file}"), step(n)));
    world.write("resolve", count);
    world
        .sh("echo 0 >count; git add -A; git commit -qm Plans; git reflog expire --expire=all main")
        .ok();

    let files: Vec<_> = files.iter().map(String::as_str).collect();
    world
        .mh(&[&["plan", "run", "--jobs", "4", "--merge", "--check", check], &ON_PI[..], &files]
            .concat())
        .ok();
    assert_eq!(
        world.sh("cat count; git status --porcelain; git reflog main | wc -l").ok(),
        "10\n10"
    );
    assert!(world.read("at-once").lines().all(|at_once| at_once.parse::<u8>().unwrap() <= 4));
    let at_each = format!(
        "git clone -q . ~/c; for c in $(git reflog --format=%H main); do (cd ~/c; git checkout -q \
         $c; {check}) || exit 1; done"
    );
    world.sh(&at_each).ok();
    world.until_no_process();
}

#[test]
fn a_conflict_that_its_worker_does_not_resolve_leaves_the_target_as_it_was() {
    let world = World::with_plan(&["echo plan >a"]);
    world.run_plan(&[]).ok();
    let before = world
        .sh("echo mine >a; git add a; git commit -qm Mine; git rev-parse HEAD; git status \
             --porcelain")
        .ok();
    assert_has!(world.mh(&["merge", "p"]).fails(1), "There are still conflict markers in a");
    assert_eq!(world.sh("git rev-parse HEAD; git status --porcelain").ok(), before);

    world.write("resolve", "echo both >a");
    world.mh(&["merge", "p"]).ok();
    assert_eq!(world.sh("cat a; git log -1 --format=%p | wc -w").ok(), "both\n2");
}

#[test]
fn merge_goes_to_the_branch_that_the_run_began_on_and_spares_uncommitted_work() {
    let world = World::with_plan(&["touch a; cd ~/project; git checkout -qb elsewhere"]);
    world.run_plan(&["--merge"]).ok();
    assert_eq!(
        world.sh("git branch --show-current; git ls-files a; git ls-tree --name-only main a").ok(),
        "elsewhere\na"
    );

    let world = World::with_plan(&["echo plan >README.md"]);
    world.write("project/README.md", "mine");
    let run = world.run_plan(&["--merge"]).exits(3).json();
    assert_has!(run["error"]["message"], "README.md");
    assert_eq!(
        (&*world.read("project/README.md"), run["hint"].as_str()),
        ("mine", Some("multi-harness merge p"))
    );
    world.sh("git checkout README.md && multi-harness merge p").ok();
}

#[test]
fn runs_keep_within_the_ceiling_on_live_workers_and_leave_none_behind() {
    let world = World::for_plans();
    world.settings("[ceilings]\nlive_workers = 1");
    for name in ["p", "q"] {
        world.write(
            &format!("project/{name}.md"),
            plan_of(&[&format!("touch {name}1"), &format!("touch {name}2")]),
        );
    }
    world
        .mh(&[&["plan", "run", "p.md", "q.md", "--jobs", "2", "--merge"], &ON_PI[..]].concat())
        .ok();
    assert_eq!(world.steps_in("main"), "p/1 p/2 q/1 q/2");
    world.until_no_process();
}

#[test]
fn force_takes_the_steps_that_are_done() {
    let world = World::with_plan(&["touch a", "touch half; exit 1"]);
    world.run_plan(&[]).exits(3);
    world.mh(&["merge", "p", "--force"]).ok();
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md a p.md");
    assert_has!(world.mh(&["rm", "p"]).fails(1), "uncommitted changes to half");
    assert_has!(
        world.mh(&["uninstall", "--purge", "--yes"]).fails(1),
        "p has uncommitted changes to half"
    );
    world.sh("rm $MULTI_HARNESS_HOME/worktrees/*/half; multi-harness uninstall --purge --yes").ok();
    assert_eq!(world.sh("git branch --list 'mh/*'; git worktree list | wc -l").ok(), "1");
}

#[test]
fn the_longer_markers_of_a_file_that_both_sides_renamed_do_not_land() {
    let world = World::with_plan(&["mv f g; echo plan >>g"]);
    world.sh("seq 30 >f; git add f; git commit -qm F").ok();
    world.run_plan(&[]).ok();
    world.sh("git mv f h; echo mine >>h; git commit -qam Mine").ok();
    assert_has!(world.mh(&["merge", "p"]).fails(1), "There are still conflict markers");
}

#[test]
fn a_conflict_with_no_markers_needs_a_decision_and_its_resolution_is_reviewed_and_named() {
    let world = World::with_plan(&["echo plan >>README.md; touch a"]);
    world.run_plan(&[]).ok();
    let mine = world.sh("git rm -q README.md; git commit -qm Mine; git rev-parse HEAD").ok();
    assert_has!(
        world.mh(&["merge", "p"]).fails(1),
        "Nothing was decided about the conflict in README.md"
    );

    world.write("resolve", "echo 'Keep: `README.md`'");
    assert_has!(
        world.mh(&["merge", "p"]).exits(0).stderr,
        "a worker resolved conflicts with your branch in README.md"
    );
    assert_has!(world.prompts().last().unwrap(), "Check that it undoes none of them:\nREADME.md");
    assert_eq!(world.sh("git rev-parse HEAD^").ok(), mine);
    assert_eq!(
        world.mh(&["result", "p", "--json"]).json()["resolutions"][0]["conflicts"],
        json!(["README.md"])
    );
}

#[test]
fn no_worker_is_paid_for_a_target_that_fails_alone_or_for_a_file_that_git_ignores() {
    let world = World::with_plan(&["touch a"]);
    world.run_plan(&["--check", "test ! -e broken"]).ok();
    world.sh("touch broken; git add broken; git commit -qm Broken").ok();
    assert_has!(world.mh(&["merge", "p"]).fails(1), "your branch fails a check without the work");
    world.sh("git rm -q broken; git commit -qm Mended; multi-harness merge p").ok();
    assert_eq!(world.prompts().len(), 2);

    let world = World::with_plan(&["mkdir env; touch env/util main"]);
    world.sh("echo env >.gitignore; git add .; git commit -qm Ignore").ok();
    let run = world
        .run_plan(&["--check", "test ! -e main || test -e env/util", "--merge"])
        .exits(3)
        .json();
    assert_has!(run["error"]["message"], "also has env/, which git ignores");
    world.write("fix", "git add -f env");
    world.mh(&["send", "p", "--wait", "Commit env."]).ok();
    assert_eq!((world.prompts().len(), world.exists("project/env/util")), (3, true));
}

#[test]
fn work_that_could_not_be_verified_is_verified_on_a_resume_with_no_new_task() {
    let world = World::with_plan(&["touch a; chmod 0 a"]);
    let run = world.run_plan(&[]).exits(3).json();
    assert_eq!((&run["outcome"], &run["error"]["kind"]), (&json!("failed"), &json!("git")));
    world.sh("chmod 644 ~/state/worktrees/*/a").ok();
    world.run_plan(&["--merge"]).ok();
    assert_eq!((world.prompts().len(), world.exists("project/a")), (2, true));
}

#[test]
fn hooks_that_read_the_branch_or_want_conventional_messages_let_a_run_land_on_a_branch_that_has_moved()
 {
    let world = World::with_plan(&["touch a; git -C ~/project commit -qn --allow-empty -m Moved"]);
    world.script("project/.git/hooks/pre-commit", "git symbolic-ref --short HEAD | grep -q ^mh/p");
    world.script("project/.git/hooks/commit-msg", "grep -qE '^(feat|chore): ' $1");
    world.run_plan(&["--merge"]).ok();
    assert_eq!(
        world.sh("git log -1 --format=%s; git branch --format='%(refname:short)' | xargs").ok(),
        "chore: merge mh/p\nmain mh/p"
    );
}

#[test]
fn a_merge_that_is_refused_leaves_the_run_its_target() {
    for force in [&[][..], &["--force"]] {
        let world = World::with_plan(&["echo plan >a"]);
        world.run_plan(&[]).ok();
        world.sh("git switch -qc other; echo mine >a").ok();
        world.mh(&[&["merge", "p"], force].concat()).exits(1);
        world.sh("rm a; git switch -q main").ok();
        world.run_plan(&["--merge"]).ok();
        assert_eq!(
            world.sh("git branch --contains mh/p --format='%(refname:short)' | xargs").ok(),
            "main mh/p"
        );
    }
}
