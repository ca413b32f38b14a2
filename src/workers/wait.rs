//! Waits for tasks, and hands over their results.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::task::TaskRef;
use super::{Context, Update};
use crate::error::Result;
use crate::model::ids::{HarnessName, TaskKey};
use crate::model::outcome::Attention;
use crate::model::report::TaskReport;
use crate::model::state::WorkerState;
use crate::store::live_states::LiveStates;

/// When a wait is over.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Until {
    /// Whether the first ending is enough.
    pub any: bool,
    /// Whether to keep waiting when a task needs attention.
    pub settled: bool,
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
}

/// The tasks as they were when the wait was over, in the order asked for.
pub struct WaitedTasks {
    pub tasks: Vec<Result<TaskReport>>,
    pub timed_out: bool,
}

/// Where a task that is waited for stands.
#[derive(Serialize, Deserialize)]
pub struct TaskProgress {
    pub task: TaskKey,
    pub harness: HarnessName,
    /// Its progress, in words for people.
    pub words: String,
    pub attention: Option<Attention>,
}

/// Lists the session's unread and open tasks. A worker that cannot be read hides no other.
pub fn outstanding(cx: &Context<'_>) -> Result<Vec<TaskRef>> {
    let mut tasks = Vec::new();
    for worker in cx.caller.home.workers(Some(&cx.caller.session))? {
        match worker.and_then(|worker| Ok((worker.state()?, worker))) {
            Ok((_, worker)) if worker.spec.plan.is_some() => {}
            Ok((state, worker)) => {
                let numbers = state.unread_tasks().chain(state.open.iter().map(|task| task.number));
                tasks.extend(numbers.map(|number| TaskRef { worker: worker.clone(), number }));
            }
            Err(error) => cx.tell(Update::Failed(error))?,
        }
    }
    Ok(tasks)
}

/// Waits until the tasks end or need attention.
pub async fn wait(cx: &Context<'_>, tasks: &[TaskRef], until: Until) -> Result<WaitedTasks> {
    for task in tasks {
        cx.tell(Update::Expect(task.key()))?;
    }
    let deadline = until.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let states: Vec<_> = tasks.iter().map(|task| task.worker.state()).collect();
    if until.is_met(tasks, &states) {
        return Ok(WaitedTasks::new(tasks, states, false));
    }
    let mut live = LiveStates::of(&cx.caller.home, tasks.iter().map(|task| &task.worker))?;
    let waited = loop {
        let states: Vec<_> = tasks.iter().map(|task| live.state_of(&task.worker)).collect();
        if until.is_met(tasks, &states) {
            break WaitedTasks::new(tasks, states, false);
        }
        cx.tell(Update::Progress(tasks.iter().zip(&states).map(TaskProgress::of).collect()))?;
        let changed = match deadline {
            Some(deadline) => timeout_at(deadline, live.changed()).await,
            None => Ok(live.changed().await),
        };
        match changed {
            Ok(changed) => drop(changed?),
            Err(_) => break WaitedTasks::new(tasks, states, true),
        }
    };
    cx.watchers.borrow_mut().push(live);
    Ok(waited)
}

impl Until {
    fn is_met(self, tasks: &[TaskRef], states: &[Result<WorkerState>]) -> bool {
        let of_open_task = |(task, state): (&TaskRef, &Result<WorkerState>)| {
            let state = state.as_ref().ok().filter(|state| task.is_open_in(state))?;
            // A queued task is held up by whatever holds up the one before it.
            Some(state.open.front()?.attention().is_some())
        };
        let is_held: Vec<bool> = tasks.iter().zip(states).filter_map(of_open_task).collect();
        is_held.is_empty()
            || self.any && is_held.len() < tasks.len()
            || !self.settled && is_held.contains(&true)
    }
}

impl WaitedTasks {
    fn new(tasks: &[TaskRef], states: Vec<Result<WorkerState>>, timed_out: bool) -> Self {
        let reports =
            tasks.iter().zip(states).map(|(task, state)| task.worker.report(task.number, &state?));
        Self { tasks: reports.collect(), timed_out }
    }
}

impl TaskProgress {
    fn of((task, state): (&TaskRef, &Result<WorkerState>)) -> Self {
        let state = state.as_ref().ok().filter(|state| task.is_open_in(state));
        let words = match state {
            None => "ended".into(),
            Some(state) if state.ended() + 1 < task.number => "queued".into(),
            Some(state) => format!("{} {}", state.status(), task.worker.status(state).progress()),
        };
        let attention = state.and_then(|state| state.open_task(task.number)?.attention());
        Self { task: task.key(), harness: task.worker.spec.harness.clone(), words, attention }
    }
}
