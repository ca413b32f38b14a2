//! What holds for one task alone.

use serde::{Deserialize, Serialize};

use super::schema::Schema;
use super::spec::Spec;

/// What a task was given beside its prompt and its time limit. What is unset is as for the worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskOptions {
    pub schema: Option<Schema>,
    /// Zero lifts the worker's.
    pub max_budget_usd: Option<f64>,
    /// Text that follows the prompt, such as a diff.
    pub attachment: Option<String>,
}

impl TaskOptions {
    pub fn schema<'a>(&'a self, worker: &'a Spec) -> Option<&'a Schema> {
        self.schema.as_ref().or(worker.schema.as_ref())
    }

    pub fn budget_usd(&self, worker: &Spec) -> Option<f64> {
        self.max_budget_usd.or(worker.limits.max_budget_usd).filter(|budget| *budget > 0.0)
    }
}
