//! The run's checkout, which is only a cache: whatever is in it is saved as a commit before it is
//! changed.

use std::path::PathBuf;

use super::Runner;
use crate::contract::{CheckLock, set_up};
use crate::error::{ErrorContext as _, Kind, Result};
use crate::git::baseline::Baseline;
use crate::git::checkout::ManagedCheckout;
use crate::git::refs::saved_ref;
use crate::git::{Git, locks};
use crate::model::checkout::Snapshot;
use crate::model::contract::Check;
use crate::model::object_id::{CommitId, TreeId};
use crate::model::spec::Confinement;
use crate::plans::run::event::{Goal, RunEvent};
use crate::plans::run::facts::{ChangeOwner, Holder, Saved, SetAside};
use crate::store::lease::{Lease, Teardown};
use crate::supervisor::verifier;

/// What the checkout is known to hold.
pub struct Contents {
    /// Its files, without by-products.
    tree: TreeId,
    /// Its detached HEAD, if its index and baseline are there too.
    head: Option<CommitId>,
}

impl Runner {
    /// Returns the run's checkout.
    pub(super) fn checkout(&self) -> ManagedCheckout {
        ManagedCheckout { origin: self.origin().clone(), root: self.run.spec.worktree.root.clone() }
    }

    /// Returns where the commands and hooks in the checkout may write, if they are confined.
    pub(super) fn confinement(&self) -> Option<Confinement> {
        self.state().orders().is_confined.then(|| self.run.spec.worktree.confinement())
    }

    /// Loads the checkout's baseline. If that is lost, all that is uncommitted counts as changed.
    pub(super) fn baseline(&self) -> Result<Baseline> {
        let dir = self.run.baseline_dir();
        match Baseline::load(&dir, self.origin().programs()) {
            Ok(baseline) if Baseline::is_in(&dir) => baseline.unlock().map(|()| baseline),
            _ => Baseline::of_head(&self.checkout().git()?, &dir),
        }
    }

    fn take_baseline(&self) -> Result<()> {
        Baseline::take(
            &self.run.spec.worktree.root,
            &self.run.baseline_dir(),
            self.origin().programs(),
        )
        .map(drop)
    }

    /// Finds what the checkout holds now, and puts that into the repository. `verified` spares a
    /// scan.
    pub(super) fn snapshot(
        &mut self,
        base: &CommitId,
        verified: Option<&Snapshot>,
    ) -> Result<TreeId> {
        let baseline = self.baseline()?;
        let snapshot = verified.cloned().map_or_else(|| baseline.snapshot(base), Ok)?;
        baseline.publish(&snapshot)?;
        self.contents = Some(Contents { tree: snapshot.tree.clone(), head: None });
        Ok(snapshot.tree)
    }

    /// Saves the checkout, and takes it back from its holder.
    pub(super) fn save(&mut self) -> Result<Vec<RunEvent>> {
        let checkout = self.checkout();
        if !checkout.is_sound() {
            return Ok(vec![RunEvent::Saved { owners: Vec::new(), saved: Vec::new() }]);
        }
        let own = checkout.git()?;
        match (self.state().holder.clone(), self.state().attempt.clone()) {
            (Some(Holder::Worker), Some(attempt)) => {
                self.take_back_branch(&own)?;
                let verified = attempt.result().and_then(|result| result.snapshot.as_ref());
                // A worker of this launch has just been examined, and nothing of it is still
                // running.
                let verified = verified
                    .filter(|_| attempt.launch == self.state().launches && self.launch.is_some());
                let tree = self.snapshot(&attempt.start, verified)?;
                Ok(vec![self.save_work(attempt.assignment.goal, &attempt.start, &tree)?])
            }
            (holder, _) => self.save_edits(
                &own,
                if let Some(Holder::Person(goal)) = holder { goal } else { None },
            ),
        }
    }

    /// Undoes a worker's move of the run's branch, which it has checked out and committed to.
    fn take_back_branch(&mut self, own: &Git) -> Result<()> {
        let Some(found) = self
            .observed
            .branch
            .clone()
            .filter(|found| found.checkout.as_deref() == Some(own.root()))
        else {
            return Ok(());
        };
        let tip = &self.state().range.tip;
        own.detach_at(&found.commit)?;
        self.origin().move_branch(
            &self.run.worktree().branch,
            Some(&found.commit),
            tip,
            "take back a worker's commits",
        )
    }

