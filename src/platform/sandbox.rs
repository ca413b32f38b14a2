//! Limits where a program may write, by the kernel's own means: Landlock on Linux, and Seatbelt on
//! macOS.

use std::path::PathBuf;

pub use super::os::sandbox::*;

/// All that a confined program may change or reach, beyond reading and the network. What does not
/// exist is left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    /// Files, and folders with all that is in them.
    pub writable: Vec<PathBuf>,
    /// Other programs' Unix sockets, and folders of them.
    pub sockets: Vec<PathBuf>,
    /// The files that it may not even read, with no link in their paths.
    pub hidden: Vec<PathBuf>,
}

/// What this system enforces beyond writes.
#[derive(Clone, Debug)]
pub struct Enforcement {
    /// The name of the mechanism, for people.
    pub name: String,
    /// Whether it is proven well enough to be used without being asked for.
    pub is_default: bool,
    pub limits_truncation: bool,
    pub limits_signals: bool,
    pub limits_sockets: bool,
}
