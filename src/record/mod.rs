//! The record: what happened, whether that account can be trusted, and a brief for whoever takes
//! over.
//!
//! [`sources`] lists journals. [`account`] reads them into one value, which [`page`] and
//! [`handoff`] put into words. [`attest`] reads their bytes, and so works on a journal that nothing
//! else can open. [`focus`] says which work a screen leads with.

pub mod account;
pub mod attest;
mod audit;
pub mod focus;
pub mod handoff;
pub mod needs;
pub mod page;
pub mod runs;
pub mod sources;
pub mod tally;
pub mod tasks;
pub mod workers;

use std::num::NonZero;

/// Maps in order, on every core. A night's record is thousands of small files.
fn in_parallel<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    std::thread::scope(|scope| {
        let map = &map;
        let start = |part| scope.spawn(move || <[T]>::iter(part).map(map).collect::<Vec<_>>());
        let threads: Vec<_> =
            items.chunks(items.len().div_ceil(cores).max(16)).map(start).collect();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined
            .flat_map(|part| part.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
