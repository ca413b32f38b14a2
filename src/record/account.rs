//! What happened, in one value.

use std::collections::HashMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::focus::Elsewhere;
use super::in_parallel;
use super::needs::{self, Need};
use super::runs::{RunAccount, RunStory};
use super::sources::RecordSources;
use super::tally::Tally;
use super::tasks::TaskAccount;
use super::workers::{LandingRecord, WorkerStory};
use crate::error::{Error, Kind, Result};
use crate::model::report::Urgency;
use crate::store::decisions::{self, RuleDecision};
use crate::store::{Home, Worker};

/// How much of each prompt and answer a report has. Its page has more.
pub(super) const EXCERPT: usize = 300;

/// Reads the journals into an account, with long texts shortened.
pub fn report(home: &Home, sources: RecordSources, since: Option<SystemTime>) -> Result<Account> {
    let mut account = Account::of(Stories::read(home, sources)?, since)?;
    account.shorten(EXCERPT);
    Ok(account)
}

/// The JSON of `report`. Fields may be added, never changed.
#[derive(Serialize, Deserialize)]
pub struct Account {
    pub title: String,
    #[serde(with = "humantime_serde")]
    pub from: Option<SystemTime>,
    #[serde(with = "humantime_serde")]
    pub to: Option<SystemTime>,
    /// What was over before then is left out, unless it needs a person.
    #[serde(with = "humantime_serde")]
    pub since: Option<SystemTime>,
    pub needs: Vec<Need>,
    pub total: Tally,
    pub by_plan: Vec<Tally>,
    pub by_worker: Vec<Tally>,
    pub by_harness: Vec<Tally>,
    pub by_model: Vec<Tally>,
    pub plans: Vec<RunAccount>,
    /// Oldest first, as are the merges and the refusals.
    pub tasks: Vec<TaskAccount>,
    pub merges: Vec<LandingRecord>,
    pub refusals: Vec<RuleDecision>,
    /// What could not be read, and so is in none of the above.
    pub errors: Vec<Error>,
    /// The work that a repository's account leaves out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elsewhere: Vec<Elsewhere>,
}

/// The journals of a scope, each read by itself.
pub(super) struct Stories {
    home: Home,
    pub sources: RecordSources,
    pub workers: Vec<WorkerStory>,
    pub runs: Vec<RunStory>,
    pub errors: Vec<Error>,
}

impl Stories {
    /// One that cannot be read hides no other.
    pub fn read(home: &Home, sources: RecordSources) -> Result<Self> {
        let mut workers = Vec::new();
        let mut errors = Vec::new();
        for story in in_parallel(&sources.worker_dirs, |dir| {
            WorkerStory::read(Worker::open(home, dir.clone())?, &sources.labels)
        }) {
            match story {
                Ok(story) => workers.push(story),
                Err(error) if sources.is_named && sources.run_dirs.is_empty() => return Err(error),
                Err(error) if error.kind == Kind::NotFound => {}
                Err(error) => errors.push(error),
            }
        }
        let mut runs = Vec::new();
        for dir in &sources.run_dirs {
            match RunStory::read(home, dir.clone(), &sources.labels) {
                Ok(story) => runs.push(story),
                Err(error) => errors.push(error),
            }
        }
        Ok(Self { home: home.clone(), sources, workers, runs, errors })
    }

    fn refusals(&self) -> Result<Vec<RuleDecision>> {
        let of_workers = self
            .workers
            .iter()
            .map(|story| (story.worker.spec.name.key(), story.worker.spec.created));
        let of_runs =
            self.runs.iter().map(|story| (story.run.spec.name.key(), story.run.spec.created));
        let made: HashMap<_, _> = of_workers.chain(of_runs).collect();
        // An earlier worker of the same name has its decisions in the same journal.
        let is_of_named = |decision: &RuleDecision| {
            decision
                .worker
                .as_ref()
                .and_then(|name| made.get(&name.key()))
                .is_some_and(|made| decision.at >= *made)
        };
        let RecordSources { decision_journals, session, is_named, .. } = &self.sources;
        let mut refusals =
            decisions::read(&self.home, decision_journals, session.as_ref(), usize::MAX)?;
        refusals.retain(|decision| decision.is_refusal() && (!is_named || is_of_named(decision)));
        refusals.reverse();
        Ok(refusals)
    }
}

impl Account {
    pub(super) fn of(mut stories: Stories, since: Option<SystemTime>) -> Result<Self> {
        let mut refusals = stories.refusals()?;
        stories.runs.sort_by_key(|story| (story.account.report.urgency(), story.run.spec.created));
        let of_runs = stories.runs.iter().flat_map(|story| needs::of_run(&story.account));
        let mut needs: Vec<_> =
            of_runs.chain(stories.workers.iter().filter_map(needs::of_worker)).collect();
        needs.sort_by_key(|need| !need.holds_up_work);
        let mut tasks = Vec::new();
        let mut merges = Vec::new();
        for story in stories.workers {
            tasks.extend(story.tasks);
            merges.extend(story.merges);
        }
        let mut plans = Vec::new();
        stories.runs.sort_by(|a, b| a.run.dir.cmp(&b.run.dir));
        for story in stories.runs {
            plans.push(story.account);
            merges.extend(story.merges);
        }
        if let Some(since) = since {
            tasks.retain(|task| task.last_seen().is_some_and(|seen| seen >= since));
            plans.retain(|plan| plan.updated_at >= since || plan.report.urgency() != Urgency::Done);
            plans.iter_mut().for_each(|plan| plan.spans.retain(|span| span.to >= since));
            merges.retain(|merge| merge.at >= since);
            refusals.retain(|refusal| refusal.at >= since);
        }
        let spans = || {
            tasks
                .iter()
                .flat_map(|task: &TaskAccount| &task.spans)
                .chain(plans.iter().flat_map(|plan| &plan.spans))
        };
        let from = spans().map(|span| span.from).min();
        let to = spans().map(|span| span.to).chain(merges.iter().map(|merge| merge.at)).max();
        tasks.sort_by_cached_key(TaskAccount::began);
        merges.sort_by_key(|merge| merge.at);
        Ok(Self {
            title: stories.sources.title,
            from,
            to,
            since,
            needs,
            total: Tally::of("total", &tasks),
            by_plan: Tally::by(&tasks, |task| task.plan.as_deref()),
            by_worker: Tally::by(&tasks, |task| Some(&task.worker)),
            by_harness: Tally::by(&tasks, |task| Some(task.harness.as_str())),
            by_model: Tally::by(&tasks, |task| {
                task.model.as_deref().or(task.accepted.then_some("unknown"))
            }),
            plans,
            tasks,
            merges,
            refusals,
            errors: stories.errors,
            elsewhere: stories.sources.elsewhere,
        })
    }

    pub(super) fn shorten(&mut self, bytes: usize) {
        self.tasks.iter_mut().for_each(|task| task.shorten(bytes));
    }
}
