//! Tells which processes are provably a worker's, and ends those and no other. Each function blocks until they are gone.

use crate::adapters::Harness;
use crate::backend;
use crate::model::run_mark::RunMark;
use crate::platform::process_list::{self, Process};
use crate::platform::sweep::sweep;

/// For anyone: ends the processes that carry `mark`, and their descendants.
pub fn end_marked(mark: RunMark) {
    Owner { mark: Some(mark), owns_our_descendants: false }.end_all_but(&[]);
}

/// For a supervisor: ends its run's processes, except the programs in `spared` and their descendants.
pub fn end_run(mark: RunMark, spared: &[u32]) {
    Owner { mark: Some(mark), owns_our_descendants: true }.end_all_but(spared);
}

/// For a verifier: ends what a check has left running.
pub fn end_our_descendants() {
    Owner { mark: None, owns_our_descendants: true }.end_all_but(&[]);
}

/// What proves that a process is ours to end.
struct Owner {
    mark: Option<RunMark>,
    owns_our_descendants: bool,
}

impl Owner {
    fn end_all_but(&self, spared: &[u32]) {
        sweep(|process, all| {
            let is_spared = process_list::lineage(process, all).any(|ancestor| spared.contains(&ancestor.pid));
            !is_spared && self.owns(process, all)
        });
    }

    fn owns(&self, process: &Process, all: &[Process]) -> bool {
        let mut is_proven = false;
        for ancestor in process_list::lineage(process, all) {
            if ancestor.pid == std::process::id() {
                return is_proven || self.owns_our_descendants;
            }
            // Under something shared the mark may be merely inherited, and proves nothing.
            if is_shared(ancestor) {
                return is_proven && !self.has_marked(ancestor);
            }
            is_proven |= self.has_marked(ancestor);
        }
        is_proven
    }

    fn has_marked(&self, process: &Process) -> bool {
        let found = process.run.as_ref().and_then(|mark| mark.parse().ok());
        self.mark.zip(found).is_some_and(|(own, found)| own.covers(found))
    }
}

/// Something that others rely on, even if this worker happened to start it.
fn is_shared(process: &Process) -> bool {
    let is_supervisor = process.name == "multi-harness" && process.argv.get(1).is_some_and(|verb| verb == "supervise");
    is_supervisor || backend::is_server(process) || Harness::all().any(|harness| harness.is_shared_daemon(process))
}
