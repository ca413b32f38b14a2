//! How a command makes its requests.

use std::cell::Cell;
use std::io::{IsTerminal, stdin};

use super::output::{Exit, Output};
use crate::error::{ErrorContext as _, Result};
use crate::platform::signals::Terminations;
use crate::requests::name::Scope;
use crate::workers::caller::Caller;
use crate::workers::{Context, Request, Update};

/// What every command is given.
pub struct Shell {
    pub caller: Caller,
    pub out: Output,
    /// Raised by an error that a request went on past.
    least_exit: Cell<Exit>,
    has_watchers: Cell<bool>,
}

impl Shell {
    pub fn new(caller: Caller, out: Output) -> Self {
        Self { caller, out, least_exit: Cell::new(Exit::Done), has_watchers: Cell::new(false) }
    }

    /// Returns what `status` and `report` cover when nothing is named. A script gets its own
    /// session wherever it runs, and so never acts on another's workers.
    pub fn usual_scope(&self) -> Scope {
        if self.out.json { Scope::Session } else { Scope::Here }
    }

    pub async fn call<R: Request>(&self, request: R) -> Result<R::Reply> {
        self.call_with(request, |_| Ok(()), std::future::pending()).await
    }

    /// `listen` gets the updates that are neither notes nor errors. The request is cancelled when
    /// `cancel` resolves.
    pub async fn call_with<R: Request>(
        &self,
        request: R,
        listen: impl Fn(Update) -> Result<()>,
        cancel: impl Future<Output = ()>,
    ) -> Result<R::Reply> {
        let listener = |update| {
            match update {
                Update::Note(note) => self.out.say(&format!("note: {note}")),
                Update::Failed(error) => {
                    self.least_exit.set(self.least_exit.get().max(self.out.error(&error)))
                }
                other => return listen(other),
            }
            Ok(())
        };
        let cx = Context::new(&self.caller, &listener);
        let cancelling = async {
            cancel.await;
            cx.cancel();
            std::future::pending().await
        };
        let reply = tokio::select! {
            reply = request.run(&cx) => reply,
            never = cancelling => never,
        };
        let watchers = cx.into_watchers();
        self.has_watchers.set(self.has_watchers.get() || !watchers.is_empty());
        // They go with the process.
        std::mem::forget(watchers);
        reply
    }

    /// With no terminal to ask at, the answer is no.
    pub async fn confirms(&self, question: &str) -> Result<bool> {
        Ok(matches!(
            self.ask(&format!("{question} [y/N]")).await?.to_lowercase().as_str(),
            "y" | "yes"
        ))
    }

    /// One line, which is empty if there is no terminal or the person leaves.
    pub async fn ask(&self, question: &str) -> Result<String> {
        if !stdin().is_terminal() {
            return Ok(String::new());
        }
        let mut terminations = Terminations::catch().doing("handle signals")?;
        self.out.say(question);
        tokio::select! {
            line = tokio::task::spawn_blocking(|| stdin().lines().next().transpose()) => {
                Ok(line.map_err(std::io::Error::other).flatten().doing("read the answer")?.unwrap_or_default().trim().into())
            }
            _ = terminations.next() => Ok(String::new()),
        }
    }

    /// The last thing before the process exits.
    pub fn finish(&self, exit: Exit) -> Exit {
        if self.has_watchers.get() {
            crate::platform::leave_watchers_to_a_child();
        }
        exit.max(self.least_exit.get())
    }
}
