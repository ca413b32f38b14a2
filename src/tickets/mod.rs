//! Tickets: folders of Markdown in the repository, which move from `backlog` to `done`.
//!
//! The [`board`] finds each [`ticket`]. A ticket's run is a plan's run with a [`frame`] around it,
//! so all that resumes or bounds a plan holds for it too. The frame has workers [`discuss`] the
//! ticket first, and [`verify`] the work last. Tickets come from people, from a forge's [`issues`]
//! or from [`bootstrap`]. That and the [`map`] of the code are written by [`readers`].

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
