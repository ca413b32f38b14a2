//! Takes a completed task: commits exactly the tree that was verified, or says why it cannot.

use std::path::Path;

use serde::Deserialize;

use super::message::Message;
use super::{Runner, assign};
use crate::error::{Kind, Result};
use crate::forge::words::inert;
use crate::git::commit::CommitOutcome;
use crate::git::nested;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::model::outcome::Outcome;
use crate::model::sign_off::{SignOff, SignOffStatus};
use crate::model::{Concern, brief};
use crate::plans::frame::Purpose;
use crate::plans::pull::description::local_paths;
use crate::plans::run::attempts::Attempt;
use crate::plans::run::event::{Goal, Review, ReviewVerdict, RunEvent, TaskResult};
use crate::plans::run::facts::{Resolution, RunConflict};
use crate::plans::run::pull::PullEvent;
use crate::plans::run::pull::round::REPLY_FORM;
use crate::text;
use crate::workers::hosts::pair;

const NO_STATUS: &str = "Nothing has changed, and your answer has no status. If the step needs no \
                         change, say why, and end with the line `Status: done`.";

fn objection(reason: impl Into<String>) -> RunEvent {
    RunEvent::Objected { reason: reason.into() }
}

/// Turns the result of a step that has changed nothing, and has no status, into one that waits for
/// a person.
fn unexplained(result: TaskResult) -> TaskResult {
    let said = format!(
        "{}\n(Nothing has changed, and the worker does not say that the step is done.)",
        result.sign_off.last_words
    );
    let sign_off = SignOff { status: Some(SignOffStatus::Blocked), ..result.sign_off.clone() };
    TaskResult { outcome: Outcome::NeedsInput, said: said.trim().into(), sign_off, ..result }
}

impl Runner {
    /// Takes the attempt's completed task, and returns the events for its answer or its commit.
    pub(super) fn accept(&mut self) -> Result<Vec<RunEvent>> {
        let Some((attempt, result)) = self
            .state()
            .attempt
            .clone()
            .and_then(|one| Some((one.clone(), one.completed()?.clone())))
        else {
            return Ok(vec![RunEvent::Abandoned]);
        };
        let data = result.data.clone().unwrap_or_default();
        Ok(match &attempt.assignment.goal {
            Goal::Ask(question) => {
                vec![self.frame().objection(question, &data).map_or(RunEvent::Answered, objection)]
            }
            Goal::Review => match Review::deserialize(data) {
                Ok(review)
                    if review.verdict == ReviewVerdict::Approve || !review.findings.is_empty() =>
                {
                    vec![RunEvent::Answered]
                }
                _ => vec![objection("A verdict of `revise` needs at least one finding.")],
            },
            Goal::Step(_) | Goal::Fix | Goal::Resolve => self.accept_changes(&attempt, result)?,
        })
    }

