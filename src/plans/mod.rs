//! Plans: a Markdown file goes in, and a verified, reviewed branch comes out.
//!
//! `plan run` makes a [`store::Run`], appends a launch to its journal, and starts a detached
//! [`runner`]. The runner repeats one thing: it reads the refs, asks [`run::decide`] what is next,
//! does it, and appends what came of it. Each action can be done twice without harm, so a runner
//! may be killed anywhere, and the next one goes on from the journal.
//!
//! For one step, that is: check out the branch's tip on a detached HEAD, spawn a worker, wait for
//! its verified result, save the checkout as a commit, commit that tree with the step's tick, and
//! move the branch. After the last step come the checks in the clean checkout, the review, and the
//! landing. Everyone else goes through [`verbs`].
//!
//! [`source`] reads a plan's files, and [`document`] its text. A [`frame`] puts work around a plan,
//! such as drafting it first. [`report`] and [`story`] show a run to programs and to people.

pub mod batch;
pub mod document;
pub mod draft;
pub mod frame;
mod news;
pub mod pull;
pub mod report;
pub mod run;
pub mod runner;
pub mod source;
pub mod store;
mod story;
mod upgrade;
pub mod verbs;
