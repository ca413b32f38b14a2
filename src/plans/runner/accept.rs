//! Takes a completed task: commits exactly the tree that was verified, or says why it cannot.

use std::path::PathBuf;

use serde::Deserialize;

use super::Runner;
use crate::error::{Kind, Result};
use crate::git::baseline::Baseline;
use crate::git::branch::Committed;
use crate::model::brief;
use crate::model::checkout::Snapshot;
use crate::model::outcome::Outcome;
use crate::plans::run::Stage;
use crate::plans::run::event::{Assignment, Conflict, Event, Job, Place, Return, Review, Verdict};
use crate::plans::source;
use crate::text;
use crate::workers::hosts::pair;

fn objection(reason: impl Into<String>) -> Event {
    Event::Objected { reason: reason.into() }
}

impl Runner {
    pub(super) fn accept(&mut self) -> Result<Event> {
        let Some(attempt) = self.state().attempt.clone() else { return self.locate() };
        let Stage::Returned(result) = &attempt.stage else { return self.locate() };
        let data = result.data.clone().unwrap_or_default();
        match &attempt.assignment.job {
            Job::Ask(question) => Ok(self.frame.objection(question, &data).map_or(Event::Answered, objection)),
            Job::Review => Ok(match Review::deserialize(data) {
                Ok(review) if review.verdict == Verdict::Approve || !review.findings.is_empty() => Event::Answered,
                _ => objection("A verdict of `revise` needs at least one finding."),
            }),
            Job::Step(_) | Job::Fix | Job::Resolve => self.accept_changes(&attempt.assignment, result),
        }
    }

    fn accept_changes(&mut self, assignment: &Assignment, result: &Return) -> Result<Event> {
        let Some(snapshot) = result.snapshot.as_ref().filter(|_| self.run.spec.worktree.root.exists()) else {
            return Ok(objection("The verified work is gone."));
        };
        let baseline = Baseline::load(&self.run.baseline_dir(), self.programs)?;
        if self.state().is_vacated && self.has_changed_since(&baseline, snapshot)? {
            return Ok(Event::Returned(Box::new(Outcome::Stopped.into())));
        }
        if let Some(work) = self.run.present_worker()?.and_then(|worker| pair::stranded(&worker)) {
            return Ok(objection(format!("There is {work}.")));
        }
        let checks = self.state().checks_for(&assignment.job);
        if let Err(error) = self.branch.take_over(&baseline, snapshot) {
            return Ok(objection(format!("The work cannot be committed: {error}")));
        }
        if let Some(conflict) = &self.state().conflict {
            return self.finish_merge(conflict, &snapshot.tree, checks);
        }
        let tip = self.state().tip.clone();
        self.branch.return_to(&tip)?;
        if !result.has_changes {
            return Ok(Event::Committed { commit: None, checks, digest: None });
        }

        let ticked = self.tick(&assignment.job)?;
        let made = match self.commit(&snapshot.tree, &ticked, &self.message(assignment, result)) {
            // No worker can change the message. The next launch reads the plan again before it comes back here.
            Err(error) if error.kind == Kind::Conflict => {
                self.branch.restore(&tip, &ticked)?;
                self.record(objection("The work was good, and its commit's message was refused."))?;
                return Err(error);
            }
            made => made?,
        };
        let reason = match made {
            None => return Ok(Event::Committed { commit: None, checks, digest: None }),
            Some(Committed::Exactly(commit)) => return self.committed(commit, checks),
            Some(Committed::Refused(said)) => format!("git refused to commit the work:\n{}", text::head(&said, 3000)),
            Some(Committed::Rewritten(commit, paths)) => {
                match self.first_failure(&checks, "checking a hook's changes")? {
                    None => return self.committed(commit, checks),
                    Some(failed) => {
                        format!(
                            "A commit hook changed {}, and now the work fails {}",
                            text::some(&paths),
                            brief::failed_check(&failed)
                        )
                    }
                }
            }
        };
        self.branch.return_to(&tip)?;
        self.branch.restore(&tip, &ticked)?;
        Ok(objection(reason))
    }

    /// For a run that was stopped just short of the commit, in whose worktree a person may have been since.
    fn has_changed_since(&self, baseline: &Baseline, verified: &Snapshot) -> Result<bool> {
        let now = baseline.snapshot(&verified.base)?;
        Ok(now.tree != verified.tree || self.state().conflict.is_none() && now.head != self.state().tip)
    }

    fn committed(&self, commit: String, checks: Vec<String>) -> Result<Event> {
        let ticked = self.is_plan_in_worktree().then(|| source::read(&self.frame.plan_file()?)).transpose()?;
        Ok(Event::Committed { commit: Some(commit), checks, digest: ticked.map(|source| text::sha256(source.text)) })
    }

    /// Returns the files, from the root, that must go into the commit as they are now.
    fn tick(&self, job: &Job) -> Result<Vec<PathBuf>> {
        let state = self.state();
        let (Job::Step(id), Some(Place::Branch(path))) = (job, &state.place) else { return Ok(Vec::new()) };
        let mut done = state.committed_steps();
        done.extend(state.index_of(id).map(|at| &state.plan_steps()[at]));
        let holders = source::tick(&self.plan_on_the_branch(path)?, &done)?;
        Ok(holders.iter().filter_map(|path| self.run.spec.within(path).map(Into::into)).collect())
    }

    fn finish_merge(
        &self,
        Conflict { target, paths, .. }: &Conflict,
        tree: &str,
        checks: Vec<String>,
    ) -> Result<Event> {
        if !self.branch.is_merging(target)? {
            return Ok(objection(format!(
                "The merge is no longer under way. Begin it again with `git merge {target}`."
            )));
        }
        let unresolved = self.branch.with_markers(tree, paths)?;
        if !unresolved.is_empty() {
            return Ok(objection(format!("There are still conflict markers in {}.", text::some(&unresolved))));
        }
        let commit = self.branch.merge_commit(tree, &self.state().tip, target)?;
        self.branch.return_to(&commit)?;
        Ok(Event::Committed { commit: Some(commit), checks, digest: None })
    }
}