    fn accept_changes(&mut self, attempt: &Attempt, result: TaskResult) -> Result<Vec<RunEvent>> {
        let goal = &attempt.assignment.goal;
        let (start, tree) = self.contents_for(goal)?;
        let Some(verified) = result.snapshot.as_ref().filter(|verified| verified.base == start)
        else {
            return Ok(vec![RunEvent::Outdated]);
        };
        if self.has_missed_an_amendment(goal)? {
            return Ok(vec![RunEvent::Outdated]);
        }
        let moved = self.moved_plan(goal, &start, &tree)?;
        if verified.tree != tree {
            // A person has changed the work since the verdict.
            if attempt.launch != self.state().launches {
                return Ok(vec![RunEvent::Outdated]);
            }
            if self.origin().restore(&verified.tree, &start, &self.own_files())? != tree {
                return Err(Kind::State.error(
                    "the work that was saved is not what was verified",
                    "run the plan again",
                ));
            }
            let mut edited = self.edited_own_files(&tree, &verified.tree)?;
            edited.retain(|path| moved.as_ref().is_none_or(|[from, _]| from != Path::new(path)));
            if !edited.is_empty() {
                let paths = text::some(&edited);
                let kept = self.origin().scratch_commit(
                    &verified.tree,
                    &[&start],
                    "Save an edit of the plan",
                )?;
                let reason = format!(
                    "Only the run changes {paths}, so your edit has been undone. The rest of your \
                     work stands."
                );
                return Ok(vec![
                    self.aside(&format!("an edit of {paths} in the worktree"), kept)?,
                    objection(reason),
                ]);
            }
        }
        let conflict = self.state().conflict.clone().filter(|_| *goal == Goal::Resolve);
        if let Some(reason) =
            self.fault_in(&start, &tree, conflict.as_ref(), &attempt.sign_off.kept)?
        {
            return Ok(vec![objection(reason)]);
        }
        let was_sent_back = self.state().current.setbacks.objections > 0;
        let round =
            self.state().pull.round_to_fix().filter(|_| *goal == Goal::Fix && !was_sent_back);
        if let numbers @ [_, ..] =
            &round.map(|round| round.unanswered(&attempt.sign_off)).unwrap_or_default()[..]
        {
            let numbers = Vec::from_iter(numbers.iter().map(ToString::to_string)).join(", ");
            return Ok(vec![objection(format!(
                "Your answer has no line for comment {numbers}. {REPLY_FORM}"
            ))]);
        }
        if conflict.is_none() && tree == self.origin().tree_of(&start)? {
            return Ok(vec![match (goal, attempt.sign_off.status) {
                (Goal::Step(_), None) if was_sent_back => {
                    RunEvent::Reverified(Box::new(unexplained(result)))
                }
                (Goal::Step(_), None) => objection(NO_STATUS),
                _ => RunEvent::Committed { commit: None, tree, checks: attempt.checks.clone() },
            }]);
        }
        // What a worker leaves in after it has been told is committed, and holds up the merge.
        let concerns = self.grave_concerns(&start, &tree)?;
        let is_told = |concern: &Concern| {
            self.state().remarks.iter().any(|remark| remark.contains(&concern.to_string()))
        };
        if !concerns.iter().all(is_told) {
            let listed =
                Vec::from_iter(concerns.iter().map(|concern| format!("- {concern}"))).join("\n");
            let advice = "Remove each, unless the task calls for it. If it does, keep it and say \
                          why: the person is then asked.";
            return Ok(vec![objection(format!(
                "This would not be merged without the person's word:\n{listed}\n{advice}"
            ))]);
        }

        let (parents, message) = self.parents_and_message(attempt, &start, conflict)?;
        let checks = self.state().checks_for(goal);
        let reason = match self.commit(
            &self.ticked(goal, &tree, moved)?,
            &Vec::from_iter(&parents),
            &message,
        )? {
            CommitOutcome::Exactly(commit) => return Ok(vec![RunEvent::Prepared { commit }]),
            CommitOutcome::Refused(said) => format!("git refused to commit the work:\n{said}"),
            CommitOutcome::Rewritten(commit, paths) => {
                let failed = if checks.is_empty() {
                    None
                } else {
                    self.run_at(&commit, &checks, "checking a hook's changes")?
                };
                let Some(failed) = failed else { return Ok(vec![RunEvent::Prepared { commit }]) };
                format!(
                    "A commit hook changed {}, and now the work fails {}",
                    text::some(&paths),
                    brief::failed_check(&failed)
                )
            }
        };
        // What a hook has put right is kept, as it would be for a person.
        let tree = self.snapshot(&start, None)?;
        Ok(vec![self.save_work(goal.clone(), &start, &tree)?, objection(reason)])
    }

    /// Returns whether the worker was held to other terms than `amend` has since given.
    fn has_missed_an_amendment(&self, goal: &Goal) -> Result<bool> {
        if self.state().amendments == 0 {
            return Ok(false);
        }
        let terms = assign::terms(&self.run, self.frame(), goal);
        let contract = self
            .run
            .present_worker()?
            .map(|worker| worker.state())
            .transpose()?
            .and_then(|state| state.contract);
        Ok(contract.is_some_and(|contract| {
            (contract.allow, contract.checks) != (terms.allow, terms.checks)
        }))
    }

