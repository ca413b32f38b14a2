use super::Shell;
use super::output::Exit;
use super::results;
use crate::error::Result;
use crate::model::ids::Target;
use crate::plans::requests::is_run;
use crate::plans::requests::look::GetRun;
use crate::workers::wait::GetResult;

/// Print a task's result without waiting
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness result reviewer.2 --json")]
pub struct ShowResult {
    /// A task, a plan run, or a worker for its newest task
    #[arg(value_name = "NAME|TASK", add = super::completions::workers())]
    target: Target,
}

impl ShowResult {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        if is_run(&cx.caller, &self.target)? {
            return super::runs::print(cx, &cx.call(GetRun { run: self.target }).await?);
        }
        results::print(cx, &cx.call(GetResult { target: self.target }).await?, false).await
    }
}
