//! One run's folder: what it is, its journal, and the lock by which its runner is known to live.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::batch::Batch;
use super::run::event::{RunEnding, RunEvent};
use super::run::facts::ChangeOwner;
use super::run::orders::{RunSpec, Subject};
use super::run::queue::Delivery;
use super::run::state::{RunState, RunnerState};
use super::source::Trees;
use super::upgrade::{self, Upgrade};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::git::{Git, RepoPrograms, worktree};
use crate::model::RUN_FORMAT;
use crate::model::ids::{Name, TaskKey};
use crate::model::outcome::{Attention, FailureKind, Outcome};
use crate::model::spec::Worktree;
use crate::platform::testing;
use crate::store::journal::{self, Journal, JournalEntry, JournalState};
use crate::store::live_states::Watched;
use crate::store::liveness::{self, Liveness};
use crate::store::{Home, Worker, check_log, files, notify};

const SPEC: &str = "run.json";

/// `run.json`.
#[derive(Serialize, Deserialize)]
struct RunSpecFile {
    format: u32,
    #[serde(flatten)]
    spec: RunSpec,
}

/// What each line of the journal says of the run as a whole. The facts take a replay of the events.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub launches: u32,
    pub runner: Liveness,
    pub is_unread: bool,
    pub attention: Option<Attention>,
    pub outcome: Option<Outcome>,
    pub batch: Option<Uuid>,
    #[serde(default)]
    pub delivery: Delivery,
    /// Whether it is queued behind something that only a person can put right.
    #[serde(default)]
    pub is_held_up: bool,
    /// Whether its pull request is watched, whether or not it has a runner.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_watched: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted_by: Option<Name>,
}

impl Summary {
    /// Sums up a state that has been replayed.
    pub fn of(state: &RunState) -> Self {
        let runner = match state.runner {
            RunnerState::Queued(_) => {
                Liveness::Queued { batch: state.orders().batch.unwrap_or_default() }
            }
            RunnerState::Starting { until } => Liveness::Starting { until },
            RunnerState::Live { .. } => Liveness::Live { launch: state.launches },
            RunnerState::Gone(_) => Liveness::Gone,
        };
        Self {
            launches: state.launches,
            runner,
            is_unread: state.is_unread,
            attention: state.attention(),
            is_watched: state.is_watched(),
            outcome: state.ending().and_then(|ending| ending.outcome),
            batch: state.orders().batch,
            delivery: state.delivery(),
            is_held_up: state.is_held_up(),
            adopted_by: state.adopted_by.clone(),
        }
    }

    /// Returns whether the two say the same of where the run stands among others.
    pub fn is_alike(&self, other: &Self) -> bool {
        let standing =
            |one: &Self| (one.launches, one.runner, one.batch, one.delivery, one.is_held_up);
        standing(self) == standing(other)
    }

    /// Returns the session that gets the run's results.
    pub fn reader<'a>(&'a self, spec: &'a RunSpec) -> &'a Name {
        self.adopted_by.as_ref().unwrap_or(&spec.session)
    }

    /// Returns whether the present launch has not ended.
    pub fn is_going(&self) -> bool {
        self.runner != Liveness::Gone
    }
}

impl JournalState for Summary {
    type Event = RunEvent;
    const FORMAT: u32 = RUN_FORMAT;
    const IF_DAMAGED: &str = "every finished step is still on the run's branch; `rm --force` \
                              deletes the run and that branch";

    fn must_survive(&self, event: &RunEvent) -> bool {
        event.must_survive()
    }
}

/// One event of the journal, with its time.
pub struct RunEntry {
    pub at: SystemTime,
    pub event: RunEvent,
}

/// A run that exists, with its state as of the last look. A look reads only what is new.
#[derive(Clone)]
pub struct Run {
    pub home: Home,
    pub dir: PathBuf,
    pub spec: Arc<RunSpec>,
    pub state: RunState,
    offset: u64,
    /// The time of the last line that was added through this value.
    written_at: Option<SystemTime>,
    upgrade: Upgrade,
}

/// A run whose journal is locked, and whose state is therefore current.
pub struct LockedRun<'a> {
    pub run: &'a mut Run,
    journal: Journal<Summary>,
}

