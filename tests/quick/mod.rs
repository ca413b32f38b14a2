//! Workers whose harness is a stand-in, which starts in milliseconds.

mod acp;
mod bad_input;
mod commands;
mod concerns;
mod contracts;
mod crashes;
mod landing;
pub mod notices;
mod policy;
mod races;
mod record;
mod requests;
#[cfg(target_os = "linux")]
mod sandbox;
mod second_opinions;
mod set_up;
mod settings;
mod worktrees;
