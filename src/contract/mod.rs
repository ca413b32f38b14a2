//! Checks a worker's claim that it is done.

pub mod checks;
pub mod concerns;
mod paths;
pub mod set_up;
pub mod verify;

pub use paths::Paths;