impl Run {
    /// Opens the run, and reads nothing of its journal yet.
    pub fn unread(home: &Home, dir: PathBuf) -> Result<Self> {
        let path = dir.join(SPEC);
        let bytes =
            files::if_present(fs::read(&path)).at("read", &path)?.ok_or_else(|| removed(&dir))?;
        let file = journal::parse::<Summary, RunSpecFile>(&bytes, &path, |file| file.format)?;
        Ok(Self::in_memory(home, dir, file.spec))
    }

    /// Returns a run that has no events, and is not on disk.
    pub fn in_memory(home: &Home, dir: PathBuf, spec: RunSpec) -> Self {
        Self {
            home: home.clone(),
            dir,
            spec: Arc::new(spec),
            state: RunState::default(),
            offset: 0,
            written_at: None,
            upgrade: Upgrade::default(),
        }
    }

    /// Opens the run, and replays its journal.
    pub fn open(home: &Home, dir: PathBuf) -> Result<Self> {
        let mut run = Self::unread(home, dir)?;
        run.look(&mut |_, _| {})?;
        Ok(run)
    }

    /// Makes a run, which appears whole with the events of its first launch. `None` if another has
    /// just taken the name.
    pub fn create(home: &Home, spec: RunSpec, launch: Vec<RunEvent>) -> Result<Option<Self>> {
        let dir = home.run_dir(&spec.session, &spec.name);
        let json =
            serde_json::to_vec_pretty(&RunSpecFile { format: RUN_FORMAT, spec: spec.clone() })
                .at("write", &dir)?;
        let mut run =
            Self::in_memory(home, home.runs_dir().join(format!(".new-{}", spec.uid)), spec);
        let build = || {
            files::create_dir(&run.dir)?;
            files::write(&run.dir.join(SPEC), &json)?;
            files::write(&run.dir.join(journal::FILE), "")?;
            let mut locked = run.lock()?;
            locked.journal.lines.seal(SPEC, &json);
            locked.record_all(launch)?;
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

    /// Lists the runs' folders, of one session or of all. A session has those that it has adopted,
    /// too.
    pub fn dirs(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>> {
        let mut dirs = Self::possible_dirs(home, session)?;
        if let Some(session) = session {
            dirs.retain(|dir| was_started_in(dir, session) || Self::is_adopted(home, dir, session));
        }
        Ok(dirs)
    }

    /// Lists the folders of the runs that a session has started, and of those that it could adopt.
    fn possible_dirs(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>> {
        let (mut dirs, shell) = (files::list(&home.runs_dir())?, Name::default_session());
        if let Some(session) = session {
            dirs.retain(|dir| was_started_in(dir, session) || was_started_in(dir, &shell));
        }
        Ok(dirs)
    }

    /// Returns whether `dir` holds a run that this session has adopted.
    pub fn is_adopted(home: &Home, dir: &Path, session: &Name) -> bool {
        let summary = Self::unread(home, dir.into()).and_then(|mut run| run.summary());
        summary.is_ok_and(|summary| summary.adopted_by.as_ref() == Some(session))
    }

    /// Returns the session that gets its results.
    pub fn reader(&self) -> &Name {
        self.state.adopted_by.as_ref().unwrap_or(&self.spec.session)
    }

    /// Opens the runs whose summary is `wanted`, and replays no other. One that cannot be read is
    /// an error of its own.
    pub fn select(
        home: &Home,
        session: Option<&Name>,
        wanted: impl Fn(&Summary) -> bool,
    ) -> Result<Vec<Result<Self>>> {
        let open = |dir| {
            let mut run = Self::unread(home, dir)?;
            wanted(&run.summary()?).then(|| run.lock().map(drop).map(|()| run)).transpose()
        };
        Ok(Self::dirs(home, session)?.into_iter().map(open).filter_map(Result::transpose).collect())
    }

    /// Returns the key of its present launch's ending, which is used as a task's key is for a
    /// result.
    pub fn key(&self) -> TaskKey {
        self.key_of(self.state.launches)
    }

    /// Returns the key of this launch's ending.
    pub fn key_of(&self, launch: u32) -> TaskKey {
        let RunSpec { session, name, uid, .. } = &*self.spec;
        TaskKey { session: session.clone(), worker: name.clone(), uid: *uid, number: launch }
    }

    /// Returns the path of its copy of the plan.
    pub fn plan_copy(&self) -> PathBuf {
        self.dir.join("plan.md")
    }

    /// Returns the folder of its checkout's baseline.
    pub fn baseline_dir(&self) -> PathBuf {
        self.dir.join("baseline")
    }

    /// Returns the folder for the output of its checks, and of its workers'.
    pub fn checks_dir(&self) -> PathBuf {
        self.dir.join(check_log::DIR)
    }

    /// Returns its worktree, with the name that its branch has now.
    pub fn worktree(&self) -> Worktree {
        let made = &self.spec.worktree;
        Worktree {
            branch: self.state.branch.as_ref().unwrap_or(&made.branch).clone(),
            ..made.clone()
        }
    }

    /// Opens the repository that it belongs to.
    pub fn trees(&self, programs: RepoPrograms) -> Result<Trees> {
        let git = worktree::origin(&self.spec.worktree, programs)?;
        // One ticket's move must not take along those that were written meanwhile.
        let is_ticket = matches!(self.spec.subject, Subject::Ticket { .. });
        Ok(Trees::new(if is_ticket { git.without_directory_renames() } else { git }))
    }

    /// Lists the files that a person has edited in its worktree, and that no commit has yet.
    pub fn persons_edits(&self, git: &Git) -> Result<Vec<String>> {
        self.state
            .saved_by(&ChangeOwner::Person)
            .map_or(Ok(Vec::new()), |edits| git.differing(&format!("{edits}^"), edits))
    }

    /// Returns whether nothing is left to draft, to ask or to approve before its steps, as far as
    /// is known.
    pub fn is_prepared(&self) -> bool {
        let is_given =
            matches!(self.spec.subject, Subject::File(_)) && self.state.launch.is_trusted;
        is_given || self.state.approved == Some(self.state.digest())
    }

    /// Fails if it is going.
    pub fn require_ended(&self) -> Result<()> {
        let going = || {
            Kind::Conflict
                .error(format!("{} is still going", self.spec.name), "`wait` for it, or `stop` it")
        };
        self.state.ending().map(drop).ok_or_else(going)
    }

    /// Opens one of its workers. Returns `None` if that has not been made yet, or has been removed.
    pub fn worker(&self, name: &Name) -> Result<Option<Worker>> {
        let dir = self.home.worker_dir(&self.spec.session, name);
        let worker = dir.exists().then(|| Worker::open(&self.home, dir)).transpose()?;
        Ok(worker.filter(|worker| worker.spec.plan.as_ref() == Some(&self.spec.name)))
    }

    /// Opens all of its workers that can be read, oldest first.
    pub fn workers(&self) -> Result<Vec<Worker>> {
        let mut workers: Vec<_> =
            self.home.workers(Some(&self.spec.session))?.into_iter().flatten().collect();
        workers.retain(|worker| worker.spec.plan.as_ref() == Some(&self.spec.name));
        workers.sort_by_key(|worker| worker.spec.created);
        Ok(workers)
    }

    /// Opens the worker of the current attempt, if there is one.
    pub fn present_worker(&self) -> Result<Option<Worker>> {
        self.state
            .attempt
            .as_ref()
            .map_or(Ok(None), |attempt| self.worker(&attempt.assignment.worker))
    }

    /// Opens the file that the runner of this launch keeps locked while it lives. Everyone else
    /// locks it shared.
    pub fn alive_file(&self, launch: u32) -> Result<File> {
        files::lock_file(&self.dir.join(format!("alive-{launch}")))
    }

    /// Reads the summary from the last line. It replays only if that has none, or if the runner has
    /// died since.
    pub fn summary(&mut self) -> Result<Summary> {
        let journal = self.journal()?;
        let last = journal.newest_first().next();
        if let Some(Ok(last)) = last
            && last.owner == self.spec.uid
            && self.death(last.state.runner)?.is_none()
        {
            return Ok(last.state);
        }
        drop(journal);
        Ok(Summary::of(&self.lock()?.run.state))
    }

    /// Locks the run, and passes on each new entry with the state that it led to. It records that a
    /// runner has died.
    pub fn look(&mut self, each: &mut dyn FnMut(&RunEntry, &RunState)) -> Result<LockedRun<'_>> {
        let mut journal = self.journal()?;
        self.catch_up(&journal, each)?;
        if let Some(ending) = self.death(Summary::of(&self.state).runner)? {
            let event = RunEvent::Ended(ending);
            let at = self.append(&mut journal, vec![event.clone()])?;
            each(&RunEntry { at, event }, &self.state);
        }
        Ok(LockedRun { run: self, journal })
    }

    /// Locks the run, and brings its state up to date.
    pub fn lock(&mut self) -> Result<LockedRun<'_>> {
        self.look(&mut |_, _| {})
    }

    fn journal(&self) -> Result<Journal<Summary>> {
        Journal::lock(self.dir.join(journal::FILE))?.ok_or_else(|| removed(&self.dir))
    }

    fn catch_up(
        &mut self,
        journal: &Journal<Summary>,
        each: &mut dyn FnMut(&RunEntry, &RunState),
    ) -> Result<()> {
        let offset = self.offset;
        let apply = |line: &[u8]| {
            let (owner, at, events) =
                match JournalEntry::<Summary>::parse(line, journal.lines.path()) {
                    Ok(record) => (record.owner, record.at, record.events),
                    Err(error) => {
                        let (header, line) = upgrade::parse(line).ok_or(error)?;
                        (header.run, header.at, self.upgrade.events(line, &self.spec, &self.state)?)
                    }
                };
            if owner != self.spec.uid {
                return Err(removed(&self.dir));
            }
            for event in events {
                self.state.apply(&event, at);
                each(&RunEntry { at, event }, &self.state);
            }
            self.offset += line.len() as u64 + 1;
            Ok(())
        };
        journal.lines.read_from(offset, apply).map(drop)
    }

    /// Appends one line, and returns its time.
    fn append(
        &mut self,
        journal: &mut Journal<Summary>,
        events: Vec<RunEvent>,
    ) -> Result<SystemTime> {
        let at = SystemTime::now();
        let is_news =
            self.state.wait().is_none() && events.iter().any(|event| self.state.is_news(event));
        events.iter().for_each(|event| self.state.apply(event, at));
        if let Err(error) = journal.append(JournalEntry {
            owner: self.spec.uid,
            at,
            events,
            state: Summary::of(&self.state),
        }) {
            // A replay after a rare failure costs less than a copy of the plan for every line.
            *self = Self::in_memory(&self.home, self.dir.clone(), (*self.spec).clone());
            return self.catch_up(journal, &mut |_, _| {}).and(Err(error));
        }
        (self.offset, self.written_at) = (journal.lines.end(), Some(at));
        if is_news {
            self.notify_of_last_line();
        }
        Ok(at)
    }

    /// Runs the user's `notify` command for the line that was just added. That is left to the
    /// caller for a run that ends while it is queued, since many do at once.
    pub fn notify_of_last_line(&self) {
        if let Some(at) =
            self.written_at.filter(|_| self.state.launch.notifies && !self.state.launch.only_merges)
        {
            notify::start(&self.home, &self.dir, at);
        }
    }

    /// Returns the ending of a launch whose runner is lost.
    fn death(&self, runner: Liveness) -> Result<Option<RunEnding>> {
        Ok(match runner {
            Liveness::Starting { until } if until <= SystemTime::now() => {
                Some(RunEnding::with_error(
                    Outcome::Failed,
                    FailureKind::Launch,
                    "its runner did not start",
                ))
            }
            Liveness::Live { launch } if !liveness::is_held(&self.alive_file(launch)?)? => {
                Some(RunEnding::with_error(
                    Outcome::Crashed,
                    FailureKind::Crash,
                    "its runner was killed",
                ))
            }
            Liveness::Queued { batch } if !Batch::new(&self.home, batch).has_scheduler()? => {
                Some(RunEnding::with_error(
                    Outcome::Crashed,
                    FailureKind::Crash,
                    "its scheduler was killed",
                ))
            }
            _ => None,
        })
    }
}

impl LockedRun<'_> {
    /// Appends one event.
    pub fn record(&mut self, event: RunEvent) -> Result<()> {
        self.record_all(vec![event])
    }

    /// Appends the events as one line, so that all of them are recorded or none.
    pub fn record_all(&mut self, events: Vec<RunEvent>) -> Result<()> {
        testing::point("plan.write").at("write", self.journal.lines.path())?;
        self.run.append(&mut self.journal, events)?;
        testing::pause("plan.written");
        Ok(())
    }
}

impl Watched for Run {
    type State = Summary;

