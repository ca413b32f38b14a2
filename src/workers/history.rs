//! Reads journals in order of time. Each entry goes out as an [`Update::History`].

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Context, Request, Update};
use crate::error::Result;
use crate::model::event::WorkerEvent;
use crate::model::ids::Name;
use crate::model::outcome::AttentionKind;
use crate::model::report::TaskReport;
use crate::store::check_log::Follower;
use crate::store::decisions::{self, RuleDecision};
use crate::store::live_states::LiveStates;
use crate::store::{Worker, work_log};

/// One event of one worker.
#[derive(Serialize, Deserialize)]
pub struct HistoryEntry {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub worker: Name,
    pub event: WorkerEvent,
    /// For `events`: the task that the event is news of.
    pub task: Option<TaskReport>,
}

/// Tells all that has happened to a worker, and all that it has done. With `follow`, it goes on
/// while that can be read.
pub async fn logs(cx: &Context<'_>, worker: Worker, follow: bool) -> Result<()> {
    let mut live = follow.then(|| LiveStates::of(&cx.caller.home, [&worker])).transpose()?;
    let mut log = Log::new(worker.clone());
    live.iter_mut().try_for_each(|live| live.watch_checks(&worker.checks_dir()))?;
    let mut checks = Follower::new(worker.checks_dir())?;
    loop {
        let was_active = !log.open.is_empty();
        log.tell_news(cx, live.as_mut())?;
        // Once a run's worker has ended, the checks are another's.
        let is_its = was_active || !log.open.is_empty() || worker.spec.plan.is_none();
        checks.read_on(&mut |line| {
            if is_its { cx.tell(Update::Output(worker.spec.name.clone(), line)) } else { Ok(()) }
        })?;
        let Some(live) = &mut live else { return Ok(()) };
        live.changed().await?;
        live.state_of(&worker)?;
    }
}

/// Reads one worker's journal and work logs on from where it left off.
pub struct Log {
    worker: Worker,
    journal: Reader,
    /// The offset in the work log of each task that may still add to it.
    open: BTreeMap<u32, u64>,
}

impl Log {
    /// Starts at the beginning of a worker's history.
    pub fn new(worker: Worker) -> Self {
        Self { worker, journal: Reader::default(), open: BTreeMap::new() }
    }

    /// Reports what is new in the journal and the work logs. With `live`, the open tasks' logs are
    /// then watched for more.
    pub fn tell_news(&mut self, cx: &Context<'_>, mut live: Option<&mut LiveStates>) -> Result<()> {
        let name = &self.worker.spec.name;
        let read = self.journal.read(&self.worker);
        let mut news = Vec::new();
        let mut ended = Vec::new();
        for (at, _, event) in self.journal.take() {
            match event {
                WorkerEvent::Queued { task, .. } => _ = self.open.insert(task, 0),
                WorkerEvent::Ended { task, .. } => ended.push(task),
                WorkerEvent::Used { .. } => continue,
                _ => {}
            }
            news.push((
                at,
                Update::History(Box::new(HistoryEntry {
                    at,
                    worker: name.clone(),
                    event,
                    task: None,
                })),
            ));
        }
        for (task, offset) in &mut self.open {
            if let Some(live) = live.as_mut().filter(|_| ended.binary_search(task).is_err()) {
                live.watch_work(&self.worker, *task)?;
            }
            let work = work_log::read_on(&self.worker, *task, offset)?;
            news.extend(work.into_iter().map(|work| (work.at, Update::Work(name.clone(), work))));
        }
        self.open.retain(|task, _| ended.binary_search(task).is_err());
        news.sort_by_key(|(at, _)| *at);
        news.into_iter().try_for_each(|(_, update)| cx.tell(update))?;
        read
    }
}

/// Lists the last decisions, newest first. A person sees those of every session.
#[derive(Serialize, Deserialize)]
pub struct Why {
    pub count: usize,
}

impl Request for Why {
    type Reply = Vec<RuleDecision>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<RuleDecision>> {
        decisions::newest_first(
            &cx.caller.home,
            (!cx.caller.is_person).then_some(&cx.caller.session),
            self.count,
        )
    }
}

fn news_in(worker: &Worker, event: &WorkerEvent) -> Result<Option<TaskReport>> {
    let (task, attention) = match event.clone() {
        WorkerEvent::Ended { task, duration_ms, ending } => {
            return worker.report_ended(task, *ending, duration_ms).map(Some);
        }
        WorkerEvent::Attention { task, attention: Some(attention) }
        | WorkerEvent::Limited { task, attention: Some(attention) } => (task, attention),
        WorkerEvent::Overdue { task } => {
            (task, AttentionKind::Overdue.because("its deadline has passed"))
        }
        _ => return Ok(None),
    };
    Ok(Some(TaskReport::open(&worker.spec, task, Some(attention), worker.task_dir(task))))
}

/// Reads each journal on from where it left off.
#[derive(Default)]
pub struct Reader {
    offsets: HashMap<Uuid, u64>,
    found: Vec<(SystemTime, Worker, WorkerEvent)>,
}

impl Reader {
    /// Reads a worker's new events. If the journal is damaged, what comes before the damage is
    /// kept.
    pub fn read(&mut self, worker: &Worker) -> Result<()> {
        // Looking records a supervisor's death.
        drop(worker.state());
        let offset = self.offsets.entry(worker.spec.uid).or_insert(0);
        *offset = worker.history(*offset, |record| {
            let known = record.events.into_iter().filter(|event| *event != WorkerEvent::Unknown);
            self.found.extend(known.map(|event| (record.at, worker.clone(), event)));
        })?;
        Ok(())
    }

    /// Forgets what has been read, but for the events of this moment.
    pub fn keep_only(&mut self, moment: SystemTime) {
        self.found.retain(|(at, ..)| *at == moment);
    }

    /// Returns those of the events read that say that a task has ended or needs someone, each with
    /// that task.
    pub fn take_news(&mut self) -> Result<Vec<HistoryEntry>> {
        let mut news = Vec::new();
        for (at, worker, event) in self.take() {
            let task = news_in(&worker, &event)?;
            news.extend(task.is_some().then(|| HistoryEntry {
                at,
                worker: worker.spec.name.clone(),
                event,
                task,
            }));
        }
        Ok(news)
    }

    fn take(&mut self) -> Vec<(SystemTime, Worker, WorkerEvent)> {
        self.found.sort_by_key(|(at, ..)| *at);
        std::mem::take(&mut self.found)
    }
}
