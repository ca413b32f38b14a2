//! Serves the conversations of one parent process.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;
use tokio::task::{JoinHandle, spawn_local};

use super::notifier::{self, Claims, Shared};
use super::schema::Args;
use super::tool::{self, Done};
use crate::adapters::Inbox;
use crate::error::Result;
use crate::ops::caller::Caller;
use crate::ops::wait::{self, TaskRef};

#[derive(Default)]
pub struct ToolServer {
    attended: RefCell<HashMap<String, Attended>>,
}

struct Attended {
    shared: Rc<Shared>,
    notifier: JoinHandle<()>,
}

impl Drop for Attended {
    fn drop(&mut self) {
        self.notifier.abort();
    }
}

pub struct Reply {
    pub text: String,
    pub is_error: bool,
    caller: Caller,
    given: Vec<TaskRef>,
    _claims: Claims,
}

impl Reply {
    /// To be called once the reply has been written. A result that cannot be marked is named again.
    pub fn was_sent(self) {
        self.given.iter().for_each(|task| drop(task.mark_read(&self.caller)));
    }
}

impl ToolServer {
    /// Starts pushing to the caller's session, or starts again after a failure.
    pub fn attend(&self, caller: &Caller, inbox: impl FnOnce() -> Result<Box<dyn Inbox>>) {
        let mut attended = self.attended.borrow_mut();
        let failed_before = match attended.get(&caller.session.key()) {
            Some(running) if !running.notifier.is_finished() => return,
            ended => ended.and_then(|ended| ended.shared.obstacle.take()),
        };
        let (shared, inbox, own) = (Rc::new(Shared::default()), inbox(), caller.clone());
        let for_notifier = shared.clone();
        let notifier = spawn_local(async move {
            if let Err(error) = async { notifier::serve(&own, inbox?, &for_notifier).await }.await {
                for_notifier.obstacle.replace(Some(error.message));
            }
        });
        // What has failed once is not to be relied on.
        shared.obstacle.replace(failed_before);
        attended.insert(caller.session.key(), Attended { shared, notifier });
    }

    /// For a parent that shows one conversation at a time.
    pub fn leave_all_but(&self, caller: &Caller) {
        self.attended.borrow_mut().retain(|session, _| *session == caller.session.key());
    }

    /// `None` if it was cancelled. Only a wait is given up halfway; a spawn would leave half a worker.
    pub async fn call(&self, caller: Caller, args: &Value, cancelled: impl Future) -> Option<Reply> {
        tokio::select! {
            reply = self.answer(caller, args) => Some(reply),
            _ = cancelled, if args["action"] == "wait" => None,
        }
    }

    async fn answer(&self, caller: Caller, args: &Value) -> Reply {
        // Lets a notifier that has just been started find out whether it can work.
        tokio::task::yield_now().await;
        let shared = self.attended.borrow().get(&caller.session.key()).map(|attended| attended.shared.clone());
        let mut claims = Claims::new(shared.clone().unwrap_or_default());
        let done = async { tool::call(&caller, Args::parse(args)?, &mut claims).await }.await;
        let is_error = done.is_err();
        let Done { mut text, given, dispatched } = done.unwrap_or_else(|error| format!("Error: {error}").into());

        match shared
            .map_or_else(|| Some("this client cannot be woken".into()), |shared| shared.obstacle.borrow().clone())
        {
            _ if !dispatched => {}
            Some(why) => text += &format!("\nResults cannot be pushed to you: {why}. Get them with action wait."),
            None => text += "\nIts result will be pushed to you. End your turn, or go on with other work; do not poll.",
        }
        let is_unread = |task: &TaskRef| task.worker.state().is_ok_and(|state| state.unread.contains(&task.number));
        let outstanding = wait::outstanding(&caller).map(|(tasks, _)| tasks).unwrap_or_default();
        let others =
            outstanding.iter().filter(|task| is_unread(task) && !given.iter().any(|one| one.uid() == task.uid()));
        let unread: Vec<_> = others.map(TaskRef::id).collect();
        if !unread.is_empty() {
            text += &format!("\nUnread results, which action result gives: {}.", unread.join(", "));
        }
        Reply { text, is_error, caller, given, _claims: claims }
    }
}
