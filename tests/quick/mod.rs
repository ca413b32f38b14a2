//! The tests that need no CLI. Their harness is a stand-in that starts in milliseconds.

mod bad_input;
mod commands;
mod contracts;
mod crashes;
mod landing;
mod notices;
mod policy;
mod races;
mod requests;
mod second_opinions;
mod set_up;
mod settings;
mod storage;
mod worktrees;
