//! Verifies a worker's work against its contract.
//!
//! [`verify`] compares the changed files with the contract's [`paths`], and runs its [`checks`].
//! Those run one at a time under the [`check_lock`], and within their [`containment`], as a
//! worktree's [`set_up`] does too. [`concerns`] finds what a person should see in a diff even if
//! the checks pass.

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
