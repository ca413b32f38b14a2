//! Whole plans, drafts and tickets, on the stand-in. Each starts many workers, so they are not
//! among the quick tests.

mod backlog;
mod course;
mod defaults;
mod drafts;
mod edits;
mod files;
mod formats;
mod kills;
mod listening;
mod merges;
mod morning;
mod names;
mod steps;
mod tickets;
mod tutorial;
