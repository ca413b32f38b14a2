//! The choices that have a fixed set of values.

use serde::{Deserialize, Serialize};

/// One value of a choice, as people write it.
#[derive(Clone, Copy)]
pub struct Choice {
    pub name: &'static str,
    pub help: &'static str,
}

/// Declares an enum together with the list of its values, whose comments are their help.
macro_rules! choices {
    (
        $(#[doc = $doc:literal])+
        $name:ident { $($(#[doc = $help:literal])* $variant:ident = $spelling:literal,)+ }
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[doc = $help])* #[serde(rename = $spelling)] $variant,)+
        }

        impl $name {
            /// Every value, with its spelling and its help.
            pub const CHOICES: &[Choice] = &[
                $(Choice { name: $spelling, help: concat!($($help),*).trim_ascii() },)+
            ];
        }

        display_as_json!($name);
    };
}

/// Displays unit variants as they are spelled in JSON.
macro_rules! display_as_json {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_json;

choices! {
    /// What a worker may do, from narrowest to widest.
    Access {
        /// Codex's read-only sandbox; elsewhere no shell and no writing tool
        ReadOnly = "read-only",
        /// Codex's workspace sandbox
        Workspace = "workspace",
        /// No approval prompts; the kernel keeps its writes to its checkout, temp directories and
        /// caches
        Confined = "confined",
        /// No approval prompts, and your own privileges
        Full = "full",
    }
}

impl Access {
    /// Returns whether the harness holds nothing back at this level: it has all its tools, and no
    /// sandbox of its own.
    pub fn has_every_tool(self) -> bool {
        self >= Self::Confined
    }

    /// Returns the access with which such a worker's set-up and checks run.
    pub fn of_commands(self) -> Self {
        if self == Self::Confined { self } else { Self::Full }
    }
}

choices! {
    /// Where a worker runs.
    Backend {
        /// The multiplexer that you are in, else `process`
        Auto = "auto",
        /// The harness's own TUI in a tmux pane
        Tmux = "tmux",
        /// The harness's own TUI in a Zellij pane
        Zellij = "zellij",
        /// Silent, with no TUI
        Process = "process",
    }
}

choices! {
    /// Where a worker's pane opens.
    Layout {
        /// Beside you while every pane stays usable, else a window
        Auto = "auto",
        /// Beside you
        Split = "split",
        /// A window named for the worker
        Window = "window",
    }
}

choices! {
    /// What a task does when it meets a usage limit.
    OnLimit {
        /// The task is `failed`
        Fail = "fail",
        /// It stays open as `limited`, and goes on at the reset
        Wait = "wait",
    }
}

choices! {
    /// One of the guard's rules, by the name that switches it off.
    Rule {
        OutsideProjectDestruction = "outside-project-destruction",
        UnprovableDestruction = "unprovable-destruction",
        UnprovableExecution = "unprovable-execution",
        SecretAccess = "secret-access",
        HistoryRewrite = "history-rewrite",
        MachineControl = "machine-control",
        PolicySurfaceWrite = "policy-surface-write",
        ContractPath = "contract-path",
        ContractCommand = "contract-command",
        Stall = "stall",
        OthersWork = "others-work",
        OutsideWorktree = "outside-worktree",
        OthersProcess = "others-process",
        EditConflict = "edit-conflict",
        GuardRemoval = "guard-removal",
        Catastrophic = "catastrophic",
    }
}

impl Rule {
    /// Returns whether no setting can switch the rule off.
    pub fn always_holds(self) -> bool {
        matches!(self, Self::Catastrophic | Self::ContractCommand)
    }
}

choices! {
    /// What the guard does with a call that breaks no rule, but that it cannot vouch for.
    Posture {
        /// Lets it run
        Normal = "normal",
        /// Asks the person
        Strict = "strict",
    }
}
