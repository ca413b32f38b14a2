//! One change to a worker: lock, read the last record, decide, write the artifacts, append, sync.

use std::process::Command;
use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::journal::{self, Journal, JournalEntry};
use super::worker::{ANSWER, DIFF, OPTIONS, PROMPT, SCHEMA, SPEC};
use super::{Worker, files, liveness};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::model::checkout::CheckoutState;
use crate::model::decide::{MAX_OPEN_TASKS, Refusal, WorkerChange, decide};
use crate::model::event::WorkerEvent;
use crate::model::ids::Name;
use crate::model::launch_mark::LaunchMark;
use crate::model::outcome::{Outcome, TaskEnding, Text};
use crate::model::state::WorkerState;
use crate::model::task_options::TaskOptions;
use crate::platform::process::spawn_detached;

const MAX_INLINE: usize = 32 << 10;

/// A worker, locked for one change. Dropping it unlocks the worker and records nothing.
pub struct Transaction<'a> {
    pub(super) worker: &'a Worker,
    journal: Journal,
    pub(super) events: Vec<WorkerEvent>,
    pub(super) now: SystemTime,
    pub state: WorkerState,
    /// When the worker last changed.
    pub changed: SystemTime,
}

impl<'a> Transaction<'a> {
    /// Locks the worker, reads its state, and notes the death of its supervisor if that is new.
    pub(super) fn begin(worker: &'a Worker) -> Result<Self> {
        let mut journal = worker.journal()?;
        let last = journal
            .newest_first()
            .next()
            .transpose()?
            .map(|record| worker.own(record))
            .transpose()?;
        if last.is_none() && !files::file_name(&worker.dir).starts_with('.') {
            let message =
                format!("{} is damaged: it is empty", worker.dir.join(journal::FILE).display());
            return Err(Kind::State.error(message, "`rm --force` deletes the worker"));
        }
        if last.is_none() {
            let path = worker.dir.join(SPEC);
            journal.lines.seal(SPEC, std::fs::read(&path).at("read", &path)?);
        }
        let now = SystemTime::now();
        let (state, changed) =
            last.map_or((WorkerState::default(), now), |record| (record.state, record.at));
        let mut transaction = Self { worker, journal, events: Vec::new(), now, state, changed };
        transaction.recover_checkout();
        transaction.probe()?;
        Ok(transaction)
    }

    /// Takes the checkout from an earlier line if the last one, stored by the first release, has
    /// none.
    fn recover_checkout(&mut self) {
        if let (Some(worktree), None) = (&self.worker.spec.worktree, &self.state.checkout) {
            let recorded =
                self.journal.newest_first().flatten().find_map(|record| record.state.checkout);
            self.state.checkout =
                recorded.or_else(|| Some(CheckoutState::new(worktree.base_commit.clone())));
        }
    }

    /// Returns the task that the request with this id has already queued, if any.
    pub fn queued_by(&self, id: Uuid) -> Result<Option<u32>> {
        for record in self.journal.newest_first() {
            for event in record?.events {
                if let WorkerEvent::Queued { task, request, .. } = event
                    && request == Some(id)
                {
                    return Ok(Some(task));
                }
            }
        }
        Ok(None)
    }

    /// Checks whether the supervisor is alive. A supervisor takes its lock inside a transaction, so
    /// a probe inside one never gets in its way.
    fn probe(&mut self) -> Result<()> {
        let supervised = self.state.supervisor_pid().is_some() && self.worker.spec.remote.is_none();
        let supervisor_alive = supervised && liveness::is_held(&self.worker.alive_file()?)?;
        if supervised && !supervisor_alive {
            sweep_in_background(
                LaunchMark { worker: self.worker.spec.uid, launch: self.state.launches },
                self.worker.spec.created,
            );
        }
        self.decide(WorkerChange::Probe { supervisor_alive })?;
        self.flush()
    }

    /// Applies a change, or fails if the state refuses it. Returns whether anything changed.
    pub fn decide(&mut self, change: WorkerChange) -> Result<bool> {
        let events = decide(&mut self.state, change, self.now)
            .map_err(|why| explain(why, &self.worker.spec.name))?;
        let changed = !events.is_empty();
        self.events.extend(events);
        Ok(changed)
    }

    /// Queues a task, and returns its number.
    pub fn dispatch(
        &mut self,
        prompt: &str,
        max_time: Duration,
        options: &TaskOptions,
        request: Option<Uuid>,
    ) -> Result<u32> {
        self.decide(WorkerChange::Dispatch { prompt: text(prompt), max_time, request })?;
        self.keep(self.state.tasks, PROMPT, prompt)?;
        let path = self.worker.task_dir(self.state.tasks).join(OPTIONS);
        if let Some(schema) = &options.schema {
            self.write(self.state.tasks, SCHEMA, &serde_json::to_vec(schema).at("write", &path)?)?;
        }
        if *options == TaskOptions::default() {
            // A dispatch that was never committed may have left one.
            files::if_present(std::fs::remove_file(&path)).at("remove", &path)?;
        } else {
            self.write(
                self.state.tasks,
                OPTIONS,
                &serde_json::to_vec(options).at("write", &path)?,
            )?;
        }
        Ok(self.state.tasks)
    }

