//! The JSON that callers get about a task and about a worker. Fields may be added, never changed.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::brief;
use super::contract::Verification;
use super::host::Host;
use super::ids::{HarnessName, Name, TaskKey};
use super::options::{Access, Backend};
use super::outcome::{Attention, AttentionKind, Failure, FailureKind, Outcome, TaskEnding, Usage};
use super::schema::{self, Fit};
use super::sign_off::SignOff;
use super::spec::Spec;
use super::state::{WorkerState, WorkerStatus};

/// A task's result, or what is known of it while it is open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskReport {
    pub task: String,
    pub uid: String,
    pub worker: Name,
    pub session: Name,
    pub harness: HarnessName,
    pub outcome: Option<Outcome>,
    pub attention: Option<Attention>,
    pub answer: Option<String>,
    /// The answer's JSON, if the task has a schema and the answer fits it.
    pub data: Option<Value>,
    /// Why the answer does not fit, if it does not.
    pub misfit: Option<String>,
    pub summary: Option<String>,
    pub error: Option<Failure>,
    /// The command that continues the task with a higher limit, if one of our limits ended it.
    pub hint: Option<String>,
    pub model: Option<String>,
    pub duration_ms: Option<u64>,
    pub usage: Usage,
    pub verification: Option<Verification>,
    pub artifacts: PathBuf,
    /// The worker's closing lines, which the run that it belongs to reads.
    #[serde(skip)]
    pub sign_off: Option<SignOff>,
}

impl TaskReport {
    /// Makes the report of a task that has no outcome yet.
    pub fn open(
        spec: &Spec,
        number: u32,
        attention: Option<Attention>,
        artifacts: PathBuf,
    ) -> Self {
        Self {
            task: spec.task_id(number),
            uid: spec.task_uid(number),
            worker: spec.name.clone(),
            session: spec.session.clone(),
            harness: spec.harness.clone(),
            outcome: None,
            attention,
            answer: None,
            data: None,
            misfit: None,
            summary: None,
            error: None,
            hint: None,
            model: None,
            duration_ms: None,
            usage: Usage::default(),
            verification: None,
            artifacts,
            sign_off: None,
        }
    }

    /// Returns the key that identifies the task.
    pub fn key(&self) -> TaskKey {
        let (uid, number) = self.uid.rsplit_once('-').unwrap_or_default();
        let uid = uid.parse().unwrap_or_default();
        TaskKey {
            session: self.session.clone(),
            worker: self.worker.clone(),
            uid,
            number: number.parse().unwrap_or(0),
        }
    }

    /// Completes the report with how the task ended.
    pub fn ended(
        mut self,
        spec: &Spec,
        ending: TaskEnding,
        answer: Option<String>,
        duration_ms: Option<u64>,
    ) -> Self {
        self.hint = way_to_go_on(spec, &ending, Duration::from_millis(duration_ms.unwrap_or(0)));
        match ending.fit {
            Some(Fit::Fits) => {
                self.data = answer.as_deref().and_then(|answer| schema::data_in(answer).ok())
            }
            Some(Fit::Misfit(reason)) => self.misfit = Some(reason),
            None => {}
        }
        let TaskEnding { outcome, summary, error, model, usage, verification, sign_off, .. } =
            ending;
        Self {
            outcome: Some(outcome),
            answer,
            summary,
            error,
            model,
            duration_ms,
            usage,
            verification,
            sign_off,
            ..self
        }
    }
}

/// Returns the command that continues a task with twice the time or money that ran out. A new task
/// has a new allowance of tool calls.
fn way_to_go_on(spec: &Spec, ending: &TaskEnding, took: Duration) -> Option<String> {
    let more = match (ending.outcome, ending.error.as_ref().map(|error| error.kind)) {
        (Outcome::TimedOut, _) => {
            let minutes = (took.max(spec.limits.max_time).as_secs() * 2).div_ceil(60);
            format!(" --max-time {minutes}m")
        }
        (_, Some(FailureKind::Budget)) => {
            spec.limits.max_budget_usd.map_or_else(String::new, |budget| {
                let cents = (budget.max(ending.usage.cost_usd.unwrap_or(0.0)) * 200.0).ceil();
                format!(" --max-budget-usd {:.2}", cents / 100.0)
            })
        }
        _ => return None,
    };
    Some(format!("multi-harness send {}{more} continue", spec.name.for_commands(&spec.session)))
}

/// How much a worker or a run asks of a person. Screens list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// It has a question, has failed, or waits for approval.
    NeedsYou,
    /// It waits for a prerequisite that needs a person.
    HeldUp,
    ToMerge,
    Working,
    /// It will start by itself.
    Queued,
    Idle,
    Done,
}

impl Urgency {
    /// Returns whether the work gets no further until a person acts.
    pub fn needs_a_person(self) -> bool {
        self <= Self::ToMerge
    }
}

/// What screens call verified work that is not merged.
pub const TO_MERGE: &str = "to merge";

