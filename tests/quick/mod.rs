//! The tests that need no CLI. Their harness is a stand-in that starts in milliseconds.

mod acp;
mod bad_input;
mod commands;
mod contracts;
mod crashes;
mod drafts;
mod landing;
pub mod notices;
mod plan_edits;
mod plan_files;
mod plan_merges;
mod plans;
mod policy;
mod races;
mod record;
mod requests;
mod second_opinions;
mod set_up;
mod settings;
mod storage;
pub mod tickets;
mod worktrees;
