//! Reads one worker's journal into its part of the account.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::focus::Labels;
use super::tasks::TaskAccount;
use crate::error::Result;
use crate::model::event::WorkerEvent;
use crate::model::object_id::CommitId;
use crate::model::state::WorkerState;
use crate::store::Worker;

/// A worker, with all that it was given.
pub(super) struct WorkerStory {
    pub worker: Worker,
    /// Its name, with its session where the account covers several.
    pub label: String,
    pub state: WorkerState,
    pub tasks: Vec<TaskAccount>,
    pub merges: Vec<LandingRecord>,
}

/// Work that has reached the user's branch.
#[derive(Serialize, Deserialize)]
pub struct LandingRecord {
    pub name: String,
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub commit: CommitId,
}

impl WorkerStory {
    pub fn read(worker: Worker, labels: &Labels) -> Result<Self> {
        // Looking records a supervisor's death, so it comes first.
        let state = worker.state()?;
        let label = labels.of(&worker.spec.session, &worker.spec.name);
        let mut tasks: Vec<TaskAccount> = Vec::new();
        let mut merges = Vec::new();
        worker.events(|at, event| match event {
            WorkerEvent::Queued { task, prompt, .. } => {
                tasks.push(TaskAccount::queued(&worker, &label, task, prompt, at))
            }
            WorkerEvent::Merged(merge) => {
                merges.push(LandingRecord { name: label.clone(), at, commit: merge.result })
            }
            WorkerEvent::Accepted { task }
            | WorkerEvent::Activity { task, .. }
            | WorkerEvent::Attention { task, .. }
            | WorkerEvent::Limited { task, .. }
            | WorkerEvent::Used { task, .. }
            | WorkerEvent::Ended { task, .. } => {
                if let Some(account) = tasks.iter_mut().rev().find(|account| account.number == task)
                {
                    account.apply(&worker, event, at);
                }
            }
            _ => {}
        })?;
        let now = SystemTime::now();
        for task in tasks.iter_mut().filter(|task| task.outcome.is_none()) {
            task.last_until(now);
            if let Some(open) = state.open_task(task.number) {
                task.attention = open.attention();
                task.duration_ms = open.elapsed(now).map(|elapsed| elapsed.as_millis() as u64);
            }
        }
        Ok(Self { worker, label, state, tasks, merges })
    }

    /// As a command takes it from anywhere.
    pub fn name_for_commands(&self) -> String {
        self.worker.spec.name.for_commands(&self.worker.spec.session)
    }
}
