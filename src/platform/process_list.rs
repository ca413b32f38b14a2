//! A snapshot of the running processes. An environment holds secrets, so it is read only on
//! request, for one process.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::env::{self, Env};
use super::paths;
use super::process::true_parent;

/// One running process, as it was when the snapshot was taken.
pub struct Process {
    pub pid: u32,
    pub parent: Option<u32>,
    /// The program's name, without `.exe`.
    pub name: String,
    pub argv: Vec<String>,
    pub cpu_ms: u64,
    launch_mark: OnceCell<Option<String>>,
    started: u64,
}

impl Process {
    /// Returns a value that tells it from a later process with the same pid.
    pub fn identity(&self) -> (u32, u64) {
        (self.pid, self.started)
    }

    /// Returns when it started.
    pub fn started(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.started)
    }

    /// Returns whether the pid still belongs to this process.
    pub fn is_current(&self) -> bool {
        self.look_again(ProcessRefreshKind::nothing(), |_| ()).is_some()
    }

    /// Returns the launch mark that it has inherited, if any. The first call reads its environment.
    pub fn launch_mark(&self) -> Option<&str> {
        let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        let find = |process: &sysinfo::Process| {
            variables(process)
                .find(|(name, _)| *name == env::LAUNCH_MARK)
                .map(|(_, mark)| mark.to_owned())
        };
        self.launch_mark.get_or_init(|| self.look_again(details, find).flatten()).as_deref()
    }

    /// Returns whether its command line has this argument.
    pub fn has_arg(&self, arg: &str) -> bool {
        self.argv.iter().any(|own| own == arg)
    }

    /// Returns its working directory and the environment that it started with, or `None` if the pid
    /// is no longer its own.
    pub fn surroundings(&self) -> Option<(Option<PathBuf>, Env)> {
        let details = ProcessRefreshKind::nothing()
            .with_environ(UpdateKind::Always)
            .with_cwd(UpdateKind::Always);
        self.look_again(details, |process| {
            let env = variables(process)
                .map(|(name, value)| (name.into(), value.into()))
                .collect::<Vec<_>>()
                .into();
            (process.cwd().map(PathBuf::from), env)
        })
    }

    fn look_again<T>(
        &self,
        details: ProcessRefreshKind,
        take: impl FnOnce(&sysinfo::Process) -> T,
    ) -> Option<T> {
        let pid = Pid::from_u32(self.pid);
        let system = read(ProcessesToUpdate::Some(&[pid]), details);
        system.process(pid).filter(|process| process.start_time() == self.started).map(take)
    }
}

fn variables(process: &sysinfo::Process) -> impl Iterator<Item = (&str, &str)> {
    process.environ().iter().filter_map(|entry| entry.to_str()?.split_once('='))
}

fn read(which: ProcessesToUpdate, details: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, false, details.without_tasks());
    system
}

fn snapshot(which: ProcessesToUpdate) -> Vec<Process> {
    let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    let system = read(which, details.with_cpu());
    let living =
        system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    living
        .filter(|process| !is_console_host(process))
        .map(|process| Process {
            pid: process.pid().as_u32(),
            parent: true_parent(process.pid().as_u32(), process.parent().map(Pid::as_u32)),
            name: paths::program_name(&process.name().to_string_lossy()).into(),
            argv: process.cmd().iter().map(|arg| arg.to_string_lossy().into_owned()).collect(),
            cpu_ms: process.accumulated_cpu_time(),
            launch_mark: OnceCell::new(),
            started: process.start_time(),
        })
        .collect()
}

/// Returns whether this is a console's host, which Windows lists as a child of the program whose
/// console it is. It ends by itself, after the last one there.
fn is_console_host(process: &sysinfo::Process) -> bool {
    cfg!(windows) && process.name().eq_ignore_ascii_case("conhost.exe")
}

/// Lists all running processes, in the order of their pids.
pub fn all() -> Vec<Process> {
    let mut all = snapshot(ProcessesToUpdate::All);
    all.sort_by_key(|process| process.pid);
    all
}

/// Lists our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    upwards_from(crate::platform::process::parent_pid())
}

/// Lists the process `pid`, its parent, and so on.
pub fn upwards_from(pid: u32) -> impl Iterator<Item = Process> {
    let one = |pid: u32| snapshot(ProcessesToUpdate::Some(&[Pid::from_u32(pid)])).pop();
    std::iter::successors(one(pid), move |process| one(process.parent?))
}

/// Lists `process`, its parent, and so on, within one result of [`all`].
pub fn lineage<'a>(process: &'a Process, all: &'a [Process]) -> impl Iterator<Item = &'a Process> {
    let parent = |child: &&'a Process| {
        all.get(all.binary_search_by_key(&child.parent?, |other| other.pid).ok()?)
    };
    // A snapshot is not atomic, so reused pids could form a loop.
    std::iter::successors(Some(process), parent).take(all.len())
}
