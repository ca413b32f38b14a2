//! What a harness says of one turn: one prompt, and all that the model did about it.

use super::outcome::{Failure, Usage};

/// A turn that has ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub end: TurnEnd,
    pub answer: Option<String>,
    pub model: Option<String>,
    pub usage: Usage,
}

/// How a turn ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum TurnEnd {
    Answered,
    Failed(Failure),
    /// The default, so that no turn counts as answered unless its harness said so.
    #[default]
    Interrupted,
}

impl From<Failure> for Turn {
    fn from(failure: Failure) -> Self {
        Self { end: TurnEnd::Failed(failure), ..Self::default() }
    }
}
