//! What the runner does in the worktree with no worker: making it, checking it, and keeping the plan's files.

use std::path::{Path, PathBuf};

use super::Runner;
use super::locate::{plan_files, run_trailer};
use super::message::Message;
use crate::contract::set_up;
use crate::error::{Context as _, Result};
use crate::git::baseline::Baseline;
use crate::git::branch::Committed;
use crate::model::brief;
use crate::model::options::Access;
use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::document::distinct;
use crate::plans::frame::{Chore, Purpose};
use crate::plans::run::event::{Ending, Event, Place};
use crate::store::files;

impl Runner {
    pub(super) fn check_out(&mut self) -> Result<Event> {
        self.require_access(Access::Workspace, "running a plan")?;
        self.busy("making its worktree")?;
        self.branch.require_ability_to_commit(&self.state().tip)?;
        let mut furnished = self.branch.check_out(&self.run.spec.cwd, &self.state().tip)?;
        // The run reads those from the checkout.
        let own = self.own_files();
        furnished.left_behind.retain(|path| !own.iter().any(|own| Path::new(path).starts_with(own)));
        furnished.all_notes().into_iter().try_for_each(|note| self.note(note))?;
        Baseline::withhold(&self.run.baseline_dir(), &furnished.copied)?;
        let commands = Vec::from_iter(self.state().orders().wanted.terms.setup.clone());
        let failed = self.first_failure(&commands, "running the set-up")?;
        self.take_baseline()?;
        failed.map_or(Ok(Event::CheckedOut), |failed| Err(set_up::failure(&failed)))
    }

    pub(super) fn take_baseline(&self) -> Result<()> {
        Baseline::take(&self.run.spec.cwd, &self.run.baseline_dir(), self.programs).map(drop)
    }

    pub(super) fn is_plan_in_worktree(&self) -> bool {
        self.frame.begins_on_the_branch()
    }

    /// A frame may have moved it since it was read at `path`.
    pub(super) fn plan_on_the_branch(&self, path: &Path) -> Result<PathBuf> {
        if self.is_plan_in_worktree() { self.frame.plan_file() } else { Ok(self.run.spec.worktree.root.join(path)) }
    }

    pub(super) fn prepare(&mut self) -> Result<Event> {
        let state = self.state();
        let mut paths = plan_files(&self.run);
        let title = if state.place == Some(Place::Copy) {
            // The user's file is not the one that was ticked here, so these ticks would be in the way of a merge.
            let changed = self.branch.changed_files(&state.base, &state.tip)?;
            paths.retain(|path| changed.iter().any(|changed| *path == *changed));
            self.branch.restore(&state.base, &paths)?;
            "Take the ticks out of the plan, which has been edited"
        } else {
            paths.retain(|_| self.is_plan_in_worktree());
            "Update the plan"
        };
        if paths.is_empty() {
            return Ok(Event::Prepared { commit: None });
        }
        Ok(Event::Prepared { commit: self.commit_upkeep(title, &paths)? })
    }

    pub(super) fn write(&mut self, Chore { name, rename, remove, files, commit, source }: Chore) -> Result<Event> {
        self.require_nothing_left_out()?;
        remove.iter().try_for_each(|dir| std::fs::remove_dir_all(dir).at("remove", dir))?;
        if let Some((from, to)) = rename.filter(|(from, _)| from.exists()) {
            to.parent().map(|dir| std::fs::create_dir_all(dir).at("create", dir)).transpose()?;
            files::rename(&from, &to).at("move", &from)?;
        }
        for (path, text) in files {
            path.parent().map(|dir| std::fs::create_dir_all(dir).at("create", dir)).transpose()?;
            std::fs::write(&path, text).at("write", &path)?;
        }
        let Some((title, paths)) = commit else { return Ok(Event::Wrote { chore: name, commit: None, source }) };
        let paths: Vec<_> = paths.iter().filter_map(|path| self.run.spec.within(path).map(PathBuf::from)).collect();
        Ok(Event::Wrote { chore: name, commit: self.commit_upkeep(&title, &paths)?, source })
    }

    fn commit_upkeep(&self, title: &str, paths: &[PathBuf]) -> Result<Option<String>> {
        let tip = &self.state().tip;
        self.branch.return_to(tip)?;
        let message = Message { purpose: Purpose::Upkeep, title: title.into(), body: run_trailer(&self.run.spec.name) };
        match self.commit(tip, paths, &message)? {
            Some(Committed::Exactly(commit) | Committed::Rewritten(commit, _)) => Ok(Some(commit)),
            Some(Committed::Refused(said)) => Err(self.branch.refusal(&said)),
            None => Ok(None),
        }
    }

    pub(super) fn check(&mut self, outcome: Outcome, kind: FailureKind, meaning: &str) -> Result<Event> {
        let checks = self.state().checks();
        Ok(match self.first_failure(&checks, "running the checks")? {
            Some(_) if outcome == Outcome::Failed && self.is_mended_by_target()? => Event::Checked { checks },
            Some(failed) => {
                Event::Ended(Ending::with_error(outcome, kind, format!("{meaning}: {}", brief::failed_check(&failed))))
            }
            None => Event::Checked { checks },
        })
    }

    /// A later step may rightly undo what an earlier one was checked for, so one that fails now only is reported.
    pub(super) fn survey(&mut self) -> Result<Event> {
        let state = self.state();
        let of_all = state.checks();
        let unmerged = state.plan_steps().iter().zip(&state.steps).filter(|(_, own)| own.is_done() && !own.is_merged);
        let own = unmerged.flat_map(|(step, _)| &step.checks).filter(|check| !of_all.contains(check));
        let (mut standing, mut lapsed) = (Vec::new(), Vec::new());
        for check in distinct(own.cloned().collect()) {
            let passes = self.state().passed.contains(&check)
                || self.first_failure(std::slice::from_ref(&check), "running the steps' checks again")?.is_none();
            if passes { standing.push(check) } else { lapsed.push(check) }
        }
        Ok(Event::Surveyed { standing, lapsed })
    }
}
