//! How a task ended, and why an open one needs a person.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::contract::Verification;
use super::options::display_as_json;

/// The one word for how a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Failed,
    Interrupted,
    Stopped,
    TimedOut,
    Crashed,
    NeedsInput,
    Rejected,
    /// A later build's.
    #[serde(other)]
    Unknown,
}

/// What a task failed of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Api,
    RateLimit,
    Auth,
    Budget,
    Launch,
    Delivery,
    Crash,
    /// A later build's.
    #[serde(other)]
    Unknown,
}

impl FailureKind {
    pub fn of_status(http_status: Option<u64>) -> Self {
        match http_status {
            Some(401 | 403) => Self::Auth,
            Some(429) => Self::RateLimit,
            _ => Self::Api,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: crate::text::head(&message.into(), 4000).into_owned() }
    }
}

/// Why a task failed, in the harness's words where it has any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

/// Why an open task does not go on by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttentionKind {
    Blocked,
    Paused,
    Overdue,
    /// A later build's.
    #[serde(other)]
    Unknown,
}

/// What a person should know about an open task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attention {
    pub kind: AttentionKind,
    pub message: String,
}

display_as_json!(Outcome, FailureKind, AttentionKind);

/// `None` is unknown, which is not the same as zero. Input excludes what was read from the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> Option<u64> {
        sum(self.input_tokens, self.output_tokens, u64::saturating_add)
    }
}

fn sum<T: Copy>(a: Option<T>, b: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    a.into_iter().chain(b).reduce(add)
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = sum(self.input_tokens, other.input_tokens, u64::saturating_add);
        self.output_tokens = sum(self.output_tokens, other.output_tokens, u64::saturating_add);
        self.cache_read_tokens = sum(self.cache_read_tokens, other.cache_read_tokens, u64::saturating_add);
        self.cost_usd = sum(self.cost_usd, other.cost_usd, |a, b| a + b);
    }
}

/// A prompt or an answer. A short one is made durable by the journal's own sync; a long one has a synced file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Text {
    Inline(String),
    Filed { bytes: usize },
}

/// All that the journal keeps of a task's end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub answer: Option<Text>,
    pub summary: Option<String>,
    pub error: Option<Failure>,
    pub model: Option<String>,
    pub usage: Usage,
    pub verification: Option<Verification>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        let usage = Usage::default();
        Self { outcome, answer: None, summary: None, error: None, model: None, usage, verification: None }
    }
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        let outcome = if failure.kind == FailureKind::Crash { Outcome::Crashed } else { Outcome::Failed };
        Self { error: Some(failure), ..outcome.into() }
    }
}
