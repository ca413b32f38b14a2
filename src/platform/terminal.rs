//! A terminal's size, its mode and its bytes.

pub use super::os::terminal::{RawMode, Tty, size_of_own, size_of_stdin};

/// A terminal's size, in character cells.
#[derive(Clone, Copy)]
pub struct Size {
    pub rows: u16,
    pub columns: u16,
}
