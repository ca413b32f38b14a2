//! One worker's directory: creating it, the paths in it, and reading its tasks.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::journal::{self, Journal, JournalEntry};
use super::live_states::Watched;
use super::liveness::{self, Liveness};
use super::{Home, Transaction, decisions, files};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::model::decide::WorkerChange;
use crate::model::event::WorkerEvent;
use crate::model::host::Host;
use crate::model::ids::Name;
use crate::model::options::Access;
use crate::model::options::Rule;
use crate::model::outcome::{TaskEnding, Text};
use crate::model::process::SupervisorState;
use crate::model::report::{TaskReport, WorkerReport};
use crate::model::spec::{Spec, known_rules};
use crate::model::state::WorkerState;
use crate::model::task_options::TaskOptions;
use crate::model::{FORMAT, MIRROR_FORMAT};
use crate::platform::fs::{move_dir, remove_tree};

/// The file that holds the worker's spec.
pub(super) const SPEC: &str = "worker.json";
const ALIVE: &str = "alive";
const RESERVED: &str = "reserved";
/// The file that holds a task's prompt.
pub const PROMPT: &str = "prompt.txt";
/// The file that holds a task's own options.
pub const OPTIONS: &str = "options.json";
/// The file that holds a task's own schema, in the form that `--schema` takes.
pub(super) const SCHEMA: &str = "schema.json";
/// The file that holds a task's answer.
pub const ANSWER: &str = "answer.txt";
/// The file that holds the worker's diff as of a task's verification.
pub const DIFF: &str = "changes.patch";

/// `worker.json`.
#[derive(Serialize, Deserialize)]
struct WorkerSpecFile {
    format: u32,
    #[serde(flatten)]
    spec: Spec,
    /// Where the second release stored some of `rules_off`.
    #[serde(default, skip_serializing, deserialize_with = "known_rules")]
    later_rules_off: Vec<Rule>,
}

impl WorkerSpecFile {
    fn of(spec: Spec) -> Self {
        Self {
            format: if spec.remote.is_some() { MIRROR_FORMAT } else { FORMAT },
            spec,
            later_rules_off: Vec::new(),
        }
    }

    /// The format that a build must read in order to use it, given that it knows mirrors.
    fn format_needed(&self) -> u32 {
        if self.spec.remote.is_some() && self.format == MIRROR_FORMAT {
            FORMAT
        } else {
            self.format
        }
    }
}

/// A worker that exists. It is cheap to clone, and holds no lock.
#[derive(Clone, Debug)]
pub struct Worker {
    pub home: Home,
    pub dir: PathBuf,
    pub spec: Arc<Spec>,
}

impl Worker {
    /// Opens the worker in `dir` by reading its spec.
    pub fn open(home: &Home, dir: PathBuf) -> Result<Self> {
        let path = dir.join(SPEC);
        let bytes =
            files::if_present(fs::read(&path)).at("read", &path)?.ok_or_else(|| removed(&dir))?;
        let mut file =
            journal::parse::<WorkerState, _>(&bytes, &path, WorkerSpecFile::format_needed)?;
        file.spec.rules_off.append(&mut file.later_rules_off);
        Ok(Self { home: home.clone(), dir, spec: Arc::new(file.spec) })
    }

    /// Creates a worker. `fill` completes it in a hidden folder, which is then renamed into place,
    /// so that of two with one name, one wins. It survives a power cut once its session's directory
    /// has been synced.
    pub fn create(home: &Home, spec: Spec, fill: impl FnOnce(&Self) -> Result<()>) -> Result<Self> {
        let session_dir = home.session_dir(&spec.session);
        let dir = home.worker_dir(&spec.session, &spec.name);
        let json =
            serde_json::to_vec_pretty(&WorkerSpecFile::of(spec.clone())).at("write", &dir)?;
        let draft_dir = session_dir.join(format!(".new-{}", spec.uid));
        let draft = Self { home: home.clone(), dir: draft_dir, spec: Arc::new(spec) };
        let build = || {
            files::create_dir(&draft.outbox())?;
            files::write(&draft.dir.join(SPEC), json)?;
            files::write(&draft.dir.join(ALIVE), "")?;
            files::write(&draft.dir.join(journal::FILE), "")?;
            fill(&draft)?;
            files::sync(&draft.dir.join(SPEC))?;
            files::sync(&draft.dir)?;
            match files::rename(&draft.dir, &dir) {
                Err(_) if dir.exists() => Err(Self::name_taken(&draft.spec)),
                renamed => renamed.at("create", &dir),
            }
        };
        build().inspect_err(|_| drop(remove_tree(&draft.dir)))?;
        Ok(Self { dir, ..draft })
    }

