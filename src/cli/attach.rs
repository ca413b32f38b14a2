use super::Shell;
use super::output::Exit;
use crate::backend;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::model::ids::Target;
use crate::requests::direct::FindPane;
use crate::requests::look::Status;
use crate::requests::name::Scope;
use crate::workers::hosts::client::HostClient;
use crate::workers::hosts::dial::HostRoute;

/// Go to a worker's pane
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness attach reviewer")]
pub struct AttachArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
}

impl AttachArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let worker = attach(cx, self.worker).await?;
        if cx.out.json {
            cx.out.json_line(&cx.call(Status(Scope::Of(worker))).await?.workers.first())?;
        }
        Ok(Exit::Done)
    }
}

/// Goes to the pane, and returns the full name of the worker in it.
pub async fn attach(cx: &Shell, worker: Target) -> Result<Target> {
    let (target, backend, pane) = cx.call(FindPane { worker }).await?;
    let worker = cx.caller.find(&target)?;
    let Some(client) = HostClient::of(&cx.caller, &worker)? else {
        return backend::attach(backend, &pane, &cx.caller.env).await.map(|()| target);
    };
    let host = &client.dir.host;
    let there = worker.spec.target_on_host();
    let name = there.worker.for_commands(there.session.as_ref().unwrap_or(&cx.caller.session));
    let status = HostRoute::to(host, &cx.caller.env)?
        .at_terminal(&["attach", &name])?
        .status()
        .doing(format_args!("reach {host}"))?;
    let failed = Kind::Launch
        .error(format!("attaching on {host} ended with {status}"), "run `attach` at a terminal");
    if status.success() { Ok(target) } else { Err(failed) }
}
