//! One run's folder: what it is, its journal, and the lock by which its runner is known to live.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::run::event::{Ending, Event};
use super::run::orders::{Launch, RunSpec};
use super::run::state::{Runner, State};
use crate::error::{Context, Error, Kind, Result};
use crate::git::RepoPrograms;
use crate::git::branch::Branch;
use crate::model::FORMAT;
use crate::model::ids::{Name, Target, TaskKey};
use crate::model::outcome::{FailureKind, Outcome};
use crate::platform::testing;
use crate::store::lines::Lines;
use crate::store::{Home, Worker, files, journal};
use crate::workers::caller::Caller;

const SPEC: &str = "run.json";

/// `run.json`.
#[derive(Serialize, Deserialize)]
struct SpecFile {
    format: u32,
    #[serde(flatten)]
    spec: RunSpec,
}

/// One line of the journal.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    run: Uuid,
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    #[serde(flatten)]
    pub event: Event,
}

/// A run that exists, with its state as of the last look. A look reads only what is new.
#[derive(Clone)]
pub struct Run {
    pub home: Home,
    pub dir: PathBuf,
    pub spec: Arc<RunSpec>,
    pub state: State,
    offset: u64,
}

/// A run whose journal is locked, and whose state is therefore current.
pub struct Locked<'a> {
    pub run: &'a mut Run,
    lines: Lines,
}

impl Run {
    /// Nothing of its journal is read yet.
    pub fn unread(home: &Home, dir: PathBuf) -> Result<Self> {
        let path = dir.join(SPEC);
        let bytes = files::if_present(fs::read(&path)).at("read", &path)?.ok_or_else(|| removed(&dir))?;
        let file = journal::parse(&bytes, &path, |file: &SpecFile| file.format).map_err(for_a_run)?;
        Ok(Self::in_memory(home, dir, file.spec))
    }

    pub fn in_memory(home: &Home, dir: PathBuf, spec: RunSpec) -> Self {
        Self { home: home.clone(), dir, spec: Arc::new(spec), state: State::default(), offset: 0 }
    }

    pub fn open(home: &Home, dir: PathBuf) -> Result<Self> {
        let mut run = Self::unread(home, dir)?;
        run.look(&mut |_, _| {})?;
        Ok(run)
    }

    /// It appears whole, with its first launch. `None` if another has just taken the name.
    pub fn create(home: &Home, spec: RunSpec, launch: Launch) -> Result<Option<Self>> {
        let dir = home.run_dir(&spec.session, &spec.name);
        let json = serde_json::to_vec_pretty(&SpecFile { format: FORMAT, spec: spec.clone() }).at("write", &dir)?;
        let mut run = Self::in_memory(home, home.runs_dir().join(format!(".new-{}", spec.uid)), spec);
        let build = || {
            files::create_dir(&run.dir)?;
            files::write(&run.dir.join(SPEC), &json)?;
            files::write(&run.dir.join(journal::FILE), "")?;
            let mut locked = run.lock()?;
            locked.lines.seal(SPEC, &json);
            locked.record(Event::Launched(Box::new(launch)))?;
            drop(locked);
            files::sync(&run.dir.join(SPEC))?;
            files::sync(&run.dir)?;
            match files::rename(&run.dir, &dir) {
                Err(_) if dir.exists() => Ok(false),
                renamed => renamed.at("create", &dir).map(|()| true),
            }
        };
        match build() {
            Ok(true) => files::sync(&home.runs_dir()).map(|()| Some(Self { dir, ..run })),
            unmade => {
                drop(fs::remove_dir_all(&run.dir));
                unmade.map(|_| None)
            }
        }
    }

