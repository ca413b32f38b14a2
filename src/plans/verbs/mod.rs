//! What can be done with a run. The `requests` layer finds the run, and calls these.

pub mod approve;
pub mod control;
mod defaults;
pub mod direct;
pub mod finish;
pub mod look;
mod mentions;
pub mod start;
pub mod wait;

use super::document::Step;
use super::run::event::{Ending, Event};
use super::run::orders::{Launch, Orders, Starter, Subject};
use super::runner;
use super::store::{Locked, Run};
use crate::error::{Kind, Result};
use crate::model::outcome::{FailureKind, Outcome};
use crate::settings::{Approval, Settings};
use crate::text;
use crate::workers::caller::Caller;

/// A launch on the caller's behalf.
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
    let may_start = !caller.is_agent() || Settings::load(&caller.env)?.plans.approval != Approval::Always;
    Ok(Launch { orders, starter, is_trusted: may_start && matches!(subject, Subject::File(_)), ..Launch::default() })
}

/// Locks a run that has no runner.
fn lock_ended(run: &mut Run) -> Result<Locked<'_>> {
    let locked = run.lock()?;
    locked.run.require_ended().map(|()| locked)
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

/// Returns the index of the step with this number.
fn require_step(steps: &[Step], number: usize) -> Result<usize> {
    let cause = || format!("there is no step {number}: the plan has {}", text::count(steps.len(), "step"));
    let at = number.checked_sub(1).filter(|at| *at < steps.len());
    at.ok_or_else(|| Kind::Usage.error(cause(), "`result` lists the steps with their numbers"))
}
