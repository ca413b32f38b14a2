//! Has checks and set-up commands run by a child of our own, so that the loop stays free and `stop`
//! ends them too.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::BufReader;
use tokio::process::ChildStdout;

use super::harness_io::HarnessIo;
use super::{LoopEvent, confinement, sweep};
use crate::adapters::assets::Assets;
use crate::contract::verify::Verifier;
use crate::contract::{CheckLock, Containment, checks, set_up};
use crate::error::{ErrorContext, Result};
use crate::model::contract::{Check, Contract, Verification};
use crate::model::spec::Confinement;
use crate::platform::process::{self, in_own_group, output_within};
use crate::platform::{env, wire};
use crate::store::lease::Lease;
use crate::store::{Home, Worker};

/// The time that a child gets for the git calls around its commands.
const BEYOND_COMMANDS: Duration = Duration::from_mins(30);

/// A line of JSON that such a child prints.
#[derive(Deserialize)]
#[serde(untagged)]
enum VerifierMessage<T> {
    /// Whether it now waits for the repository's check lock.
    Waits(bool),
    /// The reply, which is its last line.
    Reply(T),
}

/// What such a child is to do.
#[derive(Serialize, Deserialize)]
pub enum VerifierCommand {
    /// Verify a worker. The reply is a [`Verification`], and `task` is the task whose folder gets
    /// the result.
    Verify { worker_dir: PathBuf, task: Option<u32>, fix_rounds_used: u32 },
    /// Run a worker's set-up. The reply is why it failed, if it did.
    SetUp { worker_dir: PathBuf },
    /// Runs these until one fails. The reply is that one, or an error.
    Commands {
        commands: Vec<String>,
        cwd: PathBuf,
        limit: Duration,
        logs: PathBuf,
        confinement: Option<Confinement>,
    },
}

impl VerifierCommand {
    /// Carries out the command, in the child, and returns the reply.
    pub fn carry_out(self) -> Result<Value> {
        process::adopt_orphans().doing("keep hold of our descendants")?;
        let home = &Home::locate()?;
        let contained = |sandbox: Result<_>, cwd: &Path| -> Result<_> {
            let variables = Lease::variables_in(home, cwd)?;
            Ok(Containment {
                sandbox: sandbox?,
                variables,
                end_leftovers: sweep::end_our_descendants,
            })
        };
        let reply = match self {
            Self::Verify { worker_dir, task, fix_rounds_used } => {
                let worker = &Worker::open(home, worker_dir)?;
                json!(match contained(confinement::of_workers_commands(worker), &worker.spec.cwd) {
                    Ok(mut containment) => {
                        let lock = lock_of(worker);
                        containment.variables.extend(lock.as_ref().map(CheckLock::variable));
                        let is_waiting =
                            |is_waiting| drop(writeln!(std::io::stdout(), "{is_waiting}"));
                        Verifier { worker, task, fix_rounds_used, containment, lock, is_waiting }
                            .verify()
                    }
                    Err(error) =>
                        Verification { error: Some(error.message), ..Verification::default() },
                })
            }
            Self::SetUp { worker_dir } => {
                let worker = Worker::open(home, worker_dir)?;
                let containment =
                    contained(confinement::of_workers_commands(&worker), &worker.spec.cwd);
                json!(
                    containment
                        .and_then(|own| set_up::run(&worker, &own))
                        .err()
                        .map(|error| error.message)
                )
            }
            Self::Commands { commands, cwd, limit, logs, confinement } => {
                let containment =
                    contained(confinement::of_commands(home, confinement.as_ref()), &cwd);
                json!(
                    containment
                        .and_then(|own| checks::first_failure(&commands, &cwd, limit, &logs, &own))
                )
            }
        };
        process::release_descendants();
        Ok(reply)
    }

    fn command(&self, home: &Home) -> Result<Command> {
        let mut command = Command::new(Assets::pin(home)?.exe());
        command.arg("job").env(env::HOME, home.root());
        Ok(command)
    }

