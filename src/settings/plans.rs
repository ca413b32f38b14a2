//! The defaults of plans, drafts and tickets: `[plans]` in the user's and a project's settings, and
//! a plan's front matter.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::ApprovalPolicy;
use crate::adapters::Harness;

/// The defaults that one source gives. What it leaves unset is left to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanDefaults {
    pub harness: Option<String>,
    /// The reviewer, as `--review` takes it.
    pub review: Option<String>,
    pub commands: Commands,
}

/// The commands that one source gives a run. An empty text or list stands for none, whatever the
/// next source says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commands {
    pub setup: Option<String>,
    pub checks: Option<Vec<String>>,
    pub teardown: Option<String>,
    pub parallel_checks: Option<bool>,
}

impl PlanDefaults {
    /// Returns these, with `weaker` where they say nothing.
    pub fn or(self, weaker: Self) -> Self {
        Self {
            harness: self.harness.or(weaker.harness),
            review: self.review.or(weaker.review),
            commands: self.commands.or(weaker.commands),
        }
    }
}

impl Commands {
    /// Returns these, with `weaker` where they say nothing.
    pub fn or(self, weaker: Self) -> Self {
        Self {
            setup: self.setup.or(weaker.setup),
            checks: self.checks.or(weaker.checks),
            teardown: self.teardown.or(weaker.teardown),
            parallel_checks: self.parallel_checks.or(weaker.parallel_checks),
        }
    }

    /// Lists the commands in the order in which they run.
    pub fn list(&self) -> Vec<String> {
        let all = self.setup.iter().chain(self.checks.iter().flatten()).chain(&self.teardown);
        all.filter(|command| !command.trim().is_empty()).cloned().collect()
    }

    /// Makes commands that are meant for the repository's root go there first, from `depth` folders
    /// below it.
    pub fn at_root(mut self, depth: usize) -> Self {
        let all =
            self.setup.iter_mut().chain(self.checks.iter_mut().flatten()).chain(&mut self.teardown);
        for command in all.filter(|command| depth > 0 && !command.trim().is_empty()) {
            *command = format!("cd {}; {command}", vec![".."; depth].join("/"));
        }
        self
    }
}

/// A `[plans]` table. `A` is what its `approval` may be.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlanSettings<A: Default = ApprovalPolicy> {
    pub approval: A,
    harness: Option<Harness>,
    #[serde(deserialize_with = "reviewer")]
    review: Option<String>,
    setup: Option<String>,
    #[serde(deserialize_with = "checks")]
    checks: Option<Vec<String>>,
    teardown: Option<String>,
    parallel_checks: Option<bool>,
}

impl<A: Default> PlanSettings<A> {
    /// Returns the defaults that this table gives.
    pub fn defaults(&self) -> PlanDefaults {
        let (setup, checks, teardown) =
            (self.setup.clone(), self.checks.clone(), self.teardown.clone());
        PlanDefaults {
            harness: self.harness.map(|harness| harness.name().into()),
            review: self.review.clone(),
            commands: Commands { setup, checks, teardown, parallel_checks: self.parallel_checks },
        }
    }
}

/// Stands for a key that a project may not set.
#[derive(Default)]
pub struct UsersOnly;

impl<'de> Deserialize<'de> for UsersOnly {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(D::Error::custom("a project cannot set this; move it to your own settings"))
    }
}

fn reviewer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let reviewer = String::deserialize(deserializer)?;
    if reviewer != "none" {
        reviewer
            .split(':')
            .next()
            .unwrap_or_default()
            .parse::<Harness>()
            .map_err(D::Error::custom)?;
    }
    Ok(Some(reviewer))
}

fn checks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let checks = Vec::<String>::deserialize(deserializer).ok();
    let usable = checks.filter(|checks| checks.iter().all(|check| !check.trim().is_empty()));
    usable.map(Some).ok_or_else(|| {
        D::Error::custom("this is not a list of commands; write it as [\"npm test\"]")
    })
}
