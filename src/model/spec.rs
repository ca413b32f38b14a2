//! What is fixed when a worker is spawned.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize};
use uuid::Uuid;

use super::host::RemoteSpec;
use super::ids::{HarnessName, Name, Target, TaskKey};
use super::object_id::CommitId;
use super::options::{Access, Backend, Layout, Posture, Rule};
use super::price::Prices;
use super::schema::Schema;

/// A worker's identity and options, which hold for every launch of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub uid: Uuid,
    pub name: Name,
    pub session: Name,
    #[serde(with = "humantime_serde")]
    pub created: SystemTime,
    /// How deeply it is nested: 1 for a worker of a person or of a parent that a person started.
    pub depth: u32,
    pub harness: HarnessName,
    /// The harness's program: a name to look up on the caller's PATH, or a path.
    pub executable: PathBuf,
    /// For an agent that speaks the Agent Client Protocol, the arguments that start it in that
    /// mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acp_args: Option<Vec<String>>,
    pub harness_args: Vec<String>,
    pub backend: Backend,
    pub layout: Layout,
    pub cwd: PathBuf,
    /// The folders outside `cwd` that its task refers to, such as a diff's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given_dirs: Vec<PathBuf>,
    pub model: Option<String>,
    /// The models to try, in this order, after a usage limit or an outage.
    #[serde(default)]
    pub fallback_models: Vec<String>,
    pub effort: Option<String>,
    pub access: Access,
    /// Whether the parent trusts the project, where it passes that on.
    pub trusted: Option<bool>,
    pub role: Option<String>,
    /// The role's text, for the system prompt.
    pub instructions: Option<String>,
    /// What each answer must fit, unless its task has a schema of its own.
    pub schema: Option<Schema>,
    pub limits: Limits,
    /// The user's prices, if the harness reports no cost.
    #[serde(default, skip_serializing_if = "Prices::is_empty")]
    pub prices: Prices,
    /// Whether its checks may run beside others of the repository.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub parallel_checks: bool,
    pub forbid: Vec<String>,
    #[serde(default)]
    pub forbid_commands: Vec<String>,
    /// Whether the caller had less than full access. If so, we run none of the repository's code on
    /// its behalf.
    #[serde(default)]
    pub caller_is_limited: bool,
    #[serde(deserialize_with = "known_rules")]
    pub rules_off: Vec<Rule>,
    pub posture: Option<Posture>,
    pub worktree: Option<Worktree>,
    /// The run that it works for, which takes its results.
    pub plan: Option<Name>,
    /// The run's worktree, for a run's worker that has none of its own.
    pub borrowed: Option<Borrowed>,
    /// Whether the user's `notify` command is told when a task ends or needs someone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub notifies: bool,
    /// Where the worker really runs, if this is a mirror. All other paths in this spec are still
    /// this machine's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<RemoteSpec>,
}

/// How much time and money a worker may take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    #[serde(with = "humantime_serde")]
    pub max_time: Duration,
    /// Whether the deadline stops a task. If not, a task past its deadline stays open as overdue.
    pub deadline_stops: bool,
    pub max_budget_usd: Option<f64>,
    /// The budget that applies on a subscription, which the default budget does not bind. Zero
    /// means no budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subscription_budget_usd: Option<f64>,
    pub max_tool_calls: Option<u32>,
    #[serde(default)]
    pub waits_for_reset: bool,
    #[serde(with = "humantime_serde")]
    pub start_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub park_after: Duration,
}

/// Where a worker's own branch and checkout are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub root: PathBuf,
    pub branch: String,
    /// The root of the checkout that it was made from, and is merged into.
    pub origin: PathBuf,
    pub base_commit: CommitId,
    /// The user's branch that had `base_commit` at its tip, if the worktree began from one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_branch: Option<String>,
    pub setup: Option<SetUp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub teardown: Option<SetUp>,
}

/// A command that makes a new worktree able to run the project, or that undoes this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetUp {
    pub command: String,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
}