/// A worker's present state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerReport {
    pub name: Name,
    pub session: Name,
    pub harness: HarnessName,
    pub backend: Backend,
    pub cwd: PathBuf,
    pub state: WorkerStatus,
    /// The running task, else the newest.
    pub task: String,
    pub queued: usize,
    pub pid: Option<u32>,
    pub supervisor_pid: Option<u32>,
    pub pane: Option<String>,
    pub artifacts: PathBuf,
    /// The outcome of `task`, once it has ended.
    pub outcome: Option<Outcome>,
    pub attention: Option<Attention>,
    pub activity: Option<String>,
    pub elapsed_ms: Option<u64>,
    pub unread: Vec<String>,
    pub usage: Usage,
    pub model: Option<String>,
    pub access: Access,
    pub role: Option<String>,
    pub branch: Option<String>,
    /// The root of the worktree that it works in.
    pub worktree: Option<PathBuf>,
    /// Whether the work of its last task has been merged.
    pub merged: bool,
    /// Whether that work is verified, has changes, and has not been merged.
    pub awaits_merge: bool,
    #[serde(with = "humantime_serde")]
    pub created_at: SystemTime,
    pub conversation: Option<String>,
    /// The run that it works for.
    pub plan: Option<Name>,
    /// Where it runs, unless that is here. `cwd`, the pids and the pane are that machine's.
    pub host: Option<Host>,
    /// Why this report may be out of date, if the host cannot be reached.
    pub out_of_reach: Option<String>,
}

impl WorkerReport {
    /// Makes the report of a worker in this state.
    pub fn new(spec: &Spec, state: &WorkerState, artifacts: PathBuf, now: SystemTime) -> Self {
        let current = state.open.front();
        Self {
            name: spec.name.clone(),
            session: spec.session.clone(),
            harness: spec.harness.clone(),
            backend: spec.backend,
            cwd: state
                .mirror
                .as_ref()
                .and_then(|mirror| mirror.cwd.clone())
                .unwrap_or_else(|| spec.cwd.clone()),
            state: state.status(),
            task: spec.task_id(current.map_or(state.tasks, |task| task.number)),
            queued: state.open.len().saturating_sub(1),
            pid: state.live().and_then(|live| live.pid),
            supervisor_pid: state.supervisor_pid(),
            pane: state.live().and_then(|live| Some(live.pane.as_ref()?.id.clone())),
            artifacts,
            outcome: state.last_outcome.filter(|_| current.is_none()),
            attention: current.and_then(|task| task.attention()),
            activity: current.and_then(|task| task.activity.clone()),
            elapsed_ms: current
                .and_then(|task| task.elapsed(now))
                .map(|elapsed| elapsed.as_millis() as u64),
            unread: state.unread_tasks().map(|number| spec.task_id(number)).collect(),
            usage: state.usage_so_far(),
            model: spec.model.clone(),
            access: spec.access,
            role: spec.role.clone(),
            branch: spec.workplace().map(|worktree| worktree.branch.clone()),
            worktree: spec.workplace().map(|worktree| worktree.root.clone()),
            merged: state.checkout.as_ref().is_some_and(|own| own.has_merged(state.tasks)),
            awaits_merge: false,
            created_at: spec.created,
            conversation: state.conversation.clone(),
            plan: spec.plan.clone(),
            host: spec.remote.as_ref().map(|remote| remote.host.clone()),
            out_of_reach: state.out_of_reach().map(Into::into),
        }
    }

    /// Returns how much it asks of a person.
    pub fn urgency(&self) -> Urgency {
        match (&self.attention, self.state) {
            (Some(held), _) if held.kind != AttentionKind::Limited => Urgency::NeedsYou,
            _ if self.awaits_merge => Urgency::ToMerge,
            (_, WorkerStatus::Closed) => Urgency::Done,
            _ if self.merged => Urgency::Done,
            _ if self.outcome.is_some_and(Outcome::is_unsettled) => Urgency::NeedsYou,
            (_, WorkerStatus::Blocked | WorkerStatus::Running | WorkerStatus::Starting) => {
                Urgency::Working
            }
            _ => Urgency::Idle,
        }
    }

    /// Says how it stands, in the word or two that matter most to a person.
    pub fn standing(&self) -> String {
        let is_retrying = self.activity.as_ref().is_some_and(|doing| doing.starts_with("retrying"));
        match (&self.attention, self.outcome) {
            (Some(held), _) => held.kind.to_string(),
            _ if self.awaits_merge => TO_MERGE.into(),
            _ if self.merged => "merged".into(),
            (_, Some(outcome)) if self.urgency() == Urgency::NeedsYou => outcome.to_string(),
            _ if is_retrying => "retrying".into(),
            _ => self.state.to_string(),
        }
    }

    /// Describes the current task's outcome or progress in a few words.
    pub fn progress(&self) -> String {
        let place = |host| match self.out_of_reach {
            Some(_) => format!("{host} is out of reach"),
            None => format!("on {host}"),
        };
        let words = [
            self.outcome.map(|outcome| outcome.to_string()),
            self.attention
                .as_ref()
                .map(|held| format!("{}{}", held.kind, brief::until(held.resets_at))),
            self.activity.clone(),
            self.usage.context_warning(),
            (self.queued > 0).then(|| format!("{} queued", self.queued)),
            (!self.unread.is_empty()).then(|| format!("{} unread", self.unread.len())),
            self.host.as_ref().map(place),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
