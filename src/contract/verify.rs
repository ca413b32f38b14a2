//! Checks a finished turn against the contract, and writes down what was found.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{CheckLock, Containment, Paths, checks, concerns};
use crate::error::{ErrorContext, Result};
use crate::git::baseline::Baseline;
use crate::git::changes::Changes;
use crate::git::{Git, RepoPrograms, confined, worktree};
use crate::model::brief;
use crate::model::contract::{Check, Contract, Verification, Violation};
use crate::model::object_id::CommitId;
use crate::model::spec::{Borrowed, Worktree};
use crate::model::state::WorkerState;
use crate::platform::paths::with_slashes;
use crate::store::{Worker, files};
use crate::text;

/// The record keeps this much of a task's diff.
const MAX_DIFF_LINES: u64 = 20_000;
const MAX_DIFF_BYTES: usize = 1 << 20;

/// One verification of a worker's directory.
pub struct Verifier<'a> {
    pub worker: &'a Worker,
    /// The task whose folder gets the result, if any does.
    pub task: Option<u32>,
    pub fix_rounds_used: u32,
    pub containment: Containment,
    /// The check lock, or `None` if its checks may run beside others.
    pub lock: Option<CheckLock>,
    /// Called when a wait for that lock begins and ends.
    pub is_waiting: fn(bool),
}

/// Returns the commit that a worker's changes are now measured from, if it works in a worktree.
pub fn current_base(
    worker: &Worker,
    state: &WorkerState,
    programs: RepoPrograms,
) -> Result<Option<CommitId>> {
    if let Some(borrowed) = &worker.spec.borrowed {
        return Ok(Some(borrowed.worktree.base_commit.clone()));
    }
    let own = worker.spec.worktree.as_ref().zip(state.checkout.as_ref());
    own.map(|(worktree, checkout)| worktree::current_base(worktree, checkout, programs)).transpose()
}

/// Returns the digest of a plan's file, as if none of its boxes were ticked.
pub fn digest_without_ticks(path: &Path) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|plan| text::sha256(without_ticks(&plan)))
}

/// Returns Markdown with every box open.
pub fn without_ticks(markdown: &str) -> String {
    markdown.replace("[x]", "[ ]").replace("[X]", "[ ]")
}

/// Lists what a run's worker has changed that only its run may.
fn changes_reserved_for_run(
    borrowed: &Borrowed,
    changes: &Changes,
    programs: RepoPrograms,
) -> Result<Vec<Violation>> {
    let Borrowed { worktree: Worktree { root, base_commit, .. }, plan_copy, .. } = borrowed;
    let mut violations = Vec::new();
    let head = changes.snapshot.as_ref().map_or(base_commit, |snapshot| &snapshot.head);
    if !Git::at(root, programs)?.is_ancestor(base_commit, head)? {
        violations.push(Violation {
            path: "HEAD".into(),
            reason: format!("it must keep the commit {base_commit}"),
        });
    }
    if let Some((path, digest)) = plan_copy
        && digest_without_ticks(path).as_ref() != Some(digest)
    {
        violations.push(Violation {
            path: path.to_string_lossy().into(),
            reason: "the plan was edited".into(),
        });
    }
    Ok(violations)
}

/// Deals with what checks have written since `before`, so that none of it is held against the
/// worker. Their output becomes a by-product. In a worktree, a source is put back unless it
/// `is_taken_in`.
///
/// Returns whether the worker's changes may now be other than `before`.
fn settle_writes(
    baseline: &mut Baseline,
    before: &Changes,
    is_taken_in: impl Fn(&Path) -> bool,
) -> Result<bool> {
    let written = baseline.absorb(&before.fingerprints)?;
    let by_worker: HashSet<_> = before.files.iter().map(|file| &file.path).collect();
    let mut unwanted: Vec<PathBuf> = written.sources.clone();
    unwanted.retain(|path| before.snapshot.is_none() || !is_taken_in(path));
    // Nothing is ever put back in the user's own directory, nor over what a set-up has written.
    let stays = |path: &PathBuf| before.snapshot.is_none() || baseline.dirty().contains(path);
    let (kept, put_back): (Vec<_>, Vec<_>) =
        unwanted.into_iter().partition(|path| stays(path) && !by_worker.contains(path));
    baseline.add_by_products(&kept)?;
    before.snapshot.iter().try_for_each(|snapshot| baseline.put_back(snapshot, &put_back))?;
    Ok(!written.sources.is_empty() || written.output.iter().any(|path| by_worker.contains(path)))
}

