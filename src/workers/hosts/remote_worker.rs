//! Makes a worker on a host, and removes one.
//!
//! The mirror is made first, and holds the request for the host. From then on it is the link that
//! delivers that, so the worker is made exactly once, whichever process dies and whenever the
//! connection is cut.

use serde_json::Value;

use super::client::HostClient;
use super::guest::{Adopt, Dismiss};
use super::messages::{HostRequest, LinkAction, require_room};
use super::pair::{self, Pair};
use super::replicas::ReplicaAddress;
use crate::error::{ErrorContext, Kind, Result};
use crate::git::RepoPrograms;
use crate::model::decide::WorkerChange;
use crate::model::host::RemoteSpec;
use crate::model::options::Access;
use crate::model::outcome::FailureKind;
use crate::platform::testing;
use crate::settings::Settings;
use crate::store::{Worker, files};
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;
use crate::workers::envelope::Envelope;
use crate::workers::resolve::NewWorker;
use crate::workers::{remove, spawn};

const REQUEST: &str = "request.json";

/// Makes a mirror, and has the host make its worker. `tell` gets what the caller should know of the
/// worker.
pub async fn start(
    caller: &Caller,
    new: NewWorker,
    RemoteSpec { host, asked_cwd }: &RemoteSpec,
    prompt: &str,
    tell: &mut impl FnMut(String) -> Result<()>,
) -> Result<Worker> {
    let spec = new.spec.clone();
    let client = HostClient::new(caller, host)?;
    if matches!(spec.access, Access::Workspace | Access::Confined) && spec.workplace().is_none() {
        let ceilings =
            Ceilings { caller, settings: &Settings::load(&caller.env)?, name: &spec.name };
        ceilings.require_access(Access::Full, "writing outside its parent's directory")?;
    }
    let baseline_dir =
        spec.borrowed.as_ref().map(|borrowed| borrowed.baseline_dir.clone()).unwrap_or_default();
    Pair::new(&client, &spec, baseline_dir)?.map_or(Ok(()), |pair| pair.prepare())?;
    let adopt = HostRequest::from(Adopt::of(caller, &new, prompt)?);
    let request = serde_json::json!(Envelope { id: Some(spec.uid), request: adopt });
    require_room(&request, "the task with its diff")?;

    let mut ordered = client.order(LinkAction::Entrust(spec.target())).await?;
    let worker = spawn::make(caller, new, prompt, tell, |draft| {
        files::write(&draft.dir.join(REQUEST), request.to_string())?;
        files::sync(&draft.dir.join(REQUEST))
    })?;
    drop(files::sync(&caller.home.session_dir(&spec.session)));
    testing::pause("entrust.made");
    ordered.go_ahead().await;
    let reply = match ordered.reply().await {
        Some(reply) => reply,
        // The next link finds the mirror.
        None => client.catch_up().await.map(|()| Value::Array(Vec::new())),
    };
    let mut notes = match reply {
        Ok(notes) => client.read::<Vec<String>>(notes)?,
        Err(error) if matches!(error.kind, Kind::Unreachable | Kind::Unconfirmed) => {
            vec![format!(
                "{host} has gone out of reach; the task starts when it is back, unless it has \
                 already"
            )]
        }
        Err(error) => {
            // If this fails too, the worker stays, and `status` shows it.
            drop(remove::delete(&worker, RepoPrograms::for_caller(spec.caller_is_limited)));
            return Err(error);
        }
    };
    if spec.workplace().is_none() && asked_cwd.is_none() {
        notes.push(format!(
            "on {host} it has none of your files; `--worktree` takes your repository along"
        ));
    }
    notes.into_iter().try_for_each(tell)?;
    Ok(worker)
}

/// Reads the stored request that makes this mirror's worker.
pub(super) fn envelope(mirror: &Worker) -> Result<Value> {
    let path = mirror.dir.join(REQUEST);
    serde_json::from_slice(&std::fs::read(&path).at("read", &path)?).at("read", &path)
}

/// Brings a mirror's work back, so that it can be seen whether removing it would lose any.
pub fn recall_work(caller: &Caller, worker: &Worker) -> Result<()> {
    match pair::bring_back(caller, worker) {
        Err(error) if error.kind == Kind::NotFound => Ok(()),
        brought => brought,
    }
}

/// How a worker on a host is removed.
#[derive(Clone, Copy, Default)]
pub struct DismissOptions {
    /// Whether to go on if the host is out of reach, and leave the worker there.
    pub even_if_unreachable: bool,
    /// Whether a run's replica is deleted too.
    pub with_borrowed_replica: bool,
}

/// Has the host delete its part of a worker that has ended. Returns a note if that is left there.
/// The mirror must not be locked, since the link writes to it.
pub async fn dismiss(
    caller: &Caller,
    worker: &Worker,
    leave: DismissOptions,
) -> Result<Option<String>> {
    let Some(client) = HostClient::of(caller, worker)? else { return Ok(None) };
    let spec = &worker.spec;
    let state = worker.state()?;
    let replica = ReplicaAddress::of(&caller.home, spec)
        .filter(|replica| replica.owner.is_none() && leave.with_borrowed_replica);
    if state.is_gone_from_host() && replica.is_none() {
        return Ok(None);
    }
    if state.awaits_host() && client.catch_up().await.is_ok() {
        return Err(Kind::Conflict
            .error(format!("{} is starting", spec.name), "`close` or `stop` it first"));
    }
    let there = spec.target_on_host();
    let note =
        match client.ask(Dismiss { worker: there.clone(), tasks: state.tasks, replica }).await {
            Ok(note) => note.map(|note| format!("on {}, {note}", client.dir.host)),
            Err(error) if error.kind == Kind::Unreachable && leave.even_if_unreachable => {
                let name = spec.name.for_commands(there.session.as_ref().unwrap_or(&spec.session));
                Some(format!("{}, so {} stays there as {name}", error.message, spec.name))
            }
            Err(error) => return Err(error),
        };
    worker.record(WorkerChange::GoneFromHost {
        failure: FailureKind::Crash.because("it was removed"),
    })?;
    Ok(note)
}
