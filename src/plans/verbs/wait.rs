//! Waits for runs, and hands over their endings.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use crate::error::Result;
use crate::model::ids::TaskKey;
use crate::model::outcome::Outcome;
use crate::plans::report::RunReport;
use crate::plans::run::event::{RunEnding, RunEvent};
use crate::plans::run::state::RunState;
use crate::plans::store::Run;
use crate::plans::story;
use crate::store::live_states::{LiveStates, WatchScope};
use crate::workers::caller::Caller;
use crate::workers::wait::Until;
use crate::workers::{Context, Update};

/// When a wait for runs is over. A run that waits for approval has no runner, so it counts as
/// ended.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCondition {
    Until(Until),
    /// Each has ended, or is held up by one that has.
    AtRest,
    /// The same, or one of them asks a person something and no other is still getting its own
    /// questions ready.
    AtRestOrAsked,
    /// None is still getting its questions or its plan ready.
    Prepared,
}

impl From<Until> for WaitCondition {
    fn from(until: Until) -> Self {
        Self::Until(until)
    }
}

impl WaitCondition {
    fn is_met(self, runs: &[Result<Run>]) -> bool {
        let states = || runs.iter().flatten().map(|run| &run.state);
        let going = || states().filter(|state| state.ending().is_none());
        let is_at_rest = || going().all(RunState::is_held_up);
        let are_prepared =
            || runs.iter().flatten().all(|run| run.state.ending().is_some() || run.is_prepared());
        match self {
            Self::Until(Until { any, settled, .. }) => {
                let needs_someone = |state: &RunState| {
                    state.is_held_up() || state.has_runner() && state.attention().is_some()
                };
                going().count() == 0
                    || any && going().count() < runs.len()
                    || !settled && going().any(needs_someone)
            }
            Self::AtRest => is_at_rest(),
            Self::AtRestOrAsked => {
                let asks =
                    |ending: &RunEnding| matches!(ending.outcome, None | Some(Outcome::NeedsInput));
                is_at_rest() || states().filter_map(RunState::ending).any(asks) && are_prepared()
            }
            Self::Prepared => are_prepared(),
        }
    }
}

/// Waits for runs, and tells the events of each one's present launch. It also returns whether the
/// time ran out.
pub async fn follow(
    cx: &Context<'_>,
    runs: &[Run],
    over: WaitCondition,
) -> Result<(Vec<Result<RunReport>>, bool)> {
    runs.iter().try_for_each(|run| cx.tell(Update::Expect(run.key())))?;
    if runs.is_empty() {
        return Ok((Vec::new(), false));
    }
    let timeout = if let WaitCondition::Until(until) = over { until.timeout } else { None };
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let dirs = runs.iter().map(|run| run.dir.clone()).collect();
    let mut live = LiveStates::<Run>::new(&cx.caller.home, WatchScope::Dirs(dirs))?;
    let from_the_start =
        |run: &Run| Ok(Run::in_memory(&run.home, run.dir.clone(), (*run.spec).clone()));
    let mut followed: Vec<Result<Run>> = runs.iter().map(from_the_start).collect();
    let mut stale = BTreeSet::from_iter(runs.iter().map(|run| run.dir.clone()));
    let timed_out = loop {
        for (run, first) in
            followed.iter_mut().zip(runs).filter(|(_, first)| stale.contains(&first.dir))
        {
            if let Some(error) =
                run.as_mut().ok().and_then(|run| tell_news(cx, run, first.state.launches).err())
            {
                *run = Err(error);
            }
        }
        if over.is_met(&followed) {
            break false;
        }
        let changed = match deadline {
            Some(deadline) => timeout_at(deadline, live.changed()).await,
            None => Ok(live.changed().await),
        };
        let Ok(changed) = changed else { break true };
        stale = changed?;
    };
    Ok((followed.into_iter().map(|run| Ok(run?.report())).collect(), timed_out))
}

/// Brings the run up to date, and tells each new event of this launch or a later one as an
/// [`Update::Story`].
pub(super) fn tell_news(cx: &Context<'_>, run: &mut Run, launch: u32) -> Result<()> {
    let name = run.spec.name.clone();
    let mut news = Vec::new();
    // They are told once the lock is free, so that a slow reader keeps no runner waiting.
    let read = run.look(&mut |entry, state| {
        news.extend((state.launches >= launch).then(|| story::of(&name, entry, state)))
    });
    let read = read.map(drop);
    news.into_iter().try_for_each(|story| cx.tell(Update::Story(Box::new(story))))?;
    read
}

/// Records that the ending which `key` stands for, of the run in `dir`, has reached its reader.
pub fn mark_read(reader: &Caller, dir: PathBuf, key: &TaskKey) -> Result<()> {
    let mut run = Run::unread(&reader.home, dir)?;
    let mut locked = run.lock()?;
    let is_due =
        locked.run.key() == *key && locked.run.state.is_unread && reader.session == key.session;
    if is_due { locked.record(RunEvent::Read) } else { Ok(()) }
}
