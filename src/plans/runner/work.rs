//! Sends the task that was assigned, unless an earlier runner has, and follows it to its end.

use super::Runner;
use crate::error::{Kind, Result};
use crate::git::worktree;
use crate::model::brief;
use crate::model::contract::Verification;
use crate::model::decide::WorkerChange;
use crate::model::ids::Name;
use crate::model::options::{Access, Backend};
use crate::model::outcome::{FailureKind, Outcome};
use crate::model::report::TaskReport;
use crate::model::sign_off::MAX_DESCRIPTION;
use crate::plans::run::event::{Assignment, RunEvent, TaskResult, TaskStatus};
use crate::plans::store::Run;
use crate::settings::Settings;
use crate::store::Worker;
use crate::store::live_states::{LiveStates, WatchScope};
use crate::supervisor::verifier;
use crate::text;
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;
use crate::workers::hosts::client::HostClient;
use crate::workers::hosts::{pair, remote_worker};
use crate::workers::send::SendTask;
use crate::workers::task::TaskRef;
use crate::workers::{Context, Update, spawn, stop, teardown};

const MAX_QUESTION: usize = 4000;

/// Ends the process and the pane of one of the run's workers, and marks its results as read. One
/// whose goal is not done can be resumed.
pub async fn release(caller: &Caller, run: &Run, name: Option<&Name>) -> Result<()> {
    let Some(worker) = name.map(|name| run.worker(name)).transpose()?.flatten() else {
        return Ok(());
    };
    let is_needed =
        run.state.attempt.as_ref().is_some_and(|attempt| attempt.assignment.uid == worker.spec.uid);
    if !is_needed && worker.state()?.open.is_empty() {
        stop::close(caller, &worker).await?;
    } else {
        stop::stop(&Context::new(caller, &|_| Ok(())), &worker).await?;
    }
    if is_needed {
        remote_worker::recall_work(caller, &worker)?;
    } else if let Some(throwaway) =
        worker.spec.worktree.as_ref().filter(|_| worker.spec.remote.is_none())
    {
        let note = |update| {
            if let Update::Note(note) = update {
                worker.note("teardown", &throwaway.root.to_string_lossy(), &note);
            }
            Ok(())
        };
        teardown::run(&Context::new(caller, &note), throwaway)?;
        worktree::remove(throwaway, caller.repo_programs()?)?;
    }
    worker.mark_all_read()
}

impl Runner {
    /// Releases the last worker as [`release`] does, but without making the next step wait for an
    /// idle CLI to exit.
    pub(super) async fn release_retired_worker(&mut self) -> Result<()> {
        let worker =
            self.released.as_ref().map(|name| self.run.worker(name)).transpose()?.flatten();
        let is_idle_here = |worker: &Worker| {
            worker.spec.remote.is_none()
                && worker.spec.worktree.is_none()
                && worker.state().is_ok_and(|state| state.open.is_empty())
        };
        let Some(worker) = worker.filter(is_idle_here).filter(|_| self.state().attempt.is_none())
        else {
            return release(&self.caller, &self.run, self.released.as_ref()).await;
        };
        let closing = stop::begin(&worker, WorkerChange::Close)?;
        worker.mark_all_read()?;
        while self.leaving.try_join_next().is_some() {}
        self.leaving.spawn_local(async move { closing.finish(&worker).await });
        Ok(())
    }

