//! The pure core: what is recorded about a worker, and how each input changes it. Nothing here does I/O.

pub mod brief;
pub mod contract;
pub mod decide;
pub mod event;
pub mod ids;
pub mod options;
pub mod outcome;
#[cfg(test)]
mod properties;
pub mod report;
pub mod run_mark;
pub mod spec;
pub mod state;

/// The version of everything under the state directory.
pub const FORMAT: u32 = 1;
/// The folder in which a repository keeps its roles and defaults.
pub const PROJECT_DIR: &str = ".multi-harness";
