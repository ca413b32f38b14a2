//! Sends the task that was assigned, unless an earlier runner has, and follows it to its end.

use super::{Runner, prompts};
use crate::error::{Kind, Result};
use crate::model::brief;
use crate::model::decide::Change;
use crate::model::ids::Name;
use crate::model::options::Backend;
use crate::model::outcome::{FailureKind, Outcome};
use crate::model::report::TaskReport;
use crate::plans::run::event::{Assignment, Event, Job, Place, Return, Sighting};
use crate::plans::store::Run;
use crate::store::Worker;
use crate::store::live_states::LiveStates;
use crate::text;
use crate::workers::caller::Caller;
use crate::workers::hosts::client::Client;
use crate::workers::hosts::{entrust, pair};
use crate::workers::send::SendTask;
use crate::workers::task::TaskRef;
use crate::workers::{Context, spawn, stop};

const MAX_SUMMARY: usize = 300;
const MAX_QUESTION: usize = 4000;

/// Leaves no process or pane of a worker of the run's, and no unread result. One whose job is not done can be resumed.
pub async fn release(caller: &Caller, run: &Run, name: Option<&Name>) -> Result<()> {
    let Some(worker) = name.map(|name| run.worker(name)).transpose()?.flatten() else { return Ok(()) };
    let is_needed = run.state.attempt.as_ref().is_some_and(|attempt| attempt.assignment.uid == worker.spec.uid);
    if !is_needed && worker.state()?.open.is_empty() {
        stop::close(caller, &worker).await?;
    } else {
        stop::stop(&Context::new(caller, &|_| Ok(())), &worker).await?;
    }
    if is_needed {
        entrust::recall_work(caller, &worker)?;
    }
    worker.mark_all_read()
}

impl Runner {
    /// [`release`], but the next step does not wait for an idle CLI to exit.
    pub(super) async fn release_retired_worker(&mut self) -> Result<()> {
        let worker = self.released.as_ref().map(|name| self.run.worker(name)).transpose()?.flatten();
        let is_idle_here =
            |worker: &Worker| worker.spec.remote.is_none() && worker.state().is_ok_and(|state| state.open.is_empty());
        let Some(worker) = worker.filter(is_idle_here).filter(|_| self.state().attempt.is_none()) else {
            return release(&self.caller, &self.run, self.released.as_ref()).await;
        };
        let closing = stop::begin(&worker, Change::Close)?;
        worker.mark_all_read()?;
        while self.leaving.try_join_next().is_some() {}
        self.leaving.spawn_local(async move { closing.finish(&worker).await });
        Ok(())
    }

    pub(super) async fn work(&mut self) -> Result<Event> {
        let Some(attempt) = self.state().attempt.clone() else { return self.locate() };
        let assignment = &attempt.assignment;
        let worker = self.run.worker(&assignment.worker)?.filter(|worker| worker.spec.uid == assignment.uid);
        self.reach_host(worker.as_ref()).await?;
        let sent = match worker {
            Some(worker) if worker.state()?.tasks >= assignment.task => Ok(worker),
            _ if attempt.was_stopped => return Ok(Event::Returned(Box::new(Outcome::Stopped.into()))),
            Some(worker) => self.send(worker, assignment).await,
            None if assignment.task == 1 => self.spawn(assignment, attempt.has_leftovers).await,
            None => Err(Kind::NotFound.error(format!("{} was removed", assignment.worker), "another takes over")),
        };
        let result = match sent {
            Ok(worker) => self.result_of(TaskRef { worker, number: assignment.task }).await?,
            Err(error) => Return::from(FailureKind::Launch.because(error.to_string())),
        };
        let is_unpriced = result.outcome == Outcome::Completed && result.usage.cost_usd.is_none();
        if is_unpriced && self.state().orders().max_total_usd.is_some() {
            self.note(format!("{} reports no cost, so `--max-total-usd` does not count it", assignment.seat))?;
        }
        Ok(Event::Returned(Box::new(result)))
    }

    /// Waits for the host, if there is one. A mirror then shows whether an earlier runner has sent the task.
    async fn reach_host(&mut self, worker: Option<&Worker>) -> Result<()> {
        let host = match worker {
            Some(worker) => worker.spec.remote.as_ref().map(|remote| remote.host.clone()),
            None => self.state().orders().wanted.options.host.as_deref().map(str::parse).transpose()?,
        };
        let Some(host) = host else { return Ok(()) };
        let at_once = Caller { waits_for_hosts: false, ..self.caller.clone() };
        if let Err(error) = Client::new(&at_once, &host)?.catch_up().await {
            let last = self.state().sighting().cloned().unwrap_or_default();
            self.record(Event::Progressed(Sighting { activity: Some(error.message), ..last }))?;
            Client::new(&self.caller, &host)?.catch_up().await?;
        }
        Ok(())
    }

