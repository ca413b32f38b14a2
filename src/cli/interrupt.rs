use super::output::Exit;
use super::{Context, results};
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::control;

/// End the running turn, and keep the worker
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness interrupt reviewer")]
pub struct Interrupt {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
}

impl Interrupt {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let task = control::interrupt(&cx.caller.find_worker(&self.worker)?, |_| {}).await?;
        results::print(cx, &task, &task.worker.state()?, false).map(|_| Exit::Done)
    }
}
