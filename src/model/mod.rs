//! The data and the rules of workers and tasks. Nothing here does I/O.
//!
//! A worker has a [`spec`], which is fixed at its spawn, and a [`state`], which each [`event`] in
//! its journal moves on. [`decide`] says which events may be recorded, and [`lifecycle`] takes a
//! task from the queue to its [`outcome`]. A [`contract`] says what the work must satisfy, and
//! [`brief`] puts that into words. [`report`] is the JSON that callers get. The other modules hold
//! the values that these are made of.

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
/// The format of a mirror's spec. It differs so that a build with no hosts refuses it, and does not
/// take the host's processes for this machine's.
pub const MIRROR_FORMAT: u32 = 2;
/// The format of a run's spec and journal.
pub const RUN_FORMAT: u32 = 3;
/// The folder in which a repository keeps its roles and defaults.
pub const PROJECT_DIR: &str = ".multi-harness";
