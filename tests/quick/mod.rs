//! The tests that need no CLI. Their harness is a stand-in that starts in milliseconds.

mod bad_input;
mod commands;
mod contracts;
mod crashes;
mod notices;
mod policy;
mod races;
mod requests;
mod settings;
mod storage;
mod worktrees;
