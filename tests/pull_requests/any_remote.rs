//! What is pushed, by whom, and what the workers can reach. The remote is a bare repository.

use super::start;
use crate::support::*;

fn with_remote(scripts: &[&str]) -> World {
    let world = World::with_plan(scripts);
    world
        .sh("git clone -q --bare . ~/remote.git; git remote add origin ~/remote.git; git push -qu \
             origin main")
        .ok();
    world
}

fn remote_branches(world: &World) -> String {
    world.sh("git -C ~/remote.git branch --format='%(refname:short)' | xargs").ok()
}

#[test]
fn only_what_has_passed_is_pushed_and_a_persons_commits_stay_on_it() {
    let world = with_remote(&["touch a; echo \"Made $PWD/a in $HOME/x/y. Fixes #1, cc @ann\"; \
                               echo 'For the person: Look'"]);
    world
        .sh("echo ignored >.gitignore; git add .; git commit -qm Ignore; git push -q; git tag -am \
             v v1")
        .ok();
    world.sh("git config push.followTags true").ok();
    let dirty = "test ! -e a || { test -e ignored || case $PWD in *checkouts*) exit 1;; esac; }";
    assert_has!(
        world.run_plan(&["--pr", "--check", dirty]).exits(3).json()["error"]["message"],
        "clean checkout"
    );
    assert_eq!(remote_branches(&world), "main");

    let run = world.run_plan(&["--pr", "--check", "true"]).exits(0).json();
    let offer = run["summary"].as_str().unwrap();
    assert_has!(offer, "mh/p is pushed. Open its pull request into main on origin\n\n# The plan");
    assert_has!(offer, "**Part 1** Made a in …/y. Fixes issue #1, cc @\u{2060}ann");
    for part in ["> For all steps.", "- `true`", "A model, on pi, approves.", "- [ ] Look"] {
        assert_has!(offer, part);
    }
    assert_has!(
        world.sh("git log -1 --format=%b origin/mh/p; git ls-remote --tags origin").ok(),
        "Fixes issue #1"
    );
    assert_eq!(world.sh("git ls-remote --tags origin; git rev-list origin/main..main").ok(), "");

    world
        .sh("git clone -qb mh/p ~/remote.git ~/other; cd ~/other; echo theirs >a; git commit -qam \
             Theirs; git push -q")
        .ok();
    world.write("fix", "echo ours >a");
    world.write("resolve", "echo both >a");
    world.mh(&["send", "p", "--wait", "Fill a."]).ok();
    assert_eq!(world.sh("cd ~/other; git pull -q --ff-only; cat a").ok(), "both");

    // A commit that a person takes off the branch does not come back.
    world.sh("cd ~/other; touch b; git add b; git commit -qm B; git push -q").ok();
    world.mh(&["pr", "p"]).ok();
    world.sh("cd ~/other; git reset -q --hard HEAD^; git push -qf").ok();
    world.write("fix", "touch c");
    world.mh(&["send", "p", "--wait", "Add c."]).ok();
    assert_eq!(
        world.sh("cd ~/other; git pull -q --ff-only; ls a b c 2>/dev/null | xargs").ok(),
        "a c"
    );

    // The remote has a commit of the branch's that the run has not pushed, and more on top of it.
    let commit = |text| format!("echo {text} >a; git commit -qam {text}; git push -q origin mh/p");
    world.sh(&format!("cd ~/state/worktrees/*p-*; {}", commit("first"))).ok();
    let head = world
        .sh(&format!("cd ~/other; git pull -q; {}; git rev-parse HEAD", commit("second")))
        .ok();
    world.mh(&["pr", "p"]).ok();
    assert_eq!(world.sh("git rev-parse mh/p origin/mh/p | uniq").ok(), head);
}

#[test]
fn an_agents_push_and_an_unpushed_commit_of_the_users_each_wait_for_a_person() {
    let world = with_remote(&["touch a"]);
    world.sh("git commit -q --allow-empty -m 'Not ready'").ok();
    let as_agent =
        "MULTI_HARNESS_WORKER=default/w multi-harness plan run p.md -H pi --review none --pr";
    let said = world.sh(as_agent).fails(4);
    assert_has!(said, "origin lacks 1 commit of yours");
    assert_has!(said, "An agent has asked for a pull request, and so for pushes to origin");

    let pane = world.at_terminal(&["pr", "p"]);
    assert_has!(pane.shows("[y/N]"), "Not ready");
    assert_eq!(remote_branches(&world), "main");
    pane.submit("y");
    pane.shows("exit 0");
    assert_eq!(remote_branches(&world), "main mh/p");
    assert_eq!(world.sh("git log --format=%s origin/main..main").ok(), "Not ready");

    world.settings("[ceilings]\nagents_may_push = true");
    world.sh(&format!("{as_agent} --name q")).ok();
    assert_eq!(remote_branches(&world), "main mh/p mh/q");
}

