//! Waits for tasks, and hands over their results.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::caller::Caller;
use crate::error::{Error, Result};
use crate::model::decide::Change;
use crate::model::ids::Target;
use crate::model::report::TaskReport;
use crate::model::state::{Process, State};
use crate::store::Worker;
use crate::store::live_states::{LiveStates, Scope};

#[derive(Clone)]
pub struct TaskRef {
    pub worker: Worker,
    pub number: u32,
}

impl TaskRef {
    /// A worker's name means its newest task.
    pub fn find(caller: &Caller, target: &Target) -> Result<Self> {
        let worker = caller.find(target)?;
        let state = worker.state()?;
        let number = target.task.unwrap_or(state.tasks);
        if number > state.tasks {
            worker.report(number, &state)?;
        }
        Ok(Self { worker, number })
    }

    pub fn id(&self) -> String {
        self.worker.spec.task_id(self.number)
    }

    pub fn uid(&self) -> String {
        self.worker.spec.task_uid(self.number)
    }

    pub fn report(&self) -> Result<TaskReport> {
        self.worker.report(self.number, &self.worker.state()?)
    }

    /// To be called once the result has been handed over. A look from another session does not count.
    pub fn mark_read(&self, reader: &Caller) -> Result<()> {
        if reader.session == self.worker.spec.session {
            self.worker.record(Change::Read { task: self.number })?;
        }
        Ok(())
    }
}

/// The session's unread and open tasks, and the errors of workers that cannot be read.
pub fn outstanding(caller: &Caller) -> Result<(Vec<TaskRef>, Vec<Error>)> {
    let (mut tasks, mut errors) = (Vec::new(), Vec::new());
    for worker in caller.home.workers(Some(&caller.session))? {
        match worker.and_then(|worker| Ok((worker.state()?, worker))) {
            Ok((state, worker)) => {
                let numbers = state.unread_tasks().chain(state.open.iter().map(|task| task.number));
                tasks.extend(numbers.map(|number| TaskRef { worker: worker.clone(), number }));
            }
            Err(error) => errors.push(error),
        }
    }
    Ok((tasks, errors))
}

#[derive(Clone, Copy)]
pub struct Until {
    /// One ending is enough.
    pub any: bool,
    /// A task that needs attention is no reason to return.
    pub settled: bool,
    pub timeout: Option<Duration>,
}

pub struct Waited {
    /// Of each task's worker, in the order of the tasks.
    pub states: Vec<Result<State>>,
    pub timed_out: bool,
    /// What watched them, if there was anything to wait for.
    pub live: Option<LiveStates>,
}

impl Until {
    fn is_met(self, tasks: &[TaskRef], states: &[Result<State>]) -> bool {
        let open: Vec<_> = tasks
            .iter()
            .zip(states)
            .filter_map(|(task, state)| state.as_ref().ok().filter(|state| state.open_task(task.number).is_some()))
            .collect();
        // A queued task is held up by whatever holds up the one before it.
        let needs_attention =
            open.iter().any(|state| state.open.front().is_some_and(|task| task.attention().is_some()));
        open.is_empty() || self.any && open.len() < tasks.len() || needs_attention && !self.settled
    }
}

/// `progress` sees the states after each change.
pub async fn wait(tasks: &[TaskRef], until: Until, mut progress: impl FnMut(&[Result<State>])) -> Result<Waited> {
    let deadline = until.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let states: Vec<_> = tasks.iter().map(|task| task.worker.state()).collect();
    let Some(first) = tasks.first().filter(|_| !until.is_met(tasks, &states)) else {
        return Ok(Waited { states, timed_out: false, live: None });
    };
    let mut live =
        LiveStates::new(&first.worker.home, Scope::Workers(tasks.iter().map(|task| task.worker.clone()).collect()))?;
    loop {
        let states: Vec<_> = tasks.iter().map(|task| live.state_of(&task.worker)).collect();
        if until.is_met(tasks, &states) {
            return Ok(Waited { states, timed_out: false, live: Some(live) });
        }
        progress(&states);
        match deadline {
            Some(deadline) => match timeout_at(deadline, live.changed()).await {
                Ok(changed) => changed?,
                Err(_) => return Ok(Waited { states, timed_out: true, live: Some(live) }),
            },
            None => live.changed().await?,
        };
    }
}

/// Returns once the worker's run has been claimed or given up.
pub async fn claimed(worker: &Worker) -> Result<State> {
    let mut live = LiveStates::new(&worker.home, Scope::Workers(vec![worker.clone()]))?;
    loop {
        match live.state_of(worker)? {
            State { process: Process::Starting { .. }, .. } => live.changed().await?,
            state => return Ok(state),
        };
    }
}
