//! Workers on other machines, each of which is a world behind a real `sshd`.

mod cuts;
mod plans;
mod refusals;
#[cfg(target_os = "linux")]
mod sandbox;
mod verbs;
mod worktrees;

use crate::support::*;

/// A world with no CLI at all, and its host `box`, which has the stand-in.
fn with_host() -> (World, Host) {
    let world = World::with_stand_in();
    world.sh("rm ~/bin/{pi,codex,claude,opencode}").ok();
    let host = world.add_host("box", World::for_plans());
    (world, host)
}

/// Starts the worker `w` on `box`.
#[track_caller]
fn spawn(world: &World, options: &[&str], prompt: &str) {
    assert_eq!(
        world.mh(&[&["spawn", "w", "-H", "pi", "--host", "box"], options, &[prompt]].concat()).ok(),
        "w.1"
    );
}

/// A prompt that runs until [`open_gate`].
const AT_GATE: &str = "sh mkfifo ~/gate; echo here >~/at-gate; cat ~/gate";

fn open_gate(host: &Host) {
    host.world.until_file("at-gate", "here");
    host.world.sh(": >~/gate").ok();
}

fn until_out_of_reach(world: &World, worker: &str) -> Value {
    world.until_status(worker, |status| {
        status["out_of_reach"].as_str().is_some_and(|why| why.contains("is out of reach"))
    })
}