    /// Runs a child in the caller's environment, and waits for its reply. `lock` is taken here, so
    /// that the wait for it is outside the child's limit.
    fn run_now<T: DeserializeOwned>(
        &self,
        home: &Home,
        commands: usize,
        each_within: Duration,
        lock: Option<CheckLock>,
    ) -> Result<T> {
        let limit = each_within.saturating_mul(commands as u32).saturating_add(BEYOND_COMMANDS);
        let mut child = self.command(home)?;
        let lock = lock.filter(|_| commands > 0);
        let _held = lock.as_ref().map(|lock| lock.acquire(|_| {})).transpose()?;
        child.envs(lock.as_ref().map(CheckLock::variable));
        // The lock of the checkout that it runs in goes with us.
        process::end_with_parent(&mut child);
        let output = output_within(&mut child, json!(self).to_string().as_bytes(), limit)
            .doing("run the checks")?;
        serde_json::from_slice(&output.stdout).doing("read what the checks found")
    }

    /// Starts a child in the worker's environment. `report` gets the reply, or why there is none.
    fn start<T: DeserializeOwned>(
        &self,
        worker: &Worker,
        io: &HarnessIo,
        report: impl FnOnce(Result<T, String>) -> LoopEvent + 'static,
    ) -> Result<()> {
        let input =
            process::file_holding(json!(self).to_string().as_bytes()).doing("start the checks")?;
        let mut child = in_own_group(&mut self.command(&worker.home)?)
            .env_clear()
            .envs(io.env.iter())
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .doing("start the checks")?;
        let exit = io.children.exit_of(child.id());
        let queue = io.queue.clone();
        let output = child
            .stdout
            .take()
            .map(ChildStdout::from_std)
            .transpose()
            .doing("read what the checks found")?;
        tokio::task::spawn_local(async move {
            let mut output = output.map(BufReader::new);
            let reply = loop {
                let Some(output) = &mut output else { break None };
                match wire::receive(output).await {
                    Ok(VerifierMessage::Waits(is_waiting)) => {
                        queue.push(LoopEvent::AwaitsChecks(is_waiting)).await
                    }
                    Ok(VerifierMessage::Reply(reply)) => break Some(reply),
                    Err(_) => break None,
                }
            };
            let reply = match reply {
                Some(reply) => Ok(reply),
                None => Err(format!("it ended early ({})", exit.await)),
            };
            queue.push(report(reply)).await;
        });
        Ok(())
    }
}

fn lock_of(Worker { home, spec, .. }: &Worker) -> Option<CheckLock> {
    (!spec.parallel_checks).then(|| CheckLock::of(home, &spec.cwd))
}

/// Verifies an idle worker outside any task.
pub fn verify_now(worker: &Worker, contract: &Contract) -> Result<Verification> {
    let job =
        VerifierCommand::Verify { worker_dir: worker.dir.clone(), task: None, fix_rounds_used: 0 };
    job.run_now(&worker.home, contract.checks.len(), contract.check_timeout, lock_of(worker))
}

/// Runs commands in `cwd`, each within `limit`, and returns the first that fails. Their output goes
/// into `logs`. They run under `lock`, if there is one.
pub fn first_failure(
    home: &Home,
    commands: &[String],
    cwd: &Path,
    limit: Duration,
    logs: &Path,
    confinement: Option<Confinement>,
    lock: Option<CheckLock>,
) -> Result<Option<Check>> {
    if commands.is_empty() {
        return Ok(None);
    }
    VerifierCommand::Commands {
        commands: commands.into(),
        cwd: cwd.into(),
        limit,
        logs: logs.into(),
        confinement,
    }
    .run_now(home, commands.len(), limit, lock)?
}

/// Starts verifying a task. The verdict arrives as a [`LoopEvent::Verified`].
pub(super) fn start(
    worker: &Worker,
    task: u32,
    fix_rounds_used: u32,
    io: &HarnessIo,
) -> Result<()> {
    VerifierCommand::Verify { worker_dir: worker.dir.clone(), task: Some(task), fix_rounds_used }
        .start(worker, io, move |reply| {
            let verification = reply
                .unwrap_or_else(|why| Verification { error: Some(why), ..Verification::default() });
            LoopEvent::Verified { task, verification: Box::new(verification) }
        })
}

/// Starts the worker's set-up command. Its end arrives as a [`LoopEvent::SetUpEnded`].
pub(super) fn start_set_up(worker: &Worker, io: &HarnessIo) -> Result<()> {
    VerifierCommand::SetUp { worker_dir: worker.dir.clone() }.start(worker, io, |reply| {
        LoopEvent::SetUpEnded {
            failure: reply.unwrap_or_else(|why| Some(format!("the set-up failed: {why}"))),
        }
    })
}