    /// Sends the assigned task if it has not been sent, and returns the event with its result.
    pub(super) async fn work(&mut self) -> Result<RunEvent> {
        let Some(attempt) = self.state().attempt.clone() else { return Ok(RunEvent::Abandoned) };
        let assignment = &attempt.assignment;
        let worker =
            self.run.worker(&assignment.worker)?.filter(|worker| worker.spec.uid == assignment.uid);
        self.reach_host(worker.as_ref()).await?;
        // The checkout is the worker's from here on.
        self.contents.take_if(|_| assignment.goal.writes());
        let sent = loop {
            let sent = match worker.clone() {
                Some(worker) if worker.state()?.tasks >= assignment.task => break Ok(worker),
                _ if attempt.was_stopped => {
                    return Ok(RunEvent::Returned(Box::new(Outcome::Stopped.into())));
                }
                None if assignment.task > 1 => {
                    break Err(Kind::NotFound.error(
                        format!("{} was removed", assignment.worker),
                        "another takes over",
                    ));
                }
                worker => {
                    self.wait_for_room(&assignment.worker).await?;
                    match worker {
                        Some(worker) => self.send(worker, assignment).await,
                        None => self.spawn(assignment).await,
                    }
                }
            };
            // Another has taken the room meanwhile. A host's own ceiling cannot be watched from
            // here.
            if !sent.as_ref().is_err_and(Ceilings::is_lack_of_room)
                || self.state().orders().host().is_some()
            {
                break sent;
            }
        };
        let result = match sent {
            Ok(worker) => self.result_of(TaskRef { worker, number: assignment.task }).await?,
            Err(error) => TaskResult::from(FailureKind::Launch.because(error.to_string())),
        };
        let is_unpriced = result.outcome == Outcome::Completed && result.usage.cost_usd.is_none();
        // Of a harness that needs prices, that was said at the start. Of any other it cannot be
        // foreseen.
        let is_news = self.state().tasks_of_unknown_cost == 0
            && !assignment.assignee.harness()?.needs_prices();
        if is_unpriced && is_news && self.state().orders().max_total_usd.is_some() {
            self.note(format!(
                "{} reports no cost, so `--max-total-usd` does not count it",
                assignment.assignee
            ))?;
        }
        Ok(RunEvent::Returned(Box::new(result)))
    }

    /// Verifies the attempt's work again, with no task. If that fails too, a worker takes over at
    /// the next launch.
    pub(super) fn reverify(&mut self) -> Result<RunEvent> {
        let earlier =
            self.state().attempt.as_ref().and_then(|attempt| {
                Some((attempt.assignment.goal.clone(), attempt.result()?.clone()))
            });
        let worker = self.run.present_worker()?.filter(|worker| worker.spec.remote.is_none());
        let contract =
            worker.as_ref().map(Worker::state).transpose()?.and_then(|state| state.contract);
        let (Some((goal, earlier)), Some(worker), Some(contract)) = (earlier, worker, contract)
        else {
            return Ok(RunEvent::Abandoned);
        };
        self.require_access(
            if contract.checks.is_empty() {
                Access::Workspace
            } else {
                worker.spec.access.of_commands()
            },
            "verifying a step",
        )?;
        self.prepare_for(&goal)?;
        self.record(RunEvent::Reverifying)?;
        self.contents = None;
        let found = verifier::verify_now(&worker, &contract)?;
        let outcome = if found.holds() { Outcome::Completed } else { Outcome::Rejected };
        let result = with_findings(TaskResult { outcome, error: None, ..earlier }, found);
        Ok(RunEvent::Reverified(Box::new(TaskResult { is_unverified: false, ..result })))
    }

    /// Waits until the ceiling on live workers has room for this one.
    async fn wait_for_room(&mut self, name: &Name) -> Result<()> {
        let (caller, settings) = (self.caller.clone(), Settings::load(&self.caller.env)?);
        let ceilings = Ceilings { caller: &caller, settings: &settings, name };
        if !ceilings.limits_live_workers() {
            return Ok(());
        }
        let mut live =
            LiveStates::<Worker>::new(&caller.home, WatchScope::Session(caller.session.clone()))?;
        if !ceilings.has_room(live.iter()) {
            let activity = Some("waits for room under the ceiling on live workers".into());
            self.record(RunEvent::Progressed(TaskStatus { activity, ..TaskStatus::default() }))?;
        }
        while !ceilings.has_room(live.iter()) {
            live.changed().await?;
        }
        Ok(())
    }

    /// Waits for the host, if there is one. A mirror then shows whether an earlier runner has sent
    /// the task.
    async fn reach_host(&mut self, worker: Option<&Worker>) -> Result<()> {
        let host = match worker {
            Some(worker) => worker.spec.remote.as_ref().map(|remote| remote.host.clone()),
            None => self.state().orders().host().map(|host| host.parse()).transpose()?,
        };
        let Some(host) = host else { return Ok(()) };
        let at_once = Caller { waits_for_hosts: false, ..self.caller.clone() };
        if let Err(error) = HostClient::new(&at_once, &host)?.catch_up().await {
            let last = self.state().task_status().cloned().unwrap_or_default();
            self.record(RunEvent::Progressed(TaskStatus {
                activity: Some(error.message),
                ..last
            }))?;
            HostClient::new(&self.caller, &host)?.catch_up().await?;
        }
        Ok(())
    }

