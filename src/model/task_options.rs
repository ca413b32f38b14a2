//! The options that apply to one task and not to its whole worker.

use serde::{Deserialize, Serialize};

use super::schema::Schema;
use super::spec::Spec;

/// What a task was given besides its prompt and its time limit. Where one is unset, the worker's
/// applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskOptions {
    pub schema: Option<Schema>,
    /// The task's budget. Zero lifts the worker's.
    pub max_budget_usd: Option<f64>,
    /// Text that follows the prompt, such as a diff.
    pub attachment: Option<String>,
}

impl TaskOptions {
    /// Returns the schema that the answer must fit: the task's, or else the worker's.
    pub fn schema<'a>(&'a self, worker: &'a Spec) -> Option<&'a Schema> {
        self.schema.as_ref().or(worker.schema.as_ref())
    }

    /// Returns the task's budget, or else the worker's. `None` means that there is no limit.
    pub fn budget_usd(&self, worker: &Spec) -> Option<f64> {
        self.max_budget_usd.or(worker.limits.max_budget_usd).filter(|budget| *budget > 0.0)
    }
}
