//! Gathers what a goal's worker is to be told. The words are in [`super::prompts`].

use super::Runner;
use super::prompts::PromptWriter;
use crate::error::Result;
use crate::git::history::DiffOptions;
use crate::plans::document::Plan;
use crate::plans::run::event::{Finding, Goal};
use crate::plans::run::facts::{Basis, ChangeOwner, PlanPlace};

const MAX_FIX_DIFF: u64 = 20_000;

impl Runner {
    /// Lists the open findings of the review of the present work.
    pub(super) fn findings_to_fix(&self) -> Vec<&Finding> {
        let review = self
            .state()
            .review
            .iter()
            .filter(|(basis, _)| self.observed.is_about(basis, self.state()));
        review.flat_map(|(_, review)| self.state().open_findings(review)).collect()
    }

    /// Writes the first task of a goal's worker.
    pub(super) fn prompt(&mut self, goal: &Goal) -> Result<String> {
        let companions = self.copy_companions()?;
        let (state, spec, unread) = (self.state(), &self.run.spec, Plan::default());
        // The last step may have moved it.
        let own = if let Some(PlanPlace::Branch(path)) = &state.place {
            Some(spec.worktree.root.join(path))
        } else {
            None
        };
        let path = own.filter(|path| path.exists()).unwrap_or_else(|| self.run.plan_copy());
        let writer = PromptWriter {
            state,
            frame: self.frame(),
            plan: state.plan.as_ref().unwrap_or(&unread),
            path: path.strip_prefix(&spec.cwd).unwrap_or(&path).display().to_string(),
            findings: self.findings_to_fix(),
            since_review: if *goal == Goal::Review { self.diff_since_review()? } else { None },
            has_leftovers: state.saved_by(&ChangeOwner::Goal(goal.clone())).is_some(),
        };
        let last = state
            .retired
            .as_ref()
            .filter(|_| state.is_escalated())
            .map(|name| self.run.worker(name));
        let brief = self
            .handoff_writer
            .zip(last.transpose()?.flatten())
            .map(|(brief, last)| brief(&self.caller, &last));
        Ok(Vec::from_iter(
            [writer.prompt(goal)].into_iter().chain(companions).chain(brief.transpose()?),
        )
        .join("\n\n"))
    }

    /// Returns what has changed since the last review, if that was of the same plan on the same
    /// base. A long diff gives way to its list of files.
    fn diff_since_review(&self) -> Result<Option<String>> {
        let (git, state) = (self.origin(), self.state());
        let is_comparable = |basis: &&Basis| {
            basis.range.base == state.range.base && basis.plan == state.plan_version
        };
        let Some(last) = state.review.as_ref().map(|(basis, _)| basis).filter(is_comparable) else {
            return Ok(None);
        };
        if git.commit(&last.range.tip)?.is_none() {
            return Ok(None);
        }
        let range = format!("{}..{}", last.range.tip, state.range.tip);
        let diff =
            |options: &DiffOptions| git.diff(&range, options, &self.own_files(), MAX_FIX_DIFF);
        let patch = diff(&DiffOptions::PATCH)?;
        let shown =
            if patch.len() as u64 == MAX_FIX_DIFF { diff(&DiffOptions::STAT)? } else { patch };
        Ok(Some(String::from_utf8_lossy(&shown).into()))
    }
}
