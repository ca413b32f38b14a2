//! The effects that a call would have, which the rules then judge.

use crate::model::options::Rule;

/// One thing that a call would do. A path may be partly unknown.
#[derive(Debug)]
pub enum CallEffect {
    Destroy {
        path: String,
        recursive: bool,
    },
    /// Destroys the file, if there is one.
    Overwrite(String),
    Write(String),
    /// A write by a file tool, which the contract covers too.
    Edit(String),
    /// Writes files that it does not name, at or under this path.
    WriteIn(String),
    /// May add an entry to the stash that all worktrees share.
    Stash,
    /// Puts a file's content into the transcript.
    Reveal(String),
    /// Throws away the uncommitted work in the checkout that holds this directory.
    Discard(String),
    /// Throws away what all checkouts of the repository at this directory share, such as a stash.
    DiscardShared(String),
    /// Sends a signal to this process.
    Signal(u32),
    /// Starts a program, with these words.
    Run(Vec<String>),
    Break(Rule, &'static str),
    /// Breaks no rule, but the strict posture asks a person about it.
    Doubt(&'static str),
}
