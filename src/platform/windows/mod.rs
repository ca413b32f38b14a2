//! Windows 10 (1809) and later.

pub mod children;
pub mod clock;
mod detached;
pub mod fs;
mod handle;
mod job;
pub mod process;
pub mod sandbox;
mod security;
pub mod signals;
pub mod socket;
pub mod terminal;

/// What a user can do when no more files can be watched.
pub const MORE_WATCHERS: &str = "keep the state directory on a local drive";

/// Does nothing, since there is no limit to raise.
pub fn make_room_for_watchers() {}

/// Returns `None`, since Windows has no limit on watchers.
pub fn watcher_limit() -> Option<u32> {
    None
}

/// Does nothing, since closing a watcher costs nothing here.
pub fn leave_watchers_to_a_child() {}
