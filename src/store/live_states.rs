//! The state of some workers, kept current without polling.
//!
//! Three things say "look again": a change to a journal, the release of a supervisor's lock, and the moment by
//! which a supervisor should have started. Each is subscribed to before the journal is read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tokio::task::JoinSet;

use super::host::HostDir;
use super::watcher::{Change, Watcher};
use super::{Home, Worker, files, journal, work_log};
use crate::error::{Kind, Result};
use crate::model::ids::Name;
use crate::model::mirror::Host;
use crate::model::state::{Process, State};

/// Which workers are watched.
pub enum Scope {
    Workers(Vec<Worker>),
    Session(Name),
    Everything,
}

/// The workers in a scope, each with its state as of the last look.
pub struct LiveStates {
    home: Home,
    scope: Scope,
    watcher: Watcher,
    entries: BTreeMap<PathBuf, Result<(Worker, State)>>,
    /// The supervisors whose death a thread is waiting for.
    awaited: BTreeSet<(uuid::Uuid, u32)>,
    /// For each mirror's host, what keeps the link to it running.
    keepers: BTreeMap<Host, JoinSet<()>>,
}

impl LiveStates {
    pub fn new(home: &Home, scope: Scope) -> Result<Self> {
        let watcher = Watcher::new()?;
        let mut live = Self {
            home: home.clone(),
            scope,
            watcher,
            entries: BTreeMap::new(),
            awaited: BTreeSet::new(),
            keepers: BTreeMap::new(),
        };
        if let Some(root) = live.root() {
            files::create_dir(&root)?;
        }
        live.relist()?;
        Ok(live)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Result<(Worker, State)>> {
        self.entries.values()
    }

    pub fn workers(&self) -> impl Iterator<Item = &(Worker, State)> {
        self.entries().flatten()
    }

    pub fn state_of(&self, worker: &Worker) -> Result<State> {
        match self.entries.get(&worker.dir) {
            Some(Ok((known, state))) if known.spec.uid == worker.spec.uid => Ok(state.clone()),
            _ => worker.state(),
        }
    }

    /// Widens a scope of workers.
    pub fn add(&mut self, worker: &Worker) -> Result<()> {
        if let Scope::Workers(workers) = &mut self.scope {
            workers.push(worker.clone());
        }
        self.watcher.watch(&worker.dir)?;
        self.look(&worker.dir)
    }

    /// Makes [`Self::changed`] return for what a task does, too.
    pub fn watch_work(&mut self, worker: &Worker, task: u32) -> Result<()> {
        self.watcher.watch(&worker.task_dir(task)).map(drop)
    }

    /// Waits until something may have changed, and returns the directories of the workers that it looked at again.
    /// Dropping the future loses nothing.
    pub async fn changed(&mut self) -> Result<BTreeSet<PathBuf>> {
        let starting = self.workers().filter_map(|(worker, state)| match state.process {
            Process::Starting { until } if state.mirror.is_none() => Some((until, worker.dir.join(journal::FILE))),
            _ => None,
        });
        let changes = match starting.min() {
            Some((until, path)) => {
                let left = until.duration_since(SystemTime::now()).unwrap_or_default();
                tokio::time::timeout(left, self.watcher.changes()).await.unwrap_or_else(|_| vec![Change::At(path)])
            }
            None => self.watcher.changes().await,
        };

        let sessions = self.home.sessions_dir();
        let mut stale = BTreeSet::new();
        let mut rearranged = false;
        for change in changes {
            match change {
                Change::At(path) if path.ends_with(journal::FILE) => stale.extend(path.parent().map(Path::to_owned)),
                Change::At(path) if path.ends_with(work_log::FILE) => {
                    stale.extend(path.ancestors().nth(3).map(Path::to_owned));
                }
                // A worker's or a session's directory came or went. Whatever has that name now needs a new watch.
                Change::At(path) if path.ancestors().take(3).any(|dir| dir == sessions) => {
                    self.entries.retain(|dir, _| !dir.starts_with(&path));
                    rearranged = true;
                }
                Change::At(_) => {}
                Change::Anywhere => {
                    self.entries.clear();
                    rearranged = true;
                }
            }
        }
        stale.retain(|dir| self.entries.contains_key(dir));
        for dir in &stale {
            self.look(dir)?;
        }
        if rearranged {
            stale.extend(self.relist()?);
        }
        Ok(stale)
    }

    fn root(&self) -> Option<PathBuf> {
        match &self.scope {
            Scope::Workers(_) => None,
            Scope::Session(session) => Some(self.home.session_dir(session)),
            Scope::Everything => Some(self.home.sessions_dir()),
        }
    }

    /// Watches and reads the workers that are new to it, and returns them.
    fn relist(&mut self) -> Result<Vec<PathBuf>> {
        if let Some(root) = self.root()
            && !self.watcher.watch(&root)?
        {
            return Err(Kind::NotFound.error(format!("{} was deleted", root.display()), "start again"));
        }
        let mut dirs = match &self.scope {
            Scope::Workers(workers) => workers.iter().map(|worker| worker.dir.clone()).collect(),
            Scope::Session(session) => self.home.worker_dirs(Some(session))?,
            Scope::Everything => {
                for session in files::list(&self.home.sessions_dir())? {
                    self.watcher.watch(&session)?;
                }
                self.home.worker_dirs(None)?
            }
        };
        dirs.retain(|dir| !self.entries.contains_key(dir));
        for dir in &dirs {
            self.watcher.watch(dir)?;
            self.look(dir)?;
        }
        Ok(dirs)
    }

    fn look(&mut self, dir: &Path) -> Result<()> {
        let worker = match self.entries.remove(dir) {
            Some(Ok((worker, _))) => Ok(worker),
            _ => Worker::open(&self.home, dir.to_owned()),
        };
        let entry = worker.and_then(|worker| worker.state().map(|state| (worker, state)));
        crate::platform::testing::pause("states.looked");
        if let Ok((worker, state)) = &entry
            && let Some(remote) = &worker.spec.remote
        {
            let keeper = self.keepers.entry(remote.host.clone()).or_default();
            keeper.try_join_next();
            if keeper.is_empty() && state.is_active() {
                keeper.spawn(HostDir::new(&self.home, &remote.host).keep_link_running());
            }
        } else if let Ok((worker, state)) = &entry
            && state.supervisor_pid().is_some()
            && self.awaited.insert((worker.spec.uid, state.runs))
        {
            let sender = self.watcher.sender();
            let path = dir.join(journal::FILE);
            worker.when_supervisor_gone(move || drop(sender.send(Change::At(path))))?;
        }
        self.entries.insert(dir.to_owned(), entry);
        Ok(())
    }
}
