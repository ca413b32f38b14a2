//! One small process for each live worker. It owns the harness, hands it one task at a time, and records how each
//! ends.
//!
//! It is a single [`event_loop`] over one queue of [`Happening`]s. The adapter's route translates to and from the
//! harness without doing any I/O, [`effects`] has the [`host`] carry out what the route asks for, and [`tasks`]
//! moves the current task along. Reading and writing happen in tasks of their own, so a harness that floods us or
//! stops reading never holds up the loop.

mod children;
pub mod control;
mod dialogs;
mod effects;
mod event_log;
mod event_loop;
pub mod handover;
mod host;
mod input;
pub mod keys;
mod outbox;
mod relay;
mod requests;
mod startup;
pub mod sweep;
mod tasks;
mod timers;
mod verifier;

use std::fs::File;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Mutex;

use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tracing::level_filters::LevelFilter;

use self::event_loop::Supervisor;
use self::handover::Handover;
use self::sweep::Mark;
use crate::env::{self, Env};
use crate::error::{Context, Result};
use crate::model::contract::Verification;
use crate::model::decide::Input;
use crate::model::outcome::FailureKind;
use crate::model::state::State;
use crate::store::{Home, Worker, files};
use crate::{backend, platform, testing};

enum Happening {
    /// The journal may have changed.
    Poke,
    Request(control::Request, control::Responder),
    PluginArrived {
        pid: u32,
        connection: control::Connection,
    },
    Dialled(Result<Box<crate::wire::WebSocket>>),
    Message {
        message: Value,
        excerpt: String,
    },
    WireClosed {
        wire: u32,
        too_large: bool,
    },
    WarmedUp,
    Exited {
        pid: u32,
        status: ExitStatus,
    },
    ScreenStill,
    PersonTyped,
    Verified {
        task: u32,
        verification: Box<Verification>,
    },
    /// Our pane was closed, or we were told to end.
    Ended(&'static str),
}

/// Short, so that a flood is held back at its source.
#[derive(Clone)]
struct Queue(mpsc::Sender<Happening>);

impl Queue {
    /// Once the loop is over nobody is listening, which is no error.
    async fn push(&self, happening: Happening) {
        drop(self.0.send(happening).await);
    }
}

pub async fn supervise(launcher: &Path) -> Result<()> {
    let (handover, acknowledgement) = handover::receive(launcher).await?;
    let (sender, happenings) = mpsc::channel(4);
    let run = handover.run;
    let (supervisor, _alive) = match start(handover, Queue(sender)) {
        Ok(started) => started,
        Err(error) => {
            acknowledgement.send(Err(error.clone())).await;
            return Err(error);
        }
    };
    acknowledgement.send(Ok(())).await;

    let worker = supervisor.worker.clone();
    let host = supervisor.run(happenings).await;
    let mark = Mark { worker: worker.spec.uid, run };
    // The relay goes on meanwhile, since a TUI cannot exit while its output is blocked.
    drop(tokio::task::spawn_blocking(move || sweep::sweep(Some(mark), true)).await);
    host.close().await;
    drop(std::fs::remove_file(worker.socket()?));
    worker.record(Input::Release).map(drop)
}

fn start(handover: Handover, queue: Queue) -> Result<(Supervisor, File)> {
    let worker = Worker::open(&Home::at(handover.home.clone()), handover.worker_dir.clone())?;
    start_logging(&worker, &handover.env)?;
    platform::adopt_orphans().doing("become a subreaper")?;
    let endings = [
        (SignalKind::hangup(), "its pane was closed"),
        (SignalKind::terminate(), "its supervisor was terminated"),
        (SignalKind::interrupt(), "its supervisor was interrupted"),
    ];
    for (kind, cause) in endings {
        let (mut signals, queue) = (signal(kind).doing("handle signals")?, queue.clone());
        tokio::task::spawn_local(async move {
            signals.recv().await;
            queue.push(Happening::Ended(cause)).await;
        });
    }
    if handover.after_crash {
        // A leftover harness could still be writing to the conversation that we are about to resume.
        sweep::sweep(Some(Mark { worker: worker.spec.uid, run: handover.run - 1 }), false);
    }
    testing::pause("supervisor.before_claim");
    let (state, alive) = claim(&worker, handover.run, &queue)?;
    let supervisor = Supervisor::new(worker.clone(), state, handover, queue).inspect_err(|error| {
        drop(worker.record(Input::HarnessGone { failure: FailureKind::Launch.because(error.to_string()) }));
    })?;
    Ok((supervisor, alive))
}

/// From the moment that the claim is recorded, the lock is held and the socket listens.
fn claim(worker: &Worker, run: u32, queue: &Queue) -> Result<(State, File)> {
    let pane = backend::own_pane(worker.spec.backend, &Env::current());
    let mut transaction = worker.begin()?;
    transaction.decide(Input::Claim { run, supervisor_pid: std::process::id(), pane })?;
    let alive = worker.alive_file()?;
    alive.lock().at("lock", &worker.dir)?;
    control::listen(&worker.socket()?, queue.clone())?;
    Ok((transaction.commit()?, alive))
}

/// Nothing that is logged comes from the environment, a prompt or an answer.
fn start_logging(worker: &Worker, env: &Env) -> Result<()> {
    let level = env.get(env::LOG).and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::WARN);
    let file = files::lock_file(&worker.dir.join("supervisor.log"))?;
    tracing_subscriber::fmt().with_max_level(level).with_writer(Mutex::new(file)).log_internal_errors(false).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}
