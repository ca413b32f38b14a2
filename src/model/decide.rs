//! Decides what may be recorded about a worker, as a pure function of its state, a proposed change
//! and the time.
//!
//! Callers and the supervisor both write to the journal, and this is what keeps them consistent. A
//! change that comes too late, such as a turn's end after `stop`, yields no events: the first
//! record wins.

use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::checkout::MergeRecord;
use super::contract::Contract;
use super::event::WorkerEvent;
use super::host::Host;
use super::outcome::{Attention, Failure, FailureKind, Outcome, TaskEnding, Text, Usage};
use super::process::{DownReason, Pane, SupervisorState};
use super::state::{OpenTask, WorkerState};

/// The most tasks that one worker may have running or queued.
pub const MAX_OPEN_TASKS: usize = 100;

/// A change that a caller or the supervisor asks to have recorded.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkerChange {
    // From callers.
    Dispatch {
        prompt: Text,
        max_time: Duration,
        request: Option<Uuid>,
    },
    Stop,
    Close,
    Read {
        task: u32,
    },
    /// Replaces the contract. Its `version` must be the next one, so that two amendments cannot
    /// overwrite each other.
    SetContract {
        contract: Contract,
        by: String,
        reason: String,
    },
    Merged(MergeRecord),
    LaunchFailed {
        launch: u32,
        message: String,
    },
    /// Reports whether the supervisor still holds its lock. Every transaction begins with this.
    Probe {
        supervisor_alive: bool,
    },

    // For a mirror.
    Entrust {
        host: Host,
        checks: Vec<String>,
    },
    Reach {
        trouble: Option<String>,
    },
    GoneFromHost {
        failure: Failure,
    },

    // From the supervisor.
    Claim {
        launch: u32,
        supervisor_pid: u32,
        pane: Option<Pane>,
    },
    HarnessProcess {
        pid: Option<u32>,
    },
    Ready,
    Conversation {
        id: String,
    },
    Accepted {
        task: u32,
    },
    Activity {
        task: u32,
        activity: Option<String>,
    },
    Hold {
        task: u32,
        attention: Option<Attention>,
    },
    Limit {
        task: u32,
        attention: Option<Attention>,
    },
    Used {
        task: u32,
        usage: Usage,
    },
    SetUp,
    Finish {
        task: u32,
        ending: Box<TaskEnding>,
    },
    Deadline {
        task: u32,
        stops: bool,
    },
    Park,
    HarnessGone {
        failure: Failure,
    },
    /// The worker's processes are gone, and the supervisor is about to exit.
    Release,
}

/// Why a change cannot be made in the present state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Closed,
    Busy,
    Overdue,
    QueueFull,
    /// The last launch must have ended before the next begins.
    WindingDown,
    /// The launch has been claimed already, or given up.
    LaunchTaken,
    ContractChanged,
    /// The worker is a mirror, so only its host can make that change.
    Mirror,
}

/// Applies the change's events to `state` and returns them. A refusal leaves `state` as it was.
pub fn decide(
    state: &mut WorkerState,
    change: WorkerChange,
    now: SystemTime,
) -> Result<Vec<WorkerEvent>, Refusal> {
    let mut step = Transition { state, now, events: Vec::new() };
    step.take(change)?;
    Ok(step.events)
}

/// One call of [`decide`].
struct Transition<'a> {
    state: &'a mut WorkerState,
    now: SystemTime,
    events: Vec<WorkerEvent>,
}