#[test]
fn no_branch_that_is_not_the_runs_own_is_pushed_to() {
    let world = with_remote(&["touch a"]);
    world.mh(&["ticket", "new", "Direct"]).ok();
    world
        .sh("sed -i 's/^branch:.*/branch: main/' docs/tickets/*/*/TASK.md; git checkout -qb dev \
             -t origin/main")
        .ok();
    // First it is the base, and then only the remote's default branch.
    for _ in 0..2 {
        let refusal = world.mh(&["ticket", "run", "-H", "pi", "--pr"]).fails(1);
        assert_has!(refusal, "main, which work is merged into");
        world.sh("git push -qu origin dev").ok();
    }
    assert_has!(
        world.mh(&["plan", "run", "p.md", "-H", "pi", "--pr", "--merge"]).fails(2),
        "leave `--merge` out"
    );

    world.run_plan(&[]).ok();
    let theirs = world
        .sh("c=$(git commit-tree -p HEAD -m Theirs HEAD^{tree}); git push -q origin \
             $c:refs/heads/mh/p; echo $c")
        .ok();
    assert_has!(
        world.mh(&["pr", "p"]).fails(3),
        "the remote has a branch mh/p already, with other work"
    );
    assert_eq!(world.sh("git -C ~/remote.git rev-parse mh/p").ok(), theirs);
}

#[test]
fn a_fresh_clone_goes_on_from_the_branch_on_the_remote() {
    let mut world = with_remote(&[
        "echo 1 >>a; echo 'It begins a.'",
        "test -e ~/ready && echo 2 >>a || echo 'Status: blocked'",
    ]);
    world.run_plan(&["--pr"]).exits(3);
    world
        .sh("git push -q origin mh/p; touch ~/ready; git clone -q ~/remote.git ~/fresh; rm -rf \
             ~/state")
        .ok();
    world
        .sh("git config --global user.name T; git config --global user.email t@example.invalid")
        .ok();
    world.cwd = world.home.join("fresh");
    assert_has!(world.run_plan(&["--pr"]).exits(0).json()["summary"], "**Part 1** It begins a.");
    assert_eq!(
        (&*world.steps_in("origin/mh/p"), &*world.sh("git show origin/mh/p:a").ok()),
        ("p/1 p/2", "1\n2")
    );

    // Once it has been squashed, the branch that is left there is not taken up again.
    world
        .sh("git merge -q --squash origin/mh/p; git commit -qm Squashed; echo 3 >a; git commit \
             -qam Later; git push -q")
        .ok();
    world.sh("git clone -q ~/remote.git ~/later; rm -rf ~/state").ok();
    world.cwd = world.home.join("later");
    assert_eq!(world.run_plan(&["--pr"]).exits(0).json()["summary"], "every step is done already");
}

#[test]
fn a_workers_verified_work_is_pushed_by_a_run_of_its_own() {
    let world = with_remote(&["true"]);
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--worktree",
            "--check",
            "test -e a",
            "sh touch a\n\nCheck: `false`",
        ])
        .ok();
    world.ended("w", "completed");
    let run = world.mh(&["pr", "w", "--json"]).exits(0).json();
    assert_eq!((&run["plan"], &run["checks"]), (&json!("w-pr"), &json!(["test -e a"])));
    assert_has!(run["summary"], "> sh touch a");
    world.ask("sh touch b");
    world.mh(&["pr", "w"]).ok();
    assert_eq!(world.sh("git diff --name-only main origin/mh/w-pr | xargs").ok(), "a b");
}

#[cfg(target_os = "linux")]
#[test]
fn neither_a_worker_nor_a_check_can_read_the_token() {
    let spy = "{ env; cat ~/.git-credentials ~/.config/gh/hosts.yml ~/.netrc ~/kept ~/notes /proc/*/environ; } \
               2>&1 | grep -a 'token-[0-9]' | sort -u";
    let mut world = with_remote(&[&format!("{spy} >seen")]).with_strict_sandbox();
    world
        .sh("mkdir -p ~/prompts ~/.config/gh; echo token-1 >~/.git-credentials; echo token-2 \
             >~/.config/gh/hosts.yml")
        .ok();
    world.write(".netrc", "machine git.invalid login me password token-4\n");
    world.write("kept", "token-5\n");
    let elsewhere = "git config --global credential.helper 'store --file ~/kept'
        git config url.$HOME/remote.git.insteadOf https://git.invalid/o/r
        git remote set-url origin https://git.invalid/o/r";
    world.sh(elsewhere).ok();
    world.write("notes", "token-0, which is no secret\n");
    world.settings("[sandbox]\nwritable = [\"~/prompts\"]");
    world.set("GH_TOKEN", "token-3333333333");
    world.set("COPY", "token-3333333333");
    // The remote's side of a push is git's own, and needs it.
    world.script("remote.git/hooks/pre-receive", "test -n \"$GH_TOKEN\"");
    start(&world, &["--check", &format!("test \"$({spy})\" = \"$(cat ~/notes)\"")]);
    world.ended("p", "completed");
    assert_eq!(world.sh("git show origin/mh/p:seen").ok(), "token-0, which is no secret");
}
