//! What may be recorded about a worker, as a pure function of its state, a proposed change and the
//! time.
//!
//! Callers and the supervisor both write to the journal, and this is what keeps them consistent. A
//! change that comes too late, such as a turn's end after `stop`, yields no events: the first
//! record wins.

use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::checkout::Merge;
use super::contract::Contract;
use super::event::Event;
use super::mirror::Host;
use super::outcome::{Attention, Ending, Failure, FailureKind, Outcome, Text, Usage};
use super::state::{DownReason, OpenTask, Pane, Process, State};

pub const MAX_OPEN_TASKS: usize = 100;

/// What someone wants recorded.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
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
    /// Its `version` must be the next one, so that two amendments cannot overwrite each other.
    SetContract {
        contract: Contract,
        by: String,
        reason: String,
    },
    Merged(Merge),
    LaunchFailed {
        run: u32,
        message: String,
    },
    /// Every transaction begins with this.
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
        run: u32,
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
        ending: Box<Ending>,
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
    /// The last run must be gone before the next begins.
    WindingDown,
    /// The run has been claimed already, or given up.
    RunTaken,
    ContractChanged,
    /// Only its host can change that.
    Mirror,
}

/// Applies the change's events to `state` and returns them. A refusal leaves `state` as it was.
pub fn decide(state: &mut State, change: Change, now: SystemTime) -> Result<Vec<Event>, Refusal> {
    let mut step = Step { state, now, events: Vec::new() };
    step.take(change)?;
    Ok(step.events)
}

/// One call of [`decide`].
struct Step<'a> {
    state: &'a mut State,
    now: SystemTime,
    events: Vec<Event>,
}