    /// Returns the error for a spawn whose name is in use.
    pub fn name_taken(spec: &Spec) -> Error {
        let name = &spec.name;
        let hint = format!(
            "choose another name, `send` to {name}, or free the name with `close` and `rm`"
        );
        Kind::Conflict.error(format!("the name {name} is taken in session {}", spec.session), hint)
    }

    /// Frees the name in one step, then deletes the files.
    pub fn delete_dir(dir: &Path) -> Result<()> {
        let trash = dir.with_file_name(format!(".old-{}", uuid::Uuid::new_v4()));
        move_dir(dir, &trash).at("remove", dir)?;
        match remove_tree(&trash) {
            // Some of Windows's volumes list a deleted file while it is open, as our journal is.
            // `prune` takes the folder.
            Err(error) if error.kind() == std::io::ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed.at("remove", &trash),
        }
    }

    /// Returns the folder of one task's files.
    pub fn task_dir(&self, number: u32) -> PathBuf {
        self.dir.join("tasks").join(number.to_string())
    }

    /// Returns the folder in which the shims leave the worker's summary or question.
    pub fn outbox(&self) -> PathBuf {
        self.dir.join("outbox")
    }

    /// Returns the folder of the baseline that its changes are measured from.
    pub fn baseline_dir(&self) -> PathBuf {
        self.spec
            .borrowed
            .as_ref()
            .map_or_else(|| self.dir.join("baseline"), |borrowed| borrowed.baseline_dir.clone())
    }

    /// Returns the folder for the output of its checks. A run's workers share the run's.
    pub fn checks_dir(&self) -> PathBuf {
        self.baseline_dir().with_file_name(super::check_log::DIR)
    }

    /// Returns the path of the supervisor's socket.
    pub fn socket(&self) -> Result<PathBuf> {
        self.home.socket(self.spec.uid, "sock")
    }

    /// Returns the path of the socket for a harness that runs as a server.
    pub fn harness_socket(&self) -> Result<PathBuf> {
        match self.spec.access {
            Access::Confined => Ok(self.socket_dir()?.join("s")),
            _ => self.home.socket(self.spec.uid, "server"),
        }
    }

    /// Returns the folder in which a confined harness can make its socket.
    pub fn socket_dir(&self) -> Result<PathBuf> {
        self.home.socket(self.spec.uid, "d")
    }

    /// Opens the file that a supervisor keeps locked while it lives. Everyone else locks it shared.
    pub fn alive_file(&self) -> Result<File> {
        let path = self.dir.join(ALIVE);
        File::open(&path).at("open", &path)
    }

    /// Takes the lock that shows the supervisor to be alive.
    pub fn hold_alive(&self) -> Result<File> {
        let path = self.dir.join(ALIVE);
        files::lock(files::open_to_lock(&path).at("open", &path)?, &self.dir)
    }

    /// Marks every result as read, for a worker whose results go to a run or a command, and to no
    /// parent.
    pub fn mark_all_read(&self) -> Result<()> {
        self.state()?
            .unread_tasks()
            .try_for_each(|task| self.record(WorkerChange::Read { task }).map(drop))
    }

    /// Keeps tasks and removal from the worker until the file is dropped, while its worktree is
    /// used for a merge.
    pub fn reserve(&self) -> Result<File> {
        let path = self.dir.join(RESERVED);
        files::lock(files::lock_file(&path)?, &path)
    }

    /// Returns whether a merge has ever used its worktree.
    pub fn was_reserved(&self) -> bool {
        self.dir.join(RESERVED).exists()
    }

