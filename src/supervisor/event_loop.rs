//! The supervisor's loop: what each happening and each timer leads to.

use std::collections::VecDeque;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::sync::mpsc;

use super::control::Responder;
use super::dialogs::{Dialog, StallWatch};
use super::handover::Handover;
use super::host::Host;
use super::tasks::{Availability, Task};
use super::timers::{Timer, Timers};
use super::{Happening, Queue, startup};
use crate::adapters::{Route, Setup, Sight};
use crate::error::Result;
use crate::model::decide::Input;
use crate::model::outcome::{Failure, FailureKind};
use crate::model::state::State;
use crate::store::assets::Assets;
use crate::store::{Worker, files};

/// Long enough for a plugin to reload, or for an exit to explain the silence.
const RECONNECT_WITHIN: Duration = Duration::from_secs(5);

pub(super) struct Supervisor {
    pub worker: Worker,
    /// As of our last look at the journal.
    pub state: State,
    pub route: Box<dyn Route>,
    pub host: Host,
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
    pub fn new(worker: Worker, state: State, handover: Handover, queue: Queue) -> Result<Self> {
        let (spec, assets) = (worker.spec.clone(), Assets::pin(&worker.home)?);
        let env = startup::environment(&worker, handover.run, handover.env, &assets)?;
        let (instructions, instructions_file) = (startup::instructions(&spec), worker.dir.join("instructions.md"));
        files::write(&instructions_file, &instructions)?;
        let harness_socket = worker.home.socket(spec.uid, "server")?;
        std::fs::remove_file(&harness_socket).ok();
        let route = spec.harness.route(Setup {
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
            host: Host::new(handover.executable, spec.cwd.clone(), env, spec.has_pane(), queue)?,
            worker,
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
    pub async fn run(mut self, mut happenings: mpsc::Receiver<Happening>) -> Host {
        let mut step = self.begin();
        while step.is_ok() && self.state.live().is_some() {
            step = tokio::select! {
                // A turn that ended in time is not overtaken by its own deadline.
                biased;
                Some(happening) = happenings.recv() => self.happen(happening),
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
        self.host
    }

    fn begin(&mut self) -> Result<()> {
        let harness = self.worker.spec.harness;
        match harness.warm_up(&self.host.env) {
            Some(warm_up) => startup::warm_up(&self.worker.home, harness, warm_up, &self.host)?,
            None => self.drive(|route, out| route.start(out))?,
        }
        self.advance()
    }

    pub fn record(&mut self, input: Input) -> Result<()> {
        self.state = self.worker.record(input)?;
        Ok(())
    }

    fn happen(&mut self, happening: Happening) -> Result<()> {
        match happening {
            Happening::Poke => self.state = self.worker.state()?,
            Happening::Request(request, responder) => self.serve(request, responder)?,
            Happening::WarmedUp => self.drive(|route, out| route.start(out))?,
            Happening::PluginArrived { pid, connection } => {
                if self.host.connect_plugin(pid, connection) {
                    self.connected()?;
                }
            }
            Happening::Dialled(Ok(socket)) => {
                self.host.connect_websocket(*socket);
                self.connected()?;
            }
            Happening::Dialled(Err(error)) => {
                self.give_up_on_harness(FailureKind::Launch.because(error.to_string()))?
            }
            Happening::Message { message, excerpt } => {
                if let Some(task) = &mut self.task {
                    task.log(excerpt);
                }
                self.drive(|route, out| route.receive(message, out))?;
            }
            Happening::WireClosed { wire, .. } if wire != self.host.wire => {}
            Happening::WireClosed { too_large: true, .. } => {
                let message = format!("the harness sent a message of more than {} MiB", crate::wire::MAX_MESSAGE >> 20);
                self.give_up_on_harness(FailureKind::Delivery.because(message))?;
            }
            Happening::WireClosed { .. } => self.timers.set(Timer::WireLost, RECONNECT_WITHIN),
            Happening::Exited { pid, status } => self.exited(pid, status)?,
            Happening::ScreenStill if self.availability == Availability::Starting => self.look_for_known_dialog(),
            Happening::ScreenStill => {
                if let Some(task) = self.last_frame_for.take().filter(|_| self.task.is_none()) {
                    self.save_screen(task);
                }
                self.drive(|route, out| route.observe(Sight::ScreenStill, out))?;
            }
            Happening::PersonTyped => self.drive(|route, out| route.observe(Sight::PersonTyped, out))?,
            Happening::Verified { task, verification } => self.verified(task, *verification)?,
            Happening::Ended(cause) => {
                self.record(Input::HarnessGone { failure: FailureKind::Crash.because(cause) })?
            }
        }
        Ok(())
    }

    fn expire(&mut self, timer: Timer) -> Result<()> {
        tracing::debug!(?timer, "expired");
        let (harness, limits) = (self.worker.spec.harness, self.worker.spec.limits.clone());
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
            Timer::Alarm => self.drive(|route, out| route.observe(Sight::Alarm, out)),
        }
    }

    fn connected(&mut self) -> Result<()> {
        self.timers.clear(Timer::WireLost);
        self.drive(|route, out| route.observe(Sight::Connected, out))
    }

    fn exited(&mut self, pid: u32, status: ExitStatus) -> Result<()> {
        tracing::info!(pid, %status, "the harness exited");
        self.host.note_exit(pid);
        self.timers.clear(Timer::WireLost);
        if self.drive(|route, out| route.expects_exit(out))? {
            return self.record(Input::HarnessProcess { pid: self.host.main_pid });
        }
        // Wrappers report a signal as 128 and its number.
        let chose_to = status.code().is_some_and(|code| code < 128);
        let kind = if chose_to && !self.has_taken_a_task { FailureKind::Launch } else { FailureKind::Crash };
        self.give_up_on_harness(kind.because(format!("{} ended ({status})", self.worker.spec.harness)))
    }

    /// Ends the open tasks and the run, so that nothing that we report as undelivered can run later.
    pub fn give_up_on_harness(&mut self, failure: Failure) -> Result<()> {
        let message = format!("{}\n{}", failure.message, self.host.last_output());
        self.capture_screen();
        self.record(Input::HarnessGone { failure: failure.kind.because(message.trim_end()) })
    }
}
