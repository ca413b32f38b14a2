//! Tells which processes are provably a worker's, and ends those and no other. Each function blocks
//! until they are gone.

use std::time::{Duration, SystemTime};

use crate::adapters::Harness;
use crate::backend;
use crate::model::launch_mark::LaunchMark;
use crate::platform::process_list::{self, Process};
use crate::platform::sweep::sweep;

/// How far a process's start time may be off: it is rounded, and the clock may have been corrected
/// since.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// Ends the processes that carry `mark`, and their descendants. Any process can call this.
pub fn end_marked(mark: LaunchMark, worker_made: SystemTime) {
    Ownership { mark: Some((mark, worker_made)), owns_our_descendants: false }.end_all_but(&[]);
}

/// Ends the processes of the calling supervisor's launch, except the programs in `spared` and their
/// descendants.
pub fn end_launch(mark: LaunchMark, spared: &[u32]) {
    Ownership::of_our_launch(mark).end_all_but(spared);
}

/// Does as [`end_launch`], but ends the descendants of `spared` too.
pub fn end_launch_sparing_only(mark: LaunchMark, spared: &Processes) {
    let owner = Ownership::of_our_launch(mark);
    sweep(|process, all| !spared.0.contains(&process.identity()) && owner.owns(process, all));
}

/// The processes that were running at one moment, by their identities.
#[derive(Clone, Default)]
pub struct Processes(Vec<(u32, u64)>);

impl Processes {
    /// Lists the descendants that we have now.
    pub fn of_our_descendants() -> Self {
        let all = process_list::all();
        let is_ours = |process: &&Process| {
            process_list::lineage(process, &all).any(|up| up.pid == std::process::id())
        };
        Self(all.iter().filter(is_ours).map(Process::identity).collect())
    }
}

/// Ends all our descendants, which for a verifier is what a check has left running.
pub fn end_our_descendants() {
    Ownership { mark: None, owns_our_descendants: true }.end_all_but(&[]);
}

/// What proves that a process is ours to end.
struct Ownership {
    /// The launch's mark, with the time before which no process can have been given it.
    mark: Option<(LaunchMark, SystemTime)>,
    owns_our_descendants: bool,
}

impl Ownership {
    fn of_our_launch(mark: LaunchMark) -> Self {
        let ourselves = process_list::upwards_from(std::process::id()).next();
        let run_began = ourselves.map_or(SystemTime::UNIX_EPOCH, |supervisor| supervisor.started());
        Self { mark: Some((mark, run_began)), owns_our_descendants: true }
    }

    fn end_all_but(&self, spared: &[u32]) {
        sweep(|process, all| {
            let is_spared =
                process_list::lineage(process, all).any(|ancestor| spared.contains(&ancestor.pid));
            !is_spared && self.owns(process, all)
        });
    }

    fn owns(&self, process: &Process, all: &[Process]) -> bool {
        let is_us = |process: &Process| process.pid == std::process::id();
        let is_boundary = |process: &&Process| is_us(process) || is_shared(process);
        let lineage = || process_list::lineage(process, all);
        let is_marked =
            || lineage().take_while(|up| !is_boundary(up)).any(|up| self.has_marked(up));
        match lineage().find(is_boundary) {
            Some(boundary) if is_us(boundary) => self.owns_our_descendants || is_marked(),
            // Under something shared the mark may be merely inherited, and proves nothing.
            Some(shared) => is_marked() && !self.has_marked(shared),
            None => is_marked(),
        }
    }

    /// Returns whether a process carries our mark. The environment of a process that is older than
    /// the mark is not read.
    fn has_marked(&self, process: &Process) -> bool {
        let Some((own, _)) =
            self.mark.filter(|(_, since)| process.started() + CLOCK_SLACK >= *since)
        else {
            return false;
        };
        process
            .launch_mark()
            .and_then(|mark| mark.parse().ok())
            .is_some_and(|found| own.covers(found))
    }
}

/// Returns whether others rely on this process, even if this worker happened to start it.
fn is_shared(process: &Process) -> bool {
    let is_detached =
        |verb: &String| ["supervise", "run-plan", "schedule", "notify"].contains(&verb.as_str());
    let is_ours = process.name == "multi-harness" && process.argv.get(1).is_some_and(is_detached);
    is_ours
        || backend::is_server(process)
        || Harness::all().any(|harness| harness.is_shared_daemon(process))
}
