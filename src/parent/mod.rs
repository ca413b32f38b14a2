//! The `multi_harness` tool, and pushing results into a parent's conversation.
//!
//! [`link`] and [`mcp`] are the two transports. Each hands its calls to a [`tool_server`]. That
//! runs each [`call`] on a thread, where [`tool`] turns it into a request, and keeps a [`notifier`]
//! for each conversation. [`schema`] is the tool as a model sees it, and [`notice`] puts results
//! into words. [`lead`] starts a harness as a parent.

mod call;
mod claims;
pub mod lead;
pub mod link;
pub mod mcp;
mod mcp_dialog;
mod mcp_transport;
pub mod notice;
mod notifier;
mod plans;
mod schema;
mod tool;
mod tool_server;
