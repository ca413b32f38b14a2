//! Keeps the state of some workers, or of some runs, current without polling.
//!
//! Three things say "look again": a change to a journal, the release of a process's lock, and the
//! moment by which a process should have started. Each is subscribed to before the journal is read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use tokio::task::JoinSet;
use uuid::Uuid;

use super::host::HostDir;
use super::liveness::{self, Liveness};
use super::watcher::{FileEvent, Watcher};
use super::{Home, Worker, files, journal, work_log};
use crate::error::{Kind, Result};
use crate::model::host::Host;
use crate::model::ids::Name;
use crate::model::state::WorkerState;

/// A worker or a run: a directory with a journal, and a process that holds a lock while it lives.
pub trait Watched: Sized {
    type State;

    /// Returns the directories in which new ones appear, the outermost first. `None` stands for
    /// every session.
    fn parents(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>>;
    /// Lists the directories of those that exist.
    fn list(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>>;
    /// Opens the one in `dir`, and reads nothing of its journal.
    fn at(home: &Home, dir: PathBuf) -> Result<Self>;
    fn uid(&self) -> Uuid;
    /// Reads the present state, and records the death of its process if that is news.
    fn present(&mut self) -> Result<Self::State>;
    /// Returns what `state` says of its process on this machine.
    fn liveness(&self, state: &Self::State) -> Liveness;
    /// Opens the file that the process of this launch keeps locked.
    fn lock_of(&self, launch: u32) -> Result<File>;
    /// Returns the number of a batch's present scheduler, and the file that it keeps locked.
    fn scheduler_lock(&self, _batch: Uuid) -> Result<Option<(u32, File)>> {
        Ok(None)
    }
    /// Returns the host from which news of it is expected.
    fn active_host(&self, _state: &Self::State) -> Option<&Host> {
        None
    }
}

/// Which workers or runs are watched.
pub enum WatchScope {
    Dirs(Vec<PathBuf>),
    Session(Name),
    Everything,
}

/// Boxed, since a state takes kilobytes and a map's nodes may be half empty.
type Entry<T> = Box<(T, <T as Watched>::State)>;

/// The workers or the runs in a scope, each with its state as of the last look.
pub struct LiveStates<T: Watched = Worker> {
    home: Home,
    scope: WatchScope,
    watcher: Watcher,
    parents: Vec<PathBuf>,
    entries: BTreeMap<PathBuf, Result<Entry<T>>>,
    /// For each launch, the thread that waits for its process to end, while there is one.
    awaited: BTreeMap<(Uuid, u32), Weak<()>>,
    /// For each mirror's host, the task that keeps its link running.
    keepers: BTreeMap<Host, JoinSet<()>>,
}

impl<T: Watched> LiveStates<T> {
    /// Starts watching, and takes the first look.
    pub fn new(home: &Home, scope: WatchScope) -> Result<Self> {
        let mut live = Self {
            home: home.clone(),
            scope,
            watcher: Watcher::new()?,
            parents: Vec::new(),
            entries: BTreeMap::new(),
            awaited: BTreeMap::new(),
            keepers: BTreeMap::new(),
        };
        live.list_parents()?.first().map_or(Ok(()), |root| files::create_dir(root))?;
        live.relist()?;
        Ok(live)
    }

    /// Returns those that can be read.
    pub fn iter(&self) -> impl Iterator<Item = &(T, T::State)> {
        self.entries.values().flatten().map(Box::as_ref)
    }

    /// Returns those that can be read, for a caller that reads more of them.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.values_mut().flatten().map(|entry| &mut entry.0)
    }

    /// Waits until something may have changed, and returns the directories that it looked at again.
    /// Dropping the future loses nothing.
    pub async fn changed(&mut self) -> Result<BTreeSet<PathBuf>> {
        let starting = self.entries.iter().filter_map(|(dir, entry)| {
            let (watched, state) = entry.as_deref().ok()?;
            let Liveness::Starting { until } = watched.liveness(state) else { return None };
            Some((until, dir.join(journal::FILE)))
        });
        let changes = match starting.min() {
            Some((until, path)) => {
                let left = until.duration_since(SystemTime::now()).unwrap_or_default();
                tokio::time::timeout(left, self.watcher.changes())
                    .await
                    .unwrap_or_else(|_| vec![FileEvent::At(path)])
            }
            None => self.watcher.changes().await,
        };

        let mut stale = BTreeSet::new();
        let mut rearranged = false;
        for change in changes {
            match change {
                FileEvent::At(path) if path.ends_with(journal::FILE) => {
                    stale.extend(path.parent().map(Path::to_owned))
                }
                FileEvent::At(path) if path.ends_with(work_log::FILE) => {
                    stale.extend(path.ancestors().nth(3).map(Path::to_owned));
                }
                // A directory came or went. Whatever has that name now needs a new watch.
                FileEvent::At(path) if self.is_place(&path) => {
                    self.entries.retain(|dir, _| !dir.starts_with(&path));
                    rearranged = true;
                }
                FileEvent::At(_) => {}
                FileEvent::Anywhere => {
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

    /// Makes [`Self::changed`] return for what checks print into `dir`, too.
    pub fn watch_checks(&mut self, dir: &Path) -> Result<()> {
        // It may be there already, or its owner may be gone.
        drop(std::fs::create_dir(dir));
        self.watcher.watch(dir).map(drop)
    }

    /// Returns whether `path` is, or could be, the directory of one that is watched, or a parent of
    /// such.
    fn is_place(&self, path: &Path) -> bool {
        self.entries.contains_key(path)
            || path.ancestors().take(2).any(|dir| self.parents.iter().any(|own| own == dir))
    }

    fn list_parents(&self) -> Result<Vec<PathBuf>> {
        match &self.scope {
            WatchScope::Dirs(_) => Ok(Vec::new()),
            WatchScope::Session(session) => T::parents(&self.home, Some(session)),
            WatchScope::Everything => T::parents(&self.home, None),
        }
    }

    /// Watches and reads those that are new to it, and returns their directories.
    fn relist(&mut self) -> Result<Vec<PathBuf>> {
        // The outermost is watched before the others are listed.
        if let Some(root) = self.list_parents()?.first()
            && !self.watcher.watch(root)?
        {
            return Err(
                Kind::NotFound.error(format!("{} was deleted", root.display()), "start again")
            );
        }
        self.parents = self.list_parents()?;
        for parent in self.parents.iter().skip(1) {
            self.watcher.watch(parent)?;
        }
        let mut dirs = match &self.scope {
            WatchScope::Dirs(dirs) => dirs.clone(),
            WatchScope::Session(session) => T::list(&self.home, Some(session))?,
            WatchScope::Everything => T::list(&self.home, None)?,
        };
        dirs.retain(|dir| !self.entries.contains_key(dir));
        for dir in &dirs {
            self.watcher.watch(dir)?;
            self.look(dir)?;
        }
        Ok(dirs)
    }

    fn look(&mut self, dir: &Path) -> Result<()> {
        let watched = match self.entries.remove(dir) {
            Some(Ok(entry)) => Ok(entry.0),
            _ => T::at(&self.home, dir.to_owned()),
        };
        let entry = watched.and_then(|mut watched| watched.present().map(|state| (watched, state)));
        crate::platform::testing::pause("states.looked");
        if let Ok((watched, state)) = &entry {
            if let Some(host) = watched.active_host(state) {
                let keeper = self.keepers.entry(host.clone()).or_default();
                keeper.try_join_next();
                if keeper.is_empty() {
                    keeper.spawn(HostDir::new(&self.home, host).keep_link_running());
                }
            }
            match watched.liveness(state) {
                Liveness::Live { launch } => {
                    let change = FileEvent::At(dir.join(journal::FILE));
                    self.await_release(
                        (watched.uid(), launch),
                        || watched.lock_of(launch),
                        change,
                    )?;
                }
                Liveness::Queued { batch } => {
                    if let Some((number, lock)) = watched.scheduler_lock(batch)? {
                        self.await_release((batch, number), || Ok(lock), FileEvent::Anywhere)?;
                    }
                }
                Liveness::Starting { .. } | Liveness::Gone => {}
            }
        }
        self.entries.insert(dir.to_owned(), entry.map(Box::new));
        Ok(())
    }

    /// Has `change` reported when a launch's process lets go of its lock, unless that is arranged
    /// already.
    fn await_release(
        &mut self,
        launch: (Uuid, u32),
        lock: impl FnOnce() -> Result<File>,
        change: FileEvent,
    ) -> Result<()> {
        if self.awaited.get(&launch).is_some_and(|thread| thread.strong_count() > 0) {
            return Ok(());
        }
        let (thread, sender) = (Arc::new(()), self.watcher.sender());
        self.awaited.insert(launch, Arc::downgrade(&thread));
        liveness::when_released(lock()?, move || {
            drop(thread);
            drop(sender.send(change));
        })
    }
}

impl LiveStates<Worker> {
    /// Starts watching these workers.
    pub fn of<'a>(home: &Home, workers: impl IntoIterator<Item = &'a Worker>) -> Result<Self> {
        Self::new(
            home,
            WatchScope::Dirs(workers.into_iter().map(|worker| worker.dir.clone()).collect()),
        )
    }

    /// Returns the worker's state as of the last look, or why it cannot be read.
    pub fn state_of(&self, worker: &Worker) -> Result<WorkerState> {
        match self.entries.get(&worker.dir).map(Result::as_deref) {
            Some(Ok((known, state))) if known.spec.uid == worker.spec.uid => Ok(state.clone()),
            _ => worker.state(),
        }
    }

    /// Widens a scope of named directories.
    pub fn add(&mut self, worker: &Worker) -> Result<()> {
        if let WatchScope::Dirs(dirs) = &mut self.scope {
            dirs.push(worker.dir.clone());
        }
        self.watcher.watch(&worker.dir)?;
        self.look(&worker.dir)
    }

    /// Makes [`Self::changed`] return for what a task does, too.
    pub fn watch_work(&mut self, worker: &Worker, task: u32) -> Result<()> {
        self.watcher.watch(&worker.task_dir(task)).map(drop)
    }
}