    /// Fails if the worker is being merged. Call it inside a transaction.
    pub fn require_unreserved(&self) -> Result<()> {
        match File::open(self.dir.join(RESERVED)).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => Err(Kind::Conflict.error(
                format!("{} is being merged", self.spec.name),
                "try again when that has ended",
            )),
            _ => Ok(()),
        }
    }

    /// Resolves when no supervisor holds the worker.
    pub fn supervisor_gone(&self) -> Result<impl Future<Output = ()> + use<>> {
        let (gone, received) = tokio::sync::oneshot::channel();
        liveness::when_released(self.alive_file()?, move || _ = gone.send(()))?;
        Ok(async { drop(received.await) })
    }

    /// Opens and locks the worker's journal.
    pub(super) fn journal(&self) -> Result<Journal> {
        Journal::lock(self.dir.join(journal::FILE))?.ok_or_else(|| removed(&self.dir))
    }

    /// Returns `record` if it is this worker's, and fails if a later worker of the same name wrote
    /// it.
    pub(super) fn own(&self, record: JournalEntry) -> Result<JournalEntry> {
        if record.owner == self.spec.uid { Ok(record) } else { Err(removed(&self.dir)) }
    }

    /// Locks the worker for a change.
    pub fn begin(&self) -> Result<Transaction<'_>> {
        Transaction::begin(self)
    }

    /// Returns the worker's present state. If its supervisor has just died, that is recorded first.
    pub fn state(&self) -> Result<WorkerState> {
        self.begin()?.commit()
    }

    /// Records one change, and returns the new state.
    pub fn record(&self, change: WorkerChange) -> Result<WorkerState> {
        let mut transaction = self.begin()?;
        transaction.decide(change)?;
        transaction.commit()
    }

    /// Records a decision about this worker, for `why`.
    pub fn note(&self, rule: &str, subject: &str, verdict: &str) {
        decisions::note(
            &self.home,
            &self.spec.session,
            Some(&self.spec.name),
            rule,
            subject,
            verdict,
        );
    }

    /// Passes on each record from `offset`, and returns the offset to go on from.
    pub fn history(&self, offset: u64, each: impl FnMut(JournalEntry)) -> Result<u64> {
        self.journal()?.read_from(offset, each)
    }

    /// Passes on each event with its time.
    pub fn events(&self, each: impl FnMut(SystemTime, WorkerEvent)) -> Result<()> {
        self.journal()?.read_events(each)
    }

    /// Reads a task's prompt.
    pub fn prompt(&self, number: u32) -> Result<String> {
        let path = self.prompt_path(number);
        fs::read_to_string(&path).at("read", &path)
    }

    /// Reads a task's own options.
    pub fn task_options(&self, number: u32) -> Result<TaskOptions> {
        let path = self.task_dir(number).join(OPTIONS);
        let bytes = files::if_present(fs::read(&path)).at("read", &path)?;
        bytes.map_or(Ok(TaskOptions::default()), |bytes| {
            serde_json::from_slice(&bytes).at("read", &path)
        })
    }

    /// Returns the path of a task's prompt.
    pub fn prompt_path(&self, number: u32) -> PathBuf {
        self.task_dir(number).join(PROMPT)
    }

    /// Returns the path of a task's answer.
    pub fn answer_path(&self, number: u32) -> PathBuf {
        self.task_dir(number).join(ANSWER)
    }

    /// Returns the path of the worker's diff as of a task's last verification. It exists only if
    /// there were changes.
    pub fn diff_path(&self, number: u32) -> PathBuf {
        self.task_dir(number).join(DIFF)
    }

    /// Reports the worker as of `state`. It may read the journal, so that must not be locked.
    pub fn status(&self, state: &WorkerState) -> WorkerReport {
        let report = WorkerReport::new(&self.spec, state, self.dir.clone(), SystemTime::now());
        let is_verified =
            state.checkout.as_ref().is_some_and(|own| own.verified_by(state.tasks).is_some());
        let has_changes = || {
            let found = self.report(state.tasks, state).ok().and_then(|task| task.verification);
            found.is_some_and(|found| !found.changed.is_empty())
        };
        // A forced merge may have taken more than the verified tree.
        let was_forced = || {
            let mut was_merged_last = false;
            let read = self.events(|_, event| match event {
                WorkerEvent::Merged(_) => was_merged_last = true,
                WorkerEvent::Ended { .. } => was_merged_last = false,
                _ => {}
            });
            read.is_ok() && was_merged_last
        };
        let has_merge = state.checkout.as_ref().is_some_and(|own| own.merged.is_some());
        let merged = report.merged || has_merge && state.open.is_empty() && was_forced();
        let awaits_merge = is_verified && !merged && self.spec.plan.is_none() && has_changes();
        WorkerReport { merged, awaits_merge, ..report }
    }

    /// Returns the report of task `number` as of `state`.
    pub fn report(&self, number: u32, state: &WorkerState) -> Result<TaskReport> {
        if let Some(task) = state.open_task(number) {
            return Ok(TaskReport::open(
                &self.spec,
                number,
                task.attention(),
                self.task_dir(number),
            ));
        }
        let journal = self.journal()?;
        for record in journal.newest_first().take_while(|_| number <= state.tasks) {
            for event in self.own(record?)?.events {
                if let WorkerEvent::Ended { task, duration_ms, ending } = event
                    && task == number
                {
                    return self.report_ended(number, *ending, duration_ms);
                }
            }
        }
        let hint = format!("the newest is {}", self.spec.task_id(state.tasks));
        Err(Kind::NotFound.error(format!("there is no task {}", self.spec.task_id(number)), hint))
    }

    /// Returns the report of a task with this ending, and reads its answer if that is in a file.
    pub fn report_ended(
        &self,
        number: u32,
        mut ending: TaskEnding,
        duration_ms: Option<u64>,
    ) -> Result<TaskReport> {
        let path = self.answer_path(number);
        let answer = match ending.answer.take() {
            Some(Text::Inline(answer)) => Some(answer),
            Some(Text::Filed { .. }) => Some(fs::read_to_string(&path).at("read", &path)?),
            None => None,
        };
        let report = TaskReport::open(&self.spec, number, None, self.task_dir(number));
        let mut report = report.ended(&self.spec, ending, answer, duration_ms);
        // The task that goes on must be held to the same schema.
        if let Some(command) = &mut report.hint
            && self.task_options(number)?.schema.is_some()
        {
            let file = self.task_dir(number).join(SCHEMA);
            *command += &format!(
                " --schema {}",
                shlex::try_quote(&file.to_string_lossy()).unwrap_or_default()
            );
        }
        Ok(report)
    }
}

