//! `scripts/test soak --ignored`: 2,000 tasks over 20 workers, with seeded sends, stops, interrupts
//! and kills.

use std::collections::BTreeMap;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::*;

/// A worker for each harness given, with this many tasks each. `prompt` turns an answer into a task
/// that gives it.
fn soak(world: &World, harnesses: &[&str], tasks: usize, prompt: fn(&str, u32) -> String) {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut sent = BTreeMap::new();
    for round in 1..=tasks {
        for (index, harness) in harnesses.iter().enumerate() {
            let name = format!("w{index}");
            let answer = format!("answer-{index}-{round}.");
            let text = prompt(&answer, random.next_u32() % 300);
            let backend = if index % 2 == 0 { "process" } else { "tmux" };
            let dispatched = if round == 1 {
                world.mh(&["spawn", &name, "-H", harness, "--backend", backend, &text])
            } else {
                world.mh(&["send", &name, &text])
            };
            // A send that meets a dying supervisor is refused, and records nothing.
            if dispatched.code == Some(0) {
                assert_eq!(sent.insert(dispatched.ok(), answer), None);
            }
            match random.next_u32() % 40 {
                0 => drop(world.mh(&["stop", &name]).ok()),
                1 | 2 => drop(world.mh(&["interrupt", &name])),
                victim @ (3 | 4) => {
                    let pid =
                        &world.status(&name)[if victim == 3 { "pid" } else { "supervisor_pid" }];
                    drop(pid.as_u64().map(|pid| world.sh(&format!("kill -9 {pid}"))));
                }
                5..25 => drop(world.mh(&["wait", &name, "--settled"])),
                _ => {}
            }
        }
    }
    world.mh(&["wait", "--settled"]);
    world.mh(&["stop", "--all"]).ok();
    world.until_no_process();

    let mut outcomes = BTreeMap::new();
    let total = sent.len();
    for event in world
        .mh(&["events", "--json"])
        .exits(0)
        .json_lines()
        .iter()
        .filter(|event| !event["outcome"].is_null())
    {
        let answer = sent.remove(event["task"].as_str().unwrap()).expect("a doubled result");
        assert!(
            event["answer"] == answer
                || event["outcome"] != "completed" && event["answer"].is_null(),
            "misattributed: {event}"
        );
        assert!(event["outcome"] != "failed", "{event}");
        *outcomes.entry(event["outcome"].to_string()).or_insert(0) += 1;
    }
    assert!(sent.is_empty(), "lost: {sent:?}");
    assert!(outcomes["\"completed\""] > total / 2);
    println!("{total} tasks: {outcomes:?}");
}

#[test]
#[ignore = "takes minutes"]
fn on_the_stand_in() {
    let world = World::with_stand_in();
    soak(&world, &["pi"; 20], 100, |answer, delay| format!("after {} {answer}", delay / 10));
    assert_eq!(world.sh("sort ~/stand-in.log | uniq -d").ok(), "", "a prompt was sent twice");
}

#[test]
#[ignore = "takes minutes"]
fn on_the_real_clis() {
    let harnesses = ["pi", "pi", "codex", "codex", "claude", "claude", "opencode", "opencode"];
    soak(&World::new(), &harnesses, 25, |answer, delay| {
        format!("@@sleep 0.{delay:03}\n@@say {answer}")
    });
}
