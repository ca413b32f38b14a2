//! Workers on other machines.
//!
//! ```text
//!  a command ── client ──▶ link ══ ssh ══▶ server ──▶ a request ──▶ the worker's journal
//!  `wait`, a parent ◀── mirror ◀── link ◀══ server ◀── fs event ─────────────┘
//! ```
//!
//! A worker on a host has a mirror here, which every verb that only reads takes for the worker. The
//! [`link`] keeps it current, over the one connection that it [`dial`]s. A verb that changes the
//! worker decides here who may do what, and then has the [`client`] pass a request on, with an id,
//! to the [`server`] over there.
//!
//! [`remote_worker`] makes such a worker, and [`guest`] holds the requests that only a host is
//! asked. A worktree exists on both machines, and [`pair`] keeps the two alike, with the requests
//! in [`replicas`].

pub mod client;
pub mod dial;
pub mod guest;
pub mod link;
mod messages;
mod mirrors;
pub mod pair;
mod parcel;
pub mod remote_worker;
pub mod replicas;
pub mod server;

pub use messages::HostRequest;
pub use parcel::{Download, Upload};
