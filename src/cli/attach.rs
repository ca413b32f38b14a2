use super::Shell;
use super::output::Exit;
use crate::backend;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::direct::FindPane;
use crate::ops::status::Status;
use crate::plans::requests::worker_for;

/// Go to a worker's pane
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness attach reviewer")]
pub struct Attach {
    /// The worker, or a plan run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
}

impl Attach {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let worker = worker_for(&cx.caller, self.worker)?;
        attach(cx, worker.clone()).await?;
        if cx.out.json {
            cx.out.json_line(&cx.call(Status::Of(worker)).await?.workers.first())?;
        }
        Ok(Exit::Done)
    }
}

pub async fn attach(cx: &Shell, worker: Target) -> Result<()> {
    let (backend, pane) = cx.call(FindPane { worker }).await?;
    backend::attach(backend, &pane, &cx.caller.env).await
}
