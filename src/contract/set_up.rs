//! Runs a new worktree's set-up command.

use super::{Containment, checks};
use crate::error::{Error, Kind, Result};
use crate::git::RepoPrograms;
use crate::git::baseline::Baseline;
use crate::model::contract::Check;
use crate::store::Worker;

/// Runs the worker's set-up command, if it has one. The baseline is taken again afterwards, so that
/// what the command wrote is not the worker's change.
pub fn run(worker: &Worker, containment: &Containment) -> Result<()> {
    let spec = &worker.spec;
    let Some(setup) = spec.worktree.as_ref().and_then(|worktree| worktree.setup.as_ref()) else {
        return Ok(());
    };
    let ran =
        checks::run(&setup.command, &spec.cwd, setup.timeout, &worker.checks_dir(), containment)?;
    Baseline::take(
        &spec.cwd,
        &worker.baseline_dir(),
        RepoPrograms::for_caller(spec.caller_is_limited),
    )?;
    if ran.passed { Ok(()) } else { Err(failure(&ran)) }
}

/// Returns the error for a set-up command that has failed.
pub fn failure(ran: &Check) -> Error {
    let cause = format!(
        "the set-up `{}` failed: {}\n{}",
        crate::text::line(&ran.command, 300),
        ran.verdict(),
        ran.output
    );
    Kind::Launch.error(cause.trim_end(), "correct the set-up command, or provide what it needs")
}
