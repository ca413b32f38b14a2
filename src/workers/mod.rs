//! What can be done with workers, and what a [`Request`] is: a verb that can be serialized, with a
//! reply of its own type or an [`Error`].
//!
//! The rules about who may do what with a worker are here, for the [`caller`] and under the
//! [`ceilings`]. A verb that takes a name is a function here, which the `requests` layer calls once
//! it has found the worker. [`envelope`] makes any request safe to repeat.
//!
//! In a worker's life, [`resolve`] turns options into a spec, [`spawn`] makes the worker, and
//! [`launch`] starts its supervisor. [`send`] gives it more tasks, [`wait`] returns their results,
//! and [`merge`] lands its work. [`stop`] and [`remove`] end it. [`hosts`] does all that on another
//! machine.

pub mod amend;
pub mod caller;
pub mod ceilings;
pub mod confinement;
pub mod diff;
pub mod direct;
pub mod doctor;
pub mod envelope;
pub mod history;
pub mod hosts;
mod ineffective;
pub mod init;
pub mod install;
pub mod launch;
pub mod machine;
pub mod merge;
pub mod one_shot;
pub mod project;
pub mod purge;
pub mod remove;
pub mod resolve;
pub mod send;
pub mod spawn;
pub mod stop;
pub mod task;
pub mod teardown;
mod vendor;
pub mod wait;

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use uuid::Uuid;

use self::caller::Caller;
use crate::error::{Error, Kind, Result};
use crate::model::ids::{Name, TaskKey};
use crate::model::work::WorkEntry;
use crate::store::live_states::LiveStates;

/// One verb with its arguments.
pub trait Request: Serialize + DeserializeOwned {
    type Reply: Serialize + DeserializeOwned;

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply>;
}

/// What a request has to say before its reply.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    /// Something that the caller may not expect.
    Note(String),
    /// An error that the request goes on past.
    Failed(Error),
    /// The reply will hand over this task's result, so nothing else need.
    Expect(TaskKey),
    Progress(Vec<wait::TaskProgress>),
    History(Box<history::HistoryEntry>),
    /// Something that this worker has done.
    Work(Name, WorkEntry),
    /// A line that a check of this worker's or run's has just printed.
    Output(Name, String),
    /// Something that has happened in a run.
    Story(Box<Story>),
}

/// One event of a run, with where the run stands after it.
#[derive(Serialize, Deserialize)]
pub struct Story {
    pub plan: Name,
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub event: serde_json::Value,
    /// The event in words, or `None` if a person need not hear of it.
    pub words: Option<String>,
    /// The cost of the whole run.
    pub cost_usd: Option<f64>,
    /// What the run is doing, and since when. `None` if it has no runner.
    pub standing: Option<(String, SystemTime)>,
}

/// The context of a request: its caller, and where its updates go.
pub struct Context<'a> {
    pub caller: &'a Caller,
    /// Receives each update. An error from it ends the request.
    listener: &'a dyn Fn(Update) -> Result<()>,
    /// Set if the request may come again.
    attempt: Option<RequestAttempt>,
    cancelled: Notify,
    /// The request's watchers. Closing one takes milliseconds, so that is left until the reply has
    /// been passed on.
    watchers: RefCell<Vec<LiveStates>>,
    /// What [`note_once`](Self::note_once) has told.
    noted: RefCell<HashSet<String>>,
}

/// One arrival of a request that has an id.
#[derive(Clone, Copy)]
struct RequestAttempt {
    id: Uuid,
    /// An earlier one began, and left no reply.
    is_repeat: bool,
}

impl<'a> Context<'a> {
    /// Makes the context for one request.
    pub fn new(caller: &'a Caller, listener: &'a dyn Fn(Update) -> Result<()>) -> Self {
        Self {
            caller,
            listener,
            attempt: None,
            cancelled: Notify::new(),
            watchers: RefCell::default(),
            noted: RefCell::default(),
        }
    }

    /// Gives the request an id, for a caller that may make it again after a crash.
    pub fn with_id(self, id: Uuid) -> Self {
        Self { attempt: Some(RequestAttempt { id, is_repeat: false }), ..self }
    }

    /// Returns the id by which a host is to know this request.
    fn id_for_host(&self) -> Uuid {
        self.attempt.map_or_else(Uuid::new_v4, |attempt| attempt.id)
    }

    /// Asks a request that has work to undo to end early. Any other can just be dropped.
    pub fn cancel(&self) {
        self.cancelled.notify_one();
    }

    /// Resolves once the request has been cancelled.
    pub async fn cancelled(&self) {
        self.cancelled.notified().await;
    }

    /// Returns the request's watchers, for the caller to close after the reply.
    pub fn into_watchers(self) -> Vec<LiveStates> {
        self.watchers.into_inner()
    }

    /// Passes an update to the caller.
    pub fn tell(&self, update: Update) -> Result<()> {
        (self.listener)(update)
    }

    /// Tells a note that may hold for many of the request's runs, unless it has been told.
    pub fn note_once(&self, note: String) -> Result<()> {
        let is_new = self.noted.borrow_mut().insert(note.clone());
        if is_new { self.tell(Update::Note(note)) } else { Ok(()) }
    }

    /// Refuses a repeat, for a request that leaves no trace by which an earlier attempt's effect
    /// could be told.
    pub fn require_first_attempt(&self) -> Result<()> {
        if self.attempt.is_some_and(|attempt| attempt.is_repeat) {
            let cause = "an earlier attempt at this request ended without a reply, and may have \
                         taken effect";
            return Err(Kind::Conflict
                .error(cause, "look at `status`, and make a new request if it did not"));
        }
        Ok(())
    }
}
