//! What a run is, and what it was told when it was last launched.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::commands::CommandSources;
use super::person::BlockingPoint;
use super::pull::PullOrders;
use super::queue::Rank;
use crate::adapters::{Harness, Parent};
use crate::error::{Error, Result};
use crate::landing::MergeStyle;
use crate::model::ids::{HarnessName, Name, Target};
use crate::model::options::{Access, OnLimit};
use crate::model::spec::Worktree;
use crate::settings::options::{PerHarness, WorkerOptions};
use crate::settings::plans::Commands;
use crate::workers::spawn::WorkerConfig;

const DEFAULT_FIX_ROUNDS: u32 = 2;

/// What is fixed when a run is made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSpec {
    pub uid: Uuid,
    pub name: Name,
    pub session: Name,
    #[serde(with = "humantime_serde")]
    pub created: SystemTime,
    pub subject: Subject,
    pub worktree: Worktree,
    /// The workers' directory, inside the worktree.
    pub cwd: PathBuf,
}

/// Where a run's plan comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    File(PathBuf),
    Draft {
        request: String,
    },
    /// A ticket. `board` starts at the repository's root, and `folder` is in one of its buckets.
    Ticket {
        board: PathBuf,
        folder: String,
    },
}

impl RunSpec {
    /// Returns the same place as `cwd` in the user's checkout.
    pub fn origin_cwd(&self) -> PathBuf {
        let within = self.cwd.strip_prefix(&self.worktree.root).unwrap_or("".as_ref());
        self.worktree.origin.join(within).components().collect()
    }

    /// Returns a path in the user's checkout or in the worktree, relative to the root of either.
    pub fn within<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(&self.worktree.root)
            .or_else(|_| path.strip_prefix(&self.worktree.origin))
            .ok()
    }

    /// Returns the target that names this run from any session.
    pub fn target(&self) -> Target {
        Target { session: Some(self.session.clone()), worker: self.name.clone(), task: None }
    }
}

/// A harness that can be given work, with a model if one is named: `HARNESS[:MODEL]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignee {
    pub harness: HarnessName,
    pub model: Option<String>,
}

impl Assignee {
    /// Looks up its harness.
    pub fn harness(&self) -> Result<Harness> {
        self.harness.as_str().parse()
    }
}

impl From<Harness> for Assignee {
    fn from(harness: Harness) -> Self {
        Self { harness: harness.into(), model: None }
    }
}

impl FromStr for Assignee {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (harness, model) = text.split_once(':').unwrap_or((text, ""));
        Ok(Self {
            model: (!model.is_empty()).then(|| model.into()),
            ..harness.parse::<Harness>()?.into()
        })
    }
}

impl Display for Assignee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.harness)?;
        self.model.iter().try_for_each(|model| write!(f, ":{model}"))
    }
}

/// How the plan is to be carried out. They hold until a launch gives others.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Orders {
    /// The harnesses to use. The first that is not at a usage limit takes the work.
    #[serde(rename = "seats")]
    pub assignees: Vec<Assignee>,
    /// The harnesses that in turn take over a goal whose fix rounds are spent.
    #[serde(default)]
    pub escalations: Vec<Assignee>,
    pub reviewer: Option<Assignee>,
    pub wanted: WorkerConfig,
    /// Where the commands in its terms come from. With `None`, all were given.
    #[serde(default)]
    pub sources: Option<CommandSources>,
    /// Whether its checks may run beside others of the repository.
    #[serde(default)]
    pub parallel_checks: bool,
    pub max_total_usd: Option<f64>,
    pub merges: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullOrders>,
    /// Whether its commands run in the sandbox, as its workers then do by default.
    #[serde(default)]
    pub is_confined: bool,
    /// The user's branch. `None` is a detached HEAD.
    pub target: Option<String>,
    /// The batch whose scheduler starts it.
    pub batch: Option<Uuid>,
    #[serde(default)]
    pub rank: Rank,
    /// The hosts that it may go to, if there is a choice.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The one of those that it has gone to.
    pub placed_on: Option<String>,
}

