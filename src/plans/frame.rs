//! What a run does around its plan. A draft writes the plan first, and a ticket also moves across its board.
//!
//! A frame only says what is wanted. The runner does it, with the same retries, limits and resumption as for a step.

use std::path::PathBuf;

use serde_json::Value;

use super::document::{Plan, Step};
use super::run::event::{Ending, Question};
use super::run::state::State;
use crate::error::Result;

/// The topic of a reply to a plan that waits for approval.
pub const PLAN_TOPIC: &str = "plan";

/// What a frame wants done.
pub enum Move {
    /// The answer will be in [`State::answers`].
    Ask(Question),
    Write(Chore),
    End(Ending),
}

/// Files for the runner to write. Paths are absolute.
#[derive(Default)]
pub struct Chore {
    /// It will be in [`State::chores`].
    pub name: String,
    /// Folders to delete first.
    pub remove: Vec<PathBuf>,
    /// A folder to move before the files are written.
    pub rename: Option<(PathBuf, PathBuf)>,
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// A title, and the paths to commit as they then are.
    pub commit: Option<(String, Vec<PathBuf>)>,
    /// The digest of a person's text that it takes up, after which the work is verified anew.
    pub source: Option<String>,
}

/// What a commit of the run's is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Step(usize),
    Fix,
    Upkeep,
}

impl Purpose {
    /// In Conventional Commits.
    pub fn conventional_type(self) -> &'static str {
        match self {
            Self::Step(_) => "feat",
            Self::Fix => "fix",
            Self::Upkeep => "chore",
        }
    }
}

/// Each hook is asked again after its move, until it has none.
pub trait Frame {
    fn plan_file(&self) -> Result<PathBuf>;

    /// Whether the worktree is needed before there is a plan.
    fn begins_on_the_branch(&self) -> bool {
        false
    }

    fn before_plan(&self, _state: &State) -> Result<Option<Move>> {
        Ok(None)
    }

    fn after_review(&self, _state: &State) -> Result<Option<Move>> {
        Ok(None)
    }

    fn before_merge(&self, _state: &State) -> Result<Option<Move>> {
        Ok(None)
    }

    fn after_merge(&self) -> Result<()> {
        Ok(())
    }

    /// What is wrong with an answer that fits its schema.
    fn objection(&self, _question: &Question, _answer: &Value) -> Option<String> {
        None
    }

    /// The first line of a commit's message.
    fn subject(&self, _purpose: Purpose, title: &str) -> String {
        title.into()
    }

    /// More for a step's worker to know.
    fn background(&self, _plan: &Plan, _step: &Step) -> Option<String> {
        None
    }

    /// Files or folders, from the root, that only the run may change, beside the plan.
    fn guarded(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// A plan that someone has written, with nothing around it.
pub struct Plain(pub PathBuf);

impl Frame for Plain {
    fn plan_file(&self) -> Result<PathBuf> {
        Ok(self.0.clone())
    }
}
