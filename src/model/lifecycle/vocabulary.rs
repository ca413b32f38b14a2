//! What a task's lifecycle is told, and what it asks for in return.

use std::time::Duration;

use crate::model::contract::Verification;
use crate::model::decide::Change;
use crate::model::outcome::{Ending, Failure};
use crate::model::turn::Turn;

/// Something that has happened to a supervisor.
#[derive(Clone, Debug)]
pub enum Input {
    /// All news is in. Only this starts anything, so that nothing acts on half of what a harness has said.
    Look,

    /// The harness can take a prompt.
    Ready,
    /// It is running a turn that is not ours.
    Occupied,
    /// It takes no prompt until a person does something, which this names.
    Paused(String),
    Accepted,
    /// It has certainly not taken the prompt.
    Returned,
    /// Why it is trying a request again, or `None` once that has worked.
    Retrying(Option<String>),
    /// `summary` and `question` are what the worker left with `harness-done` and `harness-ask`.
    TurnEnded {
        turn: Box<Turn>,
        summary: Option<String>,
        question: Option<String>,
    },
    /// `by_choice` is false after a signal.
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
    /// The answer to [`Action::Verify`].
    Verified {
        task: u32,
        verification: Box<Verification>,
    },
    Expired(Timer),
}

/// Something for the supervisor to do, in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Record(Change),
    /// The prompts from here on belong to this task.
    Begin {
        task: u32,
    },
    /// `contract` is to follow the prompt.
    Submit {
        task: u32,
        prompt: Prompt,
        contract: Option<String>,
    },
    /// Add an amended contract to the running turn.
    TellContract(String),
    Steer(String),
    RefuseSteer,
    InterruptTurn,
    /// Answered by [`Input::DialogSeen`].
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
    /// For `why`.
    NoteVerdict {
        task: u32,
        verdict: String,
    },
    Finish {
        task: u32,
        ending: Box<Ending>,
        answer: Option<String>,
    },
    /// With `stops`, the task and the run end. Without, the task stays open as overdue.
    PassDeadline {
        task: u32,
        stops: bool,
    },
    /// End the open tasks and the run, so that nothing that is reported as undelivered can run later.
    GiveUp(Failure),
    StartTimer(Timer, Duration),
    StopTimer(Timer),
}

/// The text of one turn.
#[derive(Clone, Debug, PartialEq)]
pub enum Prompt {
    /// As its sender wrote it.
    Task,
    FixRequest(String),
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
    /// A headless worker has been idle for long enough to give up its processes.
    Park,
}