    /// Saves `tree` as a goal's work on `start`. What is still as a person left it stays theirs.
    pub(super) fn save_work(
        &self,
        goal: Goal,
        start: &CommitId,
        tree: &TreeId,
    ) -> Result<RunEvent> {
        let (git, owner) = (self.origin(), ChangeOwner::Goal(goal.clone()));
        let before = git.tree_of(start)?;
        if goal == Goal::Resolve {
            return self.keep(start, &before, vec![(owner, tree.clone())]);
        }
        let tree = git.restore(tree, start, &self.own_files())?;
        let [edits, work] = self.split_off(&ChangeOwner::Person, &before, &tree)?;
        self.keep(start, &before, vec![(ChangeOwner::Person, edits), (owner, work)])
    }

    /// Saves what a person has changed. What is still as the worker of `goal` left it stays that
    /// goal's.
    fn save_edits(&mut self, own: &Git, goal: Option<Goal>) -> Result<Vec<RunEvent>> {
        own.require_no_operation()?;
        let head = own.head()?;
        let now = self.snapshot(&head, None)?;
        let git = self.origin();
        let before = git.tree_of(&head)?;
        let (own_files, tree) = (self.own_files(), git.restore(&now, &head, &self.own_files())?);
        let mut trees = vec![(ChangeOwner::Plan, git.restore(&before, &now, &own_files)?)];
        match goal.map(ChangeOwner::Goal) {
            // Nothing of the goal's was saved, so there is no telling its changes from the
            // person's.
            Some(owner) if self.state().saved_by(&owner).is_none() => trees.push((owner, tree)),
            Some(owner) => {
                let [work, edits] = self.split_off(&owner, &before, &tree)?;
                trees.extend([(owner, work), (ChangeOwner::Person, edits)]);
            }
            None => trees.push((ChangeOwner::Person, tree)),
        }
        let saved = self.keep(&head, &before, trees)?;
        let is_lost = self.state().tip() != Some(&head) && !git.is_on_a_branch(&head)?;
        let aside =
            is_lost.then(|| self.aside("your commits on a detached HEAD", head)).transpose()?;
        Ok(aside.into_iter().chain([saved]).collect())
    }

    /// Splits the changes from `before` to `tree` into those that are saved as `owner`'s already,
    /// and the rest.
    fn split_off(
        &self,
        owner: &ChangeOwner,
        before: &TreeId,
        tree: &TreeId,
    ) -> Result<[TreeId; 2]> {
        match self.state().saved_by(owner) {
            Some(saved) => self.origin().split_changes(before, tree, [&format!("{saved}^"), saved]),
            None => Ok([before.clone(), tree.clone()]),
        }
    }

    /// Commits each tree that differs from `before` on `parent`, under a private ref.
    fn keep(
        &self,
        parent: &CommitId,
        before: &TreeId,
        trees: Vec<(ChangeOwner, TreeId)>,
    ) -> Result<RunEvent> {
        let mut saved = Vec::new();
        for (owner, tree) in trees.iter().filter(|(_, tree)| tree != before) {
            let commit = self.origin().scratch_commit(
                tree,
                &[parent],
                &format!("Save {}", self.describe(owner)),
            )?;
            self.origin().save(&self.run.spec.worktree, &commit)?;
            saved.push(Saved { owner: owner.clone(), commit });
        }
        Ok(RunEvent::Saved { owners: trees.into_iter().map(|(owner, _)| owner).collect(), saved })
    }

    fn describe(&self, owner: &ChangeOwner) -> String {
        match owner {
            ChangeOwner::Goal(goal @ Goal::Step(_)) => {
                format!("the unfinished work of {}", self.state().label(goal))
            }
            ChangeOwner::Goal(goal) => {
                format!("the unfinished work of a {}", self.state().label(goal))
            }
            ChangeOwner::Person | ChangeOwner::Plan => "your edits in the worktree".into(),
        }
    }

    /// Keeps a commit under a ref, and returns the event that sets it aside.
    pub(super) fn aside(&self, what: &str, commit: CommitId) -> Result<RunEvent> {
        let worktree = &self.run.spec.worktree;
        self.origin().save(worktree, &commit)?;
        Ok(RunEvent::SetAside(SetAside {
            what: what.into(),
            name: saved_ref(worktree, &commit),
            commit,
        }))
    }

    /// Sets saved changes aside. The person is told of them, unless the branch has them anyway.
    pub(super) fn set_aside(&self, Saved { owner, commit }: Saved) -> Result<RunEvent> {
        let (git, tip) = (self.origin(), self.origin().tree_of(&self.state().range.tip)?);
        let applied = git.apply(&git.range_of(&commit)?, &tip)?;
        if applied.conflicts.is_empty() && applied.tree == tip {
            return Ok(RunEvent::Saved { owners: vec![owner], saved: Vec::new() });
        }
        self.aside(&self.describe(&owner), commit)
    }

