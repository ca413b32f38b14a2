//! A task, as the requests and the notifier hold it.

use super::caller::Caller;
use crate::error::Result;
use crate::model::decide::WorkerChange;
use crate::model::ids::TaskKey;
use crate::model::report::TaskReport;
use crate::model::state::WorkerState;
use crate::store::Worker;

/// One task of one worker.
#[derive(Clone)]
pub struct TaskRef {
    pub worker: Worker,
    pub number: u32,
}

impl TaskRef {
    /// Returns the task of this number, or else the newest.
    pub fn of(worker: Worker, number: Option<u32>) -> Result<Self> {
        let state = worker.state()?;
        let number = number.unwrap_or(state.tasks);
        if number > state.tasks {
            worker.report(number, &state)?;
        }
        Ok(Self { worker, number })
    }

    /// Returns the key that identifies the task.
    pub fn key(&self) -> TaskKey {
        self.worker.spec.task_key(self.number)
    }

    /// Returns the task's report as of now.
    pub fn report(&self) -> Result<TaskReport> {
        self.worker.report(self.number, &self.worker.state()?)
    }

    /// Returns the task's report as of the moment that it was queued.
    pub fn report_queued(&self) -> TaskReport {
        TaskReport::open(&self.worker.spec, self.number, None, self.worker.task_dir(self.number))
    }

    /// Returns whether the task has no outcome yet in `state`.
    pub fn is_open_in(&self, state: &WorkerState) -> bool {
        state.open_task(self.number).is_some()
    }

    /// Marks the result as read, once it has been handed over. A reader from another session does
    /// not count.
    pub fn mark_read(&self, reader: &Caller) -> Result<()> {
        if reader.session == self.worker.spec.session {
            self.worker.record(WorkerChange::Read { task: self.number })?;
        }
        Ok(())
    }
}
