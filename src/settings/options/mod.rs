//! Every option of a worker, each declared once. Its flag, its field in the tool, its key in a role
//! and its setting all follow from that declaration, and its comment is its help.

mod declaration;
mod in_files;
mod value;

use std::path::PathBuf;

use declaration::OptionChannel::{
    Flag, HarnessSetting, ProjectSetting, RoleKey, Setting, ToolField,
};
use declaration::declare_options;
pub use declaration::{Declaration, OptionPlace, OptionSet};
pub use in_files::{HasOptions, WithOptions};
pub use value::{Accumulating, PerHarness, SchemaSource, Shape, TimeSpan};

use crate::model::options::{Access, Backend, Layout, OnLimit};

declare_options! {
    /// How a worker is to run. What is unset is left to the next source of defaults.
    #[serde(default)]
    pub struct WorkerOptions {
        /// A named set of instructions and defaults, which can also choose the harness
        role: Option<String> = [Flag("role", "ROLE"), ToolField("role", "")],
        /// The worker's directory, which must exist [default: yours]
        cwd: Option<PathBuf> = [Flag("cwd", "DIR"), ToolField("cwd", "An existing directory; default yours")],
        /// Run it on another machine: a destination for ssh, or a name from your settings
        host: Option<String> = [Flag("host", "DEST"), ToolField("host", "A machine that the user has named")],
        /// The model, as the harness names it [default: the harness's own]
        model: Option<PerHarness> =
            [Flag("model", "MODEL"), ToolField("model", ""), RoleKey, ProjectSetting, HarnessSetting("model")],
        /// A model to go on with after a usage limit or an outage; repeat it for more
        fallback_models: Vec<String> = [Flag("fallback-model", "MODEL"), RoleKey],
        /// The reasoning effort, as the harness names it [default: the harness's own]
        effort: Option<PerHarness> =
            [Flag("effort", "EFFORT"), ToolField("effort", ""), RoleKey, ProjectSetting, HarnessSetting("effort")],
        /// What the worker may do [default: confined in a worktree on Linux, else full]
        access: Option<Access> = [Flag("access", "ACCESS"), ToolField("access", ""), RoleKey],
        /// Whether it runs in a pane or as a headless process; MULTI_HARNESS_BACKEND sets this too
        /// [default: auto]
        backend: Option<Backend> = [Flag("backend", "BACKEND"), Setting],
        /// Where its pane opens [default: auto]
        layout: Option<Layout> = [Flag("layout", "LAYOUT"), Setting],
        /// The time limit of each task, counted from delivery [default: 15m]
        max_time: Option<TimeSpan> =
            [Flag("max-time", "DUR"), ToolField("maxMinutes", "1 to 120; default 15"), RoleKey, Setting],
        /// The budget in dollars of each task of a headless claude, or 0 for no limit [default:
        /// 0.50; none on a subscription]
        max_budget_usd: Option<f64> = [Flag("max-budget-usd", "N"), ToolField("maxBudgetUsd", "For headless claude"), Setting],
        /// The most tool calls that a task may make [default: no limit]
        max_tool_calls: Option<u32> = [Flag("max-tool-calls", "N"), RoleKey],
        /// What a task does at a usage limit [default: fail]
        on_limit: Option<OnLimit> = [Flag("on-limit", "WHAT"), RoleKey, Setting],
        /// A JSON Schema that each answer must fit; the result gains `data`
        schema: Option<SchemaSource> =
            [Flag("schema", "FILE"), ToolField("schema", "A JSON Schema, or its file, that the answer must fit"), RoleKey],
        /// Give the worker the diff of another worker, or of a git range
        diff_of: Option<String> = [Flag("diff-of", "NAME|RANGE"), ToolField("diffOf", "A worker or git range whose diff it is given")],
        /// An argument for the harness itself; repeat it for more
        harness_args: Accumulating = [Flag("harness-arg", "ARG"), HarnessSetting("args")],
        /// Give the worker a git branch and worktree of its own, from your HEAD
        worktree: bool =
            [Flag("worktree", ""), ToolField("worktree", "Work on a git branch and checkout of its own"), RoleKey],
        /// Start the worktree at this commit, or at a worker's or a run's verified work; implies
        /// --worktree
        from: Option<String> = [Flag("from", "REF"), ToolField("from", "A commit, worker or run to start its worktree at")],
    }
}

declare_options! {
    /// A contract as it is asked for. These are also the keys of a contract file, and of a role's
    /// `contract`.
    #[serde(default, deny_unknown_fields)]
    pub struct Terms {
        /// The worker may change only these paths; repeat it for more
        allow: Vec<String> = [Flag("allow", "GLOB"), ToolField("allow", "Globs it may change")],
        /// The worker may not change these paths; repeat it for more
        forbid: Accumulating = [Flag("forbid", "GLOB"), ToolField("forbid", "Globs it may not change")],
        /// The worker may not run this program with these leading arguments; repeat it for more
        forbid_commands: Accumulating = [Flag("forbid-command", "CMD")],
        /// A shell command that must succeed when the turn ends; repeat it for more
        checks: Vec<String> = [Flag("check", "CMD"), ToolField("checks", "Shell commands that must pass")],
        /// How many more turns the worker gets to fix work that breaks its contract [default: 0]
        fix_rounds: Option<u32> = [Flag("fix-rounds", "N"), ToolField("fixRounds", "Retries when those are broken")],
        /// A shell command that runs once in a new worktree, before the first task
        setup: Option<String> = [Flag("setup", "CMD")],
        /// A shell command that runs in a worktree just before the worktree is removed
        // The digests of approvals that are stored were taken without this key.
        #[serde(skip_serializing_if = "Option::is_none")]
        teardown: Option<String> = [Flag("teardown", "CMD")],
        /// The time limit of each check, the set-up and the teardown [default: 10m]
        check_timeout: Option<TimeSpan> = [Flag("check-timeout", "DUR")],
    }
}

declare_options! {
    /// The options of a run, besides those of its workers.
    #[serde(default)]
    pub struct PlanOptions {
        /// The harness that reviews the finished work, or `none` [default: `review` under [plans]
        /// in the settings, else another that is installed]
        review: Option<String> = [Flag("review", "HARNESS"), ToolField("review", "For plan: a harness, or none")],
        /// A harness that takes a step over at a usage limit; repeat it for more
        fallback: Vec<String> = [Flag("fallback", "HARNESS[:MODEL]")],
        /// A harness that takes a step over once its fix rounds are spent; repeat it for more
        escalate: Vec<String> = [Flag("escalate", "HARNESS[:MODEL]")],
        /// The most that the whole run may cost, in dollars [default: no limit]
        max_total_usd: Option<f64> = [Flag("max-total-usd", "N")],
        /// Merge into your branch once all is verified and reviewed
        merge: bool = [Flag("merge", "")],
        /// Open a pull request once all is verified and reviewed, and see it through CI and review
        pr: bool = [Flag("pr", ""), ToolField("pr", "For plan and ticket: end in a pull request")],
    }
}
