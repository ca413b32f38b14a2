//! A worker's present state, and how each event moves it on.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::checkout::{CheckoutState, Verified};
use super::contract::Contract;
use super::event::WorkerEvent;
use super::host::MirrorState;
use super::options::display_as_json;
use super::outcome::{Attention, AttentionKind, Outcome, TaskEnding, Usage};
use super::process::{DownReason, LiveProcesses, SupervisorState};

/// How long a supervisor has to claim its launch.
pub const CLAIM_WITHIN: Duration = Duration::from_secs(30);

/// All that the journal says of a worker now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkerState {
    pub process: SupervisorState,
    #[serde(rename = "runs")]
    pub launches: u32,
    /// The harness's own id for the conversation, once there is one to resume.
    pub conversation: Option<String>,
    /// The number of the newest task.
    pub tasks: u32,
    /// The tasks that have no outcome yet. Tasks end in order, so these are the newest ones, and
    /// only the first can be running.
    pub open: VecDeque<OpenTask>,
    pub unread: RangeSet<u32>,
    pub last_outcome: Option<Outcome>,
    /// The usage of all ended tasks.
    pub usage: Usage,
    #[serde(rename = "scaffold")]
    pub contract: Option<Contract>,
    /// The state of its worktree, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<CheckoutState>,
    /// Set for a worker on a host. The processes named in this state are then the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<MirrorState>,
}

/// A task that has no outcome yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenTask {
    pub number: u32,
    #[serde(with = "humantime_serde")]
    pub max_time: Duration,
    #[serde(with = "humantime_serde")]
    pub accepted: Option<SystemTime>,
    /// What it is doing besides its turn, such as retrying or verifying, in words for people.
    pub activity: Option<String>,
    pub held: Option<Attention>,
    pub overdue: bool,
    /// The usage limit that it waits out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limited: Option<Attention>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<Usage>,
}

impl OpenTask {
    /// Returns why the task needs a person, if it does.
    pub fn attention(&self) -> Option<Attention> {
        let limit = humantime::format_duration(self.max_time);
        let overdue = || AttentionKind::Overdue.because(format!("still running after {limit}"));
        self.held.clone().or_else(|| self.limited.clone()).or_else(|| self.overdue.then(overdue))
    }

    /// Returns the time since the harness accepted the task, if it has.
    pub fn elapsed(&self, now: SystemTime) -> Option<Duration> {
        self.accepted.map(|since| now.duration_since(since).unwrap_or_default())
    }
}

/// The one word that `status` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerStatus {
    Blocked,
    Running,
    Starting,
    Idle,
    Parked,
    Stopped,
    Exited,
    Closed,
}

display_as_json!(WorkerStatus, DownReason);

impl WorkerState {
    /// Returns the word that `status` shows for this state.
    pub fn status(&self) -> WorkerStatus {
        let held = |task: &OpenTask| task.held.as_ref().map(|attention| attention.kind);
        match (&self.process, self.open.front()) {
            (SupervisorState::Live(_), Some(task))
                if held(task) == Some(AttentionKind::Blocked) =>
            {
                WorkerStatus::Blocked
            }
            (
                SupervisorState::Starting { .. }
                | SupervisorState::Live(LiveProcesses { ready: false, .. }),
                _,
            ) => WorkerStatus::Starting,
            (SupervisorState::Live(_), Some(_)) => WorkerStatus::Running,
            (SupervisorState::Live(_), None) => WorkerStatus::Idle,
            (
                SupervisorState::WindingDown { then: rest, .. } | SupervisorState::Down { rest },
                _,
            ) => match rest {
                DownReason::Parked => WorkerStatus::Parked,
                DownReason::Stopped => WorkerStatus::Stopped,
                DownReason::Exited => WorkerStatus::Exited,
                DownReason::Closed => WorkerStatus::Closed,
            },
        }
    }

    /// Returns the worker's processes, if its supervisor is live.
    pub fn live(&self) -> Option<&LiveProcesses> {
        match &self.process {
            SupervisorState::Live(live) => Some(live),
            _ => None,
        }
    }

    /// Returns the supervisor's pid, while it should be holding the worker's `alive` lock.
    pub fn supervisor_pid(&self) -> Option<u32> {
        match self.process {
            SupervisorState::Live(LiveProcesses { supervisor_pid, .. })
            | SupervisorState::WindingDown { supervisor_pid, .. } => Some(supervisor_pid),
            SupervisorState::Starting { .. } | SupervisorState::Down { .. } => None,
        }
    }