    /// From a host, the files come back too.
    async fn result_of(&mut self, task: TaskRef) -> Result<Return> {
        let report = self.follow(&task).await?;
        match pair::bring_back(&self.caller, &task.worker) {
            Err(error) if error.kind == Kind::NotFound => {
                Ok(Return { usage: report.usage, ..FailureKind::Crash.because(error.message).into() })
            }
            brought => brought.map(|()| report.into()),
        }
    }

    async fn send(&self, worker: Worker, assignment: &Assignment) -> Result<Worker> {
        let task = SendTask::plain(worker.spec.target(), assignment.follow_up.clone().unwrap_or_default());
        // The same for every runner, since one that is killed may have a request on its way to a host.
        let id = uuid::Uuid::from_u128(assignment.uid.as_u128() ^ u128::from(assignment.task));
        task.send_to(&Context::new(&self.caller, &|_| Ok(())).with_id(id), worker.clone()).await.map(|_| worker)
    }

    async fn spawn(&mut self, assignment: &Assignment, has_leftovers: bool) -> Result<Worker> {
        let state = self.state();
        let path = match &state.place {
            Some(Place::Branch(path)) => self.plan_on_the_branch(path)?,
            Some(Place::Copy) | None => self.run.plan_copy(),
        };
        let shown = path.strip_prefix(&self.run.spec.cwd).unwrap_or(&path);
        let prompt = prompts::prompt(
            state,
            &assignment.job,
            &*self.frame,
            shown,
            has_leftovers && assignment.job != Job::Resolve,
        );
        let may_go_headless = matches!(state.orders().wanted.options.backend, None | Some(Backend::Auto));

        let new = self.hire(assignment, None)?;
        let has_pane = new.spec.has_pane();
        // Its notes are those that the person was given at the start.
        let started = match spawn::start(&self.caller, new, &prompt, &mut |_| Ok(())).await {
            // The terminal that the run was started in may be long gone.
            Err(error) if has_pane && may_go_headless && self.run.worker(&assignment.worker)?.is_none() => {
                self.note(format!("{} runs headless: {}", assignment.worker, error.message))?;
                spawn::start(&self.caller, self.hire(assignment, Some(Backend::Process))?, &prompt, &mut |_| Ok(()))
                    .await
            }
            started => started,
        };
        Ok(started?.worker)
    }

    async fn follow(&mut self, task: &TaskRef) -> Result<TaskReport> {
        let mut live = LiveStates::of(&self.run.home, [&task.worker])?;
        let state = loop {
            let state = live.state_of(&task.worker)?;
            let Some(open) = state.open_task(task.number) else { break state };
            let usage = open.used.unwrap_or_default();
            let activity = state.out_of_reach().map(Into::into).or_else(|| open.activity.clone());
            let sighting = Sighting { activity, attention: open.attention(), usage };
            // The answer that uses the money up may be the last, and would be thrown away.
            let spends_on = self.state().money_left().is_some_and(|left| left <= 0.0)
                && self.state().sighting().is_some_and(|last| usage.cost_usd > last.usage.cost_usd);
            if self.state().sighting() != Some(&sighting) {
                self.record(Event::Progressed(sighting))?;
            }
            if spends_on {
                self.release_present_worker().await?;
            }
            live.changed().await?;
        };
        // Closing a watcher takes milliseconds.
        drop(std::thread::Builder::new().stack_size(64 << 10).spawn(move || drop(live)));
        task.worker.report(task.number, &state)
    }
}

impl From<TaskReport> for Return {
    fn from(report: TaskReport) -> Self {
        let outcome = report.outcome.unwrap_or(Outcome::Unknown);
        let said = report.summary.or(report.answer).unwrap_or_default();
        let found = report.verification.unwrap_or_default();
        Self {
            outcome,
            error: report.error,
            said: match outcome {
                Outcome::NeedsInput => text::head(&said, MAX_QUESTION).into(),
                _ => text::line(&said, MAX_SUMMARY),
            },
            evidence: report.misfit.unwrap_or_else(|| brief::evidence(&found).trim_end().into()),
            data: report.data,
            has_changes: !found.changed.is_empty(),
            snapshot: found.snapshot,
            touched_checks: found.touched_checks,
            usage: report.usage,
        }
    }
}