impl Orders {
    /// Returns whether the run starts only once this many open prerequisites are merged. A pull
    /// request can be stacked on one other, and only within its own repository.
    pub fn waits_for_merges(&self, prerequisites: usize) -> bool {
        let cannot_stack = |pull: &PullOrders| {
            prerequisites > 1 || pull.upstream.push_remote != pull.upstream.remote
        };
        self.merges || self.pull_request.as_ref().is_some_and(cannot_stack)
    }

    /// Returns how many fix rounds each goal has.
    pub fn fix_rounds(&self) -> u32 {
        self.wanted.terms.fix_rounds.unwrap_or(DEFAULT_FIX_ROUNDS)
    }

    /// Returns the host that its workers run on, if any.
    pub fn host(&self) -> Option<&String> {
        self.placed_on.as_ref().or(self.wanted.options.host.as_ref())
    }

    /// Returns the options of a worker on `assignee`. Those that name a model or speak to one CLI
    /// apply only to the first assignee's harness.
    pub fn options_for(&self, assignee: &Assignee) -> WorkerOptions {
        let mut options = WorkerOptions {
            from: None,
            worktree: false,
            on_limit: Some(OnLimit::Fail),
            max_budget_usd: None,
            host: self.host().cloned(),
            ..self.wanted.options.clone()
        };
        if self.assignees.first().is_some_and(|first| first.harness != assignee.harness) {
            options.model = None;
            options.effort = None;
            options.fallback_models.clear();
            options.harness_args.0.clear();
        }
        options.model = assignee.model.clone().map(PerHarness::Same).or(options.model);
        options
    }

    /// Returns the access with which its set-up, checks and hooks run.
    pub fn access_of_commands(&self) -> Access {
        if self.is_confined { Access::Confined } else { Access::Full }
    }

    /// Returns the time limit of each check.
    pub fn check_timeout(&self) -> Duration {
        self.wanted.terms.time_limit()
    }

    /// Returns all that says what a worker is given and held to, besides the plan's text, as a
    /// value to compare.
    pub fn for_workers(&self) -> serde_json::Value {
        let mut own = self.clone();
        own.choose_commands(&Commands::default());
        serde_json::json!([
            Vec::from_iter(self.assignees.iter().chain(&self.escalations)),
            own.wanted
        ])
    }
}

/// One start of a runner.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub orders: Orders,
    pub starter: Starter,
    /// The decision that `send` gave.
    pub advice: Option<String>,
    /// What `approve` has accepted.
    #[serde(default)]
    pub accepts: Vec<BlockingPoint>,
    /// The index of the first step that is to be done again.
    pub redo: Option<usize>,
    #[serde(default)]
    pub merge_style: MergeStyle,
    /// Whether it is for `merge`, so that the plan's file is not read again.
    pub only_merges: bool,
    /// Whether it is for the pull request, so that the plan's file is not read again either.
    #[serde(default)]
    pub follows_pull: bool,
    /// Whether the watcher started it, and not a command.
    #[serde(default)]
    pub is_watchers: bool,
    /// Whether it waits for no approval, whatever the plan says.
    pub is_trusted: bool,
    /// Whether the user's `notify` command is told when it ends or needs someone.
    #[serde(default)]
    pub notifies: bool,
}

impl Launch {
    /// Returns the launch with which the watcher follows `last`. It acts for whoever made that.
    pub fn by_watcher(last: &Self) -> Self {
        let (orders, starter) = (last.orders.clone(), last.starter.clone());
        Self {
            orders,
            starter,
            follows_pull: true,
            is_watchers: true,
            notifies: last.notifies,
            ..Self::default()
        }
    }
}

/// Whom the runner acts for. It may do no more than they could.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Starter {
    pub described: String,
    pub parent: Option<(HarnessName, Parent)>,
    pub uses_tool: bool,
    pub access: Option<Access>,
}
