//! Tickets: folders of Markdown in the repository, which move from `backlog` to `done`.
//!
//! A running ticket is a plan run with a [`frame`] around it, so all that resumes or bounds a plan
//! holds for it too.

pub mod board;
pub mod bootstrap;
mod discuss;
pub mod frame;
pub mod issues;
pub mod map;
pub mod readers;
pub mod requests;
pub mod ticket;
mod verify;
