//! What a confined worker, its checks and its hooks can and cannot do.

use crate::support::*;

fn strict() -> World {
    World::with_stand_in().with_strict_sandbox()
}

/// Starts `w` in a worktree on this script, which the guard does not see. Returns the task's
/// report.
fn spawn(world: &World, options: &[&str], script: &str) -> Value {
    world.script("bin/work", &format!("exec >~/tmp/said 2>&1\n{script}"));
    world
        .mh(&[&["spawn", "w", "-H", "pi", "--worktree", "--wait", "--json"], options, &["sh work"]]
            .concat())
        .json()
}

#[track_caller]
fn succeeds(world: &World, options: &[&str], script: &str) {
    let report = spawn(world, options, &format!("set -ex\n{script}"));
    assert_eq!(
        [&report["outcome"], &report["answer"]],
        ["completed", "exit 0"],
        "{}\n{report}",
        world.sh("cat ~/tmp/said || true").ok()
    );
}

/// Each of these commands must fail for the worker.
fn denying(commands: &[&str]) -> String {
    commands.iter().map(|command| format!("if {command}; then exit 1; fi\n")).collect()
}

const ACCIDENTS: [&str; 11] = [
    "touch ~/project/stray",
    "git -C ~/project commit --allow-empty -m stray",
    "git config user.name Robot",
    "git branch -f other HEAD~",
    "git branch -f mh/other HEAD~",
    "git stash drop",
    "touch ~/project/.git/hooks/pre-commit",
    "touch ~/state/stray",
    "echo >>~/.config/multi-harness/config.toml",
    "touch ~/.cargo/bin/stray",
    "touch ~/stray",
];

fn keeps_all_that_is_the_users(world: &World) {
    world
        .sh("git commit -q --allow-empty -m Two; git branch other; git branch mh/other; echo x \
             >README.md; git stash -q")
        .ok();
    world.sh("mkdir -p ~/.cargo/bin").ok();
    let allowed = "touch made ~/.cache/x; mktemp; echo >/dev/null; mkdir -p a b; touch a/x; ln \
                   a/x b; ln ~/.cache/x c";
    world.script("bin/stray", &denying(&ACCIDENTS));
    succeeds(world, &["--setup", "stray", "--check", "stray"], &format!("stray; {allowed}"));
    assert_eq!(world.status("w")["access"], "confined");
    world.mh(&["merge", "w"]).ok();
    assert!(world.exists("project/made"));
}

#[test]
fn a_worker_its_set_up_and_its_checks_write_only_what_is_theirs() {
    keeps_all_that_is_the_users(&strict());
}

#[test]
fn the_oldest_landlock_that_is_used_holds_the_same() {
    let mut world = strict();
    world.set("MULTI_HARNESS_TEST_LANDLOCK_ABI", "2");
    keeps_all_that_is_the_users(&world);
    assert_has!(world.mh(&["doctor"]).stdout, "does not limit: truncating a file, signals");
}

