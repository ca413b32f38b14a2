//! The process that starts a batch's runs. It watches every run's summary, asks [`schedule`], and
//! records what that says.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::oneshot;
use uuid::Uuid;

use super::prerequisites::Graph;
use super::schedule::{
    FAILURES_IN_A_ROW, FailureStreak, Member, MemberStage, ScheduleDecision, UnmetPrerequisite,
    schedule,
};
use crate::error::Result;
use crate::model::options::Access;
use crate::model::outcome::Outcome;
use crate::plans::batch::{Batch, Ledger};
use crate::plans::run::event::{RunEnding, RunEvent};
use crate::plans::run::orders::{RunSpec, Subject};
use crate::plans::run::queue::{Delivery, Prerequisite, QueueWait, Rank, TotalBudget};
use crate::plans::store::{LockedRun, Run, Summary};
use crate::plans::verbs::start_runner;
use crate::platform::testing;
use crate::store::live_states::{LiveStates, WatchScope};
use crate::store::liveness::{self, Liveness};
use crate::text;
use crate::workers::caller::Caller;

/// One batch's scheduler.
struct Scheduler {
    batch: Batch,
    /// The caller, with the environment and the access of the command that started the scheduler.
    caller: Caller,
    /// Every run on this machine, since any may be a prerequisite.
    runs: BTreeMap<PathBuf, ObservedRun>,
    /// For each prerequisite that has no run, whether it is merged.
    merged_without_run: HashMap<Subject, bool>,
    streak: FailureStreak,
    /// The failure that has come too often.
    halt: Option<String>,
    /// The command is still putting questions to its person, so no steps start.
    is_held: bool,
}

/// A run, as it was last looked at.
struct ObservedRun {
    spec: Arc<RunSpec>,
    summary: Summary,
    /// Set while it is going, in this batch.
    queued: Option<QueuedRun>,
}

/// What the schedule needs of a member's journal.
struct QueuedRun {
    stage: MemberStage,
    rank: Rank,
    prerequisites: Vec<Prerequisite>,
    merges: bool,
    has_steps_left: bool,
    wait: Option<QueueWait>,
    host: Option<String>,
}

/// Serves as the batch's scheduler with this number, until none of its runs is going or another
/// takes over. `hold` is the path of its command's [`Hold`](crate::plans::batch::Hold).
pub async fn serve(
    uid: Uuid,
    number: u32,
    access: Option<Access>,
    hold: Option<PathBuf>,
) -> Result<()> {
    let caller = Caller { is_person: true, inherited_access: access, ..Caller::at_shell(None)? };
    let batch = Batch::new(&caller.home, uid);
    let Some(alive) = batch.claim(number)? else { return Ok(()) };
    // The command that started it is still queuing its runs.
    drop(batch.enter()?);
    let mut live = LiveStates::<Run>::new(&caller.home, WatchScope::Everything)?;
    let mut changed = live.iter().map(|(run, _)| run.dir.clone()).collect();
    let (runs, merged_without_run) = Default::default();
    let mut scheduler = Scheduler {
        batch,
        caller,
        runs,
        merged_without_run,
        streak: FailureStreak::default(),
        halt: None,
        is_held: false,
    };
    let (release, mut released) = oneshot::channel();
    if let Some((file, path)) = hold.and_then(|path| Some((File::open(&path).ok()?, path))) {
        scheduler.is_held = true;
        // A command that is killed would leave it behind.
        drop(std::fs::remove_file(path));
        liveness::when_released(file, move || _ = release.send(()))?;
    }
    let mut was_released = false;
    loop {
        if scheduler.catch_up(&live, &changed)
            || was_released
            || scheduler.members().next().is_none()
        {
            let gate = scheduler.batch.enter()?;
            let ledger = scheduler.batch.ledger()?;
            if ledger.schedulers != number {
                return Ok(());
            }
            scheduler.act(&ledger)?;
            if scheduler.members().next().is_none() && scheduler.is_finished()? {
                // In this order, so that whoever has the gate next starts another.
                drop((alive, gate));
                return Ok(());
            }
        }
        (changed, was_released) = tokio::select! {
            changed = live.changed() => (changed?, false),
            _ = &mut released, if scheduler.is_held => (BTreeSet::new(), true),
        };
        scheduler.is_held &= !was_released;
    }
}

