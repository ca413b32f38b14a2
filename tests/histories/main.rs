//! Runs generated histories of plans, tickets and workers through the binary, on real git.
//!
//! [`generate`] makes a history from a seed. [`run`] plays it in a [`world`]: each [`command`]
//! meets its fault, a [`worker`] answers the prompts, and a [`person`] uses git. The [`model`]
//! keeps what each of them is owed, and the [`invariants`] hold the repository to that after every
//! command, and at the [`finish`]. [`search`] tries many seeds, and shrinks failures. Every tenth
//! seed is one of [`batches`] instead.
#![cfg(target_os = "linux")]

mod batches;
mod command;
mod events;
mod finish;
mod generate;
mod invariants;
mod model;
mod person;
mod run;
mod search;
mod worker;
mod world;

const SEEDS_IN_CI: u64 = 150;
const SOAK_HISTORIES: u64 = 5000;

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable)
        .ok()
        .map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

#[test]
fn seeded_histories_keep_the_invariants() {
    if let Some(seed) = number_in("MULTI_HARNESS_TEST_SEED") {
        return search::replay(seed);
    }
    let tally = search::try_seeds(0..SEEDS_IN_CI);
    // A change to the product's points or prompts could make these miss, and every history would
    // still hold.
    let faults = [
        "fault: Stop",
        "fault: Kill",
        "fault: WriteFails",
        "fault: DiskFull",
        "fault: KillGit, in a ref update",
    ];
    let actions = [
        "person: Reset",
        "person, on the run's branch: Squash",
        "worker: resolves a conflict",
        "landing",
    ];
    let of_batches = ["fault, in a batch: KillScheduler", "fault, in a batch: Reboot"];
    for kind in faults.into_iter().chain(actions).chain(of_batches) {
        assert!(tally.contains_key(kind), "no history had {kind:?}");
    }
}

#[test]
#[ignore = "it is a soak"]
fn fresh_histories_keep_the_invariants() {
    let first = u64::from(uuid::Uuid::new_v4().as_fields().0) * 1_000_000;
    search::try_seeds(
        first..first + number_in("MULTI_HARNESS_TEST_HISTORIES").unwrap_or(SOAK_HISTORIES),
    );
}
