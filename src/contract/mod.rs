//! Checks a worker's claim that it is done.

mod checks;
mod paths;
pub mod verify;

pub use paths::Paths;
