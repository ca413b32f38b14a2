//! Pushes one session's results to its parent.
//!
//! A notice is put together only when the parent is idle. So results that are ready together share
//! one, and a result that the parent fetched during its turn is in none.

use std::cell::RefCell;
use std::collections::HashSet;
use std::convert::Infallible;
use std::fs::{File, TryLockError};
use std::rc::Rc;
use std::time::Duration;

use super::claims::Claimed;
use super::notice;
use crate::adapters::{Inbox, Receipt};
use crate::error::{ErrorContext, Result};
use crate::model::ids::TaskKey;
use crate::model::outcome::{Attention, AttentionKind, Outcome};
use crate::model::report::TaskReport;
use crate::plans::report::RunReport;
use crate::plans::store::{Run, Summary};
use crate::platform::fs::{lock_path_of_dir, still_at};
use crate::platform::testing;
use crate::requests::wait::MarkRead;
use crate::store::files;
use crate::store::live_states::{LiveStates, WatchScope};
use crate::workers::caller::Caller;
use crate::workers::task::TaskRef;

/// The most tasks in one notice. The rest go into the next.
const MAX_TASKS_IN_ONE_NOTICE: usize = 16;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(5);

/// Why results are not being pushed, if they are not.
pub type PushObstacle = Rc<RefCell<Option<String>>>;

/// A task's result or a run's ending, or if it has one, the attention that it needs.
struct News {
    key: TaskKey,
    /// `None` for a run.
    task: Option<TaskRef>,
    attention: Option<Attention>,
}

/// Watches a session's workers and runs.
struct SessionWatch {
    workers: LiveStates,
    runs: LiveStates<Run>,
}

impl SessionWatch {
    fn new(Caller { home, session, .. }: &Caller) -> Result<Self> {
        Ok(Self {
            workers: LiveStates::new(home, WatchScope::Session(session.clone()))?,
            runs: LiveStates::new(home, WatchScope::Session(session.clone()))?,
        })
    }

    async fn changed(&mut self) -> Result<()> {
        tokio::select! {
            changed = self.workers.changed() => changed.map(drop),
            changed = self.runs.changed() => changed.map(drop),
        }
    }

    fn news(&self) -> Vec<News> {
        let mut present = Vec::new();
        // A run takes the results of its own workers.
        for (worker, state) in self.workers.iter().filter(|(worker, _)| worker.spec.plan.is_none())
        {
            let news = |number, attention| News {
                key: worker.spec.task_key(number),
                task: Some(TaskRef { worker: worker.clone(), number }),
                attention,
            };
            present.extend(state.unread_tasks().map(|number| news(number, None)));
            present.extend(
                state
                    .open
                    .front()
                    .and_then(|open| Some(news(open.number, Some(open.attention()?)))),
            );
        }
        let active =
            self.runs.iter().filter(|(_, summary)| summary.is_going() && !summary.is_held_up);
        let active: HashSet<_> = active.filter_map(|(_, summary)| summary.batch).collect();
        // A batch's endings share one notice, when nothing more happens in it. A question cannot
        // wait for that.
        let is_due = |summary: &Summary| {
            let asks = summary.outcome == Some(Outcome::NeedsInput)
                || summary.attention.is_some() && !summary.is_held_up;
            asks || summary.batch.is_none_or(|batch| !active.contains(&batch))
        };
        let due = self.runs.iter().filter(|(_, summary)| is_due(summary));
        present.extend(due.filter_map(|(run, summary)| News::of_run(run, summary)));
        present
    }
}

/// Tells one conversation of its workers' tasks.
pub struct Notifier {
    caller: Caller,
    inbox: Box<dyn Inbox>,
    claimed: Claimed,
    obstacle: PushObstacle,
    /// What the parent has been sent, and still stands in the journals.
    told: Vec<(TaskKey, Option<Attention>)>,
    next_retry: Duration,
}

impl Notifier {
    /// Makes the notifier for the caller's session.
    pub fn new(
        caller: Caller,
        inbox: Box<dyn Inbox>,
        claimed: Claimed,
        obstacle: PushObstacle,
    ) -> Self {
        Self { caller, inbox, claimed, obstacle, told: Vec::new(), next_retry: FIRST_RETRY }
    }

    /// Pushes results for as long as the process lives. A failure is recorded for `why`, and what
    /// failed is tried again.
    pub async fn serve(mut self) {
        loop {
            let Err(error) = self.push_until_failure().await;
            let verdict =
                format!("failed; trying again in {}", humantime::format_duration(self.next_retry));
            self.caller.note(None, "push", &error.message, &verdict);
            self.obstacle.replace(Some(error.message));
            tokio::time::sleep(self.next_retry).await;
            self.next_retry = LONGEST_RETRY.min(self.next_retry * 2);
        }
    }

