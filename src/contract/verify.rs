//! Checks a finished turn against the contract, and writes down what was found.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Paths, checks};
use crate::error::{Context, Result};
use crate::git::snapshot::Baseline;
use crate::model::brief;
use crate::model::contract::{Contract, Verification, Violation};
use crate::store::{Worker, files};

pub fn verify(worker: &Worker, task: u32, fix_rounds_used: u32, end_leftovers: fn()) -> Verification {
    let mut verification = Verification { fix_rounds_used, ..Verification::default() };
    if let Err(error) = examine(worker, task, &mut verification, end_leftovers) {
        verification.error = Some(error.message);
    }
    verification
}

fn examine(worker: &Worker, task: u32, found: &mut Verification, end_leftovers: fn()) -> Result<()> {
    let (spec, Some(contract)) = (&worker.spec, worker.state()?.contract) else { return Ok(()) };
    let baseline = Baseline::load(&worker.baseline_dir())?;
    let paths = Paths::new(&contract.allow, &spec.forbid)?;
    let shown = |path: &PathBuf| Paths::relative(path, &spec.cwd).to_string_lossy().into_owned();
    found.contract_version = contract.version;
    found.dirty_before = baseline.dirty.iter().map(shown).collect();

    for change in baseline.changes()? {
        let path = shown(&change.path);
        found.violations.extend(paths.violation(path.as_ref()).map(|reason| Violation { path: path.clone(), reason }));
        found.changed.push(path);
        found.lines_added += change.added;
        found.lines_removed += change.removed;
    }
    for command in &contract.checks {
        found.checks.push(checks::run(command, &spec.cwd, contract.check_timeout, end_leftovers)?);
    }
    write_outcome(worker, task, &contract, &baseline, found)
}

fn write_outcome(
    worker: &Worker,
    task: u32,
    contract: &Contract,
    baseline: &Baseline,
    found: &Verification,
) -> Result<()> {
    let (spec, dir) = (&worker.spec, worker.task_dir(task));
    let commit = baseline.checkouts.first().map_or("", |checkout| &checkout.commit);
    let outcome = json!({
        "task": spec.task_id(task),
        "holds": found.holds(),
        "policy": {"cwd": spec.cwd, "forbid": spec.forbid, "access": spec.access},
        "scaffold": contract,
        "baseline": {"commit": commit, "dirty": found.dirty_before},
        "verification": found,
    });
    let path: &Path = &dir.join("outcome.json");
    files::write(path, serde_json::to_vec_pretty(&outcome).at("write", path)?)?;
    files::write(&dir.join("OUTCOME.md"), brief::outcome_page(&spec.task_id(task), commit, found))
}
