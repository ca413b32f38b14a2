use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::model::report::WorkerReport;
use crate::requests::control;

/// End idle workers permanently; their results and worktrees stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness close reviewer")]
pub struct CloseArgs {
    /// The workers
    #[arg(value_name = "NAME", add = super::completions::workers(), required = true)]
    workers: Vec<Target>,
}

impl CloseArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let print =
            |worker: WorkerReport| cx.out.done(&worker, &format!("{} is closed", worker.name));
        let closed = cx.call(control::Close { workers: self.workers }).await?;
        Ok(cx.out.worst(closed.into_iter().map(|closed| print(closed?.into_worker()?))))
    }
}
