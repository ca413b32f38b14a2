//! Checks a finished turn against the contract, and writes down what was found.

use std::path::PathBuf;

use serde_json::json;

use super::{Paths, checks};
use crate::error::{Context, Result};
use crate::git::baseline::Baseline;
use crate::git::{RepoPrograms, worktree};
use crate::model::brief;
use crate::model::contract::{Contract, Verification, Violation};
use crate::model::state::State;
use crate::platform::paths::with_slashes;
use crate::store::{Worker, files};

/// One examination of a worker's directory.
pub struct Verifier<'a> {
    pub worker: &'a Worker,
    /// The task whose directory gets the findings, if any does.
    pub task: Option<u32>,
    pub fix_rounds_used: u32,
    /// Ends whatever a check has left running.
    pub end_leftovers: fn(),
}

/// For a worker in a worktree, the commit that its changes are now measured from.
pub fn current_base(worker: &Worker, state: &State, programs: RepoPrograms) -> Result<Option<String>> {
    if let Some(borrowed) = &worker.spec.borrowed {
        return Ok(Some(borrowed.worktree.base_commit.clone()));
    }
    let own = worker.spec.worktree.as_ref().zip(state.checkout.as_ref());
    own.map(|(worktree, checkout)| worktree::current_base(worktree, checkout, programs)).transpose()
}

impl Verifier<'_> {
    pub fn verify(&self) -> Verification {
        let mut found = Verification { fix_rounds_used: self.fix_rounds_used, ..Verification::default() };
        if let Err(error) = self.examine(&mut found) {
            found.error = Some(error.message);
        }
        found
    }

    fn examine(&self, found: &mut Verification) -> Result<()> {
        let spec = &self.worker.spec;
        let state = self.worker.state()?;
        let Some(contract) = &state.contract else { return Ok(()) };
        let programs = RepoPrograms::for_caller(spec.caller_is_limited);
        let baseline = Baseline::load(&self.worker.baseline_dir(), programs)?;
        let paths = Paths::new(&contract.allow, &spec.forbid)?;
        let shown = |path: &PathBuf| with_slashes(&Paths::relative(path, &spec.cwd).to_string_lossy()).into_owned();
        found.contract_version = contract.version;
        found.dirty_before = baseline.dirty().iter().map(shown).collect();

        let changes = baseline.changes(current_base(self.worker, &state, programs)?.as_deref())?;
        found.snapshot = changes.snapshot;
        for file in changes.files {
            let path = shown(&file.path);
            found
                .violations
                .extend(paths.violation(path.as_ref()).map(|reason| Violation { path: path.clone(), reason }));
            found.changed.push(path);
            found.lines_added += file.added;
            found.lines_removed += file.removed;
        }
        found.touched_checks = checks::touched(&contract.checks, &found.changed);
        for command in &contract.checks {
            found.checks.push(checks::run(command, &spec.cwd, contract.check_timeout, self.end_leftovers)?);
        }
        let commit = found.snapshot.as_ref().map_or(baseline.commit(), |snapshot| &snapshot.base);
        self.task.map_or(Ok(()), |task| self.write_outcome(task, contract, commit, found))
    }

    fn write_outcome(&self, task: u32, contract: &Contract, commit: &str, found: &Verification) -> Result<()> {
        let spec = &self.worker.spec;
        let dir = self.worker.task_dir(task);
        let outcome = json!({
            "task": spec.task_id(task),
            "holds": found.holds(),
            "policy": {"cwd": spec.cwd, "forbid": spec.forbid, "access": spec.access},
            "scaffold": contract,
            "baseline": {"commit": commit, "dirty": found.dirty_before},
            "verification": found,
        });
        let path = dir.join("outcome.json");
        files::write(&path, serde_json::to_vec_pretty(&outcome).at("write", &path)?)?;
        files::write(&dir.join("OUTCOME.md"), brief::outcome_page(&spec.task_id(task), commit, found))
    }
}