impl Scheduler {
    fn members(&self) -> impl Iterator<Item = (&PathBuf, &ObservedRun, &QueuedRun)> {
        self.runs.iter().filter_map(|(dir, seen)| Some((dir, seen, seen.queued.as_ref()?)))
    }

    /// Returns whether no run of the batch is going, by the journals themselves. News of one may
    /// still be on its way.
    fn is_finished(&self) -> Result<bool> {
        let is_member =
            |summary: &Summary| summary.is_going() && summary.batch == Some(self.batch.uid);
        Ok(Run::select(&self.caller.home, None, is_member)?.iter().all(Result::is_err))
    }

    /// Reads the runs that have changed, and returns whether that could change the schedule.
    fn catch_up(&mut self, live: &LiveStates<Run>, changed: &BTreeSet<PathBuf>) -> bool {
        let mut has_news = false;
        for (run, summary) in live.iter().filter(|(run, _)| changed.contains(&run.dir)) {
            let known = self.runs.get(&run.dir).filter(|seen| seen.spec.uid == run.spec.uid);
            if known.is_some_and(|seen| seen.summary.is_alike(summary)) {
                continue;
            }
            has_news = true;
            self.merged_without_run.remove(&run.spec.subject);
            let is_ours =
                summary.batch == Some(self.batch.uid) && (summary.is_going() || known.is_some());
            match is_ours.then(|| Run::open(&run.home, run.dir.clone())) {
                Some(Ok(replayed)) => self.see(&replayed),
                _ => {
                    self.runs.insert(
                        run.dir.clone(),
                        ObservedRun {
                            spec: run.spec.clone(),
                            summary: summary.clone(),
                            queued: None,
                        },
                    );
                }
            }
        }
        if self.runs.len() != live.iter().count() {
            let present: BTreeSet<_> = live.iter().map(|(run, _)| &run.dir).collect();
            self.runs.retain(|dir, _| present.contains(dir));
            has_news = true;
        }
        has_news
    }

    /// Notes the state of a run whose journal has been replayed.
    fn see(&mut self, run: &Run) {
        let (state, orders) = (&run.state, run.state.orders());
        let stage = match state.wait() {
            None => MemberStage::Running,
            Some(_) if !run.is_prepared() => MemberStage::Unprepared,
            Some(_) if has_worker_at_work(run) => MemberStage::Interrupted,
            Some(_) => MemberStage::Prepared,
        };
        let queued =
            (state.ending().is_none() && orders.batch == Some(self.batch.uid)).then(|| QueuedRun {
                stage,
                rank: orders.rank,
                prerequisites: state.prerequisites.clone(),
                merges: orders.waits_for_merges(state.prerequisites.len()),
                has_steps_left: state.plan.is_none() || state.next_step().is_some(),
                wait: state.wait().cloned(),
                host: orders.placed_on.clone(),
            });
        let earlier = self.runs.insert(
            run.dir.clone(),
            ObservedRun { spec: run.spec.clone(), summary: Summary::of(state), queued },
        );
        let was_running = earlier
            .and_then(|seen| seen.queued)
            .is_some_and(|queued| queued.stage == MemberStage::Running);
        if let Some(ending) = state.ending().filter(|ending| was_running && self.streak.add(ending))
        {
            self.halt = ending.error.as_ref().map(|error| text::line(&error.message, 1000));
        }
    }

