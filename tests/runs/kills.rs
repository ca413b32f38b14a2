//! A runner may be killed at any write.

use std::collections::HashSet;

use super::tickets::{board, run, with_ticket};
use crate::support::*;

/// Kills the runner at the `nth` arrival at `point`, and runs the plan again. `false` if there were
/// fewer.
fn survives_a_kill(point: &'static str, nth: usize) -> bool {
    // The target moves under it, so that the merge has something to combine.
    let world = World::with_plan(&[
        "echo 1 >>a",
        "echo 2 >>a; git -C ~/project commit -q --allow-empty -m Moved",
    ]);
    let options = ["--check", "true", "--merge"];
    if !world.kills_the_runner(
        point,
        nth,
        &[&["plan", "run", "p.md", "--detach"], &ON_PI[..], &options].concat(),
    ) {
        return false;
    }

    let run = world.run_plan(&options).exits(0).json();
    let prompts = world.prompts();
    assert_eq!(run["merged"], true, "{point} {nth}");
    assert_eq!(
        (prompts.len(), HashSet::<_>::from_iter(&prompts).len()),
        (3, 3),
        "{point} {nth}: {prompts:#?}"
    );
    assert_eq!(world.steps_in("main"), "p/1 p/2", "{point} {nth}");
    assert_eq!(
        world.sh("cat a; grep -c '\\[x]' p.md; git status --porcelain").ok(),
        "1\n2\n2",
        "{point} {nth}"
    );
    world.until_no_process();
    true
}

// `tests/histories` kills it anywhere else. The first write is the claim, and a runner that dies
// before that is missed only when its time to start is over.
cases!(
    every_step_is_done_once_after_a_kill:
    before_a_write("plan.write", 2), after_a_write("plan.written", 2)
);
fn every_step_is_done_once_after_a_kill(point: &'static str, first: usize) {
    let kills = (first..).step_by(3).take_while(|nth| survives_a_kill(point, *nth)).count();
    assert!(kills > 8, "only {kills} kills");
}

#[test]
fn each_phase_of_a_ticket_resumes_after_a_kill() {
    let point = "plan.write";
    for nth in (2..).step_by(3) {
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
        // A commit that the killed runner did not record is taken for a person's, so nothing is
        // folded into it.
        let commits = world.sh("git log --format=%s | wc -l; git status --porcelain").ok();
        assert!(["4", "5"].contains(&&*commits), "{point} {nth}: {commits}");
    }
}
