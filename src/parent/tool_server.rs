//! Serves the conversations of one parent process.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::{JoinHandle, spawn_local};

use super::call::{self, ToolReply};
use super::claims::Claimed;
use super::notifier::{Notifier, PushObstacle};
use super::schema::{ToolAction, ToolArgs};
use crate::adapters::Inbox;
use crate::error::Result;
use crate::plans::verbs::approve::Proposal;
use crate::workers::caller::Caller;

/// Answers calls, and keeps a notifier for each session that can be pushed to.
#[derive(Default)]
pub struct ToolServer {
    sessions: RefCell<HashMap<String, NotifiedSession>>,
    claimed: Claimed,
    /// For each session and worker, the queue in which calls wait for an earlier `spawn` or `send`.
    queues: RefCell<HashMap<String, std::sync::Arc<Mutex<()>>>>,
}

/// A session whose parent is known.
struct NotifiedSession {
    obstacle: PushObstacle,
    /// `None` if the parent has no inbox.
    notifier: Option<JoinHandle<()>>,
}

impl Drop for NotifiedSession {
    fn drop(&mut self) {
        if let Some(notifier) = &self.notifier {
            notifier.abort();
        }
    }
}

impl ToolServer {
    /// Starts pushing to the caller's session, unless that is under way.
    pub fn attend(&self, caller: &Caller, inbox: impl FnOnce() -> Result<Box<dyn Inbox>>) {
        let mut sessions = self.sessions.borrow_mut();
        if sessions.get(&caller.session.key()).is_some_and(|known| known.notifier.is_some()) {
            return;
        }
        let obstacle = PushObstacle::default();
        let notifier = match inbox() {
            Ok(inbox) => Some(Notifier::new(
                caller.clone(),
                inbox,
                self.claimed.clone(),
                Rc::clone(&obstacle),
            )),
            Err(error) => {
                obstacle.replace(Some(error.message));
                None
            }
        };
        let notifier = notifier.map(|notifier| spawn_local(notifier.serve()));
        sessions.insert(caller.session.key(), NotifiedSession { obstacle, notifier });
    }

    /// Stops pushing to every session but the caller's, for a parent that shows one conversation at
    /// a time.
    pub fn leave_all_but(&self, caller: &Caller) {
        self.sessions.borrow_mut().retain(|session, _| *session == caller.session.key());
    }

    /// Answers one call, or returns `None` if it was cancelled. Only a wait is given up halfway; a
    /// spawn would leave half a worker.
    pub async fn call(
        &self,
        caller: Caller,
        args: &Value,
        cancelled: impl Future,
        dialog: impl AsyncFnOnce(&Proposal) -> bool,
    ) -> Option<ToolReply> {
        let args = ToolArgs::parse(args);
        let is_wait = args.as_ref().is_ok_and(|args| args.action == ToolAction::Wait);
        let session = caller.session.key();
        let mut cancelled = std::pin::pin!(cancelled);
        let answer = async {
            let _turn = self.wait_for_earlier_calls(&session, args.as_ref().ok()).await;
            call::on_own_thread(caller, args, self.claimed.clone()).await
        };
        let mut reply = tokio::select! {
            reply = answer => reply,
            _ = &mut cancelled, if is_wait => return None,
        };
        tokio::select! {
            biased;
            () = reply.seek_approval(dialog) => {}
            _ = cancelled => return None,
        }
        // Lets a notifier that has just been started find out whether it can work.
        tokio::task::yield_now().await;
        reply.explain_delivery(self.obstacle(&session));
        Some(reply)
    }

    /// Waits for earlier calls about the same worker. A model may give a worker a task and act on
    /// it in one message, whose calls all come at once.
    async fn wait_for_earlier_calls(
        &self,
        session: &str,
        args: Option<&ToolArgs>,
    ) -> Option<OwnedMutexGuard<()>> {
        let args = args?;
        let worker = args.subject()?.split('.').next()?.to_lowercase();
        let queue =
            self.queues.borrow_mut().entry(format!("{session}/{worker}")).or_default().clone();
        let turn = queue.lock_owned().await;
        matches!(args.action, ToolAction::Spawn | ToolAction::Send).then_some(turn)
    }

    fn obstacle(&self, session: &str) -> Option<String> {
        match self.sessions.borrow().get(session) {
            Some(known) => known.obstacle.borrow().clone(),
            None => Some("this client cannot be woken".into()),
        }
    }
}
