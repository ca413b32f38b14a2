//! The state directory: its layout, the journals of workers and runs, and watching them.
//!
//! [`Home`] knows the paths. A [`journal`] is a file of [`lines`] that a hash [`chain`] ties
//! together. A [`Worker`] is one worker's folder, and each change to it is a [`transaction`].
//! [`liveness`] tells whether a journal's process is alive, and [`live_states`] keeps many states
//! current as their files change.
//!
//! ```text
//! sessions/SESSION/NAME/  worker.json  journal.jsonl  alive  supervisor.log
//!                         outbox/  baseline/  tasks/N/
//! plans/SESSION.NAME/     run.json  journal.jsonl  alive-N  plan.md  baseline/
//! assets/BUILD/           one build's binary, plugins and shims; `current` links to the newest
//! hosts/ID/  guests/      the connection to one host; what this machine keeps as a host
//! worktrees/  run/  decisions/  attested/  trusted/  requests/  merging/  checking/  leases/
//! ```

pub mod chain;
pub mod check_log;
pub mod decisions;
pub mod edits;
pub mod files;
mod home;
pub mod host;
pub mod journal;
pub mod lease;
pub mod lines;
pub mod live_states;
pub mod liveness;
pub mod mirror;
pub mod notify;
mod transaction;
mod unknown_fields;
pub mod watcher;
pub mod work_log;
mod worker;

pub use home::Home;
pub use transaction::Transaction;
pub use worker::{DIFF, Worker};