    async fn push_until_failure(&mut self) -> Result<Infallible> {
        let _control = self.take_control().await?;
        let mut live = SessionWatch::new(&self.caller)?;
        let mut claims = self.claimed.watch();
        loop {
            while self.news(&live).is_empty() {
                tokio::select! {
                    changed = live.changed() => changed?,
                    _ = claims.changed() => {}
                }
            }
            let mut idle = self.inbox.idle();
            loop {
                tokio::select! {
                    biased;
                    changed = live.changed() => changed?,
                    idle = &mut idle => break idle?,
                }
            }
            drop(idle);
            let news = self.news(&live);
            self.deliver(news).await?;
        }
    }

    /// Waits to become the one process that pushes to this session. The lock is on the session's
    /// directory, and goes with the process that holds it. Nothing waits on this but the pushing
    /// itself, which is the other process's job for as long as that lives.
    async fn take_control(&self) -> Result<File> {
        let session = self.caller.home.session_dir(&self.caller.session);
        loop {
            files::create_dir(&session)?;
            let path = lock_path_of_dir(&session).at("lock", &session)?;
            let mut dir = File::open(&path).at("open", &path)?;
            if let Err(TryLockError::WouldBlock) = dir.try_lock() {
                self.obstacle
                    .replace(Some("another process controls this session, and gets them".into()));
                let (locked, lock) = tokio::sync::oneshot::channel();
                std::thread::spawn(move || locked.send(dir.lock().map(|()| dir)));
                dir = lock.await.map_err(std::io::Error::other).flatten().at("lock", &path)?;
                self.obstacle.take();
            }
            if still_at(&dir, &path) {
                return Ok(dir);
            }
        }
    }

    fn news(&mut self, live: &SessionWatch) -> Vec<News> {
        let mut present = live.news();
        self.told.retain(|(key, told)| {
            present.iter().any(|news| news.key == *key && news.attention == *told)
        });
        let claimed = self.claimed.now();
        present.retain(|news| {
            !claimed.contains(&news.key) && self.told.iter().all(|(told, _)| *told != news.key)
        });
        present
    }

    async fn deliver(&mut self, news: Vec<News>) -> Result<()> {
        let mut batch = Vec::new();
        let (mut reports, mut runs) = (Vec::new(), Vec::new());
        let (of_tasks, of_runs): (Vec<_>, Vec<_>) =
            news.into_iter().partition(|news| news.task.is_some());
        for news in of_tasks.into_iter().take(MAX_TASKS_IN_ONE_NOTICE).chain(of_runs) {
            let known = reports.len() + runs.len();
            match &news.task {
                Some(task) => reports.extend(news.task_report(task)),
                None => runs.extend(news.run_report(&self.caller)),
            }
            if reports.len() + runs.len() > known {
                batch.push(news)
            } else {
                self.told.push((news.key, news.attention))
            }
        }
        if batch.is_empty() {
            return Ok(());
        }
        let receipt = self.inbox.deliver(&notice::notice(&reports, &runs)).await?;
        testing::pause("notifier.delivered");
        if receipt == Receipt::Returned {
            return Ok(());
        }
        self.obstacle.take();
        self.next_retry = FIRST_RETRY;
        for News { key, attention, .. } in batch {
            if receipt == Receipt::Seen && attention.is_none() {
                // If this fails the result stays unread, and the next reply names it.
                drop(MarkRead { task: key.clone() }.apply(&self.caller));
            }
            self.told.push((key, attention));
        }
        Ok(())
    }
}

impl News {
    /// Returns a run's news, if it has any. A run that waits out a usage limit needs nobody, nor
    /// does one whose prerequisites are on their way.
    fn of_run(run: &Run, summary: &Summary) -> Option<Self> {
        let passes = |held: &Attention| {
            matches!(held.kind, AttentionKind::Limited | AttentionKind::Dependency)
        };
        let attention = summary
            .attention
            .clone()
            .filter(|held| summary.is_held_up || summary.is_going() && !passes(held));
        (summary.is_unread || attention.is_some()).then(|| Self {
            key: run.key_of(summary.launches),
            task: None,
            attention,
        })
    }

    fn run_report(&self, caller: &Caller) -> Option<RunReport> {
        let run = Run::open(&caller.home, caller.home.run_dir(&self.key.session, &self.key.worker))
            .ok()?;
        Self::of_run(&run, &Summary::of(&run.state))
            .filter(|now| now.key == self.key && now.attention == self.attention)
            .map(|_| run.report())
    }

    /// Returns the task's report, or `None` if it is news no longer, or if its worker is damaged,
    /// which must not hold up the others.
    fn task_report(&self, TaskRef { worker, number }: &TaskRef) -> Option<TaskReport> {
        let state = worker.state().ok()?;
        let is_current = match &self.attention {
            None => state.unread.contains(number),
            held => state.open_task(*number).is_some_and(|open| open.attention() == *held),
        };
        is_current.then(|| worker.report(*number, &state).ok())?
    }
}