impl Watched for Worker {
    type State = WorkerState;

    fn parents(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>> {
        Ok(match session {
            Some(session) => vec![home.session_dir(session)],
            None => [vec![home.sessions_dir()], files::list(&home.sessions_dir())?].concat(),
        })
    }

    fn list(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>> {
        home.worker_dirs(session)
    }

    fn at(home: &Home, dir: PathBuf) -> Result<Self> {
        Self::open(home, dir)
    }

    fn uid(&self) -> uuid::Uuid {
        self.spec.uid
    }

    fn present(&mut self) -> Result<WorkerState> {
        self.state()
    }

    fn liveness(&self, state: &WorkerState) -> Liveness {
        match state.process {
            _ if self.spec.remote.is_some() => Liveness::Gone,
            SupervisorState::Starting { until } => Liveness::Starting { until },
            SupervisorState::Live(_) | SupervisorState::WindingDown { .. } => {
                Liveness::Live { launch: state.launches }
            }
            SupervisorState::Down { .. } => Liveness::Gone,
        }
    }

    fn lock_of(&self, _launch: u32) -> Result<File> {
        self.alive_file()
    }

    fn active_host(&self, state: &WorkerState) -> Option<&Host> {
        self.spec.remote.as_ref().filter(|_| state.is_active()).map(|remote| &remote.host)
    }
}

fn removed(dir: &Path) -> Error {
    let message =
        format!("worker {} is gone: {} was deleted", files::file_name(dir), dir.display());
    Kind::NotFound.error(message, "`spawn` a new one")
}
