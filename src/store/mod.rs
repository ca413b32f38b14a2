//! The state directory: its layout, each worker's journal, and watching them.
//!
//! ```text
//! sessions/SESSION/NAME/   worker.json  journal.jsonl  alive  supervisor.log  outbox/  baseline/  tasks/N/
//! assets/BUILD/            the binary, plugins and shims of one build; `current` links to the newest
//! worktrees/  run/  decisions.jsonl  trusted/  requests/  merging/
//! ```

pub mod decisions;
pub mod edits;
pub mod files;
mod home;
pub mod journal;
pub mod lines;
pub mod live_states;
mod transaction;
mod unknown_fields;
pub mod watcher;
pub mod work_log;
mod worker;

pub use home::Home;
pub use transaction::Transaction;
pub use worker::Worker;
