//! What happened, in one value.

use std::collections::HashMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::in_parallel;
use super::needs::{self, Need};
use super::scope::{Scope, Sources};
use super::tally::Tally;
use super::tasks::TaskAccount;
use super::workers::{Landing, WorkerStory};
use crate::error::{Error, Kind, Result};
use crate::ops::{Context, Request};
use crate::store::decisions::{self, Decision};
use crate::store::{Home, Worker};

/// How much of each prompt and answer a report has. Its page has more.
pub(super) const EXCERPT: usize = 300;

/// What happened. It marks no result as read.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub scope: Scope,
}

impl Request for Report {
    type Reply = Account;

    async fn run(self, cx: &Context<'_>) -> Result<Account> {
        let mut account = Account::of(Stories::read(&cx.caller.home, self.scope.sources(cx.caller)?)?)?;
        account.shorten(EXCERPT);
        Ok(account)
    }
}

/// The JSON of `report`. Fields may be added, never changed.
#[derive(Serialize, Deserialize)]
pub struct Account {
    pub title: String,
    #[serde(with = "humantime_serde")]
    pub from: Option<SystemTime>,
    #[serde(with = "humantime_serde")]
    pub to: Option<SystemTime>,
    pub needs: Vec<Need>,
    pub total: Tally,
    pub by_worker: Vec<Tally>,
    pub by_harness: Vec<Tally>,
    pub by_model: Vec<Tally>,
    /// Oldest first, as are the merges and the refusals.
    pub tasks: Vec<TaskAccount>,
    pub merges: Vec<Landing>,
    pub refusals: Vec<Decision>,
    /// What could not be read, and so is in none of the above.
    pub errors: Vec<Error>,
}

/// The journals of a scope, each read by itself.
pub(super) struct Stories {
    home: Home,
    pub sources: Sources,
    pub workers: Vec<WorkerStory>,
    pub errors: Vec<Error>,
}

impl Stories {
    /// One that cannot be read hides no other.
    pub fn read(home: &Home, sources: Sources) -> Result<Self> {
        let with_session = sources.session.is_none();
        let mut workers = Vec::new();
        let mut errors = Vec::new();
        for story in
            in_parallel(&sources.worker_dirs, |dir| WorkerStory::read(Worker::open(home, dir.clone())?, with_session))
        {
            match story {
                Ok(story) => workers.push(story),
                Err(error) if sources.is_named && sources.worker_dirs.len() == 1 => return Err(error),
                Err(error) if error.kind == Kind::NotFound => {}
                Err(error) => errors.push(error),
            }
        }
        Ok(Self { home: home.clone(), sources, workers, errors })
    }

    fn refusals(&self) -> Result<Vec<Decision>> {
        let made: HashMap<_, _> =
            self.workers.iter().map(|story| (story.worker.spec.name.key(), story.worker.spec.created)).collect();
        // An earlier worker of the same name has its decisions in the same journal.
        let is_of_named = |decision: &Decision| {
            decision.worker.as_ref().and_then(|name| made.get(&name.key())).is_some_and(|made| decision.at >= *made)
        };
        let Sources { decision_journals, session, is_named, .. } = &self.sources;
        let mut refusals = decisions::read(&self.home, decision_journals, session.as_ref(), usize::MAX)?;
        refusals.retain(|decision| decision.is_refusal() && (!is_named || is_of_named(decision)));
        refusals.reverse();
        Ok(refusals)
    }
}

impl Account {
    pub(super) fn of(stories: Stories) -> Result<Self> {
        let refusals = stories.refusals()?;
        let mut needs: Vec<_> = stories.workers.iter().filter_map(needs::of_worker).collect();
        needs.sort_by_key(|need| !need.holds_up_work);
        let mut tasks = Vec::new();
        let mut merges = Vec::new();
        for story in stories.workers {
            tasks.extend(story.tasks);
            merges.extend(story.merges);
        }
        tasks.sort_by_cached_key(TaskAccount::began);
        merges.sort_by_key(|merge| merge.at);
        Ok(Self {
            title: stories.sources.title,
            from: tasks.first().and_then(TaskAccount::began),
            to: tasks.iter().filter_map(TaskAccount::last_seen).chain(merges.last().map(|merge| merge.at)).max(),
            needs,
            total: Tally::of("total", &tasks),
            by_worker: Tally::by(&tasks, |task| Some(&task.worker)),
            by_harness: Tally::by(&tasks, |task| Some(task.harness.as_str())),
            by_model: Tally::by(&tasks, |task| task.model.as_deref().or(task.accepted.then_some("unknown"))),
            tasks,
            merges,
            refusals,
            errors: stories.errors,
        })
    }

    pub(super) fn shorten(&mut self, bytes: usize) {
        self.tasks.iter_mut().for_each(|task| task.shorten(bytes));
    }
}
