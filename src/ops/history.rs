//! Reads journals in order of time. Each entry goes out as an [`Update::History`].

use std::collections::HashMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Context, Request, Update};
use crate::error::Result;
use crate::model::event::Event;
use crate::model::ids::{Name, Target};
use crate::model::outcome::{Attention, AttentionKind};
use crate::model::report::TaskReport;
use crate::store::Worker;
use crate::store::live_states::{LiveStates, Scope};

/// One event of one worker.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub worker: Name,
    pub event: Event,
    /// For [`Events`]: the task that the event is news of.
    pub task: Option<TaskReport>,
}

/// All that has happened to one worker. With `follow`, it goes on until that worker cannot be read.
#[derive(Serialize, Deserialize)]
pub struct Logs {
    pub worker: Target,
    pub follow: bool,
}

impl Request for Logs {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        let worker = cx.caller.find(&self.worker)?;
        let scope = Scope::Workers(vec![worker.clone()]);
        let mut live = self.follow.then(|| LiveStates::new(&cx.caller.home, scope)).transpose()?;
        let mut reader = Reader::default();
        loop {
            let read = reader.read(&worker);
            for (at, _, event) in reader.take() {
                cx.tell(Update::History(Box::new(Entry { at, worker: worker.spec.name.clone(), event, task: None })))?;
            }
            read?;
            let Some(live) = &mut live else { return Ok(()) };
            live.changed().await?;
            live.state_of(&worker)?;
        }
    }
}

/// Each task of the session that has ended or needed attention. With `follow`, it goes on for ever.
#[derive(Serialize, Deserialize)]
pub struct Events {
    pub follow: bool,
}

impl Request for Events {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        let scope = Scope::Session(cx.caller.session.clone());
        let mut live = self.follow.then(|| LiveStates::new(&cx.caller.home, scope)).transpose()?;
        let mut workers = cx.caller.home.workers(Some(&cx.caller.session))?;
        let mut reader = Reader::default();
        loop {
            let errors: Vec<_> =
                workers.into_iter().filter_map(|worker| worker.and_then(|worker| reader.read(&worker)).err()).collect();
            for (at, worker, event) in reader.take() {
                if let Some(task) = news_in(&worker, &event)? {
                    cx.tell(Update::History(Box::new(Entry {
                        at,
                        worker: worker.spec.name.clone(),
                        event,
                        task: Some(task),
                    })))?;
                }
            }
            for error in errors {
                cx.tell(Update::Failed(error))?;
            }
            let Some(live) = &mut live else { return Ok(()) };
            let changed = live.changed().await?;
            workers = live
                .workers()
                .map(|(worker, _)| worker)
                .filter(|worker| changed.contains(&worker.dir))
                .cloned()
                .map(Ok)
                .collect();
        }
    }
}

fn news_in(worker: &Worker, event: &Event) -> Result<Option<TaskReport>> {
    let (task, attention) = match event.clone() {
        Event::Ended { task, duration_ms, ending } => return worker.report_ended(task, *ending, duration_ms).map(Some),
        Event::Attention { task, attention: Some(attention) } => (task, attention),
        Event::Overdue { task } => {
            (task, Attention { kind: AttentionKind::Overdue, message: "its deadline has passed".into() })
        }
        _ => return Ok(None),
    };
    Ok(Some(TaskReport::open(&worker.spec, task, Some(attention), worker.task_dir(task))))
}

/// Reads each journal on from where it left off.
#[derive(Default)]
struct Reader {
    offsets: HashMap<Uuid, u64>,
    found: Vec<(SystemTime, Worker, Event)>,
}

impl Reader {
    /// What comes before any damage is kept.
    fn read(&mut self, worker: &Worker) -> Result<()> {
        // Looking records a supervisor's death.
        drop(worker.state());
        let offset = self.offsets.entry(worker.spec.uid).or_insert(0);
        *offset = worker.history(*offset, |record| {
            let known = record.events.into_iter().filter(|event| *event != Event::Unknown);
            self.found.extend(known.map(|event| (record.at, worker.clone(), event)));
        })?;
        Ok(())
    }

    fn take(&mut self) -> Vec<(SystemTime, Worker, Event)> {
        self.found.sort_by_key(|(at, ..)| *at);
        std::mem::take(&mut self.found)
    }
}
