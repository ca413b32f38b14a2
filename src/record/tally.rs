//! Sums over tasks, in which what is unknown stays unknown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tasks::TaskAccount;
use crate::model::outcome::Outcome;

/// The sums for one worker, CLI, model or plan, or for all.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub name: String,
    pub tasks: usize,
    pub completed: usize,
    /// With any outcome but `completed` and `needs_input`.
    pub failed: usize,
    pub open: usize,
    /// In the last round of each task.
    pub checks: usize,
    pub checks_failed: usize,
    pub duration_ms: u64,
    /// `None` unless every task's is known, as is the cost.
    pub tokens: Option<u64>,
    pub known_tokens: u64,
    pub cost_usd: Option<f64>,
    pub known_cost_usd: f64,
    pub tasks_of_unknown_cost: usize,
}

impl Tally {
    pub(super) fn of<'a>(name: &str, tasks: impl IntoIterator<Item = &'a TaskAccount>) -> Self {
        let mut tally = Self { name: name.into(), ..Self::default() };
        let mut are_tokens_known = true;
        for task in tasks {
            let checks = task.verification.as_ref().map_or(&[][..], |found| &found.checks);
            tally.tasks += 1;
            tally.completed += usize::from(task.outcome == Some(Outcome::Completed));
            tally.failed += usize::from(task.has_failed());
            tally.open += usize::from(task.outcome.is_none());
            tally.checks += checks.len();
            tally.checks_failed += checks.iter().filter(|check| !check.passed).count();
            tally.duration_ms += task.duration_ms.unwrap_or(0);
            tally.known_tokens =
                tally.known_tokens.saturating_add(task.usage.tokens().unwrap_or(0));
            tally.known_cost_usd += task.usage.cost_usd.unwrap_or(0.0);
            // What no model was given has cost nothing.
            are_tokens_known &= !task.accepted || task.usage.tokens().is_some();
            tally.tasks_of_unknown_cost +=
                usize::from(task.accepted && task.usage.cost_usd.is_none());
        }
        tally.tokens = are_tokens_known.then_some(tally.known_tokens);
        tally.cost_usd = (tally.tasks_of_unknown_cost == 0).then_some(tally.known_cost_usd);
        tally
    }

    /// Adds up the tasks, time, tokens and cost of several.
    pub fn sum(all: &[Self]) -> Self {
        Self {
            tasks: all.iter().map(|one| one.tasks).sum(),
            duration_ms: all.iter().map(|one| one.duration_ms).sum(),
            tokens: all.iter().try_fold(0u64, |sum, one| Some(sum.saturating_add(one.tokens?))),
            known_tokens: all.iter().fold(0, |sum, one| one.known_tokens.saturating_add(sum)),
            cost_usd: all.iter().map(|one| one.cost_usd).sum(),
            known_cost_usd: all.iter().map(|one| one.known_cost_usd).sum(),
            ..Self::default()
        }
    }

    /// One for each name that `group` gives, the dearest first.
    pub(super) fn by(
        tasks: &[TaskAccount],
        group: impl Fn(&TaskAccount) -> Option<&str>,
    ) -> Vec<Self> {
        let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for task in tasks {
            if let Some(name) = group(task) {
                groups.entry(name).or_default().push(task);
            }
        }
        let mut tallies: Vec<_> =
            groups.into_iter().map(|(name, tasks)| Self::of(name, tasks)).collect();
        tallies.sort_by(|a, b| {
            b.known_cost_usd.total_cmp(&a.known_cost_usd).then(b.known_tokens.cmp(&a.known_tokens))
        });
        tallies
    }

    pub fn cost_in_words(&self) -> String {
        let digits = if self.known_cost_usd > 0.0 && self.known_cost_usd < 0.01 { 4 } else { 2 };
        partly_known(
            format!("${:.digits$}", self.known_cost_usd),
            self.known_cost_usd > 0.0,
            self.cost_usd.is_some(),
        )
    }

    pub fn tokens_in_words(&self) -> String {
        partly_known(self.known_tokens.to_string(), self.known_tokens > 0, self.tokens.is_some())
    }
}

fn partly_known(known: String, is_any: bool, is_all: bool) -> String {
    match (is_all, is_any) {
        (true, _) => known,
        (false, true) => format!("{known} + unknown"),
        (false, false) => "unknown".into(),
    }
}
