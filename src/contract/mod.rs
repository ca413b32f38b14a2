//! Checks a worker's claim that it is done.

mod check_lock;
pub mod checks;
pub mod concerns;
mod containment;
mod paths;
pub mod set_up;
pub mod verify;

pub use check_lock::CheckLock;
pub use containment::Containment;
pub use paths::Paths;