    /// Starts the runs whose turn has come, and records what the others wait for.
    fn act(&mut self, ledger: &Ledger) -> Result<()> {
        let halt = self.halt.take().map(|cause| {
            let reason = format!(
                "the batch stopped after {FAILURES_IN_A_ROW} runs in a row had failed alike: \
                 {cause}"
            );
            RunEnding::saying(Outcome::Stopped, reason)
        });
        let budget = ledger
            .max_total_usd
            .map(|total_usd| TotalBudget { total_usd, spent_usd: ledger.spent_usd });
        if let Some(ending) = halt.or_else(|| budget?.ending_if_spent()) {
            self.end_those_that_wait(&ending)?;
        }
        let (dirs, members) = self.graph();
        let verdicts = Vec::from_iter(dirs.into_iter().zip(schedule(
            &members,
            ledger.jobs.unwrap_or(1),
            self.is_held,
        )));
        // First, so that no run is seen to be held up by one that has started.
        for (dir, verdict) in &verdicts {
            let known = self.runs.get(dir).and_then(|seen| seen.queued.as_ref()?.wait.as_ref());
            if let ScheduleDecision::Waits(wait) = verdict
                && known != Some(wait)
            {
                self.change(dir, |_, locked| locked.record(RunEvent::Queued(wait.clone())))?;
            }
        }
        let mut has_failed = false;
        for (dir, _) in verdicts.iter().filter(|(_, verdict)| *verdict == ScheduleDecision::Starts)
        {
            if let Some(mut run) = self.change(dir, Self::admit)? {
                testing::pause("scheduler.admitted");
                if start_runner(&self.caller, &mut run).is_err() {
                    has_failed = true;
                    self.see(&run);
                }
            }
        }
        if has_failed { self.act(ledger) } else { Ok(()) }
    }

    /// Ends each queued run that needs a worker. `notify` hears of only the first.
    fn end_those_that_wait(&mut self, ending: &RunEnding) -> Result<()> {
        let waiting = self
            .members()
            .filter(|(.., queued)| queued.wait.is_some() && queued.has_steps_left)
            .map(|(dir, ..)| dir.clone());
        let mut is_told = false;
        for dir in Vec::from_iter(waiting) {
            let end = |_: &Self, locked: &mut LockedRun<'_>| {
                locked.record(RunEvent::Ended(ending.clone()))
            };
            if let Some(run) = self.change(&dir, end)?.filter(|_| !is_told) {
                is_told = true;
                run.notify_of_last_line();
            }
        }
        Ok(())
    }

    /// Lets `change` add events to a run that is queued, unless that has been stopped or launched
    /// anew. Returns the run if it did.
    fn change(
        &mut self,
        dir: &Path,
        change: impl FnOnce(&Self, &mut LockedRun<'_>) -> Result<()>,
    ) -> Result<Option<Run>> {
        let launches = self.runs.get(dir).map(|seen| seen.summary.launches);
        // If it has been removed, that news is on its way.
        let Ok(mut run) = Run::unread(&self.caller.home, dir.into()) else { return Ok(None) };
        let Ok(mut locked) = run.lock() else { return Ok(None) };
        if locked.run.state.wait().is_none() || Some(locked.run.state.launches) != launches {
            return Ok(None);
        }
        change(self, &mut locked)?;
        drop(locked);
        self.see(&run);
        Ok(Some(run))
    }

    fn admit(&self, locked: &mut LockedRun<'_>) -> Result<()> {
        let orders = locked.run.state.orders();
        let kept = orders.placed_on.clone().filter(|host| orders.hosts.contains(host));
        let host =
            if orders.hosts.len() > 1 { kept.or(self.emptiest(&orders.hosts)?) } else { None };
        let only_prepares = !locked.run.is_prepared();
        locked.record(RunEvent::Admitted {
            only_prepares,
            host,
            access: self.caller.inherited_access,
        })
    }

    /// Returns the host with the least of our work on it: the batch's runs, and all other workers
    /// that have a task.
    fn emptiest(&self, hosts: &[String]) -> Result<Option<String>> {
        let running = Vec::from_iter(
            self.members().filter(|(.., queued)| queued.stage == MemberStage::Running),
        );
        let mut busy =
            Vec::from_iter(running.iter().filter_map(|(.., queued)| queued.host.clone()));
        for worker in self.caller.home.workers(None)?.into_iter().flatten() {
            let is_its = |run: &RunSpec| {
                worker.spec.plan.as_ref() == Some(&run.name) && worker.spec.session == run.session
            };
            let remote = worker
                .spec
                .remote
                .as_ref()
                .filter(|_| !running.iter().any(|(_, seen, _)| is_its(&seen.spec)));
            let is_busy = |_: &_| worker.state().is_ok_and(|state| !state.open.is_empty());
            busy.extend(remote.filter(is_busy).map(|remote| remote.host.to_string()));
        }
        Ok(hosts.iter().min_by_key(|host| busy.iter().filter(|own| own == host).count()).cloned())
    }

    /// Returns the members as the schedule takes them, and the folder of each.
    fn graph(&mut self) -> (Vec<PathBuf>, Vec<Member>) {
        let mut merged_without_run = std::mem::take(&mut self.merged_without_run);
        let dirs = Vec::from_iter(self.members().map(|(dir, ..)| dir.clone()));
        let mut by_subject = HashMap::<_, Vec<_>>::new();
        for (dir, seen) in &self.runs {
            by_subject
                .entry((&seen.spec.worktree.origin, &seen.spec.subject))
                .or_default()
                .push((dir, seen));
        }
        let mut members = Vec::new();
        for (_, seen, queued) in self.members() {
            let root = &seen.spec.worktree.origin;
            let mut need = |one: &Prerequisite| match by_subject.get(&(root, &one.subject)) {
                Some(runs) => need_of(one, runs, queued.merges, &dirs),
                None => {
                    let ask_git =
                        || Graph::new(&self.caller, root).is_merged(&one.subject).unwrap_or(false);
                    let is_merged =
                        *merged_without_run.entry(one.subject.clone()).or_insert_with(ask_git);
                    (!is_merged).then(|| {
                        UnmetPrerequisite::Obstacle(format!("{} has not been started", one.name))
                    })
                }
            };
            let prerequisites =
                queued.prerequisites.iter().filter(|_| queued.stage != MemberStage::Running);
            let needs =
                prerequisites.filter_map(|one| Some((one.name.clone(), need(one)?))).collect();
            members.push(Member { stage: queued.stage, rank: queued.rank, needs });
        }
        self.merged_without_run = merged_without_run;
        (dirs, members)
    }
}