    /// Returns the tree of `head` with these owners' saved changes. Those that no longer fit it are
    /// set aside.
    pub(super) fn with_saved(&mut self, head: &CommitId, owners: &[ChangeOwner]) -> Result<TreeId> {
        let mut tree = self.origin().tree_of(head)?;
        for owner in owners {
            let Some(commit) = self.state().saved_by(owner).cloned() else { continue };
            let changes = self.origin().range_of(&commit)?;
            if changes.base == *head {
                tree = self.origin().overlay(&changes, &tree)?;
                continue;
            }
            let applied = self.origin().apply(&changes, &tree)?;
            if applied.conflicts.is_empty() {
                tree = applied.tree;
            } else {
                self.record(self.aside(
                    &format!("{}, in conflict with the branch", self.describe(owner)),
                    commit,
                )?)?;
            }
        }
        Ok(tree)
    }

    /// Returns the commit that a goal starts from, and the tree that its worker is to find.
    pub(super) fn contents_for(&mut self, goal: &Goal) -> Result<(CommitId, TreeId)> {
        let start = self.state().start_of(goal);
        let owners = match goal {
            Goal::Step(_) | Goal::Fix => vec![ChangeOwner::Person, ChangeOwner::Goal(goal.clone())],
            Goal::Resolve => vec![ChangeOwner::Goal(Goal::Resolve)],
            Goal::Review | Goal::Ask(_) => Vec::new(),
        };
        self.with_saved(&start, &owners).map(|tree| (start, tree))
    }

    /// Makes the checkout hold `tree`, on a detached HEAD at `head`, and able to run the project.
    pub(super) fn check_out(&mut self, head: &CommitId, tree: &TreeId) -> Result<()> {
        self.set_up(head)?;
        self.switch(head, tree)
    }

    /// Makes the checkout if it must, and runs the set-up there unless that has been done.
    pub(super) fn set_up(&mut self, head: &CommitId) -> Result<()> {
        self.recover(head)?;
        self.note_teardown()?;
        let command = self.state().orders().wanted.terms.setup.clone();
        if command.is_some() && command != self.state().set_up {
            let failed =
                self.run_under(None, head, &Vec::from_iter(command.clone()), "running the set-up")?;
            failed.map_or(Ok(()), |failed| Err(set_up::failure(&failed)))?;
            self.record(RunEvent::SetUp { command })?;
        }
        Ok(())
    }

    /// Notes what is to run before the checkout is removed, if the caller could have it run.
    fn note_teardown(&self) -> Result<()> {
        let (spec, orders) = (&self.run.spec, self.state().orders());
        let script = orders.wanted.terms.tear_down()?;
        if script.is_some() {
            self.require_access(orders.access_of_commands(), "a plan's command")?;
        }
        let teardown =
            |script| Teardown { script, cwd: spec.cwd.clone(), confinement: self.confinement() };
        Lease::of(&spec.worktree.root).set_teardown(script.map(teardown))
    }

    fn switch(&mut self, head: &CommitId, tree: &TreeId) -> Result<()> {
        self.recover(head)?;
        let Some(now) = self.contents.take() else { return Ok(()) };
        if now.head.as_ref() != Some(head) || now.tree != *tree {
            self.checkout().switch(&mut self.baseline()?, &now.tree, tree, head)?;
        }
        // Git keeps no directory that has no file.
        std::fs::create_dir_all(&self.run.spec.cwd).at("create", &self.run.spec.cwd)?;
        self.contents = Some(Contents { tree: tree.clone(), head: Some(head.clone()) });
        Ok(())
    }

    /// Runs checks on a commit in the checkout, and returns the first that fails. What they write
    /// is a by-product.
    pub(super) fn run_at(
        &mut self,
        commit: &CommitId,
        commands: &[String],
        purpose: &str,
    ) -> Result<Option<Check>> {
        let takes_turns = !self.state().orders().parallel_checks;
        self.run_under(
            takes_turns.then(|| CheckLock::of(&self.run.home, self.origin().root())),
            commit,
            commands,
            purpose,
        )
    }

    fn run_under(
        &mut self,
        lock: Option<CheckLock>,
        commit: &CommitId,
        commands: &[String],
        purpose: &str,
    ) -> Result<Option<Check>> {
        self.require_access(self.state().orders().access_of_commands(), "a plan's command")?;
        self.switch(commit, &self.origin().tree_of(commit)?)?;
        self.busy(purpose)?;
        let contents = self.contents.take();
        let failed = verifier::first_failure(
            &self.run.home,
            commands,
            &self.run.spec.cwd,
            self.state().orders().check_timeout(),
            &self.run.checks_dir(),
            self.confinement(),
            lock,
        )?;
        self.take_baseline()?;
        self.contents = contents;
        Ok(failed)
    }

