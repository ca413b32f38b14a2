//! Directs a live worker through its supervisor.

use std::time::Duration;

use tokio::time::timeout;

use super::caller::Caller;
use super::hosts::client::HostClient;
use super::hosts::guest::Direct;
use crate::error::{Kind, Result};
use crate::model::process::SupervisorState;
use crate::model::state::WorkerState;
use crate::store::Worker;
use crate::store::live_states::LiveStates;
use crate::supervisor::control::{self, ControlCommand};

/// How long a supervisor has to start, or to end a turn.
pub const OBEYED_WITHIN: Duration = Duration::from_secs(20);

/// Returns a worker's screen. With `unlike`, it waits without limit for a screen that differs from
/// that.
pub async fn screen_unlike(
    caller: &Caller,
    worker: &Worker,
    unlike: Option<String>,
) -> Result<String> {
    Ok(ask(caller, worker, ControlCommand::Screen { unlike }).await?.unwrap_or_default())
}

/// Passes a command to the worker's supervisor, here or on its host.
pub async fn ask(
    caller: &Caller,
    worker: &Worker,
    command: ControlCommand,
) -> control::ControlReply {
    let Some(host) = HostClient::of(caller, worker)? else {
        return ask_supervisor(worker, command).await;
    };
    let only_looks = matches!(command, ControlCommand::Screen { .. });
    let request = Direct { worker: worker.spec.target_on_host(), command };
    if only_looks {
        host.ask(request).await
    } else {
        host.ask_once(uuid::Uuid::new_v4(), request).await
    }
}

/// Passes a command to the supervisor of a worker on this machine.
pub(super) async fn ask_supervisor(
    worker: &Worker,
    command: ControlCommand,
) -> control::ControlReply {
    let state = once_claimed(worker).await?;
    if state.live().is_none() {
        let cause = format!("{} is {}, and has no process", worker.spec.name, state.status());
        return Err(Kind::Conflict.error(
            cause,
            format!("its history is in `logs`, and its files in {}", worker.dir.display()),
        ));
    }
    control::ask(&worker.socket()?, &command).await
}

/// Returns the worker's state, after a launch that is starting has had the time to be claimed.
pub async fn once_claimed(worker: &Worker) -> Result<WorkerState> {
    let is_starting =
        |state: &WorkerState| matches!(state.process, SupervisorState::Starting { .. });
    let state = worker.state()?;
    if !is_starting(&state) {
        return Ok(state);
    }
    let mut live = LiveStates::of(&worker.home, [worker])?;
    let claimed = async {
        while is_starting(&live.state_of(worker)?) {
            live.changed().await?;
        }
        live.state_of(worker)
    };
    timeout(OBEYED_WITHIN, claimed).await.unwrap_or(Ok(state))
}
