//! A run as data, and the rules that move it on. Nothing here does I/O.
//!
//! [`state`] is the sum of the journal's [`event`]s, which [`replay`] adds up. A fact in it names
//! what it is about: the checks passed on this tree, the review was of this range. So a fact about
//! something else just does not count. [`decide`] looks for the first fact that is missing.
//!
//! [`orders`] and [`commands`] hold what the run was told to do, and [`person`] what it has been
//! told since. [`facts`] and [`progress`] hold what it knows of git and of its steps. [`attempts`]
//! gets one goal done, [`queue`] is the run's place in a batch, and [`pull`] its pull request.

pub mod attempts;
pub mod commands;
mod decide;
pub mod event;
pub mod facts;
pub mod orders;
pub mod person;
pub mod progress;
pub mod pull;
pub mod queue;
mod replay;
pub mod state;
#[cfg(test)]
mod tests;

pub use decide::{Observation, RunnerAction, decide};
