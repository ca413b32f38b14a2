//! A worker's present state, and how each event moves it on.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::checkout::{Checkout, Verified};
use super::contract::Contract;
use super::event::Event;
use super::mirror::Mirrored;
use super::options::display_as_json;
use super::outcome::{Attention, AttentionKind, Ending, Outcome, Usage};

/// How long a supervisor has to claim its run.
pub const CLAIM_WITHIN: Duration = Duration::from_secs(30);

/// All that the journal says of a worker now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub process: Process,
    pub runs: u32,
    /// The harness's own id for the conversation, once there is one to resume.
    pub conversation: Option<String>,
    /// The number of the newest task.
    pub tasks: u32,
    /// Tasks end in order, so these are the newest ones, and only the first can be running.
    pub open: VecDeque<OpenTask>,
    pub unread: RangeSet<u32>,
    pub last_outcome: Option<Outcome>,
    /// Over all ended tasks.
    pub usage: Usage,
    #[serde(rename = "scaffold")]
    pub contract: Option<Contract>,
    /// Of a worker that has a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Checkout>,
    /// Of a worker on a host, whose processes are those named here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<Mirrored>,
}

/// Whether the worker has a supervisor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "snake_case")]
pub enum Process {
    Starting {
        #[serde(with = "humantime_serde")]
        until: SystemTime,
    },
    Live(Live),
    WindingDown {
        supervisor_pid: u32,
        then: DownReason,
    },
    Down {
        rest: DownReason,
    },
}

impl Default for Process {
    fn default() -> Self {
        Self::Down { rest: DownReason::Parked }
    }
}

/// The processes of a run under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub supervisor_pid: u32,
    pub pid: Option<u32>,
    pub pane: Option<Pane>,
    pub ready: bool,
}

/// As the supervisor saw it from inside. Ids are reused, so it means something only while that
/// supervisor lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    pub id: String,
    /// tmux's socket, or Zellij's session.
    pub server: String,
}

/// Why a worker has no process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DownReason {
    Parked,
    Exited,
    Closed,
    /// A later build's reason is read as this.
    #[serde(other)]
    Stopped,
}

/// A task that has no outcome yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenTask {
    pub number: u32,
    #[serde(with = "humantime_serde")]
    pub max_time: Duration,
    #[serde(with = "humantime_serde")]
    pub accepted: Option<SystemTime>,
    /// Retrying or verifying, in words for people.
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
    pub fn attention(&self) -> Option<Attention> {
        let limit = humantime::format_duration(self.max_time);
        let overdue = || AttentionKind::Overdue.because(format!("still running after {limit}"));
        self.held.clone().or_else(|| self.limited.clone()).or_else(|| self.overdue.then(overdue))
    }

    pub fn elapsed(&self, now: SystemTime) -> Option<Duration> {
        self.accepted.map(|since| now.duration_since(since).unwrap_or_default())
    }
}

/// The one word that `status` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Blocked,
    Running,
    Starting,
    Idle,
    Parked,
    Stopped,
    Exited,
    Closed,
}

display_as_json!(Status, DownReason);

impl State {
    pub fn status(&self) -> Status {
        let held = |task: &OpenTask| task.held.as_ref().map(|attention| attention.kind);
        match (&self.process, self.open.front()) {
            (Process::Live(_), Some(task)) if held(task) == Some(AttentionKind::Blocked) => {
                Status::Blocked
            }
            (Process::Starting { .. } | Process::Live(Live { ready: false, .. }), _) => {
                Status::Starting
            }
            (Process::Live(_), Some(_)) => Status::Running,
            (Process::Live(_), None) => Status::Idle,
            (Process::WindingDown { then: rest, .. } | Process::Down { rest }, _) => match rest {
                DownReason::Parked => Status::Parked,
                DownReason::Stopped => Status::Stopped,
                DownReason::Exited => Status::Exited,
                DownReason::Closed => Status::Closed,
            },
        }
    }

    pub fn live(&self) -> Option<&Live> {
        match &self.process {
            Process::Live(live) => Some(live),
            _ => None,
        }
    }

