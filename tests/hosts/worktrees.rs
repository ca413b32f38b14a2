//! A repository goes over, and verified work comes back, with no remote between them.

use super::*;

#[test]
fn work_is_verified_there_and_merged_here_task_after_task() {
    let (world, host) = with_host();
    world
        .sh("mkdir sub; touch sub/gone; echo .env >.gitignore; echo .env >.worktreeinclude; git \
             add -A; git commit -qm More; echo s3cr3t >.env")
        .ok();
    let (setup, teardown) =
        ("echo ${MULTI_HARNESS_PORT?} >set-up", "grep -x $MULTI_HARNESS_PORT set-up >>~/torn");
    let options = [
        "--worktree",
        "--cwd",
        "sub",
        "--setup",
        setup,
        "--teardown",
        teardown,
        "--check",
        "test -e set-up",
    ];
    let prompt = r"sh rm gone; printf '\0\377' >'a b'; chmod +x 'a b'; ln -s x link; echo 1 >a";
    let spawned = world
        .mh(&[&["spawn", "w", "-H", "pi", "--host", "box"], &options[..], &[prompt]].concat())
        .exits(0);
    assert_has!(spawned.stderr, "are not sent to box");
    let tree = world.ended("w", "completed")["verification"]["snapshot"]["tree"].take();
    assert_has!(world.mh(&["diff", "w"]).ok(), "deleted file mode");
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.sh("git rev-parse HEAD^{tree}; git status --porcelain").ok(), tree);
    assert_eq!(world.sh("cd sub; ls | xargs; test -x 'a b'").ok(), "a a b link");
    assert_eq!(host.world.sh("find $MULTI_HARNESS_HOME -name .env").ok(), "");

    world.ask("sh echo 2 >>a");
    world.sh("touch mine; git add mine; git commit -qm Mine").ok();
    assert_has!(world.mh(&["merge", "w"]).exits(0).stderr, "the checks run on the merged result");
    assert_eq!(world.read("project/sub/a"), "1\n2\n");

    world.mh(&["close", "w"]).ok();
    world.mh(&["rm", "w"]).ok();
    // Here, only the clean checkout has been set up.
    assert_eq!([&world, &host.world].map(|world| world.read("torn").lines().count()), [1, 1]);
    let left = "ls $MULTI_HARNESS_HOME/worktrees; git branch --list 'mh/*'";
    assert_eq!(world.sh(left).ok(), "");
    assert_eq!(
        host.world.sh(&format!("cd $MULTI_HARNESS_HOME/guests/repositories/*; {left}")).ok(),
        ""
    );
}

#[test]
fn the_advice_after_a_conflict_works_and_only_what_was_verified_is_merged() {
    let (world, host) = with_host();
    spawn(
        &world,
        &["--worktree", "--allow", "README.md"],
        "sh echo theirs >README.md; git commit -qam Theirs",
    );
    world.ended("w", "completed");
    world.sh("echo mine >README.md; touch mine; git add -A; git commit -qm Mine").ok();
    assert_has!(world.mh(&["merge", "w"]).fails(1), "have the worker run `git merge main`");
    world.ask("sh git merge main; echo both >README.md");
    host.world.sh("cd $MULTI_HARNESS_HOME/worktrees/*; touch later").ok();
    assert_has!(world.mh(&["merge", "w"]).exits(0).stderr, "stay in the worktree: later");
    assert_eq!(world.sh("cat README.md; git ls-files | xargs").ok(), "both\nREADME.md mine");
    world.mh(&["close", "w"]).ok();
    assert_has!(world.mh(&["rm", "w"]).fails(1), "uncommitted changes to later");
}

#[test]
fn work_that_has_ended_is_here_when_its_host_is_not() {
    let (world, host) = with_host();
    world
        .sh("git commit -q --allow-empty -m Two; git clone -q --depth 1 file://$PWD ~/shallow; rm \
             -rf .git; mv ~/shallow/.git .")
        .ok();
    spawn(&world, &["--worktree"], "sh head -c 5000000 /dev/urandom >large");
    world.ended("w", "completed");
    let has_come_back =
        "grep -qs '\"task\":\"' $MULTI_HARNESS_HOME/sessions/default/w/baseline/alike-*.json";
    until(|| {
        (world.sh(has_come_back).code == Some(0)).then_some(()).ok_or("the work is not here".into())
    });
    host.go_away();

    world.use_stand_in();
    assert_eq!(
        world.mh(&["run", "-H", "pi", "--diff-of", "w", "--from", "w", "sh test -s large"]).ok(),
        "exit 0"
    );
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.sh("wc -c <large; git fsck --no-dangling --no-progress").ok(), "5000000");
}

