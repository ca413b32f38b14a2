//! Directs a live worker through its supervisor.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::caller::Caller;
use super::ceilings::Ceilings;
use super::hosts::client::Client;
use super::hosts::guest::Direct;
use super::send::check_prompt;
use super::task::TaskRef;
use super::wait::{Until, wait};
use super::{Context, Request, Update};
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::model::options::Backend;
use crate::model::report::TaskReport;
use crate::model::state::{Pane, Process, State};
use crate::settings::Settings;
use crate::store::Worker;
use crate::store::live_states::{LiveStates, Scope};
use crate::supervisor::control::{self, Command};

const OBEYED_WITHIN: Duration = Duration::from_secs(20);

/// Ends the running task, and replies once it has ended, which may be by finishing first.
#[derive(Serialize, Deserialize)]
pub struct Interrupt {
    pub worker: Target,
}

impl Request for Interrupt {
    type Reply = TaskReport;

    async fn run(self, cx: &Context<'_>) -> Result<TaskReport> {
        cx.require_first_attempt()?;
        let task = current_task(cx.caller.find_worker(&self.worker)?)?;
        cx.tell(Update::Expect(task.key()))?;
        ask(cx.caller, &task.worker, Command::Interrupt { task: task.number }).await?;
        let until = Until { any: false, settled: true, timeout: Some(OBEYED_WITHIN) };
        if wait(cx, std::slice::from_ref(&task), until).await?.timed_out {
            let cause = format!("{} has not ended its turn", task.worker.spec.name);
            return Err(Kind::Conflict.error(cause, "it may be in a dialog: see `screen`, or `stop` it"));
        }
        task.report()
    }
}

/// Adds words to the running turn.
#[derive(Serialize, Deserialize)]
pub struct Steer {
    pub worker: Target,
    pub text: String,
}

impl Request for Steer {
    type Reply = TaskReport;

    async fn run(self, cx: &Context<'_>) -> Result<TaskReport> {
        cx.require_first_attempt()?;
        let worker = cx.caller.find_worker(&self.worker)?;
        check_prompt(&self.text)?;
        require_its_access(cx, &worker)?;
        if worker.spec.acp_args.is_some() {
            let cause = format!("{} takes no words in the middle of a turn", worker.spec.harness);
            return Err(Kind::Refused.error(cause, "`send` them as the next task, or `interrupt` first"));
        }
        let task = current_task(worker)?;
        ask(cx.caller, &task.worker, Command::Steer { task: task.number, text: self.text }).await?;
        task.report()
    }
}

/// What a worker's pane shows.
#[derive(Serialize, Deserialize)]
pub struct Screen {
    pub worker: Target,
}

impl Request for Screen {
    type Reply = String;

    async fn run(self, cx: &Context<'_>) -> Result<String> {
        screen_unlike(cx.caller, &cx.caller.find(&self.worker)?, None).await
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
        let worker = cx.caller.find(&self.worker)?;
        require_its_access(cx, &worker)?;
        ask(cx.caller, &worker, Command::Keys { keys: self.keys }).await.map(drop)
    }
}

/// Where a worker's pane is, for a person to go there.
#[derive(Serialize, Deserialize)]
pub struct FindPane {
    pub worker: Target,
}

impl Request for FindPane {
    type Reply = (Backend, Pane);

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        let worker = cx.caller.find(&self.worker)?;
        let spec = &worker.spec;
        let state = once_claimed(&worker).await?;
        let Some(pane) = state.live().and_then(|live| live.pane.clone()) else {
            let why = if spec.has_pane() { state.status().to_string() } else { "headless".into() };
            return Err(
                Kind::Conflict.error(format!("{} is {why}, and has no pane", spec.name), "`logs` shows its history")
            );
        };
        Ok((spec.backend, pane))
    }
}

fn current_task(worker: Worker) -> Result<TaskRef> {
    match worker.state()?.open.front() {
        Some(task) => Ok(TaskRef { worker, number: task.number }),
        None => Err(Kind::Conflict.error(format!("{} has no task running", worker.spec.name), "`send` gives it one")),
    }
}

fn require_its_access(cx: &Context<'_>, worker: &Worker) -> Result<()> {
    let name = &worker.spec.name;
    let settings = Settings::load(&cx.caller.env)?;
    Ceilings { caller: cx.caller, settings: &settings, name }
        .require_access(worker.spec.access, &format!("directing {name}"))
}

/// With `unlike`, it waits however long for a screen that differs from that.
pub async fn screen_unlike(caller: &Caller, worker: &Worker, unlike: Option<String>) -> Result<String> {
    Ok(ask(caller, worker, Command::Screen { unlike }).await?.unwrap_or_default())
}

async fn ask(caller: &Caller, worker: &Worker, command: Command) -> control::Reply {
    let Some(host) = Client::of(caller, worker)? else { return ask_supervisor(worker, command).await };
    let only_looks = matches!(command, Command::Screen { .. });
    let request = Direct { worker: worker.spec.target_on_host(), command };
    if only_looks { host.ask(request).await } else { host.ask_once(uuid::Uuid::new_v4(), request).await }
}

pub(super) async fn ask_supervisor(worker: &Worker, command: Command) -> control::Reply {
    let state = once_claimed(worker).await?;
    if state.live().is_none() {
        let cause = format!("{} is {}, and has no process", worker.spec.name, state.status());
        return Err(
            Kind::Conflict.error(cause, format!("its history is in `logs`, and its files in {}", worker.dir.display()))
        );
    }
    control::ask(&worker.socket()?, &command).await
}

/// The worker's state, after a run that is starting has had the time to be claimed.
async fn once_claimed(worker: &Worker) -> Result<State> {
    let is_starting = |state: &State| matches!(state.process, Process::Starting { .. });
    let state = worker.state()?;
    if !is_starting(&state) {
        return Ok(state);
    }
    let mut live = LiveStates::new(&worker.home, Scope::Workers(vec![worker.clone()]))?;
    let claimed = async {
        while is_starting(&live.state_of(worker)?) {
            live.changed().await?;
        }
        live.state_of(worker)
    };
    timeout(OBEYED_WITHIN, claimed).await.unwrap_or(Ok(state))
}