    /// Waits for a task's result. From a host, the files are brought back too.
    async fn result_of(&mut self, task: TaskRef) -> Result<TaskResult> {
        let report = self.follow(&task).await?;
        match pair::bring_back(&self.caller, &task.worker) {
            Err(error) if error.kind == Kind::NotFound => Ok(TaskResult {
                usage: report.usage,
                ..FailureKind::Crash.because(error.message).into()
            }),
            brought => brought.map(|()| report.into()),
        }
    }

    async fn send(&self, worker: Worker, assignment: &Assignment) -> Result<Worker> {
        let task =
            SendTask::plain(worker.spec.target(), assignment.follow_up.clone().unwrap_or_default());
        // The same for every runner, since one that is killed may have a request on its way to a
        // host.
        let id = uuid::Uuid::from_u128(assignment.uid.as_u128() ^ u128::from(assignment.task));
        task.send_to(&Context::new(&self.caller, &|_| Ok(())).with_id(id), worker.clone())
            .await
            .map(|_| worker)
    }

    async fn spawn(&mut self, assignment: &Assignment) -> Result<Worker> {
        let prompt = self.prompt(&assignment.goal)?;
        let state = self.state();
        let may_go_headless =
            matches!(state.orders().wanted.options.backend, None | Some(Backend::Auto));

        let new = self.new_worker(assignment, None)?;
        let has_pane = new.spec.has_pane();
        // Its notes are those that the person was given at the start.
        let started = match spawn::start(&self.caller, new, &prompt, &mut |_| Ok(())).await {
            // The terminal that the run was started in may be long gone.
            Err(error)
                if has_pane
                    && may_go_headless
                    && !Ceilings::is_lack_of_room(&error)
                    && self.run.worker(&assignment.worker)?.is_none() =>
            {
                self.note(format!("{} runs headless: {}", assignment.worker, error.message))?;
                spawn::start(
                    &self.caller,
                    self.new_worker(assignment, Some(Backend::Process))?,
                    &prompt,
                    &mut |_| Ok(()),
                )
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
            let status = TaskStatus { activity, attention: open.attention(), usage };
            self.share()?;
            // The answer that uses the money up may be the last, and would be thrown away.
            let spends_on = self.state().money_left().is_some_and(|left| left <= 0.0)
                && self
                    .state()
                    .task_status()
                    .is_some_and(|last| usage.cost_usd > last.usage.cost_usd);
            if self.state().task_status() != Some(&status) {
                self.record(RunEvent::Progressed(status))?;
                self.share()?;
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

impl From<TaskReport> for TaskResult {
    fn from(report: TaskReport) -> Self {
        let outcome = report.outcome.unwrap_or(Outcome::Unknown);
        let said = match (report.summary, &report.sign_off) {
            (Some(question), _) if outcome == Outcome::NeedsInput => {
                text::head(&question, MAX_QUESTION).into()
            }
            (None, Some(sign_off)) => sign_off.description.clone(),
            (summary, _) => {
                text::line(&summary.or(report.answer).unwrap_or_default(), MAX_DESCRIPTION)
            }
        };
        let (error, sign_off) = (report.error, report.sign_off.unwrap_or_default());
        let result = Self {
            error,
            said,
            sign_off,
            data: report.data,
            usage: report.usage,
            ..outcome.into()
        };
        let result = with_findings(result, report.verification.unwrap_or_default());
        Self { evidence: report.misfit.unwrap_or(result.evidence), ..result }
    }
}

/// Adds a verification to a result. Work that could not be examined is not rejected, since that is
/// no fault in it.
fn with_findings(result: TaskResult, found: Verification) -> TaskResult {
    if let Some(error) = found.error {
        let error = FailureKind::Git.because(format!("the work could not be verified: {error}"));
        return TaskResult {
            outcome: Outcome::Failed,
            error: Some(error),
            is_unverified: true,
            ..result
        };
    }
    let evidence = brief::evidence(&found).trim_end().into();
    let violations = found.violations.into_iter().map(|violation| violation.path).collect();
    TaskResult {
        evidence,
        violations,
        snapshot: found.snapshot,
        touched_checks: found.touched_checks,
        ..result
    }
}
