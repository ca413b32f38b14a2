//! Checks a finished turn against the contract, and writes down what was found.

use std::path::PathBuf;

use serde_json::json;

use super::{Paths, checks};
use crate::error::{Context, Result};
use crate::git::baseline::Baseline;
use crate::git::branch::Branch;
use crate::git::changes::Changes;
use crate::git::{RepoPrograms, worktree};
use crate::model::brief;
use crate::model::contract::{Contract, Verification, Violation};
use crate::model::spec::Borrowed;
use crate::model::state::State;
use crate::platform::paths::with_slashes;
use crate::store::{Worker, files};
use crate::text;

/// The record keeps this much of a task's diff.
const MAX_DIFF_LINES: u64 = 20_000;
const MAX_DIFF_BYTES: usize = 1 << 20;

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

/// What a plan's worker has changed that only its run may.
fn overstepped(borrowed: &Borrowed, changes: &Changes, programs: RepoPrograms) -> Result<Vec<Violation>> {
    let Borrowed { worktree, tip, plan_copy, .. } = borrowed;
    let mut violations = Vec::new();
    let head = changes.snapshot.as_ref().map_or(tip, |snapshot| &snapshot.head);
    if changes.branch != worktree.branch || !Branch::new(worktree.clone(), programs)?.contains(head, tip)? {
        let reason = format!("the branch was left or rewritten; it must be checked out, and have the commit {tip}");
        violations.push(Violation { path: worktree.branch.clone(), reason });
    }
    if let Some((path, digest)) = plan_copy
        && std::fs::read(path).ok().is_none_or(|bytes| text::sha256(bytes) != *digest)
    {
        violations.push(Violation { path: path.to_string_lossy().into(), reason: "the plan was edited".into() });
    }
    Ok(violations)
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

        let base = current_base(self.worker, &state, programs)?;
        let (changes, diff) = baseline.changes_with_diff(base.as_deref(), MAX_DIFF_LINES)?;
        self.task.map_or(Ok(()), |task| self.keep_diff(task, &diff))?;
        if let Some(borrowed) = &spec.borrowed {
            found.violations = overstepped(borrowed, &changes, programs)?;
        }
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

    /// An earlier round may have left one, so an empty diff is written too.
    fn keep_diff(&self, task: u32, diff: &[u8]) -> Result<()> {
        let (kept, rest) = diff.split_at(diff.len().min(MAX_DIFF_BYTES));
        let note = if rest.is_empty() { String::new() } else { format!("\n[{} more bytes]\n", rest.len()) };
        files::write(&self.worker.diff_path(task), [kept, note.as_bytes()].concat())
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
