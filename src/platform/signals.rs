//! The signals that tell a process to end, or that its terminal has changed size.

pub use super::os::signals::{Resizes, Terminations};

/// Why a process is told to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Termination {
    TerminalClosed,
    Terminated,
    CtrlC,
}
