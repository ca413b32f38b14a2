//! Directs a live worker. Where a verb takes a run's name, that stands for the worker that the run
//! is waiting for.

use serde::{Deserialize, Serialize};

use super::name::find_at_work;
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::model::options::Backend;
use crate::model::process::Pane;
use crate::model::report::TaskReport;
use crate::plans::store::Run;
use crate::plans::verbs::direct;
use crate::settings::Settings;
use crate::store::Worker;
use crate::supervisor::control::ControlCommand;
use crate::workers::ceilings::Ceilings;
use crate::workers::direct::{OBEYED_WITHIN, ask, once_claimed, screen_unlike};
use crate::workers::send::check_prompt;
use crate::workers::task::TaskRef;
use crate::workers::wait::{Until, wait};
use crate::workers::{Context, Request, Update};

/// Ends the running task, and replies once it has ended, which may be by finishing first.
#[derive(Serialize, Deserialize)]
pub struct Interrupt {
    pub worker: Target,
}

impl Request for Interrupt {
    type Reply = TaskReport;

    async fn run(self, cx: &Context<'_>) -> Result<TaskReport> {
        cx.require_first_attempt()?;
        let task = current_task(find_at_work(cx.caller, self.worker.whole_worker()?)?)?;
        cx.tell(Update::Expect(task.key()))?;
        ask(cx.caller, &task.worker, ControlCommand::Interrupt { task: task.number }).await?;
        let until = Until { any: false, settled: true, timeout: Some(OBEYED_WITHIN) };
        if wait(cx, std::slice::from_ref(&task), until).await?.timed_out {
            let cause = format!("{} has not ended its turn", task.worker.spec.name);
            return Err(
                Kind::Conflict.error(cause, "it may be in a dialog: see `screen`, or `stop` it")
            );
        }
        task.report()
    }
}

/// Adds text to the running turn. For a run, the text is recorded as a decision.
#[derive(Serialize, Deserialize)]
pub struct Steer {
    pub worker: Target,
    pub text: String,
}

impl Request for Steer {
    type Reply = TaskReport;

    async fn run(self, cx: &Context<'_>) -> Result<TaskReport> {
        cx.require_first_attempt()?;
        let worker = find_at_work(cx.caller, self.worker.whole_worker()?)?;
        check_prompt(&self.text)?;
        require_its_access(cx, &worker)?;
        if let Some(plan) = &worker.spec.plan {
            let mut run = Run::open(&worker.home, worker.home.run_dir(&worker.spec.session, plan))?;
            let task = current_task(worker.clone())?;
            if direct::decide(cx.caller, &mut run, &self.text).await? {
                return task.report();
            }
        }
        if worker.spec.acp_args.is_some() {
            let cause =
                format!("{} cannot be steered in the middle of a turn", worker.spec.harness);
            return Err(Kind::Refused.error(
                cause,
                "`send` your words as the next task, and `interrupt` this one if they cannot wait",
            ));
        }
        let task = current_task(worker)?;
        ask(cx.caller, &task.worker, ControlCommand::Steer { task: task.number, text: self.text })
            .await?;
        task.report()
    }
}

/// Returns what a worker's pane shows.
#[derive(Serialize, Deserialize)]
pub struct Screen {
    pub worker: Target,
}

impl Request for Screen {
    type Reply = String;

    async fn run(self, cx: &Context<'_>) -> Result<String> {
        screen_unlike(cx.caller, &find_at_work(cx.caller, &self.worker)?, None).await
    }
}

/// Presses keys in a worker's pane.
#[derive(Serialize, Deserialize)]
pub struct Keys {
    pub worker: Target,
    pub keys: Vec<String>,
}

impl Request for Keys {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        cx.require_first_attempt()?;
        let worker = find_at_work(cx.caller, &self.worker)?;
        require_its_access(cx, &worker)?;
        ask(cx.caller, &worker, ControlCommand::Keys { keys: self.keys }).await.map(drop)
    }
}

/// Finds a worker's full name and its pane, for a person to go there.
#[derive(Serialize, Deserialize)]
pub struct FindPane {
    pub worker: Target,
}

impl Request for FindPane {
    type Reply = (Target, Backend, Pane);

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        let worker = find_at_work(cx.caller, &self.worker)?;
        let spec = &worker.spec;
        let state = once_claimed(&worker).await?;
        let Some(pane) = state.live().and_then(|live| live.pane.clone()) else {
            let why = if spec.has_pane() { state.status().to_string() } else { "headless".into() };
            return Err(Kind::Conflict.error(
                format!("{} is {why}, and has no pane", spec.name),
                "run `multi-harness logs NAME` to see what it has done",
            ));
        };
        Ok((spec.target(), spec.backend, pane))
    }
}

fn current_task(worker: Worker) -> Result<TaskRef> {
    match worker.state()?.open.front() {
        Some(task) => Ok(TaskRef { worker, number: task.number }),
        None => Err(Kind::Conflict.error(
            format!("{} has no task running", worker.spec.name),
            "use `send` to give it a task",
        )),
    }
}

fn require_its_access(cx: &Context<'_>, worker: &Worker) -> Result<()> {
    let name = &worker.spec.name;
    let settings = Settings::load(&cx.caller.env)?;
    Ceilings { caller: cx.caller, settings: &settings, name }
        .require_access(worker.spec.access, &format!("directing {name}"))
}
