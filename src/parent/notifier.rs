//! Pushes one session's results to its parent.
//!
//! A notice is put together only when the parent is idle. So results that are ready together share one, and a result
//! that the parent fetched during its turn is in none.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::rc::Rc;

use tokio::sync::Notify;

use super::notice;
use crate::adapters::{Inbox, Receipt};
use crate::error::{Context, Result};
use crate::model::outcome::Attention;
use crate::ops::caller::Caller;
use crate::ops::wait::TaskRef;
use crate::store::files;
use crate::store::live_states::{LiveStates, Scope};

/// The rest go into the next notice.
const MAX_IN_ONE_NOTICE: usize = 16;

/// What a notifier and the calls of its session both need.
#[derive(Default)]
pub struct Shared {
    /// The uids of tasks whose results a call under way will return.
    claimed: RefCell<Vec<String>>,
    released: Notify,
    /// Why results are not being pushed, if they are not.
    pub obstacle: RefCell<Option<String>>,
}

/// Keeps results out of notices until it is dropped.
pub struct Claims {
    shared: Rc<Shared>,
    uids: Vec<String>,
}

impl Claims {
    pub fn new(shared: Rc<Shared>) -> Self {
        Self { shared, uids: Vec::new() }
    }

    pub fn add(&mut self, task: &TaskRef) {
        self.uids.push(task.uid());
        self.shared.claimed.borrow_mut().push(task.uid());
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        self.shared.claimed.borrow_mut().retain(|uid| !self.uids.contains(uid));
        self.shared.released.notify_one();
    }
}

/// A task's result, or if it has one, the attention that it needs.
type News = (TaskRef, Option<Attention>);

struct Notifier<'a> {
    shared: &'a Shared,
    live: LiveStates,
    /// By uid, what the parent has been sent without its leaving the live.
    told: HashMap<String, Option<Attention>>,
}

/// Returns only with an error.
pub async fn serve(caller: &Caller, mut inbox: Box<dyn Inbox>, shared: &Shared) -> Result<()> {
    let _control = take_control(caller, shared).await?;
    let live = LiveStates::new(&caller.home, Scope::Session(caller.session.clone()))?;
    let mut notifier = Notifier { shared, live, told: HashMap::new() };
    loop {
        while notifier.news().is_empty() {
            tokio::select! {
                changed = notifier.live.changed() => drop(changed?),
                () = shared.released.notified() => {}
            }
        }
        let mut idle = inbox.idle();
        loop {
            tokio::select! {
                biased;
                changed = notifier.live.changed() => drop(changed?),
                idle = &mut idle => break idle?,
            }
        }
        drop(idle);
        notifier.deliver(caller, &mut *inbox).await?;
    }
}

/// The lock is on the session's directory, and goes with the process that holds it.
async fn take_control(caller: &Caller, shared: &Shared) -> Result<File> {
    let path = caller.home.session_dir(&caller.session);
    loop {
        files::create_dir(&path)?;
        let mut dir = File::open(&path).at("open", &path)?;
        if let Err(TryLockError::WouldBlock) = dir.try_lock() {
            shared.obstacle.replace(Some("another process controls this session, and gets them".into()));
            let (locked, lock) = tokio::sync::oneshot::channel();
            std::thread::spawn(move || locked.send(dir.lock().map(|()| dir)));
            dir = lock.await.map_err(std::io::Error::other).flatten().at("lock", &path)?;
            shared.obstacle.take();
        }
        if crate::platform::fs::still_at(&dir, &path) {
            return Ok(dir);
        }
    }
}

impl Notifier<'_> {
    fn news(&mut self) -> Vec<News> {
        let mut present = Vec::new();
        for (worker, state) in self.live.workers() {
            let attention = state.open.front().and_then(|task| Some((task.number, Some(task.attention()?))));
            let items = state.unread_tasks().map(|number| (number, None)).chain(attention);
            present.extend(items.map(|(number, attention)| (TaskRef { worker: worker.clone(), number }, attention)));
        }
        self.told.retain(|uid, told| present.iter().any(|(task, attention)| task.uid() == *uid && attention == told));
        let claimed = self.shared.claimed.borrow();
        present.retain(|(task, _)| !self.told.contains_key(&task.uid()) && !claimed.contains(&task.uid()));
        present
    }

    async fn deliver(&mut self, caller: &Caller, inbox: &mut dyn Inbox) -> Result<()> {
        let (mut batch, mut reports) = (Vec::new(), Vec::new());
        for (task, attention) in self.news().into_iter().take(MAX_IN_ONE_NOTICE) {
            // The live may lag behind a receipt, and one damaged worker must not hold up the others.
            let is_current = |state: &crate::model::state::State| match &attention {
                None => state.unread.contains(&task.number),
                held => state.open_task(task.number).is_some_and(|open| open.attention() == *held),
            };
            match task
                .worker
                .state()
                .ok()
                .filter(is_current)
                .and_then(|state| task.worker.report(task.number, &state).ok())
            {
                Some(report) => {
                    reports.push(report);
                    batch.push((task, attention));
                }
                None => _ = self.told.insert(task.uid(), attention),
            }
        }
        if batch.is_empty() {
            return Ok(());
        }
        let receipt = inbox.deliver(&notice::notice(&reports)).await?;
        crate::platform::testing::pause("notifier.delivered");
        for (task, attention) in batch.into_iter().filter(|_| receipt != Receipt::Returned) {
            if receipt == Receipt::Seen && attention.is_none() {
                // If this fails the result stays unread, and the next reply names it.
                drop(task.mark_read(caller));
            }
            self.told.insert(task.uid(), attention);
        }
        Ok(())
    }
}
