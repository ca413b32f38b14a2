//! Gives a worker another task, and starts its supervisor if it has none.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::ceilings::{Admission, Ceilings};
use super::hosts::HostRequest;
use super::hosts::client::HostClient;
use super::hosts::pair::Pair;
use super::launch::Launcher;
use super::task::TaskRef;
use super::{Context, stop};
use crate::adapters::Harness;
use crate::backend;
use crate::error::{Kind, Result};
use crate::git::{RepoPrograms, locks, worktree};
use crate::model::decide::WorkerChange;
use crate::model::ids::Target;
use crate::model::process::{DownReason, SupervisorState};
use crate::model::report::TaskReport;
use crate::model::state::WorkerStatus;
use crate::model::task_options::TaskOptions;
use crate::platform::testing;
use crate::settings::Settings;
use crate::settings::options::SchemaSource;
use crate::store::{Transaction, Worker};
use crate::supervisor::control::Poke;

/// The size limit of a task's text.
pub const MAX_PROMPT_BYTES: usize = 1_000_000;

/// Refuses a task that is empty or too long.
pub fn check_prompt(prompt: &str) -> Result<()> {
    if prompt.trim().is_empty() {
        return Err(Kind::Usage.error("the task is empty", "say what the worker should do"));
    }
    if prompt.len() > MAX_PROMPT_BYTES {
        let remedy = "put the bulk in a file, and name the file in the task";
        return Err(Kind::Usage.error("the task is over 1,000,000 bytes", remedy));
    }
    Ok(())
}

/// A task for a worker. A busy worker queues it, and one with no process is resumed.
#[derive(Serialize, Deserialize)]
pub struct SendTask {
    pub worker: Target,
    pub prompt: String,
    /// The task's time limit, or `None` for the worker's own.
    #[serde(default, with = "humantime_serde")]
    pub max_time: Option<Duration>,
    pub max_budget_usd: Option<f64>,
    pub schema: Option<SchemaSource>,
}

impl SendTask {
    /// Returns a task that has a prompt and no options of its own.
    pub fn plain(worker: Target, prompt: String) -> Self {
        Self { worker, prompt, max_time: None, max_budget_usd: None, schema: None }
    }

    fn options(&self, worker: &Worker, ceilings: &Ceilings<'_>) -> Result<TaskOptions> {
        let spec = &worker.spec;
        let mut options = TaskOptions::default();
        if let Some(schema) = &self.schema {
            options.schema = Some(schema.load(&ceilings.caller.cwd()?)?);
        }
        if let Some(asked) = self.max_budget_usd {
            let is_enforced = !spec.has_pane() && Harness::of(spec)?.capabilities().enforces_budget;
            options.max_budget_usd = Some(ceilings.budget(asked, is_enforced)?.unwrap_or(0.0));
        }
        Ok(options)
    }

    /// Queues the task for `worker`, which is the one that it names.
    pub async fn send_to(self, cx: &Context<'_>, worker: Worker) -> Result<TaskReport> {
        check_prompt(&self.prompt)?;
        if let Some(attempt) = cx.attempt.filter(|attempt| attempt.is_repeat)
            && let Some(number) = worker.begin()?.queued_by(attempt.id)?
        {
            return Ok(TaskRef { worker: worker.clone(), number }.report_queued());
        }
        let spec = &worker.spec;
        let settings = Settings::load(&cx.caller.env)?;
        let ceilings = Ceilings { caller: cx.caller, settings: &settings, name: &spec.name };
        let max_time = ceilings.max_time(self.max_time, spec.limits.max_time)?;
        ceilings.require_access(spec.access, &format!("sending to {}", spec.name))?;
        let options = self.options(&worker, &ceilings)?;

        let (mut transaction, admission) = begin_admitted(&worker, &ceilings).await?;
        worker.require_unreserved()?;
        // A git of ours may have been killed in a merge.
        if let Some(tree) = spec
            .worktree
            .as_ref()
            .filter(|_| transaction.state.open.is_empty() && worker.was_reserved())
            && let Ok(origin) =
                worktree::origin(tree, RepoPrograms::for_caller(spec.caller_is_limited))
        {
            locks::clear_for(&origin, tree)?;
        }
        if let Some(host) = HostClient::of(cx.caller, &worker)? {
            let state = transaction.commit()?;
            if state.is_gone_from_host() {
                return Err(Kind::NotFound.error(
                    format!("{} no longer has {}", host.dir.host, spec.name),
                    "`spawn` a new worker",
                ));
            }
            if !state.is_active() {
                ceilings.still_allow(Harness::of(spec)?, spec)?;
            }
            Pair::new(&host, spec, worker.baseline_dir())?
                .map_or(Ok(()), |pair| pair.hand_over(&worker))?;
            let task = Self {
                worker: spec.target_on_host(),
                prompt: self.prompt,
                max_time: Some(max_time),
                max_budget_usd: self.max_budget_usd,
                schema: options.schema.map(SchemaSource::from),
            };
            let sent: TaskReport =
                host.call(Some(cx.id_for_host()), HostRequest::SendTask(task)).await?;
            let number = sent.key().number;
            return Ok(TaskRef { worker: worker.clone(), number }.report_queued());
        }
        let resumption = match transaction.state.process {
            SupervisorState::Down { rest } if rest != DownReason::Closed => {
                Some((resumption(cx.caller, &worker, &ceilings)?, rest))
            }
            _ => None,
        };
        let poke = transaction.state.live().map(|_| Poke::prepare(&worker)).transpose()?;
        let number = transaction.dispatch(
            &self.prompt,
            max_time,
            &options,
            cx.attempt.map(|attempt| attempt.id),
        )?;
        let launch = transaction.commit()?.launches;
        drop(admission);
        testing::pause("send.committed");
        drop(poke);

        if let Some((launcher, reason)) = resumption
            && let Err(error) = launcher.launch(&worker, launch, reason == DownReason::Exited).await
        {
            worker.record(WorkerChange::LaunchFailed { launch, message: error.message.clone() })?;
            return Err(error);
        }
        Ok(TaskRef { worker, number }.report_queued())
    }
}

/// Locks the worker once its last launch is over, with a place among the live workers if it has
/// lost its own.
async fn begin_admitted<'a>(
    worker: &'a Worker,
    ceilings: &Ceilings<'_>,
) -> Result<(Transaction<'a>, Option<Admission>)> {
    let transaction = stop::begin_once_down(worker).await?;
    if !matches!(transaction.state.status(), WorkerStatus::Stopped | WorkerStatus::Exited) {
        return Ok((transaction, None));
    }
    // Counting the others takes their locks, which must not be done while holding this one.
    drop(transaction);
    ceilings.depth()?;
    let admission = ceilings.admit(&worker.spec.session)?;
    Ok((stop::begin_once_down(worker).await?, Some(admission)))
}

/// Prepares to resume a worker, and checks it again, since the settings may have changed since the
/// spawn.
fn resumption(caller: &Caller, worker: &Worker, ceilings: &Ceilings<'_>) -> Result<Launcher> {
    let spec = &worker.spec;
    if !spec.cwd.is_dir() {
        let message = format!("the directory of {} is gone: {}", spec.name, spec.cwd.display());
        return Err(Kind::NotFound.error(message, "restore it, or `spawn` a new worker"));
    }
    let harness = Harness::of(spec)?;
    let env = caller.launch_env();
    ceilings.still_allow(harness, spec)?;
    backend::resolve(spec.backend, &env)?;
    harness.check(spec, &env)?;
    Launcher::prepare(&worker.home, spec, env)
}