/// A worktree that a worker works in, but that is not its own to merge or remove.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Borrowed {
    /// The worktree. Its `base_commit` is what this worker's changes are measured from, and its
    /// HEAD must keep that commit.
    pub worktree: Worktree,
    /// The folder of the baseline. Earlier workers with the same goal share it, so their changes
    /// count as this one's.
    pub baseline_dir: PathBuf,
    /// The files that a person has edited, from the root, each with its SHA-256 if it exists. While
    /// one stays so, it is no violation.
    #[serde(default)]
    pub edited: Vec<(String, Option<String>)>,
    /// A copy of the plan outside the worktree, which must keep this SHA-256.
    pub plan_copy: Option<(PathBuf, String)>,
}

/// The checkout that confined processes may write to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    pub root: PathBuf,
    /// The checkout that it was made from, if it is a worktree of ours.
    pub origin: Option<PathBuf>,
}

impl Worktree {
    /// Returns the confinement to this worktree.
    pub fn confinement(&self) -> Confinement {
        Confinement { root: self.root.clone(), origin: Some(self.origin.clone()) }
    }
}

/// Deserializes a list of rules, and skips those of a later build, which this one could not
/// enforce.
pub fn known_rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
    let names = Vec::<serde_json::Value>::deserialize(deserializer)?;
    Ok(names.iter().filter_map(|name| Rule::deserialize(name).ok()).collect())
}

impl Spec {
    /// Returns a task's id, `NAME.N`.
    pub fn task_id(&self, number: u32) -> String {
        format!("{}.{number}", self.name)
    }

    /// Returns an id for a task that no task of a later namesake has.
    pub fn task_uid(&self, number: u32) -> String {
        format!("{}-{number}", self.uid.simple())
    }

    /// Returns the key that identifies one of this worker's tasks.
    pub fn task_key(&self, number: u32) -> TaskKey {
        TaskKey { session: self.session.clone(), worker: self.name.clone(), uid: self.uid, number }
    }

    /// Returns the target that names this worker from any session.
    pub fn target(&self) -> Target {
        Target { session: Some(self.session.clone()), worker: self.name.clone(), task: None }
    }

    /// Returns `SESSION/NAME`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.session, self.name)
    }

    /// Returns whether the worker runs in a tmux or Zellij pane.
    pub fn has_pane(&self) -> bool {
        self.backend != Backend::Process
    }

    /// Returns the worktree that it works in, whether its own or borrowed.
    pub fn workplace(&self) -> Option<&Worktree> {
        self.worktree.as_ref().or(self.borrowed.as_ref().map(|borrowed| &borrowed.worktree))
    }

    /// Returns its own worktree, if it is confined to that.
    pub fn confined_worktree(&self) -> Option<&Worktree> {
        self.worktree.as_ref().filter(|_| self.access == Access::Confined)
    }

    /// Returns the worker's directory, or for a worktree the same place in the checkout that it was
    /// made from.
    pub fn origin_cwd(&self) -> PathBuf {
        let counterpart =
            |tree: &Worktree| Some(tree.origin.join(self.cwd.strip_prefix(&tree.root).ok()?));
        self.workplace().and_then(counterpart).unwrap_or_else(|| self.cwd.clone())
    }
}

#[cfg(test)]
impl Spec {
    /// Returns a spec for tests: a headless pi worker with full access.
    pub fn example() -> Self {
        let spec = serde_json::json!({
            "uid": Uuid::nil(), "name": "w", "session": "s", "created": "2026-01-01T00:00:00Z",
            "depth": 1, "harness": "pi", "executable": "pi", "harness_args": [],
            "backend": "process", "layout": "auto", "cwd": "/", "access": "full", "forbid": [],
            "rules_off": [],
            "limits": {
                "max_time": "15m", "deadline_stops": true, "start_timeout": "2m",
                "park_after": "30s",
            },
        });
        serde_json::from_value(spec).unwrap()
    }
}
