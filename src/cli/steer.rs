use super::Shell;
use super::output::Exit;
use super::task_text::TaskText;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::direct;

/// Tell a worker something in the middle of its turn, without starting a new task
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness steer reviewer \"Skip the tests folder.\"")]
pub struct SteerArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    #[command(flatten)]
    text: TaskText,
}

impl SteerArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let text = self.text.read_for(cx, &self.worker).await?;
        let task = cx.call(direct::Steer { worker: self.worker, text }).await?;
        cx.out.done(&task, &format!("added to {}", task.task))
    }
}
