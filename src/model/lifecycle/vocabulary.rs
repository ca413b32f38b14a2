//! What a task's lifecycle is told, and what it asks for in return.

use std::time::{Duration, SystemTime};

use crate::model::contract::Verification;
use crate::model::decide::WorkerChange;
use crate::model::outcome::{Failure, TaskEnding, Usage};
use crate::model::schema::Fit;
use crate::model::turn::Turn;

/// Something that has happened to a supervisor.
#[derive(Clone, Debug)]
pub enum Input {
    /// Every pending input has been given. Only this input starts anything, so that nothing acts on
    /// half of what a harness has said.
    Look,

    /// The answer to [`Action::SetUp`].
    SetUpEnded {
        failure: Option<String>,
    },
    /// The harness can take a prompt.
    Ready,
    /// The harness is running a turn that is not ours.
    Occupied,
    /// The harness takes no prompt until a person does what this text says.
    Paused(String),
    Accepted,
    /// The harness has certainly not taken the prompt.
    Returned,
    /// Why the harness is retrying a model request, or `None` once that has worked.
    Retrying(Option<String>),
    /// All that the turn has used so far.
    Used(Usage),
    /// The harness asks whether a tool call may run.
    ToolCall,
    /// The turn has ended. `summary` and `question` are what the worker left with `harness-done`
    /// and `harness-ask`. `fit` is set if the task has a schema.
    TurnEnded {
        turn: Box<Turn>,
        summary: Option<String>,
        question: Option<String>,
        fit: Option<Fit>,
    },
    /// The harness has exited. `by_choice` is false after a signal.
    HarnessExited {
        by_choice: bool,
        status: String,
    },

    DialogOpened {
        title: String,
    },
    /// A dialog, with the screen that shows it.
    DialogSeen {
        title: String,
        screen: String,
    },
    DialogClosed,

    Interrupt {
        task: u32,
    },
    Steer {
        task: u32,
        text: String,
    },

    /// The answer to [`Action::EndLeftovers`].
    LeftoversEnded,
    /// Whether the verification now waits for other checks of the repository to end.
    AwaitsChecks(bool),
    /// The answer to [`Action::Verify`].
    Verified {
        task: u32,
        verification: Box<Verification>,
    },
    Expired(Timer),
}

/// Something for the supervisor to do, in order.
#[derive(Clone, Debug, PartialEq)]
pub enum SupervisorAction {
    Record(WorkerChange),
    /// Run the worktree's set-up command.
    SetUp,
    StartHarness,
    /// The prompts from here on belong to this task.
    Begin {
        task: u32,
    },
    /// Use this model for the prompts from here on. `None` is the worker's own.
    UseModel(Option<String>),
    /// Send a prompt to the harness, followed by `contract`.
    Submit {
        task: u32,
        prompt: Prompt,
        contract: Option<String>,
    },
    /// Add an amended contract to the running turn.
    TellContract(String),
    Steer(String),
    RefuseSteer,
    RefuseToolCall,
    InterruptTurn,
    /// Read the screen that shows a dialog. Answered by [`Input::DialogSeen`].
    ReadDialog {
        title: String,
    },
    /// See whether a harness that is still starting waits for a person.
    LookForDialog,
    /// End every process of the worker but the harness and those that it holds.
    EndLeftovers,
    Verify {
        task: u32,
        fix_rounds_used: u32,
    },
    /// Record a decision for `why`.
    Note {
        rule: &'static str,
        task: u32,
        verdict: String,
    },
    Finish {
        task: u32,
        ending: Box<TaskEnding>,
        answer: Option<String>,
    },
    /// The deadline has passed. With `stops`, the task and the launch end. Without, the task stays
    /// open as overdue.
    PassDeadline {
        task: u32,
        stops: bool,
    },
    /// End the open tasks and the launch, so that nothing that is reported as undelivered can run
    /// later.
    GiveUp(Failure),
    StartTimer(Timer, Duration),
    StopTimer(Timer),
    /// Pause a timer, which keeps the time that it has left.
    PauseTimer(Timer),
    ResumeTimer(Timer),
    /// Starts [`Timer::Reset`] on the calendar's clock, which goes on while the machine sleeps.
    AwaitReset {
        at: Option<SystemTime>,
        at_least: Duration,
    },
}

/// The text of one turn.
#[derive(Clone, Debug, PartialEq)]
pub enum Prompt {
    /// The task, as its sender wrote it.
    Task,
    FixRequest(String),
    /// A request to continue after a limit or an outage. The conversation holds the task already.
    Continue,
}

/// A limit on one wait. An idle worker in a pane has none running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// The harness should be ready by now.
    Start,
    /// A TUI that is not ready may be showing a dialog.
    Stall,
    /// A dialog has had time to be drawn, or to close by itself.
    Dialog,
    /// The harness should have taken the prompt by now.
    Delivery,
    /// A task has waited long enough behind someone else's turn to say so.
    HeldUp,
    /// The task's own time limit.
    Deadline,
    /// The harness has only retried for long enough to try another model.
    Outage,
    /// A usage limit should be lifted by now.
    Reset,
    /// A headless worker has been idle for long enough to give up its processes.
    Park,
}
