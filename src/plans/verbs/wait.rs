//! Waits for runs, and hands over their endings.

use std::path::PathBuf;

use tokio::time::{Instant, timeout_at};

use crate::error::Result;
use crate::model::ids::TaskKey;
use crate::plans::report::RunReport;
use crate::plans::run::event::Event;
use crate::plans::store::Run;
use crate::plans::story;
use crate::store::live_states::{LiveStates, Scope};
use crate::workers::caller::Caller;
use crate::workers::wait::Until;
use crate::workers::{Context, Update};

/// Waits for runs, and tells the events of each one's present launch. It also returns whether the time ran out.
///
/// A run that waits for approval has no runner, so it counts as ended.
pub async fn follow(cx: &Context<'_>, runs: &[Run], until: Until) -> Result<(Vec<Result<RunReport>>, bool)> {
    runs.iter().try_for_each(|run| cx.tell(Update::Expect(run.key())))?;
    if runs.is_empty() {
        return Ok((Vec::new(), false));
    }
    let deadline = until.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let dirs = runs.iter().map(|run| run.dir.clone()).collect();
    let mut live = LiveStates::<Run>::new(&cx.caller.home, Scope::Dirs(dirs))?;
    let from_the_start = |run: &Run| Ok(Run::in_memory(&run.home, run.dir.clone(), (*run.spec).clone()));
    let mut followed: Vec<Result<Run>> = runs.iter().map(from_the_start).collect();
    let timed_out = loop {
        for (run, first) in followed.iter_mut().zip(runs) {
            if let Some(error) = run.as_mut().ok().and_then(|run| tell_news(cx, run, first.state.launches).err()) {
                *run = Err(error);
            }
        }
        let going: Vec<_> = followed.iter().flatten().filter(|run| run.state.ending().is_none()).collect();
        let is_held = going.iter().any(|run| run.state.attention().is_some());
        if going.is_empty() || until.any && going.len() < runs.len() || !until.settled && is_held {
            break false;
        }
        let changed = match deadline {
            Some(deadline) => timeout_at(deadline, live.changed()).await,
            None => Ok(live.changed().await),
        };
        let Ok(changed) = changed else { break true };
        changed?;
    };
    Ok((followed.into_iter().map(|run| Ok(run?.report())).collect(), timed_out))
}

/// Brings the run up to date, and tells each new event of this launch or a later one as an [`Update::Story`].
pub(super) fn tell_news(cx: &Context<'_>, run: &mut Run, launch: u32) -> Result<()> {
    let name = run.spec.name.clone();
    let mut news = Vec::new();
    // They are told once the lock is free, so that a slow reader keeps no runner waiting.
    let read =
        run.look(&mut |entry, state| news.extend((state.launches >= launch).then(|| story::of(&name, entry, state))));
    let read = read.map(drop);
    news.into_iter().try_for_each(|story| cx.tell(Update::Story(Box::new(story))))?;
    read
}

/// Records that the ending which `key` stands for, of the run in `dir`, has reached its reader.
pub fn mark_read(reader: &Caller, dir: PathBuf, key: &TaskKey) -> Result<()> {
    let mut run = Run::unread(&reader.home, dir)?;
    let mut locked = run.lock()?;
    let is_due = locked.run.key() == *key && locked.run.state.is_unread && reader.session == key.session;
    if is_due { locked.record(Event::Read) } else { Ok(()) }
}