#[test]
fn an_edit_here_goes_over_and_edits_on_both_machines_overwrite_nothing() {
    let (world, host) = with_host();
    spawn(&world, &["--worktree"], "sh touch a");
    world.ended("w", "completed");
    assert_has!(world.mh(&["diff", "w"]).ok(), "b/a");
    let in_worktree = |world: &World, script: &str| {
        world.sh(&format!("cd $MULTI_HARNESS_HOME/worktrees/*; {script}")).ok()
    };
    in_worktree(&world, "echo mine >a");
    assert_eq!(world.ask("sh grep mine a"), "exit 0");

    world.mh(&["diff", "w"]).ok();
    in_worktree(&world, "echo here >a");
    in_worktree(&host.world, "echo there >a");
    for verb in [&["diff", "w"][..], &["send", "w", "say hi"]] {
        assert_has!(world.mh(verb).fails(1), "the work has changed on both machines");
    }
    assert_eq!(
        [in_worktree(&world, "cat a"), in_worktree(&host.world, "cat a")],
        ["here", "there"]
    );
}

#[test]
fn commits_on_both_machines_overwrite_nothing() {
    let (world, host) = with_host();
    spawn(&world, &["--worktree"], "sh touch a");
    world.ended("w", "completed");
    world.mh(&["diff", "w"]).ok();
    let commit = "cd $MULTI_HARNESS_HOME/worktrees/*; git commit -q --allow-empty -m";
    world.sh(&format!("{commit} Here")).ok();
    host.world.sh(&format!("{commit} There")).ok();
    assert_has!(world.mh(&["diff", "w"]).fails(1), "the work has changed on both machines");
    assert_eq!(world.sh("git log -1 --format=%s --branches='mh/*'").ok(), "Here");
}

#[test]
fn work_that_git_does_not_carry_back_is_neither_merged_in_name_nor_removed() {
    let (world, host) = with_host();
    host.world.sh("git config --global protocol.file.allow always").ok();
    world
        .sh("git config --global protocol.file.allow always; git clone -q . ~/lib; git submodule \
             -q add ~/lib lib; git commit -qm Lib")
        .ok();
    let cases = [
        ("echo new >lib/README.md", "lib has changes inside a submodule"),
        ("git -C lib commit -qam New", "the submodule lib has commits"),
        (
            "git -C lib reset -q --hard HEAD~; git clone -q lib app",
            "app is a git repository of its own",
        ),
    ];
    spawn(&world, &["--worktree"], "sh touch a");
    world.ended("w", "completed");
    for (script, cause) in cases {
        assert_eq!(world.ask(&format!("sh {script}")), "exit 0");
        assert_has!(
            world.mh(&["merge", "w"]).fails(1),
            &format!("w has work that cannot leave box: {cause}")
        );
    }
    world.ask("sh rm -rf app; echo new >lib/README.md");
    world.mh(&["merge", "w", "--force"]).ok();
    world.mh(&["close", "w"]).ok();
    assert_has!(world.mh(&["rm", "w"]).fails(1), "cannot leave box");
}

#[test]
fn what_has_come_back_can_be_taken_when_the_host_has_lost_its_side() {
    let (world, host) = with_host();
    spawn(&world, &["--worktree"], "sh touch a");
    world.ended("w", "completed");
    world.mh(&["diff", "w"]).ok();
    world.mh(&["send", "w", AT_GATE]).ok();
    host.world.until_file("at-gate", "here");
    host.world.sh("rm -rf $MULTI_HARNESS_HOME/worktrees/*").ok();
    world.mh(&["stop", "w"]).ok();
    let diff = world.mh(&["diff", "w"]).exits(0);
    assert_has!(diff.stdout, "b/a");
    assert_has!(diff.stderr, "only what had come back");
    world.mh(&["merge", "w", "--force"]).ok();
    assert!(world.exists("project/a"));
}