#[test]
fn a_home_in_the_temp_directory_is_no_temp_file() {
    let mut world = strict();
    world.set("TMPDIR", "/var/tmp");
    world.settings("sandbox.writable = ['~/tmp']");
    keeps_all_that_is_the_users(&world);
    world.sh(r#"rm -r "/var/tmp/mh-$(printf %s ~/state | sha256sum | cut -c1-8)""#).ok();
}

#[test]
fn full_access_and_a_worker_in_the_users_directory_are_not_confined() {
    let world = strict();
    succeeds(&world, &["--access", "full"], "touch ~/one; git symbolic-ref HEAD");
    world.mh(&["spawn", "here", "-H", "pi", "--wait", "sh touch ~/two"]).ok();
    world
        .mh(&[
            "spawn",
            "asked",
            "-H",
            "pi",
            "--access",
            "confined",
            "--wait",
            "sh touch ~/three three",
        ])
        .ok();
    assert_eq!(
        ["one", "two", "three", "project/three"].map(|file| world.exists(file)),
        [true, true, false, true]
    );
    assert_has!(
        world.mh(&["run", "-H", "pi", "--cwd", "..", "--access", "confined", "x"]).stderr,
        "holds the state directory"
    );
}

#[test]
fn without_landlock_the_default_is_full_and_says_so_and_the_name_is_refused() {
    let mut world = World::with_plan(&["touch a"]);
    world.set("MULTI_HARNESS_TEST_LANDLOCK_ABI", "1");
    let refused = world
        .mh(&["spawn", "w", "-H", "pi", "--worktree", "--access", "confined", "say x"])
        .exits(1);
    assert_has!(refused.stderr, "no confined access here: it needs Linux 5.19");
    assert_has!(world.run_plan(&[]).exits(0).stderr, "full access, and no sandbox");
    assert_has!(world.mh(&["doctor"]).stdout, "it needs Linux 5.19");
}

#[test]
fn other_processes_and_the_users_tmux_are_out_of_reach_where_the_kernel_can() {
    let world = strict();
    let server = world.sh("tmux new -d -P -F '#{pid}' sleep 600").ok();
    let doctor = world.mh(&["doctor"]).stdout;
    let open =
        doctor.split_once("does not limit").map_or("", |(_, rest)| rest.lines().next().unwrap());
    let attempts = [("signals", format!("kill -0 {server}")), ("tmux", "tmux ls".into())];
    let script =
        attempts.map(
            |(what, attempt)| {
                if open.contains(what) { attempt + "\n" } else { denying(&[&attempt]) }
            },
        );
    let own =
        "tmux -S ~/tmp/own new -d sleep 600; tmux -S ~/tmp/own kill-server; sleep 600 & kill $!";
    succeeds(&world, &[], &(script.concat() + own));
}

#[test]
fn a_worker_commits_rebases_and_merges_with_submodules_and_lfs() {
    let world = strict();
    world
        .sh("git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m Lib; git lfs install; git \
             lfs track '*.bin'
             git -c protocol.file.allow=always submodule -q add ~/lib; git add .; git commit -qm \
             More")
        .ok();
    succeeds(
        &world,
        &[],
        "echo large >a.bin; git add .; git commit -m Mine; git -C lib commit --allow-empty -m \
         Inner; git submodule update",
    );
    let on_main = |file| world.sh(&format!("touch {file}; git add .; git commit -qm {file}")).ok();
    on_main("one");
    assert_eq!(world.ask("sh git rebase main"), "exit 0");
    on_main("two");
    assert_eq!(world.ask("sh git merge --no-edit main && test -e one -a -e two"), "exit 0");
    assert_eq!(world.sh("git log --format=%s --no-merges --branches=mh --not main").ok(), "Mine");
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.read("project/a.bin"), "large\n");
    assert_has!(world.sh("git show main:a.bin").ok(), "oid sha256:");
}

#[test]
fn hooks_that_a_worker_has_edited_run_confined_or_not_at_all() {
    let world = strict();
    world.sh("git config core.hooksPath hooks").ok();
    let edit = r#"mkdir hooks; for hook in pre-commit commit-msg pre-merge-commit post-checkout post-merge post-index-change; do
        printf '#!/bin/sh\necho %s >>~/tmp/ran; touch ~/escaped-%s; true' $hook $hook >hooks/$hook; done; chmod +x hooks/*"#;
    succeeds(&world, &["--check", "true"], edit);
    world.sh("git commit -q --allow-empty -m Moved").ok();
    world.mh(&["merge", "w"]).ok();
    assert_has!(world.read("tmp/ran"), "pre-commit\n");
    assert_eq!(world.sh("ls ~ | grep escaped || true").ok(), "");
}

#[test]
fn pnpm_is_told_its_store_since_it_may_not_write_beside_that() {
    let world = strict();
    world.script("bin/pnpm", "true");
    succeeds(
        &world,
        &[],
        r#"touch "${npm_config_store_dir:?}/x"; test "$npm_config_store_dir" = ~/.local/share/pnpm/store"#,
    );
}

#[test]
fn a_denial_names_the_setting_that_lifts_it() {
    let world = strict();
    let set_up = "mkdir -p ~/.tool/cache";
    let failed = spawn(&world, &["--setup", set_up], "true");
    let line = r#"writable = ["~/.tool"]"#;
    assert_has!(
        failed["error"]["message"].as_str().unwrap(),
        format!("put `{line}` under `[sandbox]`")
    );
    world.settings(&format!("[sandbox]\n{line}"));
    world.mh(&["send", "w", "--wait", "say again"]).ok();
    assert!(world.exists(".tool/cache"));
    assert_has!(world.read("state/sessions/default/w/instructions.md"), "You are confined");
    world.settings("sandbox.writable = ['cache']");
    assert_has!(world.mh(&["run", "-H", "pi", "x"]).exits(1).stderr, "cache is not a full path");
}

#[test]
fn a_confined_worker_delegates_and_that_widens_nothing() {
    let world = strict();
    world.mh(&["spawn", "users", "-H", "pi", "--wait", "say x"]).ok();
    let refused = denying(&[
        "multi-harness run -H pi --access full x",
        "multi-harness run -H pi --cwd ~/project x",
        "(cd ~/project && multi-harness run -H pi x)",
        "multi-harness stop default/users",
        "multi-harness stop users --session default",
        "multi-harness trust",
    ]);
    let allowed = "echo 'sh touch beside ~/stray' | multi-harness run -H pi; test -e beside
        multi-harness spawn inner -H pi --worktree --check '! touch ~/stray' --wait 'sh touch \
                   apart ~/stray'
        multi-harness merge inner; test -e apart";
    succeeds(&world, &[], &(refused + allowed));
    assert!(!world.exists("stray") && !world.exists("project/apart"));
    assert_eq!(world.status("users")["state"], "idle");
}

#[test]
fn a_runs_steps_checks_and_hooks_are_confined_until_it_is_given_full_access() {
    let mut world = World::with_plan(&["touch a ~/by-step; true"]);
    world.settings("sandbox.writable = ['~/prompts']");
    world = world.with_strict_sandbox();
    world.script("project/.git/hooks/pre-commit", "touch ~/by-hook; touch ~/tmp/hook-ran");
    let denied = world.run_plan(&["--check", "touch ~/by-check"]).json();
    assert_has!(denied["error"]["message"].as_str().unwrap(), "or use `--access full`");
    world
        .run_plan(&["--check", "! touch ~/by-check", "--setup", "! touch ~/by-set-up", "--merge"])
        .ok();
    assert_eq!(world.sh("ls ~ | grep by- || true; ls a ~/tmp/hook-ran | wc -l").ok(), "2");
    world.write("project/q.md", plan_of(&["touch b ~/by-step"]));
    world
        .mh(&[
            "plan",
            "run",
            "q.md",
            "-H",
            "pi",
            "--review",
            "none",
            "--access",
            "full",
            "--check",
            "touch ~/by-check",
        ])
        .ok();
    assert!(world.exists("by-step") && world.exists("by-check"));
}
