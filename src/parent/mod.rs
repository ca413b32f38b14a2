//! The `multi_harness` tool, and pushing results into a parent's conversation.
//!
//! [`link`] and [`mcp`] are the two transports. Each hands calls to a [`tool_server`], which runs the [`tool`] and keeps a
//! [`notifier`] for each conversation.

mod notifier;

pub mod install;
pub mod lead;
pub mod link;
pub mod mcp;
pub mod notice;
mod schema;
mod tool;
mod tool_server;
