//! A run as data, and the rules that move it on. Nothing here does I/O.

mod attempts;
mod decide;
pub mod event;
pub mod orders;
mod progress;
pub mod state;
#[cfg(test)]
mod tests;

pub use attempts::Stage;
pub use decide::{Action, decide};
