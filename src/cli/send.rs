use super::Shell;
use super::output::Exit;
use super::results;
use super::task_text::TaskText;
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::plans::requests::control::Advise;
use crate::plans::requests::is_run;
use crate::settings::options::SchemaSource;
use crate::workers::send::SendTask;

/// Give a worker a follow-up in the same conversation; a busy one queues it, and an ended one is resumed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness send reviewer --wait \"Now the revised version.\"")]
pub struct Send {
    /// The worker, or a plan run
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
    /// This task's budget, for a headless claude; 0 lifts it [default: the worker's]
    #[arg(long, value_name = "N")]
    max_budget_usd: Option<f64>,
    /// A JSON Schema that this task's answer must fit [default: the worker's]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    schema: Option<String>,
}

impl Send {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        if is_run(&cx.caller, &self.worker)? {
            if self.max_time.is_some() || self.max_budget_usd.is_some() || self.schema.is_some() {
                return Err(Kind::Usage.error("those options are for one task", "`plan run` gives a run other options"));
            }
            let advice = Advise { run: self.worker, advice: self.text.read(cx)?, approves: false };
            return super::runs::attend(cx, async { Ok(vec![cx.call(advice).await?]) }, !self.wait).await;
        }
        let prompt = self.text.read_for(cx, &self.worker).await?;
        let Self { worker, max_time, max_budget_usd, .. } = self;
        let schema = self.schema.map(SchemaSource::Text);
        let task = cx.call(SendTask { worker, prompt, max_time, max_budget_usd, schema }).await?;
        results::dispatched(cx, &task, self.wait).await
    }
}
