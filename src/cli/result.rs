use super::output::Exit;
use super::{Context, results};
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::wait::TaskRef;

/// Print a task's result without waiting
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness result reviewer.2 --json")]
pub struct ShowResult {
    /// A task, or a worker for its newest task
    #[arg(value_name = "NAME|TASK", add = super::completions::workers())]
    target: Target,
}

impl ShowResult {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let task = TaskRef::find(&cx.caller, &self.target)?;
        results::print(cx, &task, &task.worker.state()?, false)
    }
}