/// Returns whether a run's last runner has left a worker that is still at its task.
fn has_worker_at_work(run: &Run) -> bool {
    let worker = run.state.task_status().and_then(|_| run.present_worker().ok()?);
    worker.is_some_and(|worker| worker.state().is_ok_and(|state| !state.open.is_empty()))
}

/// Says what stands between a prerequisite's `runs` and its dependent, unless one of them has
/// delivered the work.
fn need_of(
    one: &Prerequisite,
    runs: &[(&PathBuf, &ObservedRun)],
    must_be_merged: bool,
    members: &[PathBuf],
) -> Option<UnmetPrerequisite> {
    let is_in = |Summary { runner, delivery, .. }: &Summary| {
        *runner == Liveness::Gone
            && (*delivery == Delivery::Merged || *delivery == Delivery::Verified && !must_be_merged)
    };
    if runs.iter().any(|(_, seen)| is_in(&seen.summary)) {
        return None;
    }
    let (dir, ObservedRun { summary, .. }) =
        runs.iter().max_by_key(|(_, seen)| (seen.summary.is_going(), seen.spec.created))?;
    let state = match summary.outcome {
        _ if summary.is_going() => match members.binary_search(dir) {
            Ok(at) => return Some(UnmetPrerequisite::Member(at)),
            Err(_) if summary.is_held_up => "is held up itself".into(),
            Err(_) => return Some(UnmetPrerequisite::Coming),
        },
        None => "waits for approval".into(),
        Some(Outcome::NeedsInput) => "has a question".into(),
        Some(Outcome::Completed) if summary.delivery == Delivery::Verified => {
            "is not merged".into()
        }
        Some(Outcome::Completed) => "has no verified work".into(),
        Some(outcome) => format!("ended as {outcome}"),
    };
    Some(UnmetPrerequisite::Obstacle(format!("{} {state}", one.name)))
}
