//! Runs one call of the tool on a thread of its own, since a request may block on git or on a lock.

use std::cell::RefCell;

use tokio::sync::oneshot;

use super::claims::{Claimed, Claims};
use super::plans;
use super::schema::ToolArgs;
use super::tool::{self, ToolOutput};
use crate::error::{Error, ErrorContext as _, Kind, Result};
use crate::plans::store::Run;
use crate::plans::verbs::approve::Proposal;
use crate::platform::env;
use crate::requests::wait::MarkRead;
use crate::workers::caller::Caller;
use crate::workers::{Context, Update};

/// The answer to a call. The results in it stay unread, and out of notices, until it has been
/// written or dropped.
pub struct ToolReply {
    pub is_error: bool,
    done: ToolOutput,
    /// The session's other unread results.
    unread: Vec<String>,
    caller: Caller,
    _claims: Claims,
}

impl ToolReply {
    fn new(caller: Caller, done: Result<ToolOutput>, claims: Claims, unread: Vec<String>) -> Self {
        let is_error = done.is_err();
        let done = done.unwrap_or_else(|error| format!("Error: {error}").into());
        Self { is_error, done, unread, caller, _claims: claims }
    }

    /// Puts a plan that waits to the user. A worker's dialog does not count, since its parent can
    /// press keys in it.
    pub async fn seek_approval(&mut self, dialog: impl AsyncFnOnce(&Proposal) -> bool) {
        let Some(proposal) = self.done.proposal.take() else { return };
        if self.caller.env.get(env::WORKER).is_some() || !dialog(&proposal).await {
            return;
        }
        match proposal.approve(&self.caller, format!("the user of {}", self.caller.describe())) {
            Ok(run) => {
                self.done = plans::started(&run);
                self.done.text.insert_str(0, "The user has approved it. ");
            }
            Err(error) => (self.is_error, self.done.text) = (true, format!("Error: {error}")),
        }
    }

    /// Says how a result that is now to be expected will come. `obstacle` is why it cannot be
    /// pushed.
    pub fn explain_delivery(&mut self, obstacle: Option<String>) {
        if self.done.dispatched {
            self.done.text += &match obstacle {
                Some(why) => {
                    format!("\nResults cannot be pushed to you: {why}. Get them with action wait.")
                }
                None => "\nIts result will be pushed to you. End your turn, or go on with other \
                         work; do not poll."
                    .into(),
            };
        }
    }

    /// Returns the reply's text, with a line about any other unread results.
    pub fn text(&self) -> String {
        match &self.unread[..] {
            [] => self.done.text.clone(),
            unread => format!(
                "{}\nUnread results, which action result gives: {}.",
                self.done.text,
                unread.join(", ")
            ),
        }
    }

    /// Marks the reply's results as read, now that it has been written. One that cannot be marked
    /// is named again in a later reply.
    pub fn was_written(self) {
        for task in self.done.given {
            drop(MarkRead { task }.apply(&self.caller));
        }
    }
}

/// Carries out a call on a new thread. Dropping the future ends the call at its next wait.
pub async fn on_own_thread(caller: Caller, args: Result<ToolArgs>, claimed: Claimed) -> ToolReply {
    let (sender, reply) = oneshot::channel();
    let failed = |error: Error| {
        ToolReply::new(caller.clone(), Err(error), Claims::new(claimed.clone()), Vec::new())
    };
    let serve = {
        let caller = caller.clone();
        let claimed = claimed.clone();
        move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(serve(caller, args, claimed, sender));
            runtime.shutdown_background();
            Ok::<_, std::io::Error>(())
        }
    };
    if let Err(error) = std::thread::Builder::new().spawn(serve).doing("start a thread") {
        return failed(error);
    }
    reply.await.unwrap_or_else(|_| {
        failed(Kind::Io.error("the call ended early", "look at action status, then try again"))
    })
}

async fn serve(
    caller: Caller,
    args: Result<ToolArgs>,
    claimed: Claimed,
    mut sender: oneshot::Sender<ToolReply>,
) {
    let claims = RefCell::new(Claims::new(claimed.clone()));
    let notes = RefCell::new(String::new());
    let listener = |update| {
        match update {
            Update::Expect(task) => claims.borrow_mut().add(task),
            Update::Note(note) => notes.borrow_mut().push_str(&format!("\nNote: {note}.")),
            _ => {}
        }
        Ok(())
    };
    let cx = Context::new(&caller, &listener);
    let mut done = tokio::select! {
        done = async { tool::call(&cx, &args?).await } => done,
        () = sender.closed() => return,
    };
    if let Ok(done) = &mut done {
        done.text += &notes.borrow();
    }
    let unread = unread_and_unclaimed(&caller, &claimed);
    let _closed_after_the_reply = cx.into_watchers();
    drop(sender.send(ToolReply::new(caller, done, claims.into_inner(), unread)));
}

fn unread_and_unclaimed(caller: &Caller, claimed: &Claimed) -> Vec<String> {
    // Taken first: a claim is given up only after its result has been marked.
    let claimed = claimed.now();
    let mut unread = Vec::new();
    for worker in caller.home.workers(Some(&caller.session)).into_iter().flatten().flatten() {
        let (Ok(state), None) = (worker.state(), &worker.spec.plan) else { continue };
        let tasks = state.unread_tasks().map(|number| worker.spec.task_key(number));
        unread.extend(tasks.filter(|task| !claimed.contains(task)).map(|task| task.to_string()));
    }
    for dir in Run::dirs(&caller.home, Some(&caller.session)).into_iter().flatten() {
        let Ok((summary, run)) =
            Run::unread(&caller.home, dir).and_then(|mut run| Ok((run.summary()?, run)))
        else {
            continue;
        };
        let is_news = summary.is_unread && !claimed.contains(&run.key_of(summary.launches));
        unread.extend(is_news.then(|| run.spec.name.to_string()));
    }
    unread
}
