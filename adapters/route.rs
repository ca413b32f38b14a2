//! The vocabulary between a supervisor and a worker's route. A route is a state machine: it is told
//! what happened, and answers with effects. It may read its harness's own files, but starts and
//! sends nothing itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::adapters::assets::Assets;
use crate::error::Error;
use crate::model::options::Access;
use crate::model::outcome::{Failure, Usage};
use crate::model::spec::Spec;
pub use crate::model::turn::{Turn, TurnEnd};
use crate::platform::env::Env;

/// What a route is built from.
#[derive(Clone)]
pub struct Setup {
    pub spec: Arc<Spec>,
    /// Whether its turns are verified. If so, nothing of a turn may run on once it has signalled
    /// `Ended`.
    pub has_contract: bool,
    /// The conversation to resume, as the last launch reported it.
    pub conversation: Option<String>,
    /// The environment that every program of the harness starts with.
    pub env: Env,
    pub assets: Assets,
    pub worker_dir: PathBuf,
    pub outbox: PathBuf,
    /// A free path, for a harness that listens.
    pub harness_socket: PathBuf,
    /// The text to add to the system prompt.
    pub instructions: String,
    pub instructions_file: PathBuf,
    /// Whether the user's settings refuse a harness that does not call the guard.
    pub requires_guard: bool,
}

impl Setup {
    /// Returns the folder of the worker's in which the harness can keep a file.
    pub fn writable_dir(&self) -> &Path {
        if self.spec.access == Access::Confined { &self.outbox } else { &self.worker_dir }
    }
}

/// The most that one task may cost, in dollars, by how the harness's login pays.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TaskBudget {
    pub by_the_token: Option<f64>,
    pub by_subscription: Option<f64>,
}

/// One way of running a harness's turns. It must signal `Accepted` and `Ended` only for the very
/// turn that it submitted.
pub trait Route {
    fn start(&mut self, out: &mut Effects);

    /// Starts the harness only to see whether it would take a task, in place of `start`. It is
    /// answered by `Ready`, `Refused` or `Broken`, and asks no model.
    fn probe(&mut self, out: &mut Effects) {
        self.start(out);
    }

    /// Notes that the prompts from here on belong to a new task. A task has several when it has fix
    /// rounds.
    fn begin_task(&mut self, _budget: TaskBudget) {}

    /// Sends the prompts from here on to this model, in the same conversation. `None` is the one
    /// that the worker had before any of these. It comes only between turns, and changes none of
    /// the user's settings.
    fn use_model(&mut self, model: Option<String>, out: &mut Effects);

    /// Sends a prompt. It is called only after [`Signal::Ready`], and is answered by `Accepted`,
    /// `Returned` or `Ended`.
    fn submit(&mut self, prompt: String, out: &mut Effects);

    /// Adds text to the running turn. It is called only between `Accepted` and `Ended`, and is
    /// answered by `Steered`.
    fn steer(&mut self, text: String, out: &mut Effects);

    /// Interrupts the running turn. It is called only between `Accepted` and `Ended`.
    fn interrupt(&mut self, out: &mut Effects);

    /// Handles one message from the harness. One that is not understood is ignored.
    fn receive(&mut self, message: Value, out: &mut Effects);

    /// Returns whether a message may hold the user's account or settings, and so must not be
    /// logged.
    fn is_private(&self, _message: &Value) -> bool {
        false
    }

    /// Handles the answer to an [`Effect::Judge`]: why the call may not run, if it may not.
    fn judged(&mut self, _number: u64, _objection: Option<String>, _out: &mut Effects) {}

    /// Returns whether a later launch could resume the conversation. If not, an idle worker is not
    /// parked.
    fn can_resume(&self) -> bool {
        true
    }

    fn observe(&mut self, _observation: HarnessObservation, _out: &mut Effects) {}

    /// Handles the exit of a program. Unless this returns true, that ends the launch.
    fn expects_exit(&mut self, _out: &mut Effects) -> bool {
        false
    }

    /// Handles a TUI that is at rest but not ready. Unless this returns true, it is taken to show a
    /// dialog.
    fn explains_stall(&mut self, _pid: u32, _out: &mut Effects) -> bool {
        false
    }
}

/// What the supervisor notices that is no message from the harness.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HarnessObservation {
    Connected,
    ScreenStill,
    PersonTyped,
    Alarm,
    /// The answer to an [`Effect::EndProcesses`].
    ProcessesEnded,
}

/// What a route asks for in answer to one call, in order.
#[derive(Default)]
pub struct Effects(pub Vec<Effect>);

