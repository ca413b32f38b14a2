//! Stops a run.

use futures_util::future::join_all;
use tokio::task::spawn_blocking;

use crate::error::{Kind, Result};
use crate::model::outcome::Outcome;
use crate::plans::frame::FrameReader;
use crate::plans::report::RunReport;
use crate::plans::run::event::RunEvent;
use crate::plans::run::facts::Holder;
use crate::plans::run::pull::PullEvent;
use crate::plans::run::state::RunnerState;
use crate::plans::runner;
use crate::plans::store::Run;
use crate::platform::process::{Force, ProcessHandle};
use crate::store::files::LOCK_WITHIN;
use crate::supervisor::sweep;
use crate::workers::{Context, Update};

/// Asks a run to stop once the goal that is under way is done. Returns `false` if there is none, so
/// that it can stop now.
pub fn stop_after_step(run: &mut Run) -> Result<bool> {
    let mut locked = run.lock()?;
    let is_at_work = locked.run.state.ending().is_none() && locked.run.state.attempt.is_some();
    if is_at_work { locked.record(RunEvent::StopAsked).map(|()| true) } else { Ok(false) }
}

/// Ends runs and their workers. The work stays, and each can be resumed.
pub async fn stop(
    cx: &Context<'_>,
    mut runs: Vec<Result<Run>>,
    framer: FrameReader,
) -> Vec<Result<RunReport>> {
    // Those that are queued first, so that none takes the place of one that has just been stopped.
    let mut order: Vec<_> = runs.iter_mut().collect();
    order.sort_by_key(|run| !run.as_ref().is_ok_and(|run| run.state.wait().is_some()));
    for run in order {
        if let Some(error) = run.as_mut().ok().and_then(|run| end_runner(cx, run).err()) {
            *run = Err(error);
        }
    }
    join_all(runs.into_iter().map(async |run| clean_up(cx, run?, framer).await)).await
}

fn end_runner(cx: &Context<'_>, run: &mut Run) -> Result<()> {
    let mut locked = run.lock()?;
    if locked.run.state.ending().is_some() {
        return if locked.run.state.is_watched() {
            locked.record(PullEvent::Unwatched.into())
        } else {
            Ok(())
        };
    }
    cx.tell(Update::Expect(locked.run.key()))?;
    let process = if let RunnerState::Live { pid } = locked.run.state.runner {
        ProcessHandle::open(pid).ok()
    } else {
        None
    };
    locked.record(RunEvent::Ended(Outcome::Stopped.into()))?;
    if let Some(process) = process {
        process.end(Force::Kill);
        process.exits_within(LOCK_WITHIN);
    }
    Ok(())
}

/// Ends a stopped run's workers, and hands its checkout over. That is needed too for a run whose
/// runner was killed, and whose worker goes on.
async fn clean_up(cx: &Context<'_>, mut run: Run, framer: FrameReader) -> Result<RunReport> {
    let is_in_use = matches!(run.state.holder, Some(Holder::Runner | Holder::Worker));
    if run.state.current.was_waiting && run.state.attempt.is_none() && !is_in_use {
        return Ok(run.report());
    }
    let (mark, made) = (runner::mark(&run.spec, run.state.launches), run.spec.created);
    drop(spawn_blocking(move || sweep::end_marked(mark, made)).await);
    for worker in [
        run.state.retired.as_ref(),
        run.state.attempt.as_ref().map(|attempt| &attempt.assignment.worker),
    ] {
        runner::release(cx.caller, &run, worker).await.map_err(|error| match error.kind {
            Kind::Unreachable => error.kind.error(
                format!(
                    "{} starts no more work, but its worker goes on: {}",
                    run.spec.name, error.message
                ),
                "`stop` it again when the host is back",
            ),
            _ => error,
        })?;
    }
    run.lock()?;
    let was_killed = matches!(
        run.state.ending().and_then(|ending| ending.outcome),
        Some(Outcome::Stopped | Outcome::Crashed)
    );
    let is_held = matches!(run.state.holder, Some(Holder::Runner | Holder::Worker));
    // Where the repository has gone, the run is stopped all the same.
    if run.state.ending().is_none()
        || !(was_killed || is_held)
        || !run.spec.worktree.origin.join(".git").exists()
    {
        return Ok(run.report());
    }
    let mut runner = runner::Runner::for_command(cx.caller, run, framer)?;
    runner.hand_over()?;
    // It may have been stopped in its last move, which has since finished.
    if runner.run.state.verified.is_some() {
        runner.synchronize()?;
    }
    Ok(runner.run.report())
}