    fn parents_and_message(
        &self,
        attempt: &Attempt,
        start: &CommitId,
        conflict: Option<RunConflict>,
    ) -> Result<(Vec<CommitId>, Message)> {
        let mut message = self.message(attempt);
        // A forge acts on a commit's message too.
        if self.state().pull_orders().is_some() {
            let paths = local_paths(&self.run, &self.caller.env);
            let inert = |words: &str| inert(&paths.remove_from(words));
            message = Message {
                subjects: message.subjects.iter().map(|subject| inert(subject)).collect(),
                body: inert(&message.body),
            };
        }
        Ok(match conflict {
            None if attempt.assignment.goal == Goal::Fix => {
                let (parent, message) = self.fold(Purpose::Fix, message)?;
                (vec![parent], message)
            }
            None => (vec![start.clone()], message),
            Some(RunConflict { target, tip, dropped: None, .. }) => (vec![target, tip], message),
            Some(RunConflict { target, tip, dropped: Some(base), .. }) => {
                let work = self.origin().squashed_message(&Range { base, tip }, &target)?;
                message.body = format!("{work}\n{}", message.body);
                (vec![target], message)
            }
        })
    }

    /// Says what keeps verified work from being committed, if anything does.
    fn fault_in(
        &mut self,
        start: &CommitId,
        tree: &TreeId,
        conflict: Option<&RunConflict>,
        kept: &[String],
    ) -> Result<Option<String>> {
        if let Some(work) = self.run.present_worker()?.and_then(|worker| pair::stranded(&worker)) {
            return Ok(Some(format!("There is {work}.")));
        }
        self.set_up(start)?;
        match nested::require_deliverable(
            &self.checkout().git()?,
            &self.run.worktree(),
            &self.baseline()?,
            start,
            tree,
        ) {
            Err(error) if error.kind == Kind::Conflict => {
                return Ok(Some(format!("The work cannot be committed: {error}")));
            }
            checked => checked?,
        }
        let Some(RunConflict { paths, .. }) = conflict else { return Ok(None) };
        let marked = self.origin().with_conflict_markers(tree, paths)?;
        if !marked.is_empty() {
            return Ok(Some(format!(
                "There are still conflict markers in {}.",
                text::some(&marked)
            )));
        }
        // A binary file, or one that a side has deleted, has no markers to show that it was passed
        // over.
        let changed = self.origin().differing(start, tree)?;
        let untouched: Vec<_> = paths
            .iter()
            .filter(|path| !changed.contains(path) && !kept.contains(path))
            .cloned()
            .collect();
        Ok((!untouched.is_empty()).then(|| {
            format!(
                "Nothing was decided about the conflict in {}. Change or delete each file, or if \
                 it is right as it is, put the line `Keep: PATH` in your answer.",
                text::some(&untouched)
            )
        }))
    }

    /// Moves the branch on to the attempt's commit, unless a killed runner has.
    pub(super) fn advance(&mut self, commit: CommitId) -> Result<Vec<RunEvent>> {
        let state = self.state();
        let Some(attempt) = &state.attempt else { return Ok(Vec::new()) };
        let goal = &attempt.assignment.goal;
        if self.observed.branch.as_ref().is_none_or(|branch| branch.commit != commit) {
            self.move_branch(&commit, &state.label(goal))?;
        }
        let tree = self.origin().tree_of(&commit)?;
        let mut events = vec![RunEvent::Committed {
            commit: Some(commit.clone()),
            tree,
            checks: attempt.checks.clone(),
        }];
        if let Some(RunConflict { target, start, paths, base, .. }) =
            state.conflict.clone().filter(|_| *goal == Goal::Resolve)
        {
            let resolution = Resolution {
                changed: self.origin().differing(&start, &commit)?,
                conflicts: paths,
                summary: attempt.result().map(|result| result.said.clone()).unwrap_or_default(),
                commit: commit.clone(),
            };
            let moved = match base {
                Some(base) => {
                    PullEvent::TookIn { remote: target, range: Range { base, tip: commit } }.into()
                }
                None => RunEvent::Moved {
                    branch: self.run.worktree().branch,
                    range: Range { base: target, tip: commit },
                },
            };
            events.extend([RunEvent::Resolved(resolution), moved]);
        }
        Ok(events)
    }
}
