//! Ends a set of processes, and whatever they start while they are being ended.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::process::{Force, ProcessHandle};
use super::process_list::{self, Process};

const GRACE: Duration = Duration::from_secs(3);
/// A process that outlives being killed this long is stuck in the kernel.
const GIVE_UP: Duration = Duration::from_secs(6);

/// Ends every process that `should_end`, given it and all processes, and blocks until none is left.
/// Each is asked first, and then killed.
pub fn sweep(mut should_end: impl FnMut(&Process, &[Process]) -> bool) {
    let started = Instant::now();
    let mut asked = HashSet::new();
    while started.elapsed() < GIVE_UP {
        let all = process_list::all();
        let others = all.iter().filter(|process| process.pid != std::process::id());
        let doomed: Vec<_> = others.filter(|process| should_end(process, &all)).collect();
        if doomed.is_empty() {
            return;
        }
        let found: Vec<_> = doomed.into_iter().filter_map(handle_to).collect();
        let is_patient = started.elapsed() < GRACE;
        for (pid, handle) in &found {
            if !is_patient {
                handle.end(Force::Kill);
            } else if asked.insert(*pid) {
                handle.end(Force::Ask);
            }
        }
        let limit = if is_patient { GRACE } else { GIVE_UP };
        for (_, handle) in &found {
            handle.exits_within(limit.saturating_sub(started.elapsed()));
        }
    }
    tracing::warn!("some processes outlived being killed");
}

/// Ends a child of ours that has not been waited for, and its descendants.
pub fn end_tree(root: u32) {
    // Remembered, since a descendant is no longer one when its parent has been ended.
    let mut members = HashSet::new();
    sweep(|process, all| {
        let is_member = |up: &Process| up.pid == root || members.contains(&up.identity());
        let should_end = process_list::lineage(process, all).any(is_member);
        if should_end {
            members.insert(process.identity());
        }
        should_end
    });
}

/// Opens a handle to a process. The identity is checked after the handle is taken, so the handle is
/// to the process that we saw.
fn handle_to(process: &Process) -> Option<(u32, ProcessHandle)> {
    let handle = ProcessHandle::open(process.pid).ok()?;
    process.is_current().then_some((process.pid, handle))
}
