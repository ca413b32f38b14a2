//! All that depends on the operating system, and all unsafe code. No other layer names one.
//!
//! `unix` and `windows` hold the same modules with the same items. A module here with such a name
//! adds what is common.
#![allow(unsafe_code)]

pub mod clock;
pub mod env;
pub mod fs;
pub mod launcher;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;
pub mod paths;
pub mod process;
pub mod process_list;
pub mod sandbox;
pub mod signals;
pub mod socket;
pub mod sweep;
pub mod terminal;
pub mod testing;
pub mod wire;

pub use os::{
    MORE_WATCHERS, children, leave_watchers_to_a_child, make_room_for_watchers, watcher_limit,
};

/// Whether this build is for Windows. Its shells and its programs differ too, which the adapters
/// must know.
pub const IS_WINDOWS: bool = cfg!(windows);
/// Whether this build is for macOS.
pub const IS_MACOS: bool = cfg!(target_os = "macos");
