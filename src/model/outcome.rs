//! How a task ended, and why an open one needs a person.

use std::ops::AddAssign;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::contract::Verification;
use super::options::display_as_json;
use super::schema::Fit;
use super::sign_off::SignOff;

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
    /// An outcome that a later build wrote.
    #[serde(other)]
    Unknown,
}

/// The kind of cause for which a task or a run failed.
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
    /// A run's work did not meet its contract. Only a run fails with this kind or the next three.
    Contract,
    Review,
    Git,
    /// Its pull request does not pass CI, or its forge refuses something.
    Forge,
    /// A kind that a later build wrote.
    #[serde(other)]
    Unknown,
}

impl FailureKind {
    /// Makes a failure of this kind. A very long message is cut in the middle.
    pub fn because(self, message: impl Into<String>) -> Failure {
        let message = crate::text::ends(&message.into(), 12_000).into_owned();
        Failure { kind: self, message, resets_at: None, is_outage: false }
    }
}

/// Why a task failed, in the harness's words where it has any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// When a usage limit is lifted, where the harness says.
    #[serde(default, with = "humantime_serde")]
    pub resets_at: Option<SystemTime>,
    /// The fault is the provider's and not the request's, so another model may do.
    #[serde(skip)]
    pub is_outage: bool,
}

impl Failure {
    /// Classifies a failed model request by its HTTP status. With no status, the connection or the
    /// stream broke.
    pub fn of_request(http_status: Option<u64>, message: impl Into<String>) -> Self {
        match http_status {
            Some(401 | 403) => FailureKind::Auth.because(message),
            Some(429) => FailureKind::RateLimit.because(message),
            None | Some(408 | 500..) => {
                Self { is_outage: true, ..FailureKind::Api.because(message) }
            }
            Some(_) => FailureKind::Api.because(message),
        }
    }
}

/// Why an open task does not go on by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttentionKind {
    Blocked,
    Paused,
    Overdue,
    Limited,
    /// A plan needs a person's approval. Only a run waits for this or the next.
    Approval,
    Dependency,
    /// A kind that a later build wrote.
    #[serde(other)]
    Unknown,
}

/// What a person should know about an open task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attention {
    pub kind: AttentionKind,
    pub message: String,
    /// When a usage limit is lifted, where the harness says.
    #[serde(default, with = "humantime_serde")]
    pub resets_at: Option<SystemTime>,
}

impl AttentionKind {
    /// Makes an attention of this kind.
    pub fn because(self, message: impl Into<String>) -> Attention {
        Attention { kind: self, message: message.into(), resets_at: None }
    }
}

impl Outcome {
    /// Returns whether it leaves the next move to the task's sender: it is a question, or a failure
    /// that nobody asked for.
    pub fn is_unsettled(self) -> bool {
        !matches!(self, Self::Completed | Self::Interrupted | Self::Stopped)
    }
}

display_as_json!(Outcome, FailureKind, AttentionKind);

/// Tokens and cost. `None` is unknown, which is not the same as zero. Input excludes what was read
/// from the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The tokens in the conversation after the last request. Adding two usages keeps the later
    /// value.
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
}

const NEARLY_FULL_PERCENT: u64 = 80;

impl Usage {
    /// Returns a warning such as `context 85% full`, if the context is nearly full.
    pub fn context_warning(&self) -> Option<String> {
        let percent = self.context_tokens?.saturating_mul(100).checked_div(self.context_window?)?;
        (percent >= NEARLY_FULL_PERCENT).then(|| format!("context {percent}% full"))
    }

    /// Returns the sum of the input and the output tokens.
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
        self.cache_read_tokens =
            sum(self.cache_read_tokens, other.cache_read_tokens, u64::saturating_add);
        self.cost_usd = sum(self.cost_usd, other.cost_usd, |a, b| a + b);
        self.context_tokens = other.context_tokens.or(self.context_tokens);
        self.context_window = other.context_window.or(self.context_window);
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(mut self, later: Self) -> Self {
        self += later;
        self
    }
}

/// A prompt or an answer. A short one is made durable by the journal's own sync; a long one has a
/// synced file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Text {
    Inline(String),
    Filed { bytes: usize },
}

/// All that the journal keeps of a task's end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskEnding {
    pub outcome: Outcome,
    pub answer: Option<Text>,
    pub summary: Option<String>,
    pub error: Option<Failure>,
    pub model: Option<String>,
    pub usage: Usage,
    pub verification: Option<Verification>,
    /// Whether the answer fits the task's schema, if it has both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<Fit>,
    /// What a run's worker has said of its work, over all the task's turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_off: Option<SignOff>,
}

impl From<Outcome> for TaskEnding {
    fn from(outcome: Outcome) -> Self {
        let usage = Usage::default();
        Self {
            outcome,
            answer: None,
            summary: None,
            error: None,
            model: None,
            usage,
            verification: None,
            fit: None,
            sign_off: None,
        }
    }
}

impl From<Failure> for TaskEnding {
    fn from(failure: Failure) -> Self {
        let outcome =
            if failure.kind == FailureKind::Crash { Outcome::Crashed } else { Outcome::Failed };
        Self { error: Some(failure), ..outcome.into() }
    }
}
