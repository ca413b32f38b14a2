//! Puts a harness's tool calls to the guard.

#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::adapters::{Harness, hooks};
use crate::error::Result;
use crate::guard::{Guard, GuardedCall, Surroundings, Verdict};
use crate::model::spec::Spec;
use crate::platform::env::Env;
use crate::settings;
use crate::store::Worker;

const VERDICT_WITHIN: Duration = Duration::from_secs(5);

/// Gathers what the guard needs to know. Every harness's files are protected, whichever one the
/// worker runs on.
pub fn surroundings(own: Harness, spec: &Spec, state_dir: &Path, env: &Env) -> Surroundings {
    let is_sandboxed = own.capabilities().sandboxed;
    // A sandbox may number its processes afresh.
    let sees_our_pids = !is_sandboxed || spec.access.has_every_tool();
    Surroundings {
        state_dir: state_dir.into(),
        credentials: Harness::with_agents()
            .flat_map(|harness| harness.credential_files(env))
            .collect(),
        policy: Harness::with_agents()
            .flat_map(|harness| harness.policy_files(env))
            .chain([settings::user_dir(env)])
            .collect(),
        hook_switches: hooks::PROJECT_SWITCHES,
        is_sandboxed,
        has_dialog: hooks::can_ask_the_person(spec),
        supervisor_pid: sees_our_pids.then(std::process::id),
        ..Surroundings::default()
    }
}

/// Has the guard judge calls, and records its verdict for `why`. Returns the objection, if they may
/// not simply run.
pub async fn judge(
    worker: &Worker,
    guard: Result<Guard>,
    calls: Vec<GuardedCall>,
) -> Option<String> {
    // On a thread, so that a command which stalls or panics the parser costs that one call.
    let judging = spawn_blocking(move || guard.map(|guard| guard.judge_all(&calls)));
    let verdict = match timeout(VERDICT_WITHIN, judging).await {
        Ok(Ok(Ok(verdict))) => verdict,
        Ok(Ok(Err(error))) => Verdict::Undecided(error.message),
        Ok(Err(_)) => Verdict::Undecided("it failed on this call".into()),
        Err(_) => Verdict::Undecided("it ran out of time".into()),
    };
    if let Some((rule, subject, outcome)) = verdict.for_the_record() {
        worker.note(&rule, subject, &outcome);
    }
    verdict.objection()
}
