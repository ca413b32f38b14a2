//! A run's place in its batch: what it waits for, and what it shares with the others.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::orders::Subject;
use super::state::{RunState, RunnerState};
use crate::model::outcome::{Attention, AttentionKind, FailureKind, Outcome};
use crate::plans::run::event::RunEnding;
use crate::text;

/// Where a run comes among those of its batch that are ready. The lowest starts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    pub priority: u8,
    /// Its place in the command.
    pub position: usize,
}

/// A plan or a ticket whose work a run needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prerequisite {
    /// What a person calls it: a ticket's id, or a plan's path from the repository's root.
    pub name: String,
    pub subject: Subject,
}

/// The prerequisites whose work a run's branch has, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IncludedPrerequisites {
    pub all: Vec<String>,
    /// Those of them that it has taken from their own branches.
    pub unmerged: Vec<String>,
    /// The branch of the one that is not merged anywhere, if there is just one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// What a run with no runner is waiting for. With no prerequisite, that is a free job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueWait {
    pub waits_for: Vec<String>,
    /// Why that will not come until a person acts, such as `T-001 is rejected`.
    pub obstacle: Option<String>,
}

impl QueueWait {
    /// Returns the wait for these prerequisites, each of which is on its way.
    pub fn on(prerequisites: &[Prerequisite]) -> Self {
        Self {
            waits_for: prerequisites.iter().map(|one| one.name.clone()).collect(),
            obstacle: None,
        }
    }

    /// Says what it is, such as `waits for T-001`.
    pub fn words(&self) -> String {
        match (&self.waits_for[..], &self.obstacle) {
            ([], _) => "queued".into(),
            (names, None) => format!("waits for {}", text::some(names)),
            (names, Some(obstacle)) => format!("waits for {}, but {obstacle}", text::some(names)),
        }
    }

    /// Returns the attention to show, if it waits for a prerequisite.
    pub(super) fn attention(&self) -> Option<Attention> {
        (!self.waits_for.is_empty()).then(|| AttentionKind::Dependency.because(self.words()))
    }
}

/// How far a run's work has come, as those that depend on it see it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    #[default]
    Unfinished,
    /// It is on the run's branch, checked and reviewed.
    Verified,
    Merged,
}

/// What a runner has last read of its batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BatchLimits {
    pub batch: Uuid,
    /// How much of the run's own cost the batch has been told of.
    pub charged_usd: f64,
    pub budget: Option<TotalBudget>,
    /// When each assignee that is at a usage limit may be tried again.
    pub limits: BTreeMap<String, humantime_serde::Serde<SystemTime>>,
}

/// A total, and how much of it is gone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TotalBudget {
    pub total_usd: f64,
    pub spent_usd: f64,
}

impl TotalBudget {
    /// Returns the ending of a run that needs a worker, if the money is gone.
    pub fn ending_if_spent(self) -> Option<RunEnding> {
        let Self { total_usd, spent_usd } = self;
        let cause = format!(
            "${spent_usd:.2} is spent, of a total of ${total_usd:.2}; to go on, run it again with \
             a higher `--max-total-usd`"
        );
        (spent_usd >= total_usd)
            .then(|| RunEnding::with_error(Outcome::Failed, FailureKind::Budget, cause))
    }
}

impl RunState {
    /// Returns what it is waiting for, while it is queued.
    pub fn wait(&self) -> Option<&QueueWait> {
        if let RunnerState::Queued(wait) = &self.runner { Some(wait) } else { None }
    }

    /// Returns whether a process is at work on it, or is about to be.
    pub fn has_runner(&self) -> bool {
        matches!(self.runner, RunnerState::Starting { .. } | RunnerState::Live { .. })
    }

    /// Returns whether it is queued behind something that only a person can put right.
    pub fn is_held_up(&self) -> bool {
        self.wait().is_some_and(|wait| wait.obstacle.is_some())
    }

    /// Returns how far its work has come.
    pub fn delivery(&self) -> Delivery {
        let is_completed =
            self.ending().is_some_and(|ending| ending.outcome == Some(Outcome::Completed));
        match self.plan {
            Some(_) if self.next_step().is_some() => Delivery::Unfinished,
            Some(_) if self.merged.is_some() || is_completed && self.range.is_empty() => {
                Delivery::Merged
            }
            Some(_) if is_completed && self.verified.as_ref() == Some(&self.range.tip) => {
                Delivery::Verified
            }
            _ => Delivery::Unfinished,
        }
    }

    /// Returns whether it has ended with verified work that has not been merged.
    pub fn awaits_merge(&self) -> bool {
        self.ending().is_some_and(|ending| ending.outcome == Some(Outcome::Completed))
            && self.verified.is_some()
            && self.merged.is_none()
            && !self.range.is_empty()
    }

    /// Returns `--max-total-usd`, and what counts against it: the batch's cost, or else the run's
    /// own.
    pub fn budget(&self) -> Option<TotalBudget> {
        let own = self.usage_so_far().cost_usd.unwrap_or(0.0);
        match self.shared.budget {
            Some(batch) => Some(TotalBudget {
                spent_usd: batch.spent_usd + own - self.shared.charged_usd,
                ..batch
            }),
            None => Some(TotalBudget { total_usd: self.orders().max_total_usd?, spent_usd: own }),
        }
    }

    /// Returns what is left of `--max-total-usd`.
    pub fn money_left(&self) -> Option<f64> {
        self.budget().map(|budget| budget.total_usd - budget.spent_usd)
    }

    /// Returns whether any step has been begun.
    pub fn has_begun(&self) -> bool {
        let is_writing =
            self.attempt.as_ref().is_some_and(|attempt| attempt.assignment.goal.writes());
        is_writing || !self.saved.is_empty() || self.steps.iter().any(|step| step.found.is_some())
    }
}
