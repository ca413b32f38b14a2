//! Checks a worker's claim that it is done.

pub mod checks;
pub mod concerns;
mod containment;
mod paths;
pub mod set_up;
pub mod verify;

pub use containment::Containment;
pub use paths::Paths;
