use super::Context;
use super::output::Exit;
use super::task_text::TaskText;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::control;

/// Add words to the running turn
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness steer reviewer \"Skip the tests folder.\"")]
pub struct Steer {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    #[command(flatten)]
    text: TaskText,
}

impl Steer {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let worker = cx.caller.find_worker(&self.worker)?;
        let task = control::steer(&cx.caller, &worker, self.text.read(cx)?).await?;
        cx.out.done(&task.report()?, &format!("added to {}", task.id()))
    }
}
