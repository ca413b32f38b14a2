//! Has a finished turn checked by a child of our own, so that the loop stays free and `stop` ends the checks too.

use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::io::BufReader;
use tokio::process::ChildStdout;

use super::LoopEvent;
use super::harness_io::HarnessIo;
use crate::adapters::assets::Assets;
use crate::error::{Context, Result};
use crate::model::contract::{Contract, Verification};
use crate::model::state::State;
use crate::platform::process::{in_own_group, output_within};
use crate::platform::wire;
use crate::store::Worker;

/// For the git calls around the checks.
const BEYOND_CHECKS: Duration = Duration::from_mins(30);

fn command(worker: &Worker) -> Result<Command> {
    let mut command = Command::new(Assets::pin(&worker.home)?.exe());
    command.arg("verify").arg(&worker.dir);
    Ok(command)
}

/// Verifies an idle worker outside any task, in the caller's environment.
pub fn verify_now(worker: &Worker, state: &State) -> Result<Verification> {
    let checking = |contract: &Contract| contract.check_timeout.saturating_mul(contract.checks.len() as u32);
    let limit = state.contract.as_ref().map(checking).unwrap_or_default().saturating_add(BEYOND_CHECKS);
    let output = output_within(&mut command(worker)?, b"", limit).doing("verify the work")?;
    serde_json::from_slice(&output.stdout).doing("read the verification")
}

/// The verdict arrives as a [`LoopEvent::Verified`].
pub(super) fn start(worker: &Worker, task: u32, fix_rounds_used: u32, io: &HarnessIo) -> Result<()> {
    let mut child = in_own_group(&mut command(worker)?)
        .args([task, fix_rounds_used].map(|number| number.to_string()))
        .env_clear()
        .envs(io.env.iter())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .doing("start the verification")?;
    let exit = io.children.exit_of(child.id());
    let queue = io.queue.clone();
    let output = child.stdout.take().map(ChildStdout::from_std).transpose().doing("read the verification")?;
    tokio::task::spawn_local(async move {
        let verdict = match output {
            Some(output) => wire::receive(&mut BufReader::new(output)).await.ok(),
            None => None,
        };
        let verification = match verdict {
            Some(verification) => verification,
            None => Verification { error: Some(format!("it ended early ({})", exit.await)), ..Verification::default() },
        };
        queue.push(LoopEvent::Verified { task, verification: Box::new(verification) }).await;
    });
    Ok(())
}
