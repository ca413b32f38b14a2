//! Has a finished turn checked by a child of our own, so that the loop stays free and `stop` ends the checks too.

use std::process::{Command, Stdio};

use tokio::io::BufReader;
use tokio::process::ChildStdout;

use super::LoopEvent;
use super::harness_io::HarnessIo;
use crate::adapters::assets::Assets;
use crate::error::{Context, Result};
use crate::model::contract::Verification;
use crate::platform::process::in_own_group;
use crate::platform::wire;
use crate::store::Worker;

/// The verdict arrives as a [`LoopEvent::Verified`].
pub fn start(worker: &Worker, task: u32, fix_rounds_used: u32, io: &HarnessIo) -> Result<()> {
    let mut child = in_own_group(&mut Command::new(Assets::pin(&worker.home)?.exe()))
        .arg("verify")
        .arg(&worker.dir)
        .args([task, fix_rounds_used].map(|number| number.to_string()))
        .env_clear()
        .envs(io.env.iter())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .doing("start the verification")?;
    let (exit, queue) = (io.children.exit_of(child.id()), io.queue.clone());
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
