//! Pull requests, on the stand-in: with a bare remote, a real Gitea, and the real `gh` against a
//! mock. The rules of watching are tested beside their code, with no process.

mod any_remote;
mod gitea;
mod gitea_server;
mod github;
mod github_mock;
mod github_schema;

use crate::support::*;

/// Answers each comment of a round, and changes a file.
const FIXER: &str = r#"echo fixed >>a; grep -o '^Comment [0-9]*' "$prompt" | sed 's/$/: changed: Done, cc @owner./'; echo 'Status: done'"#;

fn link_program(world: &World, name: &str) {
    let found = which::which(name)
        .unwrap_or_else(|_| panic!("{name} is missing; scripts/test installs it"));
    std::os::unix::fs::symlink(found, world.home.join("bin").join(name)).unwrap();
}

/// Starts the run of `p.md` for a pull request, with no reviewer.
fn start(world: &World, options: &[&str]) {
    world
        .mh(&[
            &["plan", "run", "p.md", "-H", "pi", "--review", "none", "--pr", "--detach"],
            options,
        ]
        .concat())
        .ok();
}

/// Waits until a run's report has this value at this JSON pointer, and returns the report.
#[track_caller]
fn until_run(world: &World, name: &str, pointer: &str, wanted: impl Into<Value>) -> Value {
    let wanted = wanted.into();
    until(|| {
        let run = world.mh(&["status", name, "--json"]).json()["plans"][0].take();
        if run.pointer(pointer) == Some(&wanted) {
            Ok(run)
        } else {
            Err(format!("{run}\n{}", world.mh(&["logs", name]).stdout))
        }
    })
}

/// Lists the prompts of the workers that were to fix something.
fn fixes(world: &World) -> Vec<String> {
    world.prompts().into_iter().filter(|prompt| prompt.starts_with("Every step")).collect()
}
