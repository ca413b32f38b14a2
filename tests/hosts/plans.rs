//! A plan's workers run on a host, and its branch is here.

use nix::sys::signal::Signal::SIGKILL;

use super::*;

#[test]
fn plans_are_dealt_out_to_the_hosts_and_land_here_conflicts_and_all() {
    let (world, first) = with_host();
    let second = world.add_host("other", World::for_plans());
    for (plan, host) in [("p", &first), ("q", &second)] {
        let steps =
            [&*format!("test -e set-up && echo {plan} >shared"), &format!("cp shared {plan}")];
        world.write(&format!("project/{plan}.md"), plan_of(&steps));
        host.world
            .write("resolve", "git rev-parse HEAD^2 && grep '<<<<' shared && echo both >shared");
    }
    // One plan is on the branch, and the other is not.
    world.sh("git add p.md; git commit -qm Plan").ok();
    let options = [
        "--host",
        "box",
        "--host",
        "other",
        "--jobs",
        "2",
        "--merge",
        "--setup",
        "touch set-up",
        "--teardown",
        "echo $MULTI_HARNESS_CHECKOUT >>~/torn; false",
        "--check",
        "test -e set-up",
    ];
    world.mh(&[&["plan", "run", "p.md", "q.md"], &ON_PI[..], &options].concat()).ok();

    assert_eq!(
        world
            .sh("cat p q shared | xargs; cat p.md q.md | grep -c '\\[x]'; git ls-files set-up")
            .ok(),
        "p q both\n4"
    );
    for (host, plan) in [(&first, "p.md"), (&second, "guests/lent/q-")] {
        assert_has!(host.prompts()[1], "Do step 2 of 2");
        assert_has!(host.prompts()[1], plan);
        assert_has!(host.prompts()[2], "Review the work");
    }
    assert_has!(world.mh(&["rm", "p", "q"]).exits(0).stderr, "on box, the teardown of mh_p_");
    assert_eq!(
        [&world, &first.world, &second.world].map(|world| world.read("torn").lines().count()),
        [3, 1, 1]
    );
    assert_eq!(
        first
            .world
            .sh("cd $MULTI_HARNESS_HOME; find worktrees sessions guests/lent -mindepth 1")
            .ok(),
        ""
    );
}

#[test]
fn a_run_waits_for_its_host_and_a_killed_runners_successor_joins_the_worker() {
    let (world, host) = with_host();
    world.write("project/p.md", plan_of(&[&format!("touch a; {}", &AT_GATE[3..]), "touch b"]));
    world
        .mh(&[&["plan", "run", "p.md", "--host", "box", "--merge", "--detach"], &ON_PI[..]]
            .concat())
        .ok();
    host.world.until_file("at-gate", "here");
    assert_has!(world.mh(&["diff", "p"]).ok(), "b/a");
    kill(&world.pid_of("run-plan"), SIGKILL);
    world.mh(&["wait", "p"]).exits(3);
    world.mh(&["plan", "run", "p.md", "--detach"]).ok();

    host.go_away();
    until(|| {
        let status = world.mh(&["status"]).ok();
        status
            .lines()
            .any(|line| line.starts_with("p ") && line.contains("out of reach"))
            .then_some(())
            .ok_or(status)
    });
    open_gate(&host);
    host.come_back();
    world.mh(&["wait", "p"]).ok();
    assert_eq!((&*world.steps_in("main"), host.prompts().len()), ("p/1 p/2", 3));
}

#[test]
fn what_a_stopped_step_has_done_is_kept_and_goes_to_whichever_machine_takes_over() {
    let (world, host) = with_host();
    world.write(
        "project/p.md",
        plan_of(&[&format!("test -e half && exec touch whole; touch half; {}", &AT_GATE[3..])]),
    );
    world.mh(&[&["plan", "run", "p.md", "--host", "box", "--detach"], &ON_PI[..]].concat()).ok();
    host.world.until_file("at-gate", "here");
    host.go_away();
    until_out_of_reach(&world, "p-1");
    assert_has!(world.mh(&["stop", "p"]).fails(1), "p starts no more work, but its worker goes on");
    host.come_back();
    world.mh(&["stop", "p"]).ok();
    assert_has!(world.mh(&["rm", "p"]).fails(1), "uncommitted changes to half");

    let _other = world.add_host("other", World::for_plans());
    world.run_plan(&["--host", "other", "--merge"]).ok();
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md half whole");
}

#[test]
fn a_draft_is_made_from_the_repository_as_it_is_over_there() {
    let (world, host) = with_host();
    host.world.write(
        "draft",
        format!("test -e README.md && cat <<'END'\n{}\nEND", assessment(&["touch a"])),
    );
    world.mh(&[&["plan", "draft", "d", "--host", "box", "Make a."], &ON_PI[..]].concat()).exits(4);
    let pane = world.at_terminal(&["approve", "d"]);
    assert_has!(pane.shows("[y/N]"), "It runs on pi at box");
    pane.submit("y");
    pane.shows("exit 0");
    world.mh(&["merge", "d"]).ok();
    assert!(world.exists("project/a"));
}

#[test]
fn a_ticket_is_discussed_planned_built_and_verified_over_there() {
    let (world, host) = with_host();
    host.world.answers("draft", &assessment(&["touch a"]));
    host.world.answers(
        "verify",
        &json!({"lines": [{"number": 1, "met": true, "evidence": "a is there"}]}),
    );
    world
        .mh_reading(&["ticket", "new", "Make a"], "## Definition of Done\n\n- [ ] a is there\n")
        .ok();
    world
        .at_terminal(&[&["ticket", "run", "--host", "box", "--yes"], &ON_PI[..]].concat())
        .shows("exit 0");
    world.mh(&["ticket", "done", "T-001"]).ok();
    assert_has!(world.sh("cat a docs/tickets/done/*/VERIFY.md").ok(), "a is there");
    assert_eq!(host.prompts().len(), 5);
}
