//! Waits for runs, alone or together with tasks, and hands over their endings.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use crate::error::Result;
use crate::model::ids::{Name, Target, TaskKey};
use crate::model::report::TaskReport;
use crate::plans::report::RunReport;
use crate::plans::run::event::Event;
use crate::plans::run::state::State;
use crate::plans::store::{Entry, Run};
use crate::plans::story;
use crate::plans::watch::{LiveRuns, Scope};
use crate::workers::caller::Caller;
use crate::workers::task::TaskRef;
use crate::workers::wait::{self, MarkRead, Until};
use crate::workers::{Context, Request, Update};

/// [`wait::Wait`], where a target may be a run. The events of each run's present launch go out as [`Update::Story`].
#[derive(Serialize, Deserialize)]
pub struct WaitForAll {
    /// Empty for all of the session that is open or unread.
    pub targets: Vec<Target>,
    pub until: Until,
}

/// The tasks and the runs as they were when the wait was over.
#[derive(Serialize, Deserialize)]
pub struct Waited {
    pub tasks: Vec<Result<TaskReport>>,
    pub runs: Vec<Result<RunReport>>,
    pub timed_out: bool,
}

impl Request for WaitForAll {
    type Reply = Waited;

    async fn run(self, cx: &Context<'_>) -> Result<Waited> {
        let (tasks, runs) = self.find(cx)?;
        let until = self.until;
        let at_once = Until { timeout: Some(Duration::ZERO), ..until };
        let mut of_tasks = Box::pin(wait::wait(cx, &tasks, until));
        let mut of_runs = Box::pin(follow(cx, &runs, until));
        // Whichever is over first ends the other too, unless all of its own have simply ended.
        let (tasks, runs, timed_out) = tokio::select! {
            biased;
            first = &mut of_tasks => {
                let first = first?;
                let is_decisive = until.any && !tasks.is_empty() || first.tasks.iter().flatten().any(|task| task.outcome.is_none());
                let (runs, timed_out) = if is_decisive { follow(cx, &runs, at_once).await? } else { of_runs.await? };
                (first.tasks, runs, if is_decisive { first.timed_out } else { timed_out })
            }
            first = &mut of_runs => {
                let (reports, timed_out) = first?;
                let is_decisive = until.any && !runs.is_empty() || reports.iter().flatten().any(|run| run.outcome.is_none());
                let other = if is_decisive { wait::wait(cx, &tasks, at_once).await? } else { of_tasks.await? };
                (other.tasks, reports, if is_decisive { timed_out } else { other.timed_out })
            }
        };
        Ok(Waited { tasks, runs, timed_out })
    }
}

impl WaitForAll {
    fn find(&self, cx: &Context<'_>) -> Result<(Vec<TaskRef>, Vec<Run>)> {
        let (mut tasks, mut runs) = (Vec::new(), Vec::new());
        for target in &self.targets {
            match Run::dir_of(cx.caller, target)? {
                Some(dir) => runs.push(Run::open(&cx.caller.home, dir)?),
                None => tasks.push(TaskRef::find(cx.caller, target)?),
            }
        }
        if self.targets.is_empty() {
            tasks = wait::outstanding(cx)?;
            for run in Run::all(&cx.caller.home, Some(&cx.caller.session))? {
                match run {
                    Ok(run) => runs.extend((run.state.is_unread || run.state.ending().is_none()).then_some(run)),
                    Err(error) => cx.tell(Update::Failed(error))?,
                }
            }
        }
        Ok((tasks, runs))
    }
}

/// Also says whether the time ran out. A run that waits for approval has no runner, so it counts as ended.
pub(super) async fn follow(cx: &Context<'_>, runs: &[Run], until: Until) -> Result<(Vec<Result<RunReport>>, bool)> {
    let is_met = |states: &[&State]| {
        let going: Vec<_> = states.iter().filter(|state| state.ending().is_none()).collect();
        going.is_empty()
            || until.any && going.len() < runs.len()
            || !until.settled && going.iter().any(|state| state.attention().is_some())
    };
    runs.iter().try_for_each(|run| cx.tell(Update::Expect(run.key())))?;
    if runs.is_empty() {
        return Ok((Vec::new(), false));
    }
    let deadline = until.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let mut tell = |name: &Name, entry: &Entry, state: &State| {
        if runs.iter().any(|run| run.spec.name == *name && run.state.generation <= state.generation) {
            drop(cx.tell(Update::Story(Box::new(story::of(name, entry, state)))));
        }
    };
    let dirs: Vec<PathBuf> = runs.iter().map(|run| run.dir.clone()).collect();
    let mut live = LiveRuns::new(&cx.caller.home, Scope::Dirs(dirs), &mut tell)?;
    let mut timed_out = false;
    while !timed_out && !is_met(&Vec::from_iter(live.runs().map(|run| &run.state))) {
        let changed = live.changed(&mut tell);
        match deadline {
            Some(deadline) => timed_out = timeout_at(deadline, changed).await.ok().transpose()?.is_none(),
            None => changed.await?,
        }
    }
    Ok((live.named().map(|run| run.as_ref().map(Run::report).map_err(Clone::clone)).collect(), timed_out))
}

/// The receipt for a task's result or a run's ending, to be given once that has reached its reader.
pub fn mark_read(reader: &Caller, key: TaskKey) -> Result<()> {
    let dir = reader.home.run_dir(&key.session, &key.worker);
    if !dir.exists() {
        return MarkRead { task: key }.apply(reader);
    }
    let mut run = Run::unread(&reader.home, dir)?;
    let mut locked = run.lock()?;
    let is_due = locked.run.key() == key && locked.run.state.is_unread && reader.session == key.session;
    if is_due { locked.record(Event::Read) } else { Ok(()) }
}
