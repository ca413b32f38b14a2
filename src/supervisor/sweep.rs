//! Ends every process that is provably a worker's, and no other.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::os::fd::AsFd;
use std::process::Command;
use std::str::FromStr;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use uuid::Uuid;

use crate::adapters::Harness;
use crate::backend;
use crate::platform::processes::{self, Process};
use crate::platform::{self, ProcessHandle};

const GRACE: Duration = Duration::from_secs(3);
/// A process that outlives SIGKILL this long is stuck in the kernel.
const GIVE_UP: Duration = Duration::from_secs(6);

/// Inherited by all of a run's processes. It also stands for the worker's earlier runs, never for later ones.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub worker: Uuid,
    pub run: u32,
}

impl Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.worker, self.run)
    }
}

impl FromStr for Mark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(worker, run): (&str, &str)| Some(Self { worker: worker.parse().ok()?, run: run.parse().ok()? });
        text.split_once(':').and_then(parse).ok_or("not a run's mark")
    }
}

impl Mark {
    /// For whoever finds a supervisor dead, and has no time to wait. If this fails, `stop` and `send` sweep again.
    pub fn sweep_in_background(self) {
        let sweep = |exe| platform::spawn_detached(Command::new(exe).args(["sweep", &self.to_string()]));
        drop(std::env::current_exe().and_then(sweep));
    }

    fn is_on(self, process: &Process) -> bool {
        let found = process.run.as_ref().and_then(|mark| mark.parse::<Self>().ok());
        found.is_some_and(|found| found.worker == self.worker && found.run <= self.run)
    }
}

/// Blocks until the processes that carry `mark`, their descendants and, if asked, our own are gone.
pub fn sweep(mark: Option<Mark>, own_descendants: bool) {
    let started = Instant::now();
    let mut warned = HashSet::new();
    while started.elapsed() < GIVE_UP {
        let found = find(mark, own_descendants);
        if found.is_empty() {
            return;
        }
        let patient = started.elapsed() < GRACE;
        for (pid, handle) in &found {
            if !patient {
                handle.signal(Signal::SIGKILL);
            } else if warned.insert(*pid) {
                handle.signal(Signal::SIGTERM);
                handle.signal(Signal::SIGCONT);
            }
        }
        for (_, handle) in &found {
            exits_within(handle, if patient { GRACE } else { GIVE_UP }.saturating_sub(started.elapsed()));
        }
    }
    tracing::warn!("some processes outlived SIGKILL");
}

pub fn exits_within(process: &ProcessHandle, limit: Duration) -> bool {
    let timeout = PollTimeout::try_from(limit + Duration::from_millis(1)).unwrap_or(PollTimeout::MAX);
    loop {
        match poll(&mut [PollFd::new(process.as_fd(), PollFlags::POLLIN)], timeout) {
            Err(nix::Error::EINTR) => {}
            ready => return ready == Ok(1),
        }
    }
}

fn find(mark: Option<Mark>, own_descendants: bool) -> Vec<(u32, ProcessHandle)> {
    let (all, own_pid) = (processes::all(), std::process::id());
    let marked = all.iter().filter(|process| mark.is_some_and(|mark| mark.is_on(process)));
    let marked: HashSet<u32> = marked.map(|process| process.pid).collect();
    let is_the_workers = |process: &Process| {
        let mut proven = false;
        for ancestor in processes::lineage(process, &all) {
            if ancestor.pid == own_pid {
                return proven || own_descendants;
            }
            // Under something shared the mark may be merely inherited, and proves nothing.
            if is_shared(ancestor) {
                return proven && !marked.contains(&ancestor.pid);
            }
            proven |= marked.contains(&ancestor.pid);
        }
        proven
    };
    let found = all.iter().filter(|process| process.pid != own_pid && is_the_workers(process));
    // The identity is checked after the handle is taken, so the handle is to the process that we saw.
    let handle = |process: &Process| ProcessHandle::open(process.pid).ok().filter(|_| process.surroundings().is_some());
    found.filter_map(|process| Some((process.pid, handle(process)?))).collect()
}

/// Something that others rely on, even if this worker happened to start it.
fn is_shared(process: &Process) -> bool {
    let is_supervisor = process.name == "multi-harness" && process.argv.get(1).is_some_and(|verb| verb == "supervise");
    is_supervisor || backend::is_server(process) || Harness::all().any(|harness| harness.is_shared_daemon(process))
}
