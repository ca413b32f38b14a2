//! Takes a completed task: commits exactly the tree that was verified, or says why it cannot.

use serde::Deserialize;

use super::Runner;
use crate::error::{Kind, Result};
use crate::git::commit::Committed;
use crate::git::files::Content;
use crate::git::nested;
use crate::model::brief;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::plans::run::event::{Assignment, Event, Job, Review, TaskResult, Verdict};
use crate::plans::run::facts::{Conflict, Place, Resolution};
use crate::plans::source::PlanFiles;
use crate::text;
use crate::workers::hosts::pair;

fn objection(reason: impl Into<String>) -> Event {
    Event::Objected { reason: reason.into() }
}

impl Runner {
    pub(super) fn accept(&mut self) -> Result<Vec<Event>> {
        let completed = self
            .state()
            .attempt
            .as_ref()
            .and_then(|attempt| Some((attempt.assignment.clone(), attempt.completed()?.clone())));
        let Some((assignment, result)) = completed else { return Ok(vec![Event::Abandoned]) };
        let data = result.data.clone().unwrap_or_default();
        Ok(match &assignment.job {
            Job::Ask(question) => vec![self.frame().objection(question, &data).map_or(Event::Answered, objection)],
            Job::Review => match Review::deserialize(data) {
                Ok(review) if review.verdict == Verdict::Approve || !review.findings.is_empty() => {
                    vec![Event::Answered]
                }
                _ => vec![objection("A verdict of `revise` needs at least one finding.")],
            },
            Job::Step(_) | Job::Fix | Job::Resolve => self.accept_changes(&assignment, &result)?,
        })
    }

    fn accept_changes(&mut self, assignment: &Assignment, result: &TaskResult) -> Result<Vec<Event>> {
        let job = &assignment.job;
        let (start, tree) = self.contents_for(job)?;
        let verified = result.snapshot.as_ref().filter(|verified| verified.base == start);
        if verified.is_none_or(|verified| verified.tree != tree) {
            // Otherwise a person has changed the work, or the branch under it, since the verdict.
            if verified.is_some()
                && self.state().attempt.as_ref().is_some_and(|attempt| attempt.launch == self.state().launches)
            {
                return Err(Kind::State.error("the work that was saved is not what was verified", "run the plan again"));
            }
            return Ok(vec![Event::Outdated]);
        }
        let conflict = self.state().conflict.clone().filter(|_| *job == Job::Resolve);
        if let Some(reason) = self.fault_in(&start, &tree, conflict.as_ref(), result)? {
            return Ok(vec![objection(reason)]);
        }
        let checks = self.state().checks_for(job);
        if conflict.is_none() && tree == self.origin().tree_of(&start)? {
            return Ok(vec![Event::Committed { commit: None, tree, checks }]);
        }

        let mut message = self.message(assignment, result);
        let parents = match &conflict {
            None => vec![&start],
            Some(Conflict { target, tip, dropped: None, .. }) => vec![target, tip],
            Some(Conflict { target, tip, dropped: Some(dropped), .. }) => {
                let work =
                    self.origin().squashed_message(&Range { base: dropped.clone(), tip: tip.clone() }, target)?;
                message.body = format!("{work}\n{}", message.body);
                vec![target]
            }
        };
        let reason = match self.commit(&self.ticked(job, &tree)?, &parents, &message)? {
            Committed::Exactly(commit) => return Ok(vec![Event::Prepared { commit }]),
            Committed::Refused(said) => format!("git refused to commit the work:\n{said}"),
            Committed::Rewritten(commit, paths) => {
                let failed =
                    if checks.is_empty() { None } else { self.run_at(&commit, &checks, "checking a hook's changes")? };
                let Some(failed) = failed else { return Ok(vec![Event::Prepared { commit }]) };
                format!(
                    "A commit hook changed {}, and now the work fails {}",
                    text::some(&paths),
                    brief::failed_check(&failed)
                )
            }
        };
        // What a hook has put right is kept, as it would be for a person.
        let tree = self.snapshot(&start, None)?;
        Ok(vec![self.save_work(job.clone(), &start, &tree)?, objection(reason)])
    }

    /// Says what keeps verified work from being committed, if anything does.
    fn fault_in(
        &mut self,
        start: &CommitId,
        tree: &TreeId,
        conflict: Option<&Conflict>,
        result: &TaskResult,
    ) -> Result<Option<String>> {
        if let Some(work) = self.run.present_worker()?.and_then(|worker| pair::stranded(&worker)) {
            return Ok(Some(format!("There is {work}.")));
        }
        self.set_up(start)?;
        match nested::require_deliverable(&self.checkout().git()?, &self.run.worktree(), &self.baseline()?, start, tree)
        {
            Err(error) if error.kind == Kind::Conflict => {
                return Ok(Some(format!("The work cannot be committed: {error}")));
            }
            checked => checked?,
        }
        let Some(Conflict { paths, .. }) = conflict else { return Ok(None) };
        let marked = self.origin().with_conflict_markers(tree, paths)?;
        if !marked.is_empty() {
            return Ok(Some(format!("There are still conflict markers in {}.", text::some(&marked))));
        }
        // A binary file, or one that a side has deleted, has no markers to show that it was passed over.
        let changed = self.origin().differing(start, tree)?;
        let untouched: Vec<_> =
            paths.iter().filter(|path| !changed.contains(path) && !result.kept.contains(path)).cloned().collect();
        Ok((!untouched.is_empty()).then(|| {
            format!(
                "Nothing was decided about the conflict in {}. Change or delete each file, or if it is right as it is, \
                 put the line `Keep: PATH` in your answer.",
                text::some(&untouched)
            )
        }))
    }

    /// Returns `tree` with the job's step ticked, if the branch has the plan.
    fn ticked(&self, job: &Job, tree: &TreeId) -> Result<TreeId> {
        let state = self.state();
        let (Job::Step(id), Some(Place::Branch(path))) = (job, &state.place) else { return Ok(tree.clone()) };
        let mut done = state.committed_steps();
        done.extend(state.index_of(id).map(|at| &state.plan_steps()[at]));
        let ticked = PlanFiles::in_tree(&self.trees, tree, path)?
            .map(|files| files.ticked(state.plan.as_ref(), &done))
            .unwrap_or_default();
        self.origin().edit_tree(tree, &ticked.into_iter().map(|(path, text)| (path, Content::Text(text))).collect())
    }

    /// Moves the branch on to the attempt's commit, unless a killed runner has.
    pub(super) fn advance(&mut self, commit: CommitId) -> Result<Vec<Event>> {
        let state = self.state();
        let Some(attempt) = &state.attempt else { return Ok(Vec::new()) };
        let job = &attempt.assignment.job;
        if self.observed.branch.as_ref().is_none_or(|branch| branch.commit != commit) {
            self.move_branch(&commit, &state.label(job))?;
        }
        let tree = self.origin().tree_of(&commit)?;
        let mut events = vec![Event::Committed { commit: Some(commit.clone()), tree, checks: state.checks_for(job) }];
        if let Some(Conflict { target, start, paths, .. }) = state.conflict.clone().filter(|_| *job == Job::Resolve) {
            let resolution = Resolution {
                changed: self.origin().differing(&start, &commit)?,
                conflicts: paths,
                summary: attempt.result().map(|result| result.said.clone()).unwrap_or_default(),
                commit: commit.clone(),
            };
            let range = Range { base: target, tip: commit };
            events.extend([Event::Resolved(resolution), Event::Moved { branch: self.run.worktree().branch, range }]);
        }
        Ok(events)
    }
}
