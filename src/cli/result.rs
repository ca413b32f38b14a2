use super::Shell;
use super::output::Exit;
use super::results;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::look::GetResult;
use crate::requests::name::Named;

/// Print a task's result without waiting
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness result reviewer.2 --json")]
pub struct ResultArgs {
    /// A task, a run or a worker; a worker stands for its newest task
    #[arg(value_name = "NAME|TASK", add = super::completions::workers())]
    target: Target,
}

impl ResultArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        match cx.call(GetResult { target: self.target }).await? {
            Named::Worker(task) => results::print(cx, &task, false).await,
            Named::Run(run) => super::runs::print(cx, &run),
        }
    }
}
