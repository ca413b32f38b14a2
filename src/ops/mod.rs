//! What can be done to workers. The commands and the tool are two thin faces of this.

pub mod amend;
pub mod caller;
mod ceilings;
pub mod control;
pub mod dispatch;
pub mod remove;
pub mod resolve;
mod vendor;
pub mod wait;
