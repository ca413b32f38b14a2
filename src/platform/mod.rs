//! All that depends on the operating system, and all unsafe code. No other layer names one.
#![allow(unsafe_code)]

pub mod children;
pub mod clock;
pub mod env;
pub mod fs;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
pub mod process;
pub mod process_list;
pub mod signals;
pub mod socket;
pub mod sweep;
pub mod terminal;
pub mod testing;
pub mod wire;

pub use os::{leave_watchers_to_a_child, watcher_limit};