    /// Set while a supervisor should be holding the worker's `alive` lock.
    pub fn supervisor_pid(&self) -> Option<u32> {
        match self.process {
            Process::Live(Live { supervisor_pid, .. })
            | Process::WindingDown { supervisor_pid, .. } => Some(supervisor_pid),
            Process::Starting { .. } | Process::Down { .. } => None,
        }
    }

    pub fn open_task(&self, number: u32) -> Option<&OpenTask> {
        self.open.iter().find(|task| task.number == number)
    }

    pub fn unread_tasks(&self) -> impl Iterator<Item = u32> {
        self.unread.iter().flat_map(Clone::clone)
    }

    /// Over all tasks, the running one too.
    pub fn usage_so_far(&self) -> Usage {
        self.usage + self.open.front().and_then(|task| task.used).unwrap_or_default()
    }

    /// The number of the newest task that has ended; 0 if none has.
    pub fn ended(&self) -> u32 {
        self.open.front().map_or(self.tasks, |task| task.number - 1)
    }

    pub fn apply(&mut self, event: &Event, now: SystemTime) {
        match event.clone() {
            Event::Launching { run } => {
                self.runs = run;
                self.process = Process::Starting { until: now + CLAIM_WITHIN };
            }
            Event::Supervised { supervisor_pid, pane } => {
                self.process =
                    Process::Live(Live { supervisor_pid, pid: None, pane, ready: false });
            }
            Event::HarnessProcess { pid } => self.change_live(|live| live.pid = pid),
            Event::Ready => self.change_live(|live| live.ready = true),
            Event::Conversation { id } => self.conversation = Some(id),
            Event::Queued { task: number, max_time, .. } => {
                self.tasks = number;
                self.open.push_back(OpenTask { number, max_time, ..OpenTask::default() });
            }
            Event::Accepted { .. } => self.change_current(|task| task.accepted = Some(now)),
            Event::Activity { activity, .. } => {
                self.change_current(|task| task.activity = activity)
            }
            Event::Attention { attention, .. } => self.change_current(|task| task.held = attention),
            Event::Overdue { .. } => self.change_current(|task| task.overdue = true),
            Event::Ended { task, ending, .. } => {
                self.open.pop_front();
                self.unread.insert(task..task + 1);
                self.last_outcome = Some(ending.outcome);
                self.usage += ending.usage;
                self.note_verdict(task, *ending);
            }
            Event::Read { task } => self.unread.remove(task..task + 1),
            Event::Contract { contract, .. } => self.contract = Some(contract),
            Event::WindingDown { then } => {
                if let Some(supervisor_pid) = self.supervisor_pid() {
                    self.process = Process::WindingDown { supervisor_pid, then };
                }
            }
            Event::Down { rest } => self.process = Process::Down { rest },
            Event::Merged(merge) => {
                if let Some(checkout) = &mut self.checkout {
                    checkout.merged = Some(merge);
                }
            }
            Event::SetUp => {
                if let Some(checkout) = &mut self.checkout {
                    checkout.is_set_up = true;
                }
            }
            Event::Used { usage, .. } => self.change_current(|task| task.used = Some(usage)),
            Event::Limited { attention, .. } => {
                self.change_current(|task| task.limited = attention)
            }
            Event::Entrusted { checks, .. } => {
                self.mirror.get_or_insert_default().own_checks.extend(checks)
            }
            Event::Reach { trouble } => self.mirror.get_or_insert_default().out_of_reach = trouble,
            Event::GoneFromHost => {
                let mirror = self.mirror.get_or_insert_default();
                mirror.is_gone = true;
                mirror.out_of_reach = None;
            }
            Event::Unknown => {}
        }
    }

    fn note_verdict(&mut self, task: u32, ending: Ending) {
        let snapshot = ending.verification.and_then(|found| found.snapshot);
        let (Some(checkout), Some(snapshot)) = (&mut self.checkout, snapshot) else { return };
        checkout.base = snapshot.base.clone();
        if ending.outcome == Outcome::Completed {
            checkout.verified = Some(Verified { task, snapshot });
        }
    }

    fn change_live(&mut self, change: impl FnOnce(&mut Live)) {
        if let Process::Live(live) = &mut self.process {
            change(live);
        }
    }

    fn change_current(&mut self, change: impl FnOnce(&mut OpenTask)) {
        if let Some(task) = self.open.front_mut() {
            change(task);
        }
    }
}