    /// Resets the checkout to `head` if nobody knows what it holds, as after a kill. It is made if
    /// there is none.
    fn recover(&mut self, head: &CommitId) -> Result<()> {
        if self.contents.is_some() {
            return Ok(());
        }
        let checkout = self.checkout();
        if self.state().holder.is_some() && checkout.root.exists() {
            match self.rescue(&checkout) {
                Err(error) if error.kind != Kind::Io => self.move_away(&error.message)?,
                rescued => rescued?,
            }
        }
        self.contents = None;
        self.busy("making its worktree")?;
        let mut given = checkout.reset(head)?;
        self.origin().delete_scratch_branch(&self.run.worktree())?;
        // The run reads those from the user's checkout.
        let own = self.own_files();
        given
            .left_behind
            .retain(|path| !own.iter().any(|own| PathBuf::from(path).starts_with(own)));
        Baseline::withhold(&self.run.baseline_dir(), &given.copied)?;
        self.take_baseline()?;
        self.record_all(
            given
                .all_notes()
                .into_iter()
                .map(|text| RunEvent::Note { text })
                .chain([RunEvent::CheckedOut])
                .collect(),
        )?;
        self.contents =
            Some(Contents { tree: self.origin().tree_of(head)?, head: Some(head.clone()) });
        Ok(())
    }

    /// Sets aside what a killed runner's checkout holds, unless a commit has that. A person may
    /// have been there since.
    fn rescue(&mut self, checkout: &ManagedCheckout) -> Result<()> {
        if !checkout.is_sound() {
            return Err(Kind::Git.error("git no longer knows it", ""));
        }
        let head = checkout.git()?.head()?;
        let (found, git) = (self.snapshot(&head, None), self.origin().clone());
        self.contents = None;
        let (found, own, state) = (found?, self.own_files(), self.state());
        for known in [&head, &state.range.tip]
            .into_iter()
            .chain(state.saved.iter().map(|saved| &saved.commit))
        {
            if git.restore(&found, known, &own)? == git.tree_of(known)? {
                return Ok(());
            }
        }
        let commit = git.scratch_commit(
            &found,
            &[&head],
            "Save the worktree of a run that was interrupted",
        )?;
        self.record(self.aside("what the worktree held when the run was interrupted", commit)?)
    }

    /// Keeps the files of a checkout that git cannot read.
    fn move_away(&mut self, why: &str) -> Result<()> {
        let root = &self.run.spec.worktree.root;
        let kept = (1..)
            .map(|number| root.with_extension(format!("damaged-{number}")))
            .find(|path| !path.exists())
            .unwrap_or_default();
        std::fs::rename(root, &kept).at("move", root)?;
        self.note(format!(
            "its worktree is made again ({why}); the files that it had are in {}",
            kept.display()
        ))
    }

    /// Leaves the checkout to the person: on the run's branch, with the unfinished work and their
    /// own edits in it. Nothing of the run may be at work there.
    pub fn hand_over(&mut self) -> Result<()> {
        if matches!(self.state().holder, None | Some(Holder::Person(_))) {
            return Ok(());
        }
        locks::clear_for(self.origin(), &self.run.worktree())?;
        self.observe()?;
        if self.state().holder == Some(Holder::Worker) {
            let saved = self.save()?;
            self.record_all(saved)?;
            self.observe()?;
        }
        let Some(branch) = self.observed.branch.clone() else { return Ok(()) };
        let is_shown = |goal: &Goal| {
            *goal != Goal::Resolve
                && self.state().saved_by(&ChangeOwner::Goal(goal.clone())).is_some()
        };
        let goal = self
            .state()
            .attempt
            .as_ref()
            .map(|attempt| attempt.assignment.goal.clone())
            .filter(is_shown);
        let owners: Vec<_> = [ChangeOwner::Plan, ChangeOwner::Person]
            .into_iter()
            .chain(goal.clone().map(ChangeOwner::Goal))
            .collect();
        let tree = self.with_saved(&branch.commit, &owners)?;
        // A checkout that was never changed keeps what the person has staged.
        let is_on_the_branch = branch.checkout.as_ref() == Some(&self.run.spec.worktree.root);
        if !is_on_the_branch || self.contents.as_ref().is_none_or(|now| now.tree != tree) {
            self.switch(&branch.commit, &tree)?;
            // Git lets only one checkout be on a branch.
            if is_on_the_branch || branch.checkout.is_none_or(|other| !other.exists()) {
                self.checkout().attach(&self.run.worktree().branch)?;
            }
        }
        self.contents = None;
        let goal =
            goal.filter(|goal| self.state().saved_by(&ChangeOwner::Goal(goal.clone())).is_some());
        self.record(RunEvent::Released { goal })
    }
}
