//! A task's whole life, as one pure function: [`Lifecycle::step`]. `docs/architecture.md` has its
//! diagram.
//!
//! A queued task is *waiting* until the harness is ready, and *sent* until the harness has accepted
//! it. It is then *running*, under its deadline. Without a contract, the end of the turn is its
//! outcome. With one, the task is *clearing* while what the turn left running is ended, and then
//! *verifying*. A broken contract sends it back to *waiting*, with the evidence as its prompt, for
//! as long as it has fix rounds. So does an answer that misfits its schema, and a usage limit,
//! after the task has been *limited* until the reset.
//!
//! [`news`] has what each input does to a task, [`verdict`] what the end of a turn leads to,
//! [`limits`] the ways past a limit, and [`look`] what the resulting state calls for.

mod limits;
mod look;
mod news;
#[cfg(test)]
mod tests;
mod verdict;
mod vocabulary;

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

pub use limits::backoff;
pub use vocabulary::{Input, Prompt, SupervisorAction, Timer};

use super::decide::WorkerChange;
use super::outcome::{Attention, Outcome, TaskEnding, Usage};
use super::spec::Spec;
use super::state::{OpenTask, WorkerState};

/// The activity that a task shows while its worktree's set-up command runs.
pub const SETTING_UP: &str = "setting up";
/// The activity that a task shows while its work is verified.
pub const VERIFYING: &str = "verifying";

/// What a supervisor knows beyond the journal. It is lost with the supervisor, as its open tasks
/// are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lifecycle {
    task: Option<Task>,
    /// The number of the newest task that has been taken from the queue.
    taken: u32,
    harness: Availability,
    dialog: Option<Dialog>,
    /// Whether the harness has accepted a task yet. If it exits before that, it has failed to
    /// launch, and has not crashed.
    has_accepted_a_task: bool,
    is_on_fallback: bool,
    timers: BTreeSet<Timer>,
}

/// The task at the head of the queue.
#[derive(Clone, Debug, PartialEq)]
struct Task {
    number: u32,
    stage: TaskStage,
    /// What its turns have come to so far.
    ending: TaskEnding,
    answer: Option<String>,
    /// What the running turn has used, which is not in `ending` yet.
    turn_usage: Usage,
    fix_rounds_used: u32,
    misfits: u32,
    tool_calls: u32,
    /// How many of the fallback models it has turned to since it last waited.
    fallbacks_used: usize,
    /// The earliest reset of the usage limits that it has met since then.
    earliest_reset: Option<SystemTime>,
    waits: u32,
    /// The version of the contract that its turn has been given.
    contract_told: Option<u32>,
}

impl Task {
    fn new(number: u32) -> Self {
        Self {
            number,
            stage: TaskStage::Waiting { prompt: Prompt::Task },
            ending: Outcome::Completed.into(),
            answer: None,
            turn_usage: Usage::default(),
            fix_rounds_used: 0,
            misfits: 0,
            tool_calls: 0,
            fallbacks_used: 0,
            earliest_reset: None,
            waits: 0,
            contract_told: None,
        }
    }
}

/// Where a task is in its life.
#[derive(Clone, Debug, PartialEq)]
enum TaskStage {
    Waiting {
        prompt: Prompt,
    },
    Sent {
        prompt: Prompt,
        halt: Option<Halt>,
    },
    Running {
        halt: Option<Halt>,
    },
    Limited(Attention),
    /// The processes that the turn left running are being ended. With no `outcome` yet,
    /// verification follows.
    Clearing {
        outcome: Option<Outcome>,
    },
    Verifying,
}

/// Why we want a turn to end early, from the weakest reason to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Halt {
    Outage,
    TooManyToolCalls,
    Interrupt,
}

/// Whether the harness can take a prompt.
#[derive(Clone, Debug, Default, PartialEq)]
enum Availability {
    #[default]
    Unstarted,
    /// The worktree's set-up command is running. The harness starts once that has succeeded.
    SettingUp,
    Starting,
    Ready,
    /// It has our prompt, and has not said that it is ready again.
    Ours,
    Occupied,
    Paused(String),
}

/// A question that the harness has put to a person.
#[derive(Clone, Debug, PartialEq)]
struct Dialog {
    title: String,
    /// Its text, once it has stayed open long enough to be reported.
    shown: Option<String>,
}

impl Lifecycle {
    /// Takes one input, and returns what the supervisor is to do about it. `journal` is the
    /// worker's recorded state. After the actions, call this with [`Input::Look`] until that asks
    /// for nothing.
    pub fn step(
        &mut self,
        input: Input,
        spec: &Spec,
        journal: &WorkerState,
    ) -> Vec<SupervisorAction> {
        let mut step = LifecycleStep { life: self, spec, journal, actions: Vec::new() };
        // A run that has been stopped has no task any more, whatever it believes.
        if journal.live().is_some() {
            step.take(input);
        }
        step.actions
    }

    /// Returns the number of the current task.
    pub fn task(&self) -> Option<u32> {
        self.task.as_ref().map(|task| task.number)
    }

    /// Returns whether the current task has been given to the harness.
    pub fn has_sent(&self) -> bool {
        !matches!(self.stage(), None | Some(TaskStage::Waiting { .. }))
    }

    /// Returns whether the harness has been started and is not ready yet.
    pub fn is_starting(&self) -> bool {
        self.harness == Availability::Starting
    }

    fn stage(&self) -> Option<&TaskStage> {
        self.task.as_ref().map(|task| &task.stage)
    }
}

/// One call of [`Lifecycle::step`].
struct LifecycleStep<'a> {
    life: &'a mut Lifecycle,
    spec: &'a Spec,
    journal: &'a WorkerState,
    actions: Vec<SupervisorAction>,
}

impl LifecycleStep<'_> {
    fn ask(&mut self, action: SupervisorAction) {
        self.actions.push(action);
    }

    fn record(&mut self, change: WorkerChange) {
        self.ask(SupervisorAction::Record(change));
    }

    /// The journal's account of the task in hand.
    fn recorded(&self) -> Option<&OpenTask> {
        self.journal.open_task(self.life.task()?)
    }

    fn move_to(&mut self, stage: TaskStage) {
        if let Some(task) = &mut self.life.task {
            task.stage = stage;
        }
    }

    fn set_activity(&mut self, activity: Option<String>) {
        if let Some(task) =
            self.recorded().filter(|open| open.activity != activity).map(|open| open.number)
        {
            self.record(WorkerChange::Activity { task, activity });
        }
    }

    /// Starts it again if it is running.
    fn start_timer(&mut self, timer: Timer, after: Duration) {
        self.life.timers.insert(timer);
        self.ask(SupervisorAction::StartTimer(timer, after));
    }

    fn stop_timer(&mut self, timer: Timer) {
        if self.life.timers.remove(&timer) {
            self.ask(SupervisorAction::StopTimer(timer));
        }
    }
}
