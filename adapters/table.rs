//! The table of harnesses: the four that have an adapter of their own, the agents that are built
//! in, and those that the user's settings add.

use std::sync::{Mutex, PoisonError};

use super::acp::{self, Agent};
use super::{Adapter, claude, codex, opencode, pi};

/// The harnesses that have an adapter of their own.
pub const NATIVE: [&dyn Adapter; 4] =
    [&pi::Pi, &codex::Codex, &claude::Claude, &opencode::OpenCode];
static BUILT_IN: [&dyn Adapter; 2] = [&acp::GEMINI, &acp::QWEN];

/// The agents that the settings add. The list is global, since names are parsed where no settings
/// are at hand: in flags, tool calls and roles. It holds no commands, which are read from the
/// settings at each spawn.
static ADDED: Mutex<Vec<&'static dyn Adapter>> = Mutex::new(Vec::new());

/// Lists every adapter.
pub fn rows() -> Vec<&'static dyn Adapter> {
    [&NATIVE[..], &BUILT_IN, &ADDED.lock().unwrap_or_else(PoisonError::into_inner)].concat()
}

/// Finds an adapter by its name, in any case.
pub fn find(name: &str) -> Option<&'static dyn Adapter> {
    rows().into_iter().find(|row| row.capabilities().name.eq_ignore_ascii_case(name))
}

/// Finds an adapter by its name, or else registers that name as an agent.
pub fn find_or_add(name: &str) -> &'static dyn Adapter {
    find(name).unwrap_or_else(|| {
        let agent = Box::leak(Box::new(Agent::named(name.to_owned().leak())));
        ADDED.lock().unwrap_or_else(PoisonError::into_inner).push(agent);
        agent
    })
}
