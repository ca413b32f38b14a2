//! One small process for each live worker. It owns the harness, hands it one task at a time, and
//! records how each ends.
//!
//! It holds no rule of its own. Take one message from the harness: [`harness_io`] reads it, and the
//! [`event_loop`] gives it to the adapter's route. [`effects`] turns the route's signals into
//! inputs for the task's [`Lifecycle`](crate::model::lifecycle::Lifecycle), and [`actions`] does
//! what that asks for, such as recording the outcome. Reading and writing happen in tasks of their
//! own, so a harness that floods us or stops reading never holds up the loop.

mod actions;
mod commands;
pub mod confinement;
pub mod control;
pub mod delegation;
mod dialogs;
mod effects;
mod event_log;
mod event_loop;
mod guarding;
pub mod handover;
mod harness_io;
mod input_filter;
pub mod keys;
pub mod outbox;
pub mod probe;
mod relay;
mod startup;
pub mod sweep;
pub mod teardown;
mod timers;
mod tool_calls;
pub mod verifier;

use std::fs::File;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Mutex;

use serde_json::Value;
use tokio::sync::mpsc;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::event_loop::Supervisor;
use self::handover::Handover;
use crate::backend;
use crate::error::{ErrorContext, Result};
use crate::model::contract::Verification;
use crate::model::decide::WorkerChange;
use crate::model::launch_mark::LaunchMark;
use crate::model::outcome::FailureKind;
use crate::model::state::WorkerState;
use crate::platform::env::{self, Env};
use crate::platform::signals::{Termination, Terminations};
use crate::platform::{process, testing};
use crate::store::{Home, Worker, files};

/// Something for the loop to deal with.
enum LoopEvent {
    /// The journal may have changed.
    Poke,
    Command(control::ControlCommand, control::Responder),
    PluginArrived {
        pid: u32,
        connection: control::ControlConnection,
    },
    Delegated(delegation::Delegated, control::ControlConnection),
    Dialled(Result<Box<crate::platform::wire::WebSocket>>),
    Message {
        message: Value,
        excerpt: String,
    },
    WireClosed {
        wire: u32,
        too_large: bool,
    },
    WarmedUp,
    SetUpEnded {
        failure: Option<String>,
    },
    Exited {
        pid: u32,
        status: ExitStatus,
    },
    ScreenStill,
    PersonTyped,
    Judged {
        number: u64,
        objection: Option<String>,
    },
    /// The processes that the route asked to be ended are gone.
    ProcessesEnded,
    LeftoversEnded,
    AwaitsChecks(bool),
    Verified {
        task: u32,
        verification: Box<Verification>,
    },
    /// Our pane was closed, or we were told to end.
    Ended(&'static str),
}

/// The way into the loop's queue, which is short, so that a flood is held back at its source.
#[derive(Clone)]
struct EventSender(mpsc::Sender<LoopEvent>);

impl EventSender {
    /// Queues an event. Once the loop is over nobody is listening, which is no error.
    async fn push(&self, event: LoopEvent) {
        drop(self.0.send(event).await);
    }
}

/// Runs a supervisor, from the handover at the socket `launcher` to the end of its launch.
pub async fn supervise(launcher: &Path) -> Result<()> {
    let (handover, acknowledgement) = handover::receive(launcher).await?;
    let (sender, events) = mpsc::channel(4);
    let launch = handover.launch;
    let (supervisor, _alive) = match start(handover, EventSender(sender)) {
        Ok(started) => started,
        Err(error) => {
            acknowledgement.send(Err(error.clone())).await;
            return Err(error);
        }
    };
    acknowledgement.send(Ok(())).await;

    let worker = supervisor.worker.clone();
    let io = supervisor.run(events).await;
    let mark = LaunchMark { worker: worker.spec.uid, launch };
    // The relay goes on meanwhile, since a TUI cannot exit while its output is blocked.
    drop(tokio::task::spawn_blocking(move || sweep::end_launch(mark, &[])).await);
    process::release_descendants();
    io.close().await;
    drop(std::fs::remove_file(worker.socket()?));
    confinement::leave(&worker);
    worker.record(WorkerChange::Release).map(drop)
}

fn start(handover: Handover, queue: EventSender) -> Result<(Supervisor, File)> {
    let worker = Worker::open(&Home::at(handover.home.clone()), handover.worker_dir.clone())?;
    start_logging(&worker, &handover.env)?;
    process::adopt_orphans().doing("keep hold of our descendants")?;
    report_termination(queue.clone())?;
    if handover.after_crash {
        // A leftover harness could still be writing to the conversation that we are about to
        // resume.
        sweep::end_marked(
            LaunchMark { worker: worker.spec.uid, launch: handover.launch - 1 },
            worker.spec.created,
        );
    }
    testing::pause("supervisor.before_claim");
    let (state, alive) = claim(&worker, handover.launch, &queue)?;
    let supervisor =
        Supervisor::new(worker.clone(), state, handover, queue).inspect_err(|error| {
            drop(worker.record(WorkerChange::HarnessGone {
                failure: FailureKind::Launch.because(error.to_string()),
            }));
        })?;
    Ok((supervisor, alive))
}

fn report_termination(queue: EventSender) -> Result<()> {
    let mut terminations = Terminations::catch().doing("handle signals")?;
    tokio::task::spawn_local(async move {
        let cause = match terminations.next().await {
            Termination::TerminalClosed => "its pane was closed",
            Termination::Terminated => "its supervisor was terminated",
            Termination::CtrlC => "its supervisor was interrupted",
        };
        queue.push(LoopEvent::Ended(cause)).await;
    });
    Ok(())
}

/// Claims the launch. From the moment that the claim is recorded, the lock is held and the socket
/// listens.
fn claim(worker: &Worker, launch: u32, queue: &EventSender) -> Result<(WorkerState, File)> {
    let pane = backend::own_pane(worker.spec.backend, &Env::current());
    let mut transaction = worker.begin()?;
    transaction.decide(WorkerChange::Claim { launch, supervisor_pid: std::process::id(), pane })?;
    let alive = worker.hold_alive()?;
    control::listen(&worker.socket()?, queue.clone())?;
    Ok((transaction.commit()?, alive))
}

/// Opens `supervisor.log`. Nothing that is logged comes from the environment, a prompt or an
/// answer.
fn start_logging(worker: &Worker, env: &Env) -> Result<()> {
    let level = env.get(env::LOG).and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::WARN);
    let file = files::lock_file(&worker.dir.join("supervisor.log"))?;
    let log = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(Mutex::new(file))
        .log_internal_errors(false);
    // The shell parser would log the commands that it reads.
    log.finish().with(Targets::new().with_target("multi_harness", level)).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}
