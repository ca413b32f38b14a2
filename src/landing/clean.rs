//! Runs checks in the repository's clean checkout, which no worker has written to.
//!
//! It is reused, and keeps its ignored files, so that builds stay warm.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::LOCK_WITHIN;
use crate::contract::{CheckLock, checks, set_up};
use crate::error::{ErrorContext, Result};
use crate::git::checkout::ManagedCheckout;
use crate::git::{Git, worktree};
use crate::model::contract::Check;
use crate::model::object_id::CommitId;
use crate::model::spec::{Confinement, SetUp, Worktree};
use crate::platform::fs::Lock;
use crate::sandbox::Sandbox;
use crate::store::lease::{Lease, Teardown};
use crate::store::{Home, files};
use crate::supervisor::{confinement, teardown, verifier};
use crate::text;

/// The commands that a commit must pass.
#[derive(Clone, Default)]
pub struct Checks {
    pub commands: Vec<String>,
    pub set_up: Option<SetUp>,
    pub teardown: Option<SetUp>,
    /// The folder in which they run, relative to the checkout's root.
    pub dir: PathBuf,
    pub timeout: Duration,
    /// Whether they, the set-up and the hooks run in the sandbox.
    pub is_confined: bool,
    /// Whether they may run beside other checks of the repository.
    pub are_parallel: bool,
    /// The folder for their output.
    pub logs: PathBuf,
}

/// The clean checkout. It is locked from its first use until this is dropped.
pub struct CleanCheckout<'a> {
    home: &'a Home,
    checkout: ManagedCheckout,
    checks: &'a Checks,
    lock: Option<File>,
    /// Notes on what it lacks of its commit, such as a submodule.
    notes: Vec<String>,
}

impl<'a> CleanCheckout<'a> {
    /// Returns the clean checkout of the repository that `worktree` belongs to.
    pub fn new(home: &'a Home, origin: &Git, worktree: &Worktree, checks: &'a Checks) -> Self {
        let origin =
            if checks.is_confined { origin.clone().without_hooks() } else { origin.clone() };
        let checkout = ManagedCheckout { origin, root: worktree::clean_checkout(worktree) };
        Self { home, checkout, checks, lock: None, notes: Vec::new() }
    }

    /// Runs the checks on a commit, and returns the first that fails.
    pub fn first_failure(&mut self, commit: &CommitId) -> Result<Option<Check>> {
        self.run(&self.checks.commands, commit)
    }

    /// Runs a check that has failed on another commit, and returns it if it fails on this one too.
    pub fn failure_of(&mut self, check: &Check, commit: &CommitId) -> Result<Option<Check>> {
        self.run(std::slice::from_ref(&check.command), commit)
    }

    fn run(&mut self, commands: &[String], commit: &CommitId) -> Result<Option<Check>> {
        if commands.is_empty() {
            return Ok(None);
        }
        checks::require_outside(commands, self.checkout.origin.root(), self.home)?;
        self.at(commit)?;
        let mut failed = verifier::first_failure(
            self.home,
            commands,
            &self.dir(),
            self.checks.timeout,
            &self.checks.logs,
            self.confinement(),
            (!self.checks.are_parallel).then(|| CheckLock::of(self.home, &self.checkout.root)),
        )?;
        failed.iter_mut().for_each(|failed| {
            failed.output.extend(self.notes.iter().map(|note| format!("\nnote: {note}")))
        });
        Ok(failed)
    }

    /// Checks out a commit, runs the set-up on it, and returns git there.
    pub fn at(&mut self, commit: &CommitId) -> Result<Git> {
        let root = &self.checkout.root;
        if self.lock.is_none() {
            let path = root.with_extension("lock");
            files::create_dir(root.parent().unwrap_or(root))?;
            self.lock = Some(files::lock_as(
                files::lock_file(&path)?,
                &path,
                Lock::Exclusive,
                LOCK_WITHIN,
            )?);
        }
        // What another set-up has left could make a check pass that would fail in a fresh clone.
        let record = root.with_extension("set-up");
        let command = self.checks.set_up.as_ref().map_or("", |set_up| &set_up.command);
        let is_reusable = fs::read_to_string(&record).is_ok_and(|last| last == command);
        if is_reusable && self.can_keep_teardown()? {
            self.notes = self.checkout.reset(commit)?.notes;
            self.checkout.remove_stray_repositories()?;
            // A set-up need not work twice in one checkout.
            if self.set_up()?.is_none() {
                return self.checkout.git();
            }
        }
        files::if_present(fs::remove_file(&record)).at("remove", &record)?;
        let left_over = teardown::run(self.home, root)?;
        self.notes = self.checkout.recreate(commit)?.notes;
        self.notes.extend(left_over);
        if let Some(sandbox) = self.sandbox()? {
            self.checkout.git()?.with_hooks_in(Some(&sandbox))?.run_post_checkout(commit)?;
        }
        self.set_up()?.map_or(Ok(()), |failed| Err(set_up::failure(&failed)))?;
        files::write(&record, command)?;
        self.checkout.git()
    }

    fn set_up(&self) -> Result<Option<Check>> {
        let dir = self.dir();
        fs::create_dir_all(&dir).at("create", &dir)?;
        // Work that has no teardown leaves that of earlier work due.
        if let Some(teardown) = self.teardown() {
            Lease::of(&self.checkout.root).set_teardown(Some(teardown))?;
        }
        let Some(SetUp { command, timeout }) = &self.checks.set_up else { return Ok(None) };
        verifier::first_failure(
            self.home,
            std::slice::from_ref(command),
            &dir,
            *timeout,
            &self.checks.logs,
            self.confinement(),
            None,
        )
    }

    fn teardown(&self) -> Option<Teardown> {
        self.checks.teardown.clone().map(|script| Teardown {
            script,
            cwd: self.dir(),
            confinement: self.confinement(),
        })
    }

    /// Returns whether the teardown that is due can wait. It cannot if another would replace it,
    /// nor if it would come to run outside the sandbox on files of confined work.
    fn can_keep_teardown(&self) -> Result<bool> {
        let fits = |due: Teardown| {
            due.confinement == self.confinement() && self.teardown().is_none_or(|own| own == due)
        };
        Ok(Lease::of(&self.checkout.root).teardown()?.is_none_or(fits))
    }

    fn confinement(&self) -> Option<Confinement> {
        let ManagedCheckout { origin, root } = &self.checkout;
        self.checks
            .is_confined
            .then(|| Confinement { root: root.clone(), origin: Some(origin.root().into()) })
    }

    /// Returns the sandbox for its hooks, if they are confined. The checkout must exist.
    pub(super) fn sandbox(&self) -> Result<Option<Sandbox>> {
        confinement::of_commands(self.home, self.confinement().as_ref())
    }

    fn dir(&self) -> PathBuf {
        self.checkout.root.join(&self.checks.dir)
    }

    /// Explains why a check may pass in a worker's checkout alone: it names the files there that no
    /// commit has.
    pub fn difference_from(&self, root: &Path) -> Result<String> {
        let own = ManagedCheckout { origin: self.checkout.origin.clone(), root: root.into() };
        let mut extra = if own.is_sound() { own.uncommitted_or_ignored()? } else { Vec::new() };
        // What both have is the likelier to be a cache.
        extra.sort_by_key(|path| self.checkout.root.join(path).exists());
        Ok(match &extra[..] {
            [] => "it may depend on its directory, or on something outside it".into(),
            _ => format!(
                "the worker's checkout also has {}, which git ignores or no commit has",
                text::some(&extra)
            ),
        })
    }
}
