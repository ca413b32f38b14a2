//! What anyone can ask of a run. Each is a [`crate::workers::Request`], and most are a worker's verb under a run's name.

pub mod approve;
pub mod control;
pub mod finish;
pub mod look;
pub mod start;
pub mod wait;

use super::run::event::{Ending, Event};
use super::run::orders::{Launch, Orders, Starter, Subject};
use super::runner;
use super::store::{Locked, Run};
use crate::error::{Error, Kind, Result};
use crate::model::ids::Target;
use crate::model::outcome::{FailureKind, Outcome};
use crate::settings::{Approval, Settings};
use crate::workers::caller::Caller;

pub fn is_run(caller: &Caller, target: &Target) -> Result<bool> {
    Ok(Run::dir_of(caller, target)?.is_some())
}

/// For a verb that only a worker has: a run's name stands for the worker that it is waiting for.
pub fn worker_for(caller: &Caller, target: Target) -> Result<Target> {
    if !is_run(caller, &target)? {
        return Ok(target);
    }
    let run = Run::find(caller, &target)?;
    let worker = run.present_worker()?.filter(|_| run.state.ending().is_none());
    let none =
        || Kind::Conflict.error(format!("{} has no worker at work", target.worker), "`status` says what it is at");
    Ok(worker.ok_or_else(none)?.spec.target())
}

/// A launch on the caller's behalf.
fn launch_by(caller: &Caller, subject: &Subject, orders: Orders) -> Result<Launch> {
    let starter = Starter {
        described: caller.describe(),
        parent: caller.parent.clone().map(|(harness, parent)| (harness.into(), parent)),
        uses_tool: caller.uses_tool,
        access: caller.known_access()?,
    };
    let may_start = !caller.is_agent() || Settings::load(&caller.env)?.plans.approval != Approval::Always;
    Ok(Launch { orders, starter, is_trusted: may_start && matches!(subject, Subject::File(_)), ..Launch::default() })
}

fn still_going(run: &Run) -> Error {
    Kind::Conflict.error(format!("{} is still going", run.spec.name), "`wait` for it, or `stop` it")
}

/// Locks a run that has no runner.
fn lock_ended(run: &mut Run) -> Result<Locked<'_>> {
    let locked = run.lock()?;
    if locked.run.state.ending().is_none() { Err(still_going(locked.run)) } else { Ok(locked) }
}

/// Launches a run again with the orders that it has. `amend` may first record something, or refuse.
fn resume(
    caller: &Caller,
    run: &mut Run,
    amend: impl FnOnce(&mut Locked<'_>, &mut Launch) -> Result<()>,
) -> Result<()> {
    let mut locked = lock_ended(run)?;
    let mut launch = launch_by(caller, &locked.run.spec.subject, locked.run.state.orders().clone())?;
    amend(&mut locked, &mut launch)?;
    locked.record(Event::Launched(Box::new(launch)))?;
    drop(locked);
    start_runner(caller, run)
}

fn start_runner(caller: &Caller, run: &mut Run) -> Result<()> {
    let Err(error) = runner::start(caller, run) else { return Ok(()) };
    run.lock()?.record(Event::Ended(Ending::with_error(Outcome::Failed, FailureKind::Launch, &error.message)))?;
    Err(error)
}
