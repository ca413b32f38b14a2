//! What a person has told a run: their decisions, and what they accept as it is. Both bind all that
//! follows.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::event::{Finding, Goal, Review, ReviewVerdict};
use super::state::RunState;
use crate::model::object_id::CommitId;
use crate::model::{Concern, ConcernKind};

/// An answer, advice or steering.
#[derive(Clone)]
pub struct Decision {
    pub text: String,
    /// What it answers.
    pub question: Option<String>,
}

/// Something that holds a run up, and that a person may accept. A failed check is never one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlockingPoint {
    /// A reviewer's finding.
    Finding(String),
    /// A line of a Definition of Done that is not met.
    Unmet {
        line: String,
        evidence: String,
    },
    Concern(Concern),
    /// A path that is not allowed, and that a worker has changed or asked for.
    Path(String),
    /// A push to this remote, which an agent has asked for.
    Push(String),
    /// A commit of the user's under the work, which the remote lacks.
    Unpushed {
        commit: CommitId,
        subject: String,
    },
}

impl BlockingPoint {
    /// Says what it is about, without its kind.
    pub fn detail(&self) -> String {
        match self {
            Self::Finding(words) | Self::Path(words) | Self::Push(words) => words.clone(),
            Self::Unpushed { commit, subject } => {
                format!("{commit:.10} {}", crate::text::line(subject, 200))
            }
            Self::Unmet { line, evidence } => format!("{line}: {evidence}"),
            Self::Concern(concern) => concern.to_string(),
        }
    }

    /// Returns whether a fix could have been asked for because of it.
    pub fn is_a_verdict(&self) -> bool {
        matches!(self, Self::Finding(_) | Self::Unmet { .. })
    }
}

impl From<&Finding> for BlockingPoint {
    fn from(finding: &Finding) -> Self {
        Self::Finding(finding.to_string())
    }
}

impl Display for BlockingPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let opening = match self {
            Self::Finding(_) => "The review found: ",
            Self::Unmet { .. } => "Not met: ",
            Self::Concern(_) => "",
            Self::Path(_) => "Workers may change ",
            Self::Push(_) => "An agent has asked for a pull request, and so for pushes to ",
            Self::Unpushed { .. } => "This commit of yours is not pushed, and goes along: ",
        };
        write!(f, "{opening}{}", self.detail())
    }
}

/// Returns a decision as it is given to a worker that has begun its goal. Only its last answer is
/// read.
pub fn for_worker(decision: &str, goal: &Goal) -> String {
    match goal {
        Goal::Step(_) => {
            format!(
                "{decision}\n\nThen describe the whole step's change, and end with the lines that \
                 were asked for."
            )
        }
        _ => decision.into(),
    }
}

impl RunState {
    /// Returns whether there is a decision that no worker who could act on it has been given.
    pub fn has_advice(&self) -> bool {
        self.decisions_given < self.decisions.len() || !self.undone_decisions.is_empty()
    }

    /// Lists the words that the fix which is under way is to act on.
    pub fn advice_to_fix(&self) -> Vec<&String> {
        let new =
            self.attempt.iter().flat_map(|attempt| attempt.first_decision..self.decisions.len());
        self.undone_decisions
            .iter()
            .copied()
            .chain(new)
            .map(|at| &self.decisions[at].text)
            .collect()
    }

    /// Lists the decisions that the attempt's worker has not been told.
    pub fn unheard(&self) -> &[Decision] {
        self.attempt.as_ref().map_or(&[], |attempt| &self.decisions[attempt.basis.decisions..])
    }

    /// Notes that a task has been steered with the decision at this index.
    pub(super) fn heard(&mut self, uid: Uuid, task: u32, index: usize) {
        let Some(attempt) = &mut self.attempt else { return };
        if (attempt.assignment.uid, attempt.assignment.task, attempt.basis.decisions)
            == (uid, task, index)
        {
            attempt.basis.decisions += 1;
            if attempt.assignment.goal.writes() {
                self.decisions_given = index + 1;
            }
        }
    }

    /// Lists the findings that keep a review from approving.
    pub fn open_findings<'a>(&self, review: &'a Review) -> Vec<&'a Finding> {
        let findings = review.findings.iter().filter(|_| review.verdict == ReviewVerdict::Revise);
        findings.filter(|finding| !self.accepted.contains(&BlockingPoint::from(*finding))).collect()
    }

    /// Lists the concerns that hold up a merge. A person who asks for that merge has been shown the
    /// lesser ones.
    pub fn open_concerns(&self, is_unattended: bool) -> Vec<&Concern> {
        let is_unseen = is_unattended && self.orders().reviewer.is_none();
        let holds = |kind: ConcernKind| kind.holds_every_merge() || is_unseen;
        let is_open = |concern: &&Concern| holds(concern.kind) && !self.accepts(concern);
        self.concerns.iter().filter(is_open).collect()
    }

    /// Returns whether a person has accepted this concern.
    pub fn accepts(&self, concern: &Concern) -> bool {
        // Its message may change with the file.
        self.accepted.iter().any(|point| {
            let BlockingPoint::Concern(own) = point else { return false };
            let is_alike = (own.kind, &own.path) == (concern.kind, &concern.path);
            own == concern || own.kind.holds_every_merge() && is_alike
        })
    }

    /// Lists the paths that a person has allowed beside the contract's.
    pub fn accepted_paths(&self) -> Vec<&String> {
        self.accepted
            .iter()
            .filter_map(
                |point| if let BlockingPoint::Path(path) = point { Some(path) } else { None },
            )
            .collect()
    }
}
