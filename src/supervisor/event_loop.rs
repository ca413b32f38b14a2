//! The supervisor's loop: what each event and each timer leads to.

use std::collections::VecDeque;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::sync::mpsc;

use super::control::Responder;
use super::dialogs::{Dialog, StallWatch};
use super::handover::Handover;
use super::harness_io::HarnessIo;
use super::tasks::{Availability, Task};
use super::timers::{Timer, Timers};
use super::{EventSender, LoopEvent, startup};
use crate::adapters::assets::Assets;
use crate::adapters::{Harness, Observation, Route, Setup};
use crate::error::Result;
use crate::model::decide::Input;
use crate::model::outcome::{Failure, FailureKind};
use crate::model::state::State;
use crate::store::{Worker, files};

/// Long enough for a plugin to reload, or for an exit to explain the silence.
const RECONNECT_WITHIN: Duration = Duration::from_secs(5);

pub(super) struct Supervisor {
    pub worker: Worker,
    pub harness: Harness,
    /// As of our last look at the journal.
    pub state: State,
    pub route: Box<dyn Route>,
    pub io: HarnessIo,
    pub timers: Timers,
    pub task: Option<Task>,
    pub availability: Availability,
    pub dialog: Option<Dialog>,
    /// Callers of `steer` who wait to hear whether the harness took their words.
    pub steering: VecDeque<Option<Responder>>,
    /// The version of the contract that the harness has been given in this run.
    pub briefed: u32,
    /// Until it has, a harness that exits has failed to launch, and has not crashed.
    pub has_taken_a_task: bool,
    /// A harness says that a turn has ended before it has drawn the end, so this task's capture is taken again.
    pub last_frame_for: Option<u32>,
    pub stall: StallWatch,
}

impl Supervisor {
    pub fn new(worker: Worker, state: State, handover: Handover, queue: EventSender) -> Result<Self> {
        let (spec, assets) = (worker.spec.clone(), Assets::pin(&worker.home)?);
        let harness = Harness::of(&spec)?;
        let env = startup::environment(&worker, handover.run, handover.env, &assets)?;
        let (instructions, instructions_file) =
            (startup::instructions(&spec, harness), worker.dir.join("instructions.md"));
        files::write(&instructions_file, &instructions)?;
        let harness_socket = worker.home.socket(spec.uid, "server")?;
        std::fs::remove_file(&harness_socket).ok();
        let route = harness.route(Setup {
            has_contract: state.contract.is_some(),
            spec: spec.clone(),
            conversation: state.conversation.clone(),
            env: env.clone(),
            assets,
            worker_dir: worker.dir.clone(),
            outbox: worker.outbox(),
            harness_socket,
            instructions,
            instructions_file,
        })?;
        // A multiplexer shows the directory of the pane's own process.
        std::env::set_current_dir(&spec.cwd).ok();
        Ok(Self {
            io: HarnessIo::new(handover.executable, spec.cwd.clone(), env, spec.has_pane(), queue)?,
            worker,
            harness,
            state,
            route,
            timers: Timers::default(),
            task: None,
            availability: Availability::Starting,
            dialog: None,
            steering: VecDeque::new(),
            briefed: 0,
            has_taken_a_task: false,
            last_frame_for: None,
            stall: StallWatch::new(),
        })
    }

    /// Returns when the journal says that the run is over, or cannot be written.
    pub async fn run(mut self, mut events: mpsc::Receiver<LoopEvent>) -> HarnessIo {
        let mut step = self.begin();
        while step.is_ok() && self.state.live().is_some() {
            step = tokio::select! {
                // A turn that ended in time is not overtaken by its own deadline.
                biased;
                Some(event) = events.recv() => self.happen(event),
                timer = self.timers.next() => self.expire(timer),
            };
            if let Some(timer) = self.timers.long_overdue() {
                step = step.and_then(|()| self.expire(timer));
            }
            step = step.and_then(|()| self.advance());
        }
        if let Err(error) = step {
            tracing::error!(%error, "giving up");
            let failure = FailureKind::Crash.because(format!("its supervisor gave up: {}", error.message));
            drop(self.worker.record(Input::HarnessGone { failure }));
        }
        self.io
    }

    fn begin(&mut self) -> Result<()> {
        let harness = self.harness;
        match harness.warm_up(&self.io.env) {
            Some(warm_up) => startup::warm_up(&self.worker, warm_up, &self.io)?,
            None => self.drive(|route, out| route.start(out))?,
        }
        self.advance()
    }

    pub fn record(&mut self, input: Input) -> Result<()> {
        self.state = self.worker.record(input)?;
        Ok(())
    }

