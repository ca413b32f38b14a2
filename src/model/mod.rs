//! The pure core. [`lifecycle`] has a task's rules, and [`decide`] what a worker's journal may
//! record. Nothing here does I/O.

pub mod brief;
pub mod checkout;
pub mod concern;
pub mod contract;
pub mod decide;
pub mod event;
pub mod host;
pub mod ids;
pub mod launch_mark;
pub mod lifecycle;
pub mod mirror;
pub mod object_id;
pub mod options;
pub mod outcome;
pub mod price;
pub mod process;
#[cfg(test)]
mod properties;
pub mod report;
pub mod schema;
pub mod sign_off;
pub mod spec;
pub mod state;
pub mod task_options;
pub mod turn;
pub mod work;

pub use concern::{Concern, ConcernKind};

/// The format of a worker's spec and journal.
pub const FORMAT: u32 = 1;
/// Of a mirror's spec alone. A build that knows no hosts would take the host's processes for this
/// machine's.
pub const MIRROR_FORMAT: u32 = 2;
/// The format of a run's spec and journal.
pub const RUN_FORMAT: u32 = 3;
/// The folder in which a repository keeps its roles and defaults.
pub const PROJECT_DIR: &str = ".multi-harness";
