//! The supervisor's loop: where each event and each timer goes.

use std::collections::VecDeque;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::control::Responder;
use super::dialogs::StallWatch;
use super::event_log::EventLog;
use super::handover::Handover;
use super::harness_io::HarnessIo;
use super::timers::{TimerKey, Timers};
use super::{EventSender, LoopEvent, confinement, startup, sweep};
use crate::adapters::assets::Assets;
use crate::adapters::{Harness, HarnessObservation, Route};
use crate::error::Result;
use crate::model::decide::WorkerChange;
use crate::model::lifecycle::{self, Input, Lifecycle};
use crate::model::outcome::FailureKind;
use crate::model::state::WorkerState;
use crate::model::task_options::TaskOptions;
use crate::platform::wire::MAX_MESSAGE;
use crate::settings::Settings;
use crate::store::Worker;
use crate::store::edits::EditLists;

/// How long a closed wire may stay closed: long enough for a plugin to reload, or for an exit to
/// explain the silence.
const RECONNECT_WITHIN: Duration = Duration::from_secs(5);

/// Joins a task's lifecycle, which holds the rules, to the journal, the harness and the clock.
pub(super) struct Supervisor {
    pub worker: Worker,
    /// The worker's state as of our last look at the journal.
    pub state: WorkerState,
    pub lifecycle: Lifecycle,
    pub harness: Harness,
    /// The settings as they were when this launch began.
    pub settings: Settings,
    pub route: Box<dyn Route>,
    pub io: HarnessIo,
    pub timers: Timers,
    pub log: EventLog,
    /// The options of the current task.
    pub task_options: TaskOptions,
    /// Whether the lifecycle has refused the tool call that it was just told of.
    pub refuses_tool_call: bool,
    /// Who waits to hear whether the turn took each steer. Nobody does for an amended contract.
    pub steering: VecDeque<Option<Responder>>,
    /// The task whose screen is to be saved again, since a harness says that a turn has ended
    /// before it has drawn the end.
    pub last_frame_for: Option<u32>,
    pub stall: StallWatch,
    /// The processes that the route has had noted as the harness's own.
    pub own_processes: sweep::Processes,
    pub edits: Arc<EditLists>,
}

impl Supervisor {
    /// Prepares the harness's environment and route. Nothing is started yet.
    pub fn new(
        worker: Worker,
        state: WorkerState,
        handover: Handover,
        queue: EventSender,
    ) -> Result<Self> {
        let spec = worker.spec.clone();
        let harness = Harness::of(&spec)?;
        let assets = Assets::pin(&worker.home)?;
        let env = startup::environment(&worker, handover.launch, handover.env, &assets)?;
        startup::note_teardown(&spec, &env)?;
        let settings = Settings::load(&env)?;
        let route = harness.route(startup::route_setup(
            &worker,
            harness,
            &state,
            &settings,
            env.clone(),
            assets,
        )?)?;
        confinement::detach(&worker)?;
        let sandbox = confinement::of_harness(&worker, harness, &env)?;
        // A multiplexer shows the directory of the pane's own process.
        std::env::set_current_dir(&spec.cwd).ok();
        Ok(Self {
            io: HarnessIo::new(
                handover.executable,
                spec.cwd.clone(),
                env,
                sandbox,
                spec.has_pane(),
                queue,
            )?,
            edits: Arc::new(EditLists::new(&worker.home, spec.name.for_commands(&spec.session))),
            worker,
            state,
            lifecycle: Lifecycle::default(),
            harness,
            settings,
            route,
            timers: Timers::default(),
            log: EventLog::default(),
            task_options: TaskOptions::default(),
            refuses_tool_call: false,
            steering: VecDeque::new(),
            last_frame_for: None,
            stall: StallWatch::new(),
            own_processes: sweep::Processes::default(),
        })
    }

    /// Runs the loop, until the journal says that the launch is over, or cannot be written.
    pub async fn run(mut self, mut events: mpsc::Receiver<LoopEvent>) -> HarnessIo {
        if let Err(error) = self.serve_until_over(&mut events).await {
            tracing::error!(%error, "giving up");
            let failure =
                FailureKind::Crash.because(format!("its supervisor gave up: {}", error.message));
            drop(self.worker.record(WorkerChange::HarnessGone { failure }));
        }
        self.io
    }

    async fn serve_until_over(&mut self, events: &mut mpsc::Receiver<LoopEvent>) -> Result<()> {
        self.advance()?;
        while self.state.live().is_some() {
            tokio::select! {
                // A turn that ended in time is not overtaken by its own deadline.
                biased;
                Some(event) = events.recv() => self.handle(event)?,
                timer = self.timers.next() => self.expire(timer?)?,
            }
            self.advance()?;
            if let Some(timer) = self.timers.long_overdue() {
                self.expire(timer)?;
                self.advance()?;
            }
        }
        Ok(())
    }