impl Verifier<'_> {
    /// Compares the changes with the contract, and runs the checks. An error on the way counts
    /// against the work.
    pub fn verify(&self) -> Verification {
        let mut found =
            Verification { fix_rounds_used: self.fix_rounds_used, ..Verification::default() };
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
        spec.confined_worktree()
            .map_or(Ok(()), |worktree| confined::update_branch(worktree, programs))?;
        let mut baseline = Baseline::load(&self.worker.baseline_dir(), programs)?;
        let paths = Paths::new(&contract.allow, &spec.forbid)?;
        found.contract_version = contract.version;
        found.dirty_before = baseline.dirty().iter().map(|path| self.shown(path)).collect();

        let base = current_base(self.worker, &state, programs)?;
        let (mut changes, mut diff) =
            baseline.changes_with_diff(base.as_ref(), MAX_DIFF_LINES, MAX_DIFF_BYTES as u64 + 1)?;
        found.checks = self.run_checks(contract)?;
        // A check may have to rewrite a source, such as a lock file. That is work, if the worker
        // may change the file.
        let is_taken_in = |path: &Path| {
            !changes.files.is_empty() && paths.violation(self.shown(path).as_ref()).is_none()
        };
        if !found.checks.is_empty() && settle_writes(&mut baseline, &changes, is_taken_in)? {
            let checked = changes.snapshot;
            (changes, diff) = baseline.changes_with_diff(
                base.as_ref(),
                MAX_DIFF_LINES,
                MAX_DIFF_BYTES as u64 + 1,
            )?;
            if changes.snapshot != checked && found.checks.iter().all(|check| check.passed) {
                found.checks = self.run_checks(contract)?;
                settle_writes(&mut baseline, &changes, |_| false)?;
            }
        }

        if let Some(borrowed) = &spec.borrowed {
            found.violations = changes_reserved_for_run(borrowed, &changes, programs)?;
        }
        found.touched_checks = self.touched_checks(&baseline, &changes, &contract.checks)?;
        found.snapshot = changes.snapshot;
        let is_a_persons = |path: &Path| {
            let mut edited = spec.borrowed.iter().flat_map(|borrowed| {
                borrowed.edited.iter().map(|edit| (&borrowed.worktree.root, edit))
            });
            edited.any(|(root, (edited, digest))| {
                root.join(edited) == path && files::digest(path) == *digest
            })
        };
        for file in changes.files {
            let path = self.shown(&file.path);
            let violation = paths.violation(path.as_ref()).filter(|_| !is_a_persons(&file.path));
            found
                .violations
                .extend(violation.map(|reason| Violation { path: path.clone(), reason }));
            found.changed.push(path);
            found.lines_added += file.added;
            found.lines_removed += file.removed;
        }
        let Some(task) = self.task else { return Ok(()) };
        self.keep_diff(task, &diff)?;
        let commit = found.snapshot.as_ref().map_or(baseline.commit(), |snapshot| &snapshot.base);
        self.write_outcome(task, contract, commit, found)
    }

    fn run_checks(&self, contract: &Contract) -> Result<Vec<Check>> {
        let (cwd, logs) = (&self.worker.spec.cwd, self.worker.checks_dir());
        let lock = self.lock.as_ref().filter(|_| !contract.checks.is_empty());
        let _held = lock.map(|lock| lock.acquire(self.is_waiting)).transpose()?;
        let run = |command: &String| {
            checks::run(command, cwd, contract.check_timeout, &logs, &self.containment)
        };
        contract.checks.iter().map(run).collect()
    }

    /// Lists the files in which a test was removed or skipped, or a check changed.
    fn touched_checks(
        &self,
        baseline: &Baseline,
        changes: &Changes,
        checks: &[String],
    ) -> Result<Vec<String>> {
        let Some((base, tree)) = changes.compared.as_ref().filter(|_| !changes.files.is_empty())
        else {
            return Ok(Vec::new());
        };
        let git = baseline.reader(&self.worker.spec.cwd)?;
        let (top, _) = git.at_root();
        let found = concerns::find(&git, base, tree, checks)?;
        let touched = found.iter().filter(|concern| !concern.kind.holds_every_merge());
        Ok(Vec::from_iter(BTreeSet::from_iter(
            touched.map(|concern| self.shown(&top.root().join(&concern.path))),
        )))
    }

    /// Spells a path from the worker's directory.
    fn shown(&self, path: &Path) -> String {
        with_slashes(&Paths::relative(path, &self.worker.spec.cwd).to_string_lossy()).into_owned()
    }

    /// Stores a task's diff. An earlier round may have left one, so an empty diff is written too.
    fn keep_diff(&self, task: u32, diff: &[u8]) -> Result<()> {
        let (kept, rest) = diff.split_at(diff.len().min(MAX_DIFF_BYTES));
        let note = if rest.is_empty() { "" } else { "\n[cut short]\n" };
        files::write(&self.worker.diff_path(task), [kept, note.as_bytes()].concat())
    }

    fn write_outcome(
        &self,
        task: u32,
        contract: &Contract,
        commit: &str,
        found: &Verification,
    ) -> Result<()> {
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
        files::write(
            &dir.join("OUTCOME.md"),
            brief::outcome_page(&spec.task_id(task), commit, found),
        )
    }
}
