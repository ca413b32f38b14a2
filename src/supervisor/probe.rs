//! Launches a harness as a worker's would be, for `doctor`, and ends it before any prompt.

use std::process::Stdio;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::control::{self, ControlCommand};
use super::harness_io::HarnessIo;
use super::{EventSender, LoopEvent, confinement, startup, sweep};
use crate::adapters::assets::Assets;
use crate::adapters::{Effect, Effects, Harness, HarnessObservation, Route, Signal};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::model::launch_mark::LaunchMark;
use crate::model::outcome::FailureKind;
use crate::model::spec::Spec;
use crate::model::state::WorkerState;
use crate::platform::env::{self, Env};
use crate::platform::process;
use crate::settings::Settings;
use crate::store::{Home, Worker, files};
use crate::text;

/// What a launch has shown.
#[derive(Serialize, Deserialize)]
pub enum Launched {
    AsAsked,
    /// It would take a task without the guard, as the user's settings allow.
    Unguarded(Error),
    SignedOut(String),
}

/// Probes in a child of our own, since a supervisor takes all children of its process for the
/// harness's.
pub async fn in_child(home: &Home, spec: &Spec) -> Result<Launched> {
    let input = process::file_holding(serde_json::json!(spec).to_string().as_bytes())
        .doing("start the probe")?;
    let mut command = tokio::process::Command::new(Assets::pin(home)?.exe());
    command.arg("probe").env(env::HOME, home.root()).stdin(input).stderr(Stdio::null());
    let output = command.stdout(Stdio::piped()).output().await.doing("start the probe")?;
    serde_json::from_slice(&output.stdout).doing("read what the probe found")?
}

/// Probes a harness, in the child that [`in_child`] has started. The worker of this spec is never
/// recorded.
pub async fn run(spec: Spec) -> Result<Launched> {
    let home = Home::locate()?;
    let dir = tempfile::tempdir_in(home.root()).at("write in", home.root())?;
    let worker = Worker { home, dir: dir.path().into(), spec: Arc::new(spec) };
    files::create_dir(&worker.outbox())?;
    process::adopt_orphans().doing("keep hold of our descendants")?;

    let limit = worker.spec.limits.start_timeout;
    let (sender, events) = mpsc::channel(4);
    let launch = async { Probe::new(&worker, EventSender(sender))?.until_launched(events).await };
    let launched = tokio::time::timeout(limit, launch).await;

    let mark = LaunchMark { worker: worker.spec.uid, launch: 1 };
    drop(tokio::task::spawn_blocking(move || sweep::end_launch(mark, &[])).await);
    process::release_descendants();
    for socket in [worker.socket()?, worker.home.socket(worker.spec.uid, "server")?] {
        drop(std::fs::remove_file(socket));
    }
    confinement::leave(&worker);
    launched.unwrap_or_else(|_| {
        Err(failed(format!("it was not ready in {}", humantime::format_duration(limit))))
    })
}

/// A supervisor without a journal, a lifecycle or a task.
struct Probe {
    harness: Harness,
    route: Box<dyn Route>,
    io: HarnessIo,
    unguarded: Option<Error>,
}

impl Probe {
    fn new(worker: &Worker, queue: EventSender) -> Result<Self> {
        let harness = Harness::of(&worker.spec)?;
        let assets = Assets::pin(&worker.home)?;
        let env = startup::environment(worker, 1, Env::current(), &assets)?;
        let executable = harness.locate(&worker.spec.executable, &env)?;
        let setup = startup::route_setup(
            worker,
            harness,
            &WorkerState::default(),
            &Settings::load(&env)?,
            env.clone(),
            assets,
        )?;
        control::listen(&worker.socket()?, queue.clone())?;
        let sandbox = confinement::of_harness(worker, harness, &env)?;
        let io = HarnessIo::new(executable, worker.spec.cwd.clone(), env, sandbox, false, queue)?;
        Ok(Self { harness, route: harness.route(setup)?, io, unguarded: None })
    }

    async fn until_launched(mut self, mut events: mpsc::Receiver<LoopEvent>) -> Result<Launched> {
        let mut out = Effects::default();
        self.route.probe(&mut out);
        loop {
            for effect in std::mem::take(&mut out.0) {
                if let Some(launched) = self.carry_out(effect)? {
                    return Ok(launched);
                }
            }
            let event = events.recv().await.ok_or_else(|| failed("it has gone"))?;
            self.handle(event, &mut out)?;
        }
    }

    fn carry_out(&mut self, effect: Effect) -> Result<Option<Launched>> {
        match effect {
            Effect::Start(program) => self.io.start(&program)?,
            Effect::Terminate => self.io.terminate_main(),
            Effect::Dial(socket) => self.io.dial(socket),
            Effect::Send(message) => self.io.send(message),
            Effect::Discard(path) => drop(std::fs::remove_file(path)),
            Effect::Signal(Signal::Ready) => {
                return Ok(Some(
                    self.unguarded.take().map_or(Launched::AsAsked, Launched::Unguarded),
                ));
            }
            Effect::Signal(Signal::Unguarded(error)) => self.unguarded = Some(error),
            Effect::Signal(Signal::Refused(error)) => return Err(error),
            Effect::Signal(Signal::Broken(failure)) if failure.kind == FailureKind::Auth => {
                return Ok(Some(Launched::SignedOut(failure.message)));
            }
            Effect::Signal(Signal::Broken(failure)) => return Err(failed(failure.message)),
            _ => {}
        }
        Ok(None)
    }

    fn handle(&mut self, event: LoopEvent, out: &mut Effects) -> Result<()> {
        match event {
            LoopEvent::Message { message, .. } => self.route.receive(message, out),
            LoopEvent::Command(ControlCommand::Hook { event }, responder) => {
                self.route.receive(event, out);
                responder.reply(Ok(None));
            }
            LoopEvent::PluginArrived { pid, connection } => {
                self.io.connect_plugin(pid, connection);
            }
            LoopEvent::Dialled(socket) => {
                self.io.connect_websocket(*socket?);
                self.route.observe(HarnessObservation::Connected, out);
            }
            LoopEvent::Exited { pid, status } => {
                self.io.note_exit(pid);
                if !self.route.expects_exit(out) {
                    let output = self.io.last_output();
                    let mut error = failed(format!(
                        "it ended ({status}): {}",
                        output.lines().last().unwrap_or_default()
                    ));
                    error.hint =
                        self.harness.remedy_for_exit(&output).map_or(error.hint, Into::into);
                    return Err(error);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn failed(why: impl AsRef<str>) -> Error {
    let cause = format!("a worker cannot start here: {}", text::line(why.as_ref(), 400));
    Kind::Launch.error(cause, "start the CLI yourself in this directory to see what is wrong")
}
