//! What a run does around its plan. A draft writes the plan first, and a ticket also moves across
//! its board.
//!
//! A frame only says what is wanted. The runner does it, with the same retries, limits and
//! resumption as for a step.

use std::path::PathBuf;

use serde_json::Value;

use super::document::{Plan, Step};
use super::pull::description::Motive;
use super::run::Observation;
use super::run::event::{Question, RunEnding};
use super::run::person::BlockingPoint;
use super::run::state::RunState;
use super::source::Trees;
use super::store::Run;
use crate::error::Result;
use crate::git::files::TreeEdits;
use crate::model::object_id::{CommitId, TreeId};

/// The topic of a reply to a plan that waits for approval.
pub const PLAN_TOPIC: &str = "plan";

/// Reads the frame that a run's subject calls for, with the run's branch at this commit.
pub type FrameReader = fn(&Run, &Trees, &CommitId) -> Result<Box<dyn Frame>>;

/// What a frame wants done.
pub enum FrameAction {
    /// Ask a worker a question. The answer will be in [`RunState::answers`].
    Ask(Question),
    Write(Patch),
    End(RunEnding),
}

/// Files for the runner to write.
pub struct Patch {
    /// Its name, which will be in [`RunState::patches`] once it is written.
    pub name: String,
    pub change: PatchTarget,
    /// The digest of a person's text that it takes up, after which the work is verified anew.
    pub source: Option<String>,
}

/// Where a patch goes.
pub enum PatchTarget {
    /// Into a file outside the repository.
    File(PathBuf, String),
    /// Into a commit with this title.
    Commit(String, TreeEdits),
}

/// What a commit of the run's is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Step(usize),
    Fix,
    Upkeep,
}

impl Purpose {
    /// Returns its type in Conventional Commits.
    pub fn conventional_type(self) -> &'static str {
        match self {
            Self::Step(_) => "feat",
            Self::Fix => "fix",
            Self::Upkeep => "chore",
        }
    }
}

/// The work around a plan, for a run's subject as it was last read. The hooks that return a
/// [`FrameAction`] do no I/O, and each is called again after its action, until it returns none.
pub trait Frame {
    /// Returns the plan's path: in the run's worktree if the frame begins on the branch.
    fn plan_file(&self) -> PathBuf;

    /// Returns whether the plan is in the branch, which is then needed before there is a plan.
    fn begins_on_the_branch(&self) -> bool {
        false
    }

    fn before_plan(&self, _state: &RunState) -> Result<Option<FrameAction>> {
        Ok(None)
    }

    fn after_review(
        &self,
        _state: &RunState,
        _observed: &Observation,
    ) -> Result<Option<FrameAction>> {
        Ok(None)
    }

    fn before_merge(&self, _state: &RunState) -> Result<Option<FrameAction>> {
        Ok(None)
    }

    /// Returns the edits to the frame's files when the work is `merged` with the target.
    fn settle(
        &self,
        _state: &RunState,
        _trees: &Trees,
        _target: &CommitId,
        _merged: &TreeId,
    ) -> Result<TreeEdits> {
        Ok(TreeEdits::new())
    }

    /// Tidies the user's checkout after a merge.
    fn after_merge(&self) -> Result<()> {
        Ok(())
    }

    /// Says what is wrong with an answer that fits its schema.
    fn objection(&self, _question: &Question, _answer: &Value) -> Option<String> {
        None
    }

    /// Returns the scope of a commit, if its subjects are to be Conventional Commits.
    fn scope(&self, _purpose: Purpose) -> Option<String> {
        None
    }

    /// Returns further criteria for the reviewer.
    fn criteria(&self) -> String {
        String::new()
    }

    /// Returns why the work was done, for its pull request, unless the plan says that best.
    fn motive(&self, _state: &RunState) -> Option<Motive> {
        None
    }

    /// Lists what it holds against the work, and a person has not accepted.
    fn open_points(&self, _state: &RunState) -> Vec<BlockingPoint> {
        Vec::new()
    }

    /// Returns further background for a step's worker.
    fn background(&self, _plan: &Plan, _step: &Step) -> Option<String> {
        None
    }

    /// Lists the files or folders, from the root, that only the run may change, beside the plan.
    fn guarded(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// The frame of a plan that someone has written, which adds nothing around it.
pub struct PlainFrame(pub PathBuf);

impl Frame for PlainFrame {
    fn plan_file(&self) -> PathBuf {
        self.0.clone()
    }
}