    fn handle(&mut self, event: LoopEvent) -> Result<()> {
        match event {
            LoopEvent::Poke => self.state = self.worker.state()?,
            LoopEvent::Command(command, responder) => self.serve(command, responder)?,
            LoopEvent::Delegated(command, connection) => self.run_delegated(command, connection),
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
                self.give_up(FailureKind::Launch.because(error.to_string()))?
            }
            LoopEvent::Message { message, excerpt } => self.receive(message, excerpt)?,
            LoopEvent::WireClosed { wire, .. } if wire != self.io.wire => {}
            LoopEvent::WireClosed { too_large: true, .. } => {
                let message =
                    format!("the harness sent a message of more than {} MiB", MAX_MESSAGE >> 20);
                self.give_up(FailureKind::Delivery.because(message))?;
            }
            LoopEvent::WireClosed { .. } => self.timers.set(TimerKey::WireLost, RECONNECT_WITHIN),
            LoopEvent::Exited { pid, status } => self.exited(pid, status)?,
            LoopEvent::ScreenStill if self.lifecycle.is_starting() => {
                self.look_for_known_dialog()?;
            }
            LoopEvent::ScreenStill => {
                if let Some(task) =
                    self.last_frame_for.take().filter(|_| self.lifecycle.task().is_none())
                {
                    self.save_screen(task);
                }
                self.observe(HarnessObservation::ScreenStill)?;
            }
            LoopEvent::PersonTyped => self.observe(HarnessObservation::PersonTyped)?,
            LoopEvent::SetUpEnded { failure } => drop(self.tell(Input::SetUpEnded { failure })?),
            LoopEvent::Judged { number, objection } => {
                self.drive(|route, out| route.judged(number, objection, out))?
            }
            LoopEvent::ProcessesEnded => self.observe(HarnessObservation::ProcessesEnded)?,
            LoopEvent::LeftoversEnded => drop(self.tell(Input::LeftoversEnded)?),
            LoopEvent::AwaitsChecks(is_waiting) => {
                self.tell(Input::AwaitsChecks(is_waiting))?;
            }
            LoopEvent::Verified { task, verification } => {
                // An amendment's poke may still be behind this event.
                self.state = self.worker.state()?;
                self.tell(Input::Verified { task, verification })?;
            }
            LoopEvent::Ended(cause) => self
                .record(WorkerChange::HarnessGone { failure: FailureKind::Crash.because(cause) })?,
        }
        Ok(())
    }

    fn expire(&mut self, timer: TimerKey) -> Result<()> {
        tracing::debug!(?timer, "expired");
        match timer {
            TimerKey::Lifecycle(lifecycle::Timer::Park) if !self.route.can_resume() => Ok(()),
            TimerKey::Lifecycle(timer) => self.tell(Input::Expired(timer)).map(drop),
            TimerKey::WireLost => self.give_up(
                FailureKind::Crash.because(format!("the connection to {} was lost", self.harness)),
            ),
            TimerKey::Alarm => self.observe(HarnessObservation::Alarm),
        }
    }

    /// Logs a message from the harness, and gives it to the route.
    pub fn receive(&mut self, message: serde_json::Value, excerpt: String) -> Result<()> {
        // What comes before the prompt is sent may hold the harness's settings, so it is not kept.
        if self.lifecycle.has_sent() && !self.route.is_private(&message) {
            self.log.append(excerpt);
        }
        self.drive(|route, out| route.receive(message, out))
    }

    /// Tells the route something that the supervisor has noticed.
    pub fn observe(&mut self, observation: HarnessObservation) -> Result<()> {
        self.drive(|route, out| route.observe(observation, out))
    }

    fn connected(&mut self) -> Result<()> {
        self.timers.clear(TimerKey::WireLost);
        self.observe(HarnessObservation::Connected)
    }

    fn exited(&mut self, pid: u32, status: ExitStatus) -> Result<()> {
        tracing::info!(pid, %status, "the harness exited");
        self.io.note_exit(pid);
        self.timers.clear(TimerKey::WireLost);
        if self.drive(|route, out| route.expects_exit(out))? {
            return self.record(WorkerChange::HarnessProcess { pid: self.io.main_pid });
        }
        // Wrappers report a signal as 128 and its number, and a crash on Windows is negative.
        let by_choice = status.code().is_some_and(|code| (0..128).contains(&code));
        self.tell(Input::HarnessExited { by_choice, status: status.to_string() }).map(drop)
    }
}