impl Transition<'_> {
    fn take(&mut self, change: WorkerChange) -> Result<(), Refusal> {
        let live = self.state.live().cloned();
        let mirror = self.state.mirror.clone();
        match change {
            WorkerChange::Read { task } => {
                self.emit_if(self.state.unread.contains(&task), WorkerEvent::Read { task })
            }
            WorkerChange::Merged(merge) => self.emit(WorkerEvent::Merged(merge)),
            WorkerChange::Entrust { host, checks } => {
                self.emit(WorkerEvent::Entrusted { host, checks })
            }
            WorkerChange::Reach { trouble } => {
                self.emit_if(
                    mirror.is_some_and(|mirror| mirror.out_of_reach != trouble),
                    WorkerEvent::Reach { trouble },
                );
            }
            WorkerChange::GoneFromHost { failure } => {
                if mirror.is_some_and(|mirror| !mirror.is_gone) {
                    self.end_all(&failure.into());
                    self.emit(WorkerEvent::Down { rest: DownReason::Closed });
                    self.emit(WorkerEvent::GoneFromHost);
                }
            }
            // Its pids are another machine's, so it is never probed.
            WorkerChange::Probe { .. } if mirror.is_some() => {}
            _ if mirror.is_some() => return Err(Refusal::Mirror),

            WorkerChange::Dispatch { prompt, max_time, request } => {
                self.dispatch(prompt, max_time, request)?
            }
            WorkerChange::Stop if self.down_reason() == Some(DownReason::Closed) => {}
            WorkerChange::Stop => self.shut_down(Outcome::Stopped.into(), DownReason::Stopped),
            WorkerChange::Close if !self.state.open.is_empty() => return Err(Refusal::Busy),
            WorkerChange::Close => self.come_to(DownReason::Closed),
            WorkerChange::SetContract { contract, by, reason } => {
                if contract.version != self.state.contract.as_ref().map_or(0, |old| old.version) + 1
                {
                    return Err(Refusal::ContractChanged);
                }
                self.emit(WorkerEvent::Contract { contract, by, reason });
            }
            WorkerChange::LaunchFailed { launch, message } => {
                if self.awaits_claim(launch) {
                    self.shut_down(FailureKind::Launch.because(message).into(), DownReason::Exited);
                }
            }
            WorkerChange::Probe { supervisor_alive } => self.probe(supervisor_alive),

            WorkerChange::Claim { launch, .. } if !self.awaits_claim(launch) => {
                return Err(Refusal::LaunchTaken);
            }
            WorkerChange::Claim { supervisor_pid, pane, .. } => {
                self.emit(WorkerEvent::Supervised { supervisor_pid, pane })
            }
            WorkerChange::HarnessProcess { pid } => {
                self.emit_if(
                    live.is_some_and(|live| live.pid != pid),
                    WorkerEvent::HarnessProcess { pid },
                );
            }
            WorkerChange::Ready => {
                self.emit_if(live.is_some_and(|live| !live.ready), WorkerEvent::Ready)
            }
            WorkerChange::Conversation { id } => {
                self.emit_if(
                    self.state.conversation.as_ref() != Some(&id),
                    WorkerEvent::Conversation { id },
                );
            }
            WorkerChange::Accepted { task } => {
                self.emit_if(
                    self.current(task).is_some_and(|open| open.accepted.is_none()),
                    WorkerEvent::Accepted { task },
                );
            }
            WorkerChange::Activity { task, activity } => {
                let differs = self.current(task).is_some_and(|open| open.activity != activity);
                self.emit_if(differs, WorkerEvent::Activity { task, activity });
            }
            WorkerChange::Hold { task, attention } => {
                let differs = self.current(task).is_some_and(|open| open.held != attention);
                self.emit_if(differs, WorkerEvent::Attention { task, attention });
            }
            WorkerChange::Limit { task, attention } => {
                self.emit_if(
                    self.current(task).is_some(),
                    WorkerEvent::Limited { task, attention },
                );
            }
            WorkerChange::Used { task, usage } => {
                self.emit_if(self.current(task).is_some(), WorkerEvent::Used { task, usage })
            }
            WorkerChange::SetUp => self.emit(WorkerEvent::SetUp),
            WorkerChange::Finish { task, .. } | WorkerChange::Deadline { task, .. }
                if self.current(task).is_none() => {}
            WorkerChange::Finish { ending, .. } => self.end_current(*ending),
            WorkerChange::Deadline { stops: true, .. } => {
                self.end_current(Outcome::TimedOut.into());
                self.shut_down(Outcome::Stopped.into(), DownReason::Stopped);
            }
            WorkerChange::Deadline { task, stops: false } => {
                self.emit_if(
                    self.current(task).is_some_and(|open| !open.overdue),
                    WorkerEvent::Overdue { task },
                );
            }
            WorkerChange::Park if live.is_some() && self.state.open.is_empty() => {
                self.come_to(DownReason::Parked)
            }
            WorkerChange::HarnessGone { failure } if live.is_some() => {
                self.shut_down(failure.into(), DownReason::Exited)
            }
            WorkerChange::Park | WorkerChange::HarnessGone { .. } => {}
            WorkerChange::Release => {
                if let SupervisorState::WindingDown { then, .. } = self.state.process {
                    self.emit(WorkerEvent::Down { rest: then });
                }
            }
        }
        Ok(())
    }

    fn dispatch(
        &mut self,
        prompt: Text,
        max_time: Duration,
        request: Option<Uuid>,
    ) -> Result<(), Refusal> {
        match self.state.process {
            _ if self.down_reason() == Some(DownReason::Closed) => return Err(Refusal::Closed),
            _ if self.state.open.iter().any(|task| task.overdue) => return Err(Refusal::Overdue),
            _ if self.state.open.len() >= MAX_OPEN_TASKS => return Err(Refusal::QueueFull),
            SupervisorState::WindingDown { .. } => return Err(Refusal::WindingDown),
            SupervisorState::Down { .. } => {
                self.emit(WorkerEvent::Launching { launch: self.state.launches + 1 })
            }
            SupervisorState::Starting { .. } | SupervisorState::Live(_) => {}
        }
        self.emit(WorkerEvent::Queued { task: self.state.tasks + 1, prompt, max_time, request });
        Ok(())
    }

    fn probe(&mut self, supervisor_alive: bool) {
        match self.state.process {
            SupervisorState::Starting { until } if self.now >= until => {
                self.shut_down(
                    FailureKind::Launch.because("its supervisor never started").into(),
                    DownReason::Exited,
                );
            }
            SupervisorState::Live(_) if !supervisor_alive => {
                self.end_all(&FailureKind::Crash.because("its supervisor went away").into());
                self.emit(WorkerEvent::Down { rest: DownReason::Exited });
            }
            SupervisorState::WindingDown { then, .. } if !supervisor_alive => {
                self.emit(WorkerEvent::Down { rest: then })
            }
            _ => {}
        }
    }

    fn shut_down(&mut self, ending: TaskEnding, rest: DownReason) {
        self.end_all(&ending);
        self.come_to(rest);
    }

    fn come_to(&mut self, rest: DownReason) {
        let supervised = self.state.supervisor_pid().is_some();
        let event = if supervised {
            WorkerEvent::WindingDown { then: rest }
        } else {
            WorkerEvent::Down { rest }
        };
        self.emit_if(self.down_reason() != Some(rest), event);
    }

    fn end_all(&mut self, ending: &TaskEnding) {
        while !self.state.open.is_empty() {
            self.end_current(ending.clone());
        }
    }

    fn end_current(&mut self, mut ending: TaskEnding) {
        if let Some(task) = self.state.open.front() {
            // Whoever ends a task from outside does not know what it has used.
            if ending.usage == Usage::default() {
                ending.usage = task.used.unwrap_or_default();
            }
            let duration_ms = task.elapsed(self.now).map(|elapsed| elapsed.as_millis() as u64);
            self.emit(WorkerEvent::Ended {
                task: task.number,
                duration_ms,
                ending: Box::new(ending),
            });
        }
    }

    fn current(&self, task: u32) -> Option<&OpenTask> {
        self.state.live().and(self.state.open.front()).filter(|open| open.number == task)
    }

    fn awaits_claim(&self, launch: u32) -> bool {
        matches!(self.state.process, SupervisorState::Starting { .. })
            && self.state.launches == launch
    }

    fn down_reason(&self) -> Option<DownReason> {
        match self.state.process {
            SupervisorState::WindingDown { then: rest, .. } | SupervisorState::Down { rest } => {
                Some(rest)
            }
            SupervisorState::Starting { .. } | SupervisorState::Live(_) => None,
        }
    }

    fn emit_if(&mut self, condition: bool, event: WorkerEvent) {
        if condition {
            self.emit(event);
        }
    }

    fn emit(&mut self, event: WorkerEvent) {
        self.state.apply(&event, self.now);
        self.events.push(event);
    }
}
