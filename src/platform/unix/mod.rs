//! What Linux and macOS share.

pub mod children;
pub mod clock;
pub mod fs;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod kernel;
pub mod process;
#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(target_os = "macos", path = "seatbelt.rs")]
pub mod sandbox;
pub mod signals;
pub mod socket;
pub mod terminal;

pub use kernel::{MORE_WATCHERS, leave_watchers_to_a_child, make_room_for_watchers, watcher_limit};
