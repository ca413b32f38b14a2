//! A runner may be killed at any write.

use std::collections::HashSet;

use super::tickets::{board, run, with_ticket};
use crate::support::*;

/// Kills the runner at the `nth` arrival at `point`, and runs the plan again. `false` if there were fewer.
fn survives_a_kill(point: &'static str, nth: usize) -> bool {
    // The target moves under it, so that the merge has something to combine.
    let world = World::with_plan(&["echo 1 >>a", "echo 2 >>a; git -C ~/project commit -q --allow-empty -m Moved"]);
    let options = ["--check", "true", "--merge"];
    if !world.kills_the_runner(point, nth, &[&["plan", "run", "p.md", "--detach"], &ON_PI[..], &options].concat()) {
        return false;
    }

    let run = world.run_plan(&options).exits(0).json();
    let prompts = world.prompts();
    assert_eq!(run["merged"], true, "{point} {nth}");
    assert_eq!((prompts.len(), HashSet::<_>::from_iter(&prompts).len()), (3, 3), "{point} {nth}: {prompts:#?}");
    assert_eq!(world.steps_in("main"), "p/1 p/2", "{point} {nth}");
    assert_eq!(world.sh("cat a; grep -c '\\[x]' p.md; git status --porcelain").ok(), "1\n2\n2", "{point} {nth}");
    world.until_no_process();
    true
}

fn every_step_is_done_once_after_a_kill(point: &'static str, first: usize) {
    let kills = (first..).step_by(2).take_while(|nth| survives_a_kill(point, *nth)).count();
    assert!(kills > 10, "only {kills} kills");
}

// The first write is the claim. A runner that dies before it is missed only when its time to start is over.
cases!(every_step_is_done_once_after_a_kill:
    before_even_writes("plan.write", 2), before_odd_writes("plan.write", 3),
    after_odd_writes("plan.written", 1), after_even_writes("plan.written", 2));

fn each_phase_of_a_ticket_resumes_after_a_kill(point: &'static str, first: usize) {
    for nth in (first..).step_by(3) {
        let world = with_ticket();
        world.answers("draft", &assessment(&["touch a b"]));
        if !world.kills_the_runner(point, nth, &run(&["--yes", "--merge", "--detach"])) {
            return assert!(nth > 25, "only {nth} writes");
        }
        if board(&world) != "T-001 done" {
            world.mh(&run(&["T-001", "--yes", "--merge"])).ok();
        }
        assert_eq!(
            (world.prompts().len(), &*board(&world)),
            (5, "T-001 done"),
            "{point} {nth}: {:#?}",
            world.prompts()
        );
        assert_eq!(world.sh("git log --format=%s | wc -l; git status --porcelain").ok(), "7", "{point} {nth}");
    }
}
cases!(each_phase_of_a_ticket_resumes_after_a_kill: first("plan.write", 2), second("plan.write", 3), third("plan.write", 4));