    /// Returns the task with this number, if it has no outcome yet.
    pub fn open_task(&self, number: u32) -> Option<&OpenTask> {
        self.open.iter().find(|task| task.number == number)
    }

    /// Returns the numbers of the ended tasks whose results are unread.
    pub fn unread_tasks(&self) -> impl Iterator<Item = u32> {
        self.unread.iter().flat_map(Clone::clone)
    }

    /// Returns the usage of all tasks, including the running one.
    pub fn usage_so_far(&self) -> Usage {
        self.usage + self.open.front().and_then(|task| task.used).unwrap_or_default()
    }

    /// Returns the number of the newest task that has ended, or 0 if none has.
    pub fn ended(&self) -> u32 {
        self.open.front().map_or(self.tasks, |task| task.number - 1)
    }

    /// Moves the state on by one event.
    pub fn apply(&mut self, event: &WorkerEvent, now: SystemTime) {
        match event.clone() {
            WorkerEvent::Launching { launch } => {
                self.launches = launch;
                self.process = SupervisorState::Starting { until: now + CLAIM_WITHIN };
            }
            WorkerEvent::Supervised { supervisor_pid, pane } => {
                self.process = SupervisorState::Live(LiveProcesses {
                    supervisor_pid,
                    pid: None,
                    pane,
                    ready: false,
                });
            }
            WorkerEvent::HarnessProcess { pid } => self.change_live(|live| live.pid = pid),
            WorkerEvent::Ready => self.change_live(|live| live.ready = true),
            WorkerEvent::Conversation { id } => self.conversation = Some(id),
            WorkerEvent::Queued { task: number, max_time, .. } => {
                self.tasks = number;
                self.open.push_back(OpenTask { number, max_time, ..OpenTask::default() });
            }
            WorkerEvent::Accepted { .. } => self.change_current(|task| task.accepted = Some(now)),
            WorkerEvent::Activity { activity, .. } => {
                self.change_current(|task| task.activity = activity)
            }
            WorkerEvent::Attention { attention, .. } => {
                self.change_current(|task| task.held = attention)
            }
            WorkerEvent::Overdue { .. } => self.change_current(|task| task.overdue = true),
            WorkerEvent::Ended { task, ending, .. } => {
                self.open.pop_front();
                self.unread.insert(task..task + 1);
                self.last_outcome = Some(ending.outcome);
                self.usage += ending.usage;
                self.note_verdict(task, *ending);
            }
            WorkerEvent::Read { task } => self.unread.remove(task..task + 1),
            WorkerEvent::Contract { contract, .. } => self.contract = Some(contract),
            WorkerEvent::WindingDown { then } => {
                if let Some(supervisor_pid) = self.supervisor_pid() {
                    self.process = SupervisorState::WindingDown { supervisor_pid, then };
                }
            }
            WorkerEvent::Down { rest } => self.process = SupervisorState::Down { rest },
            WorkerEvent::Merged(merge) => {
                if let Some(checkout) = &mut self.checkout {
                    checkout.merged = Some(merge);
                }
            }
            WorkerEvent::SetUp => {
                if let Some(checkout) = &mut self.checkout {
                    checkout.is_set_up = true;
                }
            }
            WorkerEvent::Used { usage, .. } => self.change_current(|task| task.used = Some(usage)),
            WorkerEvent::Limited { attention, .. } => {
                self.change_current(|task| task.limited = attention)
            }
            WorkerEvent::Entrusted { checks, .. } => {
                self.mirror.get_or_insert_default().own_checks.extend(checks)
            }
            WorkerEvent::Reach { trouble } => {
                self.mirror.get_or_insert_default().out_of_reach = trouble
            }
            WorkerEvent::GoneFromHost => {
                let mirror = self.mirror.get_or_insert_default();
                mirror.is_gone = true;
                mirror.out_of_reach = None;
            }
            WorkerEvent::Unknown => {}
        }
    }

    fn note_verdict(&mut self, task: u32, ending: TaskEnding) {
        let snapshot = ending.verification.and_then(|found| found.snapshot);
        let (Some(checkout), Some(snapshot)) = (&mut self.checkout, snapshot) else { return };
        checkout.base = snapshot.base.clone();
        if ending.outcome == Outcome::Completed {
            checkout.verified = Some(Verified { task, snapshot });
        }
    }

    fn change_live(&mut self, change: impl FnOnce(&mut LiveProcesses)) {
        if let SupervisorState::Live(live) = &mut self.process {
            change(live);
        }
    }

    fn change_current(&mut self, change: impl FnOnce(&mut OpenTask)) {
        if let Some(task) = self.open.front_mut() {
            change(task);
        }
    }
}
