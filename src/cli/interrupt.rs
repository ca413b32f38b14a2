use super::Shell;
use super::output::Exit;
use super::results;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::direct;

/// Cancel a worker's current task, and keep the worker ready for the next
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness interrupt reviewer")]
pub struct InterruptArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
}

impl InterruptArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let task = cx.call(direct::Interrupt { worker: self.worker }).await?;
        results::print(cx, &task, false).await.map(|_| Exit::Done)
    }
}
