//! Deals with what a worker does to the plan, and ticks the plan in a step's commit.
//!
//! A worker's edits of the run's own files never reach a commit. Ticks are a habit, and are dropped
//! in silence. Any other edit is set aside, and its worker is told. The last step may move the plan
//! to another folder.

use std::path::{Path, PathBuf};

use super::Runner;
use crate::contract::verify::without_ticks;
use crate::error::Result;
use crate::git::files::{FileContent, TreeEdits};
use crate::model::object_id::{CommitId, TreeId};
use crate::plans::run::event::Goal;
use crate::plans::run::facts::PlanPlace;
use crate::plans::run::state::RunState;
use crate::plans::source::PlanFiles;

/// Returns the plan's path from the root, if this goal may move it.
pub fn movable_plan<'a>(state: &'a RunState, goal: &Goal) -> Option<&'a PathBuf> {
    let (Goal::Step(id), Some(PlanPlace::Branch(path))) = (goal, &state.place) else { return None };
    let at = state.index_of(id)?;
    (at + 1..state.steps.len()).all(|later| !state.is_open(later)).then_some(path)
}

impl Runner {
    /// Lists those of the run's own files in which `written` differs from `tree` by more than
    /// ticks.
    pub(super) fn edited_own_files(&self, tree: &TreeId, written: &TreeId) -> Result<Vec<String>> {
        let mut edited = Vec::new();
        for path in self.origin().differing(tree, written)? {
            if !self.is_same_but_for_ticks((tree, path.as_ref()), (written, path.as_ref()))? {
                edited.push(path);
            }
        }
        Ok(edited)
    }

    fn is_same_but_for_ticks(
        &self,
        one: (&TreeId, &Path),
        other: (&TreeId, &Path),
    ) -> Result<bool> {
        let read = |(tree, path): (&TreeId, &Path)| {
            PlanFiles::in_tree(&self.trees, tree, path).ok().flatten()
        };
        let (Some(one), Some(other)) = (read(one), read(other)) else { return Ok(false) };
        let parse = |files: &PlanFiles| {
            files.parse(self.state().plan.as_ref()).ok().map(|source| source.plan)
        };
        Ok(without_ticks(&one.text()) == without_ticks(&other.text())
            || parse(&one)
                .zip(parse(&other))
                .is_some_and(|(one, other)| one.differs_only_in_ticks(&other)))
    }

    /// Returns the plan's path and the one that it has been moved to. `tree` has both, since the
    /// first was put back.
    pub(super) fn moved_plan(
        &self,
        goal: &Goal,
        start: &CommitId,
        tree: &TreeId,
    ) -> Result<Option<[PathBuf; 2]>> {
        let Some(from) =
            movable_plan(self.state(), goal).filter(|_| !self.frame().begins_on_the_branch())
        else {
            return Ok(None);
        };
        for to in self.origin().differing(start, tree)?.into_iter().map(PathBuf::from) {
            if to.file_name() == from.file_name()
                && self.is_same_but_for_ticks((tree, from), (tree, &to))?
            {
                return Ok(Some([from.clone(), to]));
            }
        }
        Ok(None)
    }

    /// Returns `tree` with the goal's step ticked, if the branch has the plan, and with the plan
    /// `moved`.
    pub(super) fn ticked(
        &self,
        goal: &Goal,
        tree: &TreeId,
        moved: Option<[PathBuf; 2]>,
    ) -> Result<TreeId> {
        let state = self.state();
        let (Goal::Step(id), Some(PlanPlace::Branch(path))) = (goal, &state.place) else {
            return Ok(tree.clone());
        };
        let Some(files) = PlanFiles::in_tree(&self.trees, tree, path)? else {
            return Ok(tree.clone());
        };
        let mut done = state.committed_steps();
        done.extend(state.index_of(id).map(|at| &state.plan_steps()[at]));
        let ticked = files
            .ticked(state, &done)
            .into_iter()
            .map(|(path, text)| (path, FileContent::Text(text)));
        let mut edits: TreeEdits = ticked.collect();
        if let Some([from, to]) = moved {
            let unticked = self
                .origin()
                .blobs(tree, std::slice::from_ref(&from))?
                .remove(&from)
                .map(FileContent::Blob);
            let plan = edits.insert(from, FileContent::Absent).or(unticked);
            edits.extend(plan.map(|plan| (to, plan)));
        }
        self.origin().edit_tree(tree, &edits)
    }
}
