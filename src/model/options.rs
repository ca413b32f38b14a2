//! The choices that a caller makes for a worker.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// Ordered from narrowest to widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    /// Codex's read-only sandbox; elsewhere no shell and no writing tool
    ReadOnly,
    /// Codex's workspace sandbox
    Workspace,
    /// No approval prompts, and your own privileges
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    /// The multiplexer that you are in, else `process`
    Auto,
    /// The harness's own TUI in a tmux pane
    Tmux,
    /// The harness's own TUI in a Zellij pane
    Zellij,
    /// Silent, with no TUI
    Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    /// Beside you while every pane stays usable, else a window
    Auto,
    /// Beside you
    Split,
    /// A window named for the worker
    Window,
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

display_as_json!(Access, Backend, Layout);

/// One of the guard's rules, by the name that switches it off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    OutsideProjectDestruction,
    UnprovableDestruction,
    UnprovableExecution,
    SecretAccess,
    HistoryRewrite,
    MachineControl,
    PolicySurfaceWrite,
    ContractPath,
}

display_as_json!(Rule);