impl Effects {
    /// Adds an effect.
    pub fn push(&mut self, effect: Effect) {
        self.0.push(effect);
    }

    /// Asks for a message to be sent to the harness.
    pub fn send(&mut self, message: Value) {
        self.push(Effect::Send(message));
    }

    /// Reports a signal to the supervisor.
    pub fn signal(&mut self, signal: Signal) {
        self.push(Effect::Signal(signal));
    }
}

/// One thing for the supervisor to do.
pub enum Effect {
    Start(Program),
    /// Send SIGTERM to the program that was started first.
    Terminate,
    /// Remember the processes that are running now as the harness's own.
    NoteOwnProcesses,
    /// End all that the launch has started, by force if need be.
    EndProcesses {
        spares_own: bool,
    },
    /// Count and log a tool call, and put it to the guard. For a harness that asks over its wire,
    /// and not by a hook.
    Judge(ToolCallQuestion),
    /// Count and log a tool call that the harness has begun without asking.
    Unasked(Value),
    /// Connect to a WebSocket, once it is there.
    Dial(PathBuf),
    Send(Value),
    /// Close our end of the wire.
    HangUp,
    /// Type keys into the pane. It is used only where there is no native route.
    Type(String),
    Alarm(Duration),
    /// Write a file in the worker's directory, for a later launch to read.
    Keep(PathBuf, String),
    Discard(PathBuf),
    Signal(Signal),
}

/// A tool call that waits for a verdict.
pub struct ToolCallQuestion {
    /// The number under which the verdict will be given.
    pub number: u64,
    pub call: Value,
    /// Whether it has been counted and logged before.
    pub is_counted: bool,
}

/// One start of the harness's executable.
pub struct Program {
    pub args: Vec<OsString>,
    /// Variables to set on top of [`Setup::env`].
    pub env: Env,
    pub wiring: Wiring,
}

/// Where a program's standard streams lead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wiring {
    /// They are the pane's terminal.
    Terminal,
    /// Its stdin and stdout are the wire.
    JsonLines,
    /// Its stdin is held open, and its output is kept only to explain a failure.
    Silent,
}

impl Program {
    /// Returns a command line with no arguments yet.
    pub fn new(wiring: Wiring) -> Self {
        Self { args: Vec::new(), env: Env::default(), wiring }
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> &mut Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds an option with its value.
    pub fn option(&mut self, flag: &str, value: impl Into<OsString>) -> &mut Self {
        self.args([flag.into(), value.into()])
    }

    /// Adds an option, if it has a value.
    pub fn option_if(&mut self, flag: &str, value: Option<impl Into<OsString>>) -> &mut Self {
        match value {
            Some(value) => self.option(flag, value),
            None => self,
        }
    }
}

/// What a route reports about its harness, in terms that are the same for all.
#[derive(Debug, PartialEq)]
pub enum Signal {
    /// It can take a prompt. This follows `Ended` too, once the harness is idle.
    Ready,
    /// It is running a turn that is not ours.
    Occupied,
    /// It takes no prompt until a person does something, which this names.
    Paused(String),
    /// The id of the conversation to resume from now on.
    Conversation(String),
    Accepted,
    /// It has certainly not taken the prompt, which may be submitted again.
    Returned,
    /// Why it is trying a request again, or `None` once that has worked.
    Retrying(Option<String>),
    /// The model's words, as each message or block of them is complete.
    Said(String),
    /// All that the turn has used so far, after each model request but perhaps the last.
    Used(Usage),
    /// A dialog has opened, or the last has closed.
    Dialog(Option<String>),
    Steered(bool),
    Ended(Turn),
    /// The route cannot go on. The harness's last output is added to the message.
    Broken(Failure),
    /// The harness did not start as it was asked to, so the launch ends before any tool is called.
    Refused(Error),
    /// It does not call the guard, and the user's settings accept that.
    Unguarded(Error),
}

impl Signal {
    /// Returns the signal's name, for logs, which must hold no prompt or answer.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Occupied => "occupied",
            Self::Paused(_) => "paused",
            Self::Conversation(_) => "conversation",
            Self::Accepted => "accepted",
            Self::Returned => "returned",
            Self::Retrying(_) => "retrying",
            Self::Said(_) => "said",
            Self::Used(_) => "used",
            Self::Dialog(_) => "dialog",
            Self::Steered(_) => "steered",
            Self::Ended(_) => "ended",
            Self::Broken(_) => "broken",
            Self::Refused(_) => "refused",
            Self::Unguarded(_) => "unguarded",
        }
    }
}