    fn happen(&mut self, event: LoopEvent) -> Result<()> {
        match event {
            LoopEvent::Poke => self.state = self.worker.state()?,
            LoopEvent::Request(request, responder) => self.serve(request, responder)?,
            LoopEvent::WarmedUp => self.drive(|route, out| route.start(out))?,
            LoopEvent::PluginArrived { pid, connection } => {
                if self.io.connect_plugin(pid, connection) {
                    self.connected()?;
                }
            }
            LoopEvent::Dialled(Ok(socket)) => {
                self.io.connect_websocket(*socket);
                self.connected()?;
            }
            LoopEvent::Dialled(Err(error)) => {
                self.give_up_on_harness(FailureKind::Launch.because(error.to_string()))?
            }
            LoopEvent::Message { message, excerpt } => {
                if let Some(task) = &mut self.task {
                    task.log(excerpt);
                }
                self.drive(|route, out| route.receive(message, out))?;
            }
            LoopEvent::WireClosed { wire, .. } if wire != self.io.wire => {}
            LoopEvent::WireClosed { too_large: true, .. } => {
                let message =
                    format!("the harness sent a message of more than {} MiB", crate::platform::wire::MAX_MESSAGE >> 20);
                self.give_up_on_harness(FailureKind::Delivery.because(message))?;
            }
            LoopEvent::WireClosed { .. } => self.timers.set(Timer::WireLost, RECONNECT_WITHIN),
            LoopEvent::Exited { pid, status } => self.exited(pid, status)?,
            LoopEvent::ScreenStill if self.availability == Availability::Starting => self.look_for_known_dialog(),
            LoopEvent::ScreenStill => {
                if let Some(task) = self.last_frame_for.take().filter(|_| self.task.is_none()) {
                    self.save_screen(task);
                }
                self.drive(|route, out| route.observe(Observation::ScreenStill, out))?;
            }
            LoopEvent::PersonTyped => self.drive(|route, out| route.observe(Observation::PersonTyped, out))?,
            LoopEvent::Verified { task, verification } => self.verified(task, *verification)?,
            LoopEvent::Ended(cause) => {
                self.record(Input::HarnessGone { failure: FailureKind::Crash.because(cause) })?
            }
        }
        Ok(())
    }

    fn expire(&mut self, timer: Timer) -> Result<()> {
        tracing::debug!(?timer, "expired");
        let (harness, limits) = (self.harness, self.worker.spec.limits.clone());
        match timer {
            Timer::Start => {
                let within = humantime::format_duration(limits.start_timeout);
                self.give_up_on_harness(FailureKind::Launch.because(format!("{harness} was not ready in {within}")))
            }
            Timer::Delivery => {
                self.give_up_on_harness(FailureKind::Delivery.because(format!("{harness} did not take the prompt")))
            }
            Timer::WireLost => {
                self.give_up_on_harness(FailureKind::Crash.because(format!("the connection to {harness} was lost")))
            }
            Timer::Stall => self.look_for_stall(),
            Timer::Dialog => {
                self.show_dialog();
                Ok(())
            }
            Timer::HeldUp => {
                self.availability = Availability::Paused("a turn that is not ours is running in its pane".into());
                Ok(())
            }
            Timer::Deadline => self.deadline(),
            Timer::Park => self.record(Input::Park),
            Timer::Alarm => self.drive(|route, out| route.observe(Observation::Alarm, out)),
        }
    }

    fn connected(&mut self) -> Result<()> {
        self.timers.clear(Timer::WireLost);
        self.drive(|route, out| route.observe(Observation::Connected, out))
    }

    fn exited(&mut self, pid: u32, status: ExitStatus) -> Result<()> {
        tracing::info!(pid, %status, "the harness exited");
        self.io.note_exit(pid);
        self.timers.clear(Timer::WireLost);
        if self.drive(|route, out| route.expects_exit(out))? {
            return self.record(Input::HarnessProcess { pid: self.io.main_pid });
        }
        // Wrappers report a signal as 128 and its number.
        let chose_to = status.code().is_some_and(|code| code < 128);
        let kind = if chose_to && !self.has_taken_a_task { FailureKind::Launch } else { FailureKind::Crash };
        self.give_up_on_harness(kind.because(format!("{} ended ({status})", self.worker.spec.harness)))
    }

    /// Ends the open tasks and the run, so that nothing that we report as undelivered can run later.
    pub fn give_up_on_harness(&mut self, failure: Failure) -> Result<()> {
        let message = format!("{}\n{}", failure.message, self.io.last_output());
        self.capture_screen();
        self.record(Input::HarnessGone { failure: failure.kind.because(message.trim_end()) })
    }
}
