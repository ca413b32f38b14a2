//! The state of some runs, kept current without polling, in the way of workers' [`crate::store::live_states`].

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::run::state::{Runner, State};
use super::store::{Entry, Run};
use crate::error::{Context, Result};
use crate::model::ids::Name;
use crate::store::watcher::{Change, Watcher};
use crate::store::{Home, files, journal};

/// Which runs are watched.
pub enum Scope {
    Dirs(Vec<PathBuf>),
    Session(Name),
    Everything,
}

/// Hears of each entry that is read, with its run's name and the state that it led to.
pub type Reader<'a> = &'a mut dyn FnMut(&Name, &Entry, &State);

/// The runs in a scope, each as of the last look.
pub struct LiveRuns {
    home: Home,
    scope: Scope,
    watcher: Watcher,
    runs: BTreeMap<PathBuf, Result<Run>>,
    /// The runners whose death a thread is waiting for.
    awaited: BTreeSet<(uuid::Uuid, u32)>,
}

impl LiveRuns {
    pub fn new(home: &Home, scope: Scope, reader: Reader<'_>) -> Result<Self> {
        let mut watcher = Watcher::new()?;
        files::create_dir(&home.runs_dir())?;
        watcher.watch(&home.runs_dir())?;
        let mut live = Self { home: home.clone(), scope, watcher, runs: BTreeMap::new(), awaited: BTreeSet::new() };
        live.look_at_all(reader)?;
        Ok(live)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.values().flatten()
    }

    /// For a scope of named folders, in their order.
    pub fn named(&self) -> impl Iterator<Item = &Result<Run>> {
        let dirs = if let Scope::Dirs(dirs) = &self.scope { &dirs[..] } else { &[] };
        dirs.iter().filter_map(|dir| self.runs.get(dir))
    }

    /// Waits until something may have changed. Dropping the future loses nothing.
    pub async fn changed(&mut self, reader: Reader<'_>) -> Result<()> {
        let starting = self.runs().filter_map(|run| match run.state.runner {
            Runner::Starting { until } => Some(until.duration_since(SystemTime::now()).unwrap_or_default()),
            _ => None,
        });
        let changes = match starting.min() {
            Some(left) => tokio::time::timeout(left, self.watcher.changes()).await.unwrap_or(vec![Change::Anywhere]),
            None => self.watcher.changes().await,
        };
        let mut stale = BTreeSet::new();
        for change in changes {
            match change {
                Change::At(path) if path.ends_with(journal::FILE) => stale.extend(path.parent().map(Path::to_owned)),
                Change::At(path) if path.parent() != Some(&self.home.runs_dir()) => {}
                _ => return self.look_at_all(reader),
            }
        }
        stale.retain(|dir| self.runs.contains_key(dir));
        stale.iter().try_for_each(|dir| self.look(dir, reader))
    }

    fn look_at_all(&mut self, reader: Reader<'_>) -> Result<()> {
        let dirs = match &self.scope {
            Scope::Dirs(dirs) => dirs.clone(),
            Scope::Session(session) => Run::dirs(&self.home, Some(session))?,
            Scope::Everything => Run::dirs(&self.home, None)?,
        };
        let is_still =
            |run: &Run| Run::unread(&run.home, run.dir.clone()).is_ok_and(|now| now.spec.uid == run.spec.uid);
        self.runs.retain(|_, run| run.as_ref().is_ok_and(is_still));
        for dir in &dirs {
            self.watcher.watch(dir)?;
            self.look(dir, reader)?;
        }
        Ok(())
    }

    fn look(&mut self, dir: &Path, reader: Reader<'_>) -> Result<()> {
        let known = self.runs.remove(dir).and_then(Result::ok);
        let run = known.map_or_else(|| Run::unread(&self.home, dir.into()), Ok).and_then(|mut run| {
            let name = run.spec.name.clone();
            run.look(&mut |entry, state| reader(&name, entry, state))?;
            Ok(run)
        });
        if let Ok(run) = &run
            && matches!(run.state.runner, Runner::Live { .. })
            && self.awaited.insert((run.spec.uid, run.state.generation))
        {
            let alive = run.alive_file(run.state.generation)?;
            let sender = self.watcher.sender();
            let journal = dir.join(journal::FILE);
            let wait = move || {
                drop(alive.lock_shared());
                drop(sender.send(Change::At(journal)));
            };
            std::thread::Builder::new().stack_size(64 << 10).spawn(wait).doing("start a thread")?;
        }
        self.runs.insert(dir.into(), run);
        Ok(())
    }
}
