use super::Shell;
use super::output::Exit;
use super::results;
use super::task_text::TaskText;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::send::SendTask;

/// Give a worker a follow-up in the same conversation; a busy one queues it, and an ended one is resumed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness send reviewer --wait \"Now the revised version.\"")]
pub struct Send {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    #[command(flatten)]
    text: TaskText,
    /// Wait for the task and print its result; the id goes to stderr
    #[arg(long)]
    wait: bool,
    /// This task's time limit [default: the worker's]
    #[arg(long, value_name = "DUR", value_parser = humantime::parse_duration)]
    max_time: Option<std::time::Duration>,
}

impl Send {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let prompt = self.text.read_for(cx, &self.worker).await?;
        let task = cx.call(SendTask { worker: self.worker, prompt, max_time: self.max_time }).await?;
        results::dispatched(cx, &task, self.wait).await
    }
}