    /// Of one session, or of all.
    pub fn dirs(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>> {
        let prefix = session.map_or_else(String::new, |session| format!("{}.", session.key()));
        Ok(files::list(&home.runs_dir())?
            .into_iter()
            .filter(|dir| files::file_name(dir).starts_with(&prefix))
            .collect())
    }

    /// One that cannot be read is an error of its own, and hides no other.
    pub fn all(home: &Home, session: Option<&Name>) -> Result<Vec<Result<Self>>> {
        Ok(Self::dirs(home, session)?.into_iter().map(|dir| Self::open(home, dir)).collect())
    }

    /// The folder of the run that `target` names, if it names one. Names are looked up as workers' are.
    pub fn dir_of(caller: &Caller, target: &Target) -> Result<Option<PathBuf>> {
        let session = target.session.as_ref().unwrap_or(&caller.session);
        let name = &target.worker;
        let dir = caller.home.run_dir(session, name);
        if target.task.is_some() || caller.uses_tool && *session != caller.session {
            return Ok(None);
        }
        if dir.exists() {
            return Ok(Some(dir));
        }
        if !caller.is_person || target.session.is_some() || caller.home.worker_dir(session, name).exists() {
            return Ok(None);
        }
        let mut namesakes = Self::dirs(&caller.home, None)?;
        namesakes.retain(|dir| dir.extension().is_some_and(|own| *own == *name.key()));
        if namesakes.len() > 1 {
            let names: Vec<_> = namesakes.iter().map(|dir| files::file_name(dir).replace('.', "/")).collect();
            let cause = format!("several sessions have a run {name}");
            return Err(Kind::Conflict.error(cause, format!("use one of {}", names.join(", "))));
        }
        Ok(namesakes.pop())
    }

    pub fn find(caller: &Caller, target: &Target) -> Result<Self> {
        let missing = || Kind::NotFound.error(format!("there is no run {}", target.worker), "`status` lists the runs");
        Self::open(&caller.home, Self::dir_of(caller, target)?.ok_or_else(missing)?)
    }

    /// Stands for the ending of its present launch, as a task's key does for a result.
    pub fn key(&self) -> TaskKey {
        let RunSpec { session, name, uid, .. } = &*self.spec;
        TaskKey { session: session.clone(), worker: name.clone(), uid: *uid, number: self.state.generation }
    }

    pub fn plan_copy(&self) -> PathBuf {
        self.dir.join("plan.md")
    }

    pub fn baseline_dir(&self) -> PathBuf {
        self.dir.join("baseline")
    }

    pub fn branch(&self, programs: RepoPrograms) -> Result<Branch> {
        Branch::new(self.spec.worktree.clone(), programs)
    }

    /// `None` if it has not been made yet, or has been removed.
    pub fn worker(&self, name: &Name) -> Result<Option<Worker>> {
        let dir = self.home.worker_dir(&self.spec.session, name);
        let worker = dir.exists().then(|| Worker::open(&self.home, dir)).transpose()?;
        Ok(worker.filter(|worker| worker.spec.plan.as_ref() == Some(&self.spec.name)))
    }

    /// Those that can be read, oldest first.
    pub fn workers(&self) -> Result<Vec<Worker>> {
        let mut workers: Vec<_> = self.home.workers(Some(&self.spec.session))?.into_iter().flatten().collect();
        workers.retain(|worker| worker.spec.plan.as_ref() == Some(&self.spec.name));
        workers.sort_by_key(|worker| worker.spec.created);
        Ok(workers)
    }

    /// The worker on the job that is not done yet.
    pub fn present_worker(&self) -> Result<Option<Worker>> {
        self.state.attempt.as_ref().map_or(Ok(None), |attempt| self.worker(&attempt.assignment.worker))
    }

    /// The file that the runner of this launch keeps locked for life. Everyone else takes it shared.
    pub fn alive_file(&self, generation: u32) -> Result<File> {
        files::lock_file(&self.dir.join(format!("alive-{generation}")))
    }

    /// Passes on each new entry, with the state that it led to. Looking records that a runner has died.
    pub fn look(&mut self, each: &mut dyn FnMut(&Entry, &State)) -> Result<Locked<'_>> {
        let mut lines = Lines::lock(self.dir.join(journal::FILE))?.ok_or_else(|| removed(&self.dir))?;
        self.catch_up(&lines, each)?;
        if let Some(ending) = self.death()? {
            lines.append(&self.entry(Event::Ended(ending)), true)?;
            self.catch_up(&lines, each)?;
        }
        Ok(Locked { run: self, lines })
    }

    pub fn lock(&mut self) -> Result<Locked<'_>> {
        self.look(&mut |_, _| {})
    }

    fn entry(&self, event: Event) -> Entry {
        Entry { format: FORMAT, run: self.spec.uid, at: SystemTime::now(), event }
    }

    fn catch_up(&mut self, lines: &Lines, each: &mut dyn FnMut(&Entry, &State)) -> Result<()> {
        lines.read_from(self.offset, |line| {
            let entry = journal::parse(line, lines.path(), |entry: &Entry| entry.format).map_err(for_a_run)?;
            if entry.run != self.spec.uid {
                return Err(removed(&self.dir));
            }
            self.state.apply(&entry.event, entry.at);
            self.offset += line.len() as u64 + 1;
            each(&entry, &self.state);
            Ok(())
        })?;
        Ok(())
    }

    fn death(&self) -> Result<Option<Ending>> {
        Ok(match self.state.runner {
            Runner::Starting { until } if until <= SystemTime::now() => {
                Some(Ending::with_error(Outcome::Failed, FailureKind::Launch, "its runner did not start"))
            }
            Runner::Live { .. } => match self.alive_file(self.state.generation)?.try_lock_shared() {
                Ok(()) => Some(Ending::with_error(Outcome::Crashed, FailureKind::Crash, "its runner was killed")),
                Err(TryLockError::WouldBlock) => None,
                Err(TryLockError::Error(error)) => return Err(error).at("lock in", &self.dir),
            },
            Runner::Starting { .. } | Runner::Gone(_) => None,
        })
    }
}

impl Locked<'_> {
    pub fn record(&mut self, event: Event) -> Result<()> {
        let entry = self.run.entry(event);
        testing::point("plan.write").at("write", self.lines.path())?;
        self.lines.append(&entry, entry.event.must_survive())?;
        testing::pause("plan.written");
        self.run.catch_up(&self.lines, &mut |_, _| {})
    }
}

fn for_a_run(error: Error) -> Error {
    match error.kind {
        Kind::State => error.kind.error(error.message, "its branch has every finished step; `rm --force` deletes both"),
        _ => error,
    }
}

fn removed(dir: &std::path::Path) -> Error {
    Kind::NotFound.error(format!("the run is gone: {} was deleted", dir.display()), "run its plan again")
}
