//! Windows has no sandbox.

use std::io;
use std::process::Command;

use crate::platform::sandbox::{Enforcement, Grants};

/// Returns why this system cannot confine.
pub fn enforcement() -> Result<Enforcement, String> {
    Err("Windows has no sandbox".into())
}

/// Fails, since this system cannot confine.
pub fn become_confined(
    Grants { writable: _, sockets: _, hidden: _ }: &Grants,
    _command: &mut Command,
) -> io::Error {
    io::ErrorKind::Unsupported.into()
}
