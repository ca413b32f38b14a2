//! Says what "done" means, tells the worker, and checks its claim.

pub mod brief;
mod checks;
mod paths;
mod terms;
pub mod verify;

pub use paths::Paths;
pub use terms::Terms;
