//! Plays the histories of many seeds on every core, shrinks those that fail, and reports.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::invariants::{Invariant, Violation};
use crate::run::{self, Played, Tally};
use crate::world::Site;
use crate::{batches, generate};

/// How many simpler histories are played for one failure.
const SHRINK_PLAYS: usize = 20;
const PROGRESS_EVERY: usize = 100;

#[derive(Default)]
struct Findings {
    played: usize,
    tally: Tally,
    failing_seeds: BTreeMap<Invariant, Vec<u64>>,
}

/// Prints at once, which `println!` does not in a test.
fn say(text: &str) {
    std::io::stderr().write_all(format!("{text}\n").as_bytes()).unwrap();
}

/// A history of either kind.
#[derive(Clone, Debug)]
enum History {
    Single(generate::History),
    Batch(batches::History),
}

fn play(site: &Site, history: &History) -> Played {
    match history {
        History::Single(history) => run::play(site, history),
        History::Batch(history) => batches::play(site, history),
    }
}

fn tree_of(seed: u64) -> impl ValueTree<Value = History> {
    let config =
        Config { rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let histories = match seed % 10 {
        9 => batches::history().prop_map(History::Batch).boxed(),
        _ => generate::history().prop_map(History::Single).boxed(),
    };
    histories.new_tree(&mut TestRunner::new(config)).unwrap()
}

/// Plays one seed's history, and prints it whether it fails or not.
pub fn replay(seed: u64) {
    let site = Site::new();
    let played = play(&site, &tree_of(seed).current());
    say(&describe(seed, &played));
    if played.violation.is_some() {
        panic!("shrunk:\n{}", describe(seed, &shrink(&site, seed, played)));
    }
}

/// Goes on past failures. The first to break each invariant is shrunk.
pub fn try_seeds(seeds: Range<u64>) -> Tally {
    let (site, started) = (Site::new(), Instant::now());
    let (queue, findings) = (Mutex::new(seeds.clone()), Mutex::new(Findings::default()));
    let next_seed = || queue.lock().unwrap().next();
    let play_all = || {
        while let Some(seed) = next_seed() {
            let played = play(&site, &tree_of(seed).current());
            let is_first_of_its_kind = findings.lock().unwrap().add(seed, &played, started);
            if played.violation.is_some() {
                say(&describe(
                    seed,
                    &if is_first_of_its_kind { shrink(&site, seed, played) } else { played },
                ));
            }
        }
    };
    // A history also waits, so there are more of them at once than cores.
    let threads = thread::available_parallelism().map_or(2, |cores| cores.get() * 2);
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(play_all))));

    let findings = findings.into_inner().unwrap();
    findings.tally.iter().for_each(|(what, count)| say(&format!("{count:>7}  {what}")));
    for (invariant, seeds) in &findings.failing_seeds {
        say(&format!("{invariant:?} is broken by {} seeds: {seeds:?}", seeds.len()));
    }
    say(&format!("The seeds {seeds:?}: {}", findings.progress(started)));
    assert!(findings.failing_seeds.is_empty(), "set MULTI_HARNESS_TEST_SEED to replay a seed");
    findings.tally
}

impl Findings {
    /// Says whether this is the first history to break its invariant.
    fn add(&mut self, seed: u64, played: &Played, started: Instant) -> bool {
        self.played += 1;
        for (what, count) in &played.tally {
            *self.tally.entry(what.clone()).or_default() += count;
        }
        let is_first = played.violation.as_ref().is_some_and(|violation| {
            let seeds = self.failing_seeds.entry(violation.invariant).or_default();
            seeds.push(seed);
            seeds.len() == 1
        });
        if self.played.is_multiple_of(PROGRESS_EVERY) {
            say(&self.progress(started));
        }
        is_first
    }

    fn progress(&self, started: Instant) -> String {
        let failed: usize = self.failing_seeds.values().map(Vec::len).sum();
        format!(
            "{} histories in {} s, of which {failed} failed",
            self.played,
            started.elapsed().as_secs()
        )
    }
}

/// Finds a simpler history that breaks the same invariant.
fn shrink(site: &Site, seed: u64, mut simplest: Played) -> Played {
    let broken = |played: &Played| played.violation.as_ref().map(|violation| violation.invariant);
    let mut tree = tree_of(seed);
    let mut has_candidate = tree.simplify();
    for _ in 0..SHRINK_PLAYS {
        if !has_candidate {
            break;
        }
        let played = play(site, &tree.current());
        has_candidate = if broken(&played) == broken(&simplest) {
            simplest = played;
            tree.simplify()
        } else {
            tree.complicate()
        };
    }
    simplest
}

fn describe(seed: u64, played: &Played) -> String {
    let verdict = match &played.violation {
        Some(Violation { invariant, evidence }) => format!("breaks {invariant:?}: {evidence}"),
        None => "holds".into(),
    };
    format!("\n== Seed {seed} {verdict}\n{}\n", played.transcript)
}
