//! What can be done with a run. The `requests` layer finds the run, and calls these.
//!
//! [`find`] tells which run a plan belongs to, and [`start`] makes or resumes that, with its
//! [`orders`] and their [`defaults`]. While it goes, one can [`wait`] for it, [`look`] at it,
//! [`direct`] it, or stop it ([`control`]). A person may have to [`approve`] it. It ends in a merge
//! ([`finish`]) or a [`pull_request`].

pub mod approve;
pub mod control;
mod defaults;
pub mod direct;
pub mod find;
pub mod finish;
pub mod look;
mod mentions;
mod orders;
pub mod pull_request;
pub mod start;
pub mod wait;

use super::batch::Batch;
use super::document::Step;
use super::run::event::{RunEnding, RunEvent};
use super::run::orders::{Launch, Orders, Starter, Subject};
use super::run::queue::QueueWait;
use super::runner;
use super::store::{LockedRun, Run};
use crate::error::{Kind, Result};
use crate::model::outcome::{FailureKind, Outcome};
use crate::settings::{ApprovalPolicy, Settings};
use crate::text;
use crate::workers::caller::Caller;

/// Returns a launch on the caller's behalf.
fn launch_by(caller: &Caller, subject: &Subject, orders: Orders) -> Result<Launch> {
    if let Subject::File(file) = subject {
        caller.require_within_sandbox(file)?;
    }
    let starter = Starter {
        described: caller.describe(),
        parent: caller.parent.clone().map(|(harness, parent)| (harness.into(), parent)),
        uses_tool: caller.uses_tool,
        access: caller.known_access()?,
    };
    let settings = Settings::load(&caller.env)?;
    let may_start = !caller.is_agent() || settings.plans.approval != ApprovalPolicy::Always;
    let is_trusted = may_start && matches!(subject, Subject::File(_));
    Ok(Launch {
        orders,
        starter,
        is_trusted,
        notifies: !settings.notify.is_empty(),
        ..Launch::default()
    })
}

/// Locks a run that has no runner.
fn lock_ended(run: &mut Run) -> Result<LockedRun<'_>> {
    let locked = run.lock()?;
    locked.run.require_ended().map(|()| locked)
}

/// Launches a run again with the orders that it has. `amend` may first record something, or refuse.
///
/// One that is in a batch is queued there.
fn resume(
    caller: &Caller,
    run: &mut Run,
    amend: impl FnOnce(&mut LockedRun<'_>, &mut Launch) -> Result<()>,
) -> Result<()> {
    let Some(batch) = run.state.orders().batch else { return resume_now(caller, run, amend) };
    let gate = Batch::new(&run.home, batch).enter()?;
    gate.require_scheduler(caller)?;
    let queued = RunEvent::Queued(QueueWait::on(&run.state.prerequisites));
    relaunch(caller, run, amend, Some(queued))
}

/// Does as [`resume`], and does not wait for a free job.
fn resume_now(
    caller: &Caller,
    run: &mut Run,
    amend: impl FnOnce(&mut LockedRun<'_>, &mut Launch) -> Result<()>,
) -> Result<()> {
    relaunch(caller, run, amend, None).and_then(|()| start_runner(caller, run))
}

fn relaunch(
    caller: &Caller,
    run: &mut Run,
    amend: impl FnOnce(&mut LockedRun<'_>, &mut Launch) -> Result<()>,
    then: Option<RunEvent>,
) -> Result<()> {
    let mut locked = lock_ended(run)?;
    let mut launch =
        launch_by(caller, &locked.run.spec.subject, locked.run.state.orders().clone())?;
    amend(&mut locked, &mut launch)?;
    locked.record_all([RunEvent::Launched(Box::new(launch))].into_iter().chain(then).collect())
}

/// Starts the runner of a launch that has been recorded, or records that it could not be started.
pub fn start_runner(caller: &Caller, run: &mut Run) -> Result<()> {
    let Err(error) = runner::start(caller, run) else { return Ok(()) };
    run.lock()?.record(RunEvent::Ended(RunEnding::with_error(
        Outcome::Failed,
        FailureKind::Launch,
        &error.message,
    )))?;
    Err(error)
}

/// Returns the index of the step with this number.
fn require_step(steps: &[Step], number: usize) -> Result<usize> {
    let cause =
        || format!("there is no step {number}: the plan has {}", text::count(steps.len(), "step"));
    let at = number.checked_sub(1).filter(|at| *at < steps.len());
    at.ok_or_else(|| Kind::Usage.error(cause(), "`result` lists the steps with their numbers"))
}