    /// Records a task's ending, and stores its answer.
    pub fn finish(&mut self, task: u32, ending: TaskEnding, answer: Option<&str>) -> Result<()> {
        let ending = Box::new(TaskEnding { answer: answer.map(text), ..ending });
        if let Some(answer) = answer.filter(|_| self.state.open_task(task).is_some()) {
            self.keep(task, ANSWER, answer)?;
        }
        self.decide(WorkerChange::Finish { task, ending }).map(drop)
    }

    /// Appends the events to the journal, unlocks the worker, and returns its new state.
    pub fn commit(mut self) -> Result<WorkerState> {
        self.flush()?;
        Ok(self.state)
    }

    fn write(&mut self, task: u32, name: &str, content: &[u8]) -> Result<()> {
        let dir = self.worker.task_dir(task);
        files::create_dir(&dir)?;
        files::write(&dir.join(name), content)?;
        self.seal(task, name, content);
        Ok(())
    }

    fn seal(&mut self, task: u32, name: &str, content: &[u8]) {
        self.journal.lines.seal(&format!("tasks/{task}/{name}"), content);
    }

    /// Writes one of a task's texts to its file. One that is too long for the journal's line is
    /// synced.
    pub(super) fn keep(&mut self, task: u32, name: &str, content: &str) -> Result<()> {
        self.write(task, name, content.as_bytes())?;
        if content.len() > MAX_INLINE {
            let path = self.worker.task_dir(task).join(name);
            path.ancestors()
                .take_while(|part| part.starts_with(&self.worker.dir))
                .try_for_each(files::sync)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.events.is_empty() {
            return Ok(());
        }
        let events = std::mem::take(&mut self.events);
        for event in &events {
            if let WorkerEvent::Ended { task, duration_ms, ending } = event {
                self.write_result(*task, ending, *duration_ms)?;
            }
        }
        let is_news = self.worker.spec.notifies && events.iter().any(WorkerEvent::is_news);
        self.journal.append(JournalEntry {
            owner: self.worker.spec.uid,
            at: self.now,
            events,
            state: self.state.clone(),
        })?;
        if is_news {
            super::notify::start(&self.worker.home, &self.worker.dir, self.now);
        }
        Ok(())
    }

    fn write_result(
        &mut self,
        task: u32,
        ending: &TaskEnding,
        duration_ms: Option<u64>,
    ) -> Result<()> {
        let report = self.worker.report_ended(task, ending.clone(), duration_ms)?;
        // A task that is stopped may have a verifier that is still writing.
        if matches!(ending.outcome, Outcome::Completed | Outcome::Rejected)
            && ending.verification.is_some()
            && let Ok(diff) = std::fs::read(self.worker.diff_path(task))
        {
            self.seal(task, DIFF, &diff);
        }
        self.write(
            task,
            "result.json",
            &serde_json::to_vec_pretty(&report).at("write in", &report.artifacts)?,
        )
    }
}

/// Starts a process that ends what a dead supervisor left running. If this fails, `stop` and `send`
/// sweep again.
fn sweep_in_background(mark: LaunchMark, worker_made: SystemTime) {
    let worker_made = humantime::format_rfc3339_seconds(worker_made).to_string();
    if let Ok(exe) = std::env::current_exe() {
        drop(spawn_detached(Command::new(exe).args(["sweep", &mark.to_string(), &worker_made])));
    }
}

fn text(content: &str) -> Text {
    if content.len() > MAX_INLINE {
        Text::Filed { bytes: content.len() }
    } else {
        Text::Inline(content.into())
    }
}

fn explain(refusal: Refusal, name: &Name) -> Error {
    let (cause, remedy) = match refusal {
        Refusal::Closed => ("is closed".into(), "`spawn` a new worker"),
        Refusal::Busy => ("still has work".into(), "`wait` for it first, or `stop` it"),
        Refusal::Overdue => (
            "is overdue, and takes no new task until its current one has ended".into(),
            "`wait`, `interrupt` or `stop` it",
        ),
        Refusal::QueueFull => {
            (format!("has {MAX_OPEN_TASKS} open tasks"), "`wait` for some of them first")
        }
        Refusal::Mirror => {
            ("runs on a host, and that cannot be done from here".into(), "do it on that host")
        }
        Refusal::WindingDown => ("is still shutting down".into(), "`stop` it, then try again"),
        Refusal::LaunchTaken => ("was stopped before it started".into(), "use `send` to resume it"),
        Refusal::ContractChanged => {
            ("had its contract amended meanwhile".into(), "look at `status`, then amend it again")
        }
    };
    Kind::Conflict.error(format!("{name} {cause}"), remedy)
}