    fn parents(home: &Home, _session: Option<&Name>) -> Result<Vec<PathBuf>> {
        Ok(vec![home.runs_dir()])
    }

    /// A session may adopt one of the shell's runs at any time, so those are watched for it too.
    fn list(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>> {
        Self::possible_dirs(home, session)
    }

    fn at(home: &Home, dir: PathBuf) -> Result<Self> {
        Self::unread(home, dir)
    }

    fn uid(&self) -> Uuid {
        self.spec.uid
    }

    fn present(&mut self) -> Result<Summary> {
        self.summary()
    }

    fn liveness(&self, summary: &Summary) -> Liveness {
        summary.runner
    }

    fn lock_of(&self, launch: u32) -> Result<File> {
        self.alive_file(launch)
    }

    fn scheduler_lock(&self, batch: Uuid) -> Result<Option<(u32, File)>> {
        Batch::new(&self.home, batch).scheduler_lock().map(Some)
    }
}

/// Returns the directory that a run was started in, or the root of the user's checkout once that is
/// gone.
pub fn users_dir(spec: &RunSpec) -> PathBuf {
    Some(spec.origin_cwd())
        .filter(|dir| dir.is_dir())
        .unwrap_or_else(|| spec.worktree.origin.clone())
}

fn was_started_in(dir: &Path, session: &Name) -> bool {
    files::file_name(dir).split_once('.').is_some_and(|(own, _)| own == session.key())
}

fn removed(dir: &Path) -> Error {
    Kind::NotFound
        .error(format!("the run is gone: {} was deleted", dir.display()), "run its plan again")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn new_run(dir: &tempfile::TempDir) -> Run {
        let spec = json!({
            "uid": Uuid::new_v4(), "name": "p", "session": "default",
            "created": "2026-01-01T00:00:00Z",
            "subject": {"file": "p.md"},
            "cwd": "",
            "worktree": {"root": "", "branch": "", "origin": "", "base_commit": ""},
        });
        let spec = serde_json::from_value(spec).unwrap();
        Run::create(&Home::at(dir.path().into()), spec, vec![RunEvent::Launched(Box::default())])
            .unwrap()
            .unwrap()
    }

    fn reopened(run: &Run) -> Run {
        Run::unread(&run.home, run.dir.clone()).unwrap()
    }

    #[test]
    fn several_events_share_a_line_and_the_last_line_is_enough_for_the_summary() {
        let dir = tempfile::tempdir().unwrap();
        let mut run = new_run(&dir);
        run.lock()
            .unwrap()
            .record_all(vec![
                RunEvent::Claimed { pid: 1 },
                RunEvent::Ended(Outcome::Stopped.into()),
            ])
            .unwrap();
        let mut events = 0;
        reopened(&run).look(&mut |_, _| events += 1).unwrap();
        let path = run.dir.join(journal::FILE);
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!((events, text.lines().count()), (3, 2));

        fs::write(&path, format!("junk\n{text}")).unwrap();
        let summary = reopened(&run).summary().unwrap();
        assert_eq!((summary.launches, summary.is_going(), summary.is_unread), (1, false, true));
        assert!(reopened(&run).lock().is_err());
    }

    #[test]
    fn lines_of_format_1_stay_as_they_are_and_get_nothing_added_while_their_runner_lives() {
        let dir = tempfile::tempdir().unwrap();
        let run = new_run(&dir);
        let line = |mut event: serde_json::Value| {
            (event["format"], event["run"], event["at"]) =
                (json!(1), json!(run.spec.uid), json!("2026-01-01T00:00:00Z"));
            format!("{event}\n")
        };
        let old = line(json!(RunEvent::Launched(Box::default())))
            + &line(json!({"event": "claimed", "pid": 1}));
        let path = run.dir.join(journal::FILE);
        fs::write(&path, &old).unwrap();

        let alive = run.alive_file(1).unwrap();
        alive.lock().unwrap();
        assert!(reopened(&run).summary().unwrap().is_going());
        assert_eq!(fs::read_to_string(&path).unwrap(), old);

        alive.unlock().unwrap();
        assert!(!reopened(&run).summary().unwrap().is_going());
        assert!(
            fs::read_to_string(&path)
                .unwrap()
                .strip_prefix(&old)
                .unwrap()
                .starts_with("{\"format\":3,")
        );
        let replayed = Run::open(&run.home, run.dir.clone()).unwrap();
        assert_eq!(replayed.state.ending().unwrap().outcome, Some(Outcome::Crashed));
    }
}
