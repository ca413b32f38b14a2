//! What the system tells a process of its own accord.

pub use super::os::signals::{Resizes, Terminations};

/// Why a process is told to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Termination {
    TerminalClosed,
    Terminated,
    CtrlC,
}
