//! Worktrees, verdicts and merges, on real repositories and with no worker.

mod extras;
mod merged;
mod moving_targets;
mod variants;

use std::path::Path;

use super::*;
use crate::git::baseline::Baseline;
use crate::git::history::DiffOptions;
use crate::git::work::{self, WorktreeContent};
use crate::git::worktree;
use crate::model::checkout::{CheckoutState, MergeRecord, Snapshot};
use crate::platform::fs::NULL_DEVICE;
use crate::platform::process::shell;

struct TestMerge {
    record: MergeRecord,
    files: Vec<String>,
    left_out: Vec<String>,
}

/// A user's repository in `project`, and a worker's worktree of it: from `start-here`, if that
/// exists.
struct TestLanding {
    dir: tempfile::TempDir,
    worktree: Worktree,
    checkout: CheckoutState,
    baseline: Baseline,
    programs: RepoPrograms,
    notes: Vec<String>,
}

const IDENTIFY: &str = "git config user.name Test; git config user.email test@example.invalid; \
                        git config commit.gpgSign false";

fn sh(dir: &Path, script: &str) -> String {
    let mut command = shell(&format!("set -e; {script}"));
    for name in ["GIT_AUTHOR", "GIT_COMMITTER"] {
        command
            .env(format!("{name}_NAME"), "Test")
            .env(format!("{name}_EMAIL"), "test@example.invalid");
    }
    let output = command.current_dir(dir).env("GIT_CONFIG_GLOBAL", NULL_DEVICE).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

impl TestLanding {
    fn new(prepare: &str) -> Self {
        Self::with(prepare, RepoPrograms::Run)
    }

    fn with(prepare: &str, programs: RepoPrograms) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        sh(
            &root,
            &format!(
                "git init -qb main project; cd project; {IDENTIFY}; echo 1 >a; echo 1 >b; git add \
                 .; git commit -qm start; {prepare}"
            ),
        );
        let cwd = ["start-here", "project"]
            .iter()
            .find_map(|name| root.join(name).canonicalize().ok())
            .unwrap();
        let planned = worktree::plan(&Home::at(root.join("state")), &cwd, "w", programs).unwrap();
        let given = worktree::create(&planned.worktree, &planned.cwd, false, programs).unwrap();
        Baseline::withhold(&root.join("baseline"), &given.copied).unwrap();
        let baseline = Baseline::take(&planned.cwd, &root.join("baseline"), programs).unwrap();
        let checkout = CheckoutState::new(planned.worktree.base_commit.clone());
        Self { dir, worktree: planned.worktree, checkout, baseline, programs, notes: given.notes }
    }

    fn with_submodule() -> Self {
        Self::new(
            "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib \
             lib; git commit -qm lib",
        )
    }

    /// As after a set-up.
    fn set_up(&mut self, script: &str) {
        self.worker(script);
        self.baseline =
            Baseline::take(&self.worktree.root, &self.dir.path().join("baseline"), self.programs)
                .unwrap();
    }

    fn diff(&self) -> String {
        String::from_utf8_lossy(
            &self.baseline.diff(Some(&self.checkout.base), &DiffOptions::PATCH).unwrap(),
        )
        .into()
    }

    fn worker(&self, script: &str) -> String {
        sh(&self.worktree.root, script)
    }

    fn user(&self, script: &str) -> String {
        sh(&self.worktree.origin, script)
    }

    /// The changed paths, and the snapshot in which they were found.
    fn verify(&mut self) -> (Vec<String>, Snapshot) {
        self.checkout.base =
            worktree::current_base(&self.worktree, &self.checkout, self.programs).unwrap();
        let changes = self.baseline.changes(Some(&self.checkout.base)).unwrap();
        let paths = changes
            .files
            .iter()
            .map(|file| file.path.strip_prefix(&self.worktree.root).unwrap().display().to_string());
        (paths.collect(), changes.snapshot.unwrap())
    }

    fn merge(&mut self, snapshot: Option<&Snapshot>) -> Result<TestMerge> {
        let Self { worktree, checkout, baseline, .. } = &*self;
        let (home, origin) =
            (&Home::at(self.dir.path().join("state")), &worktree::origin(worktree, self.programs)?);
        let lock = LandingLock::acquire(home, origin)?;
        let is_verified = snapshot.is_some();
        let snapshot = snapshot.cloned().map_or_else(|| baseline.snapshot(&checkout.base), Ok)?;
        let base = snapshot.base.clone();
        let commit =
            WorktreeContent { worktree, checkout, baseline, snapshot, is_verified, sandbox: None }
                .commit("work")?;
        let left_out = work::left_out(worktree, baseline, &commit)?;
        let (work, settle) =
            (Range { base, tip: commit.clone() }, &|_: &_, _: &_| Ok(TreeEdits::new()));
        let landing = Landing {
            home,
            origin,
            worktree,
            work,
            checks: Checks::default(),
            passed: None,
            settle,
            style: Default::default(),
        };
        let Landed { commit: result, files, .. } = landing
            .land(origin.branch()?.as_deref(), &lock, &|| Ok(()))?
            .map_err(|_| Kind::Conflict.error("a conflict", ""))?;
        let merged = TestMerge {
            record: MergeRecord { tree: origin.tree_of(&commit)?, commit, result },
            files,
            left_out,
        };
        self.checkout.merged = Some(merged.record.clone());
        Ok(merged)
    }

    fn refusal(&mut self, snapshot: Option<&Snapshot>) -> crate::error::Error {
        let before = self.user("git rev-parse HEAD; git status --porcelain");
        let error = self.merge(snapshot).err().unwrap();
        assert_eq!(self.user("git rev-parse HEAD; git status --porcelain"), before);
        error
    }

    fn unmerged(&self) -> Option<String> {
        worktree::unmerged(
            &self.worktree,
            &self.dir.path().join("baseline"),
            self.checkout.merged.as_ref().map(|merge| [&merge.commit, &merge.result]),
            self.programs,
        )
        .unwrap()
    }
}
