//! Brings a verified branch into the user's. Theirs only ever moves to a commit on which the checks have passed.

use super::Runner;
use crate::error::{Kind, Result};
use crate::git::branch::Combination;
use crate::model::brief;
use crate::model::options::Access;
use crate::plans::run::event::{Conflict, Event, Job, Place};
use crate::plans::source;
use crate::plans::store::Run;
use crate::workers::merge::{MAX_TRIALS, take_turn};

/// For after a merge: a plan that the branch does not have has not been ticked yet.
pub fn tick_users_file(run: &Run) -> Result<()> {
    match (&run.state.file, &run.state.place) {
        (Some(file), Some(Place::Copy)) => source::tick(file, &run.state.committed_steps()).map(drop),
        _ => Ok(()),
    }
}

impl Runner {
    pub(super) fn land(&mut self) -> Result<Event> {
        self.require_access(Access::Workspace, "merging")?;
        if self.turn.is_none() {
            self.busy("waiting for its turn to merge")?;
            self.turn = Some(take_turn(&self.run.home, &self.run.spec.worktree)?);
        }
        let name = self.state().orders().target.clone();
        let tip = self.state().tip.clone();
        let target = self.branch.target(name.as_deref())?;
        if self.branch.contains(&target, &tip)? {
            return self.merged(target, Vec::new());
        }
        if !self.branch.contains(&tip, &target)? {
            return self.combine(&tip, target);
        }
        match self.branch.fast_forward(name.as_deref(), &tip) {
            Ok(()) => self.merged(tip.clone(), self.branch.changed_files(&target, &tip)?),
            Err(_) if self.branch.target(name.as_deref())? != target => {
                Ok(Event::Busy { with: "merging again".into() })
            }
            Err(error) => Err(error),
        }
    }

    fn merged(&mut self, commit: String, files: Vec<String>) -> Result<Event> {
        self.after_merge()?;
        Ok(Event::Merged { commit, files })
    }

    /// The merge stands, whatever becomes of this.
    pub(super) fn after_merge(&mut self) -> Result<()> {
        tick_users_file(&self.run).and_then(|()| self.frame.after_merge()).or_else(|error| self.note(error.message))
    }

    /// For a check that fails before a step: whether it passes with what the user's branch has gained since.
    pub(super) fn is_mended_by_target(&mut self) -> Result<bool> {
        let (orders, tip) = (self.state().orders(), self.state().tip.clone());
        let target = self.branch.target(orders.target.as_deref())?;
        if orders.wanted.options.from.is_some() || self.branch.contains(&tip, &target)? {
            return Ok(false);
        }
        let is_mended = !matches!(self.combine(&tip, target)?, Event::Conflicted(_));
        self.branch.abort_merge()?;
        Ok(is_mended)
    }

    fn combine(&mut self, tip: &String, target: String) -> Result<Event> {
        self.require_nothing_left_out()?;
        if self.state().pass.combinations >= MAX_TRIALS {
            return Err(Kind::Conflict.error("your branch moved each time that the checks ran", "merge again"));
        }
        self.take_baseline()?;
        let tree = match self.branch.merge_in(&target)? {
            Combination::Clean { tree } => tree,
            Combination::Conflicts(paths) => {
                return Ok(Event::Conflicted(Conflict { target, paths, failed_check: None }));
            }
        };
        let checks = self.state().checks_for(&Job::Resolve);
        if let Some(failed) = self.first_failure(&checks, "checking the work together with your branch")? {
            let failed_check = Some(brief::failed_check(&failed));
            return Ok(Event::Conflicted(Conflict { target, paths: Vec::new(), failed_check }));
        }
        // Recorded first: the next runner can move the branch, but could not tell that the checks have passed.
        let commit = self.branch.merge_commit(&tree, tip, &target)?;
        self.record(Event::Combined { commit: commit.clone(), target })?;
        self.branch.return_to(&commit)?;
        Ok(Event::Busy { with: "merging".into() })
    }
}