impl Step<'_> {
    fn take(&mut self, change: Change) -> Result<(), Refusal> {
        let live = self.state.live().cloned();
        let mirror = self.state.mirror.clone();
        match change {
            Change::Read { task } => {
                self.emit_if(self.state.unread.contains(&task), Event::Read { task })
            }
            Change::Merged(merge) => self.emit(Event::Merged(merge)),
            Change::Entrust { host, checks } => self.emit(Event::Entrusted { host, checks }),
            Change::Reach { trouble } => {
                self.emit_if(
                    mirror.is_some_and(|mirror| mirror.out_of_reach != trouble),
                    Event::Reach { trouble },
                );
            }
            Change::GoneFromHost { failure } => {
                if mirror.is_some_and(|mirror| !mirror.is_gone) {
                    self.end_all(&failure.into());
                    self.emit(Event::Down { rest: DownReason::Closed });
                    self.emit(Event::GoneFromHost);
                }
            }
            // Its pids are another machine's, so it is never probed.
            Change::Probe { .. } if mirror.is_some() => {}
            _ if mirror.is_some() => return Err(Refusal::Mirror),

            Change::Dispatch { prompt, max_time, request } => {
                self.dispatch(prompt, max_time, request)?
            }
            Change::Stop if self.down_reason() == Some(DownReason::Closed) => {}
            Change::Stop => self.shut_down(Outcome::Stopped.into(), DownReason::Stopped),
            Change::Close if !self.state.open.is_empty() => return Err(Refusal::Busy),
            Change::Close => self.come_to(DownReason::Closed),
            Change::SetContract { contract, by, reason } => {
                if contract.version != self.state.contract.as_ref().map_or(0, |old| old.version) + 1
                {
                    return Err(Refusal::ContractChanged);
                }
                self.emit(Event::Contract { contract, by, reason });
            }
            Change::LaunchFailed { run, message } => {
                if self.awaits_claim(run) {
                    self.shut_down(FailureKind::Launch.because(message).into(), DownReason::Exited);
                }
            }
            Change::Probe { supervisor_alive } => self.probe(supervisor_alive),

            Change::Claim { run, .. } if !self.awaits_claim(run) => return Err(Refusal::RunTaken),
            Change::Claim { supervisor_pid, pane, .. } => {
                self.emit(Event::Supervised { supervisor_pid, pane })
            }
            Change::HarnessProcess { pid } => {
                self.emit_if(
                    live.is_some_and(|live| live.pid != pid),
                    Event::HarnessProcess { pid },
                );
            }
            Change::Ready => self.emit_if(live.is_some_and(|live| !live.ready), Event::Ready),
            Change::Conversation { id } => {
                self.emit_if(
                    self.state.conversation.as_ref() != Some(&id),
                    Event::Conversation { id },
                );
            }
            Change::Accepted { task } => {
                self.emit_if(
                    self.current(task).is_some_and(|open| open.accepted.is_none()),
                    Event::Accepted { task },
                );
            }
            Change::Activity { task, activity } => {
                let differs = self.current(task).is_some_and(|open| open.activity != activity);
                self.emit_if(differs, Event::Activity { task, activity });
            }
            Change::Hold { task, attention } => {
                let differs = self.current(task).is_some_and(|open| open.held != attention);
                self.emit_if(differs, Event::Attention { task, attention });
            }
            Change::Limit { task, attention } => {
                self.emit_if(self.current(task).is_some(), Event::Limited { task, attention });
            }
            Change::Used { task, usage } => {
                self.emit_if(self.current(task).is_some(), Event::Used { task, usage })
            }
            Change::SetUp => self.emit(Event::SetUp),
            Change::Finish { task, .. } | Change::Deadline { task, .. }
                if self.current(task).is_none() => {}
            Change::Finish { ending, .. } => self.end_current(*ending),
            Change::Deadline { stops: true, .. } => {
                self.end_current(Outcome::TimedOut.into());
                self.shut_down(Outcome::Stopped.into(), DownReason::Stopped);
            }
            Change::Deadline { task, stops: false } => {
                self.emit_if(
                    self.current(task).is_some_and(|open| !open.overdue),
                    Event::Overdue { task },
                );
            }
            Change::Park if live.is_some() && self.state.open.is_empty() => {
                self.come_to(DownReason::Parked)
            }
            Change::HarnessGone { failure } if live.is_some() => {
                self.shut_down(failure.into(), DownReason::Exited)
            }
            Change::Park | Change::HarnessGone { .. } => {}
            Change::Release => {
                if let Process::WindingDown { then, .. } = self.state.process {
                    self.emit(Event::Down { rest: then });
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
            Process::WindingDown { .. } => return Err(Refusal::WindingDown),
            Process::Down { .. } => self.emit(Event::Launching { run: self.state.runs + 1 }),
            Process::Starting { .. } | Process::Live(_) => {}
        }
        self.emit(Event::Queued { task: self.state.tasks + 1, prompt, max_time, request });
        Ok(())
    }

    fn probe(&mut self, supervisor_alive: bool) {
        match self.state.process {
            Process::Starting { until } if self.now >= until => {
                self.shut_down(
                    FailureKind::Launch.because("its supervisor never started").into(),
                    DownReason::Exited,
                );
            }
            Process::Live(_) if !supervisor_alive => {
                self.end_all(&FailureKind::Crash.because("its supervisor went away").into());
                self.emit(Event::Down { rest: DownReason::Exited });
            }
            Process::WindingDown { then, .. } if !supervisor_alive => {
                self.emit(Event::Down { rest: then })
            }
            _ => {}
        }
    }

    fn shut_down(&mut self, ending: Ending, rest: DownReason) {
        self.end_all(&ending);
        self.come_to(rest);
    }

    fn come_to(&mut self, rest: DownReason) {
        let supervised = self.state.supervisor_pid().is_some();
        let event =
            if supervised { Event::WindingDown { then: rest } } else { Event::Down { rest } };
        self.emit_if(self.down_reason() != Some(rest), event);
    }

    fn end_all(&mut self, ending: &Ending) {
        while !self.state.open.is_empty() {
            self.end_current(ending.clone());
        }
    }

    fn end_current(&mut self, mut ending: Ending) {
        if let Some(task) = self.state.open.front() {
            // Whoever ends a task from outside does not know what it has used.
            if ending.usage == Usage::default() {
                ending.usage = task.used.unwrap_or_default();
            }
            let duration_ms = task.elapsed(self.now).map(|elapsed| elapsed.as_millis() as u64);
            self.emit(Event::Ended { task: task.number, duration_ms, ending: Box::new(ending) });
        }
    }

    fn current(&self, task: u32) -> Option<&OpenTask> {
        self.state.live().and(self.state.open.front()).filter(|open| open.number == task)
    }

    fn awaits_claim(&self, run: u32) -> bool {
        matches!(self.state.process, Process::Starting { .. }) && self.state.runs == run
    }

    fn down_reason(&self) -> Option<DownReason> {
        match self.state.process {
            Process::WindingDown { then: rest, .. } | Process::Down { rest } => Some(rest),
            Process::Starting { .. } | Process::Live(_) => None,
        }
    }

    fn emit_if(&mut self, condition: bool, event: Event) {
        if condition {
            self.emit(event);
        }
    }

    fn emit(&mut self, event: Event) {
        self.state.apply(&event, self.now);
        self.events.push(event);
    }
}
