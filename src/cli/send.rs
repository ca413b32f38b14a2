use super::Shell;
use super::output::Exit;
use super::results;
use super::task_text::TaskText;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::control;
use crate::requests::name::Named;
use crate::settings::options::SchemaSource;
use crate::workers::send::SendTask;

/// Give a worker another task in the same conversation, or give a run an answer or advice
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  multi-harness send reviewer --wait \"Now the revised version.\""
)]
pub struct SendArgs {
    /// The worker, or a run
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
    /// This task's budget in dollars, for a headless claude, or 0 for no limit [default: the
    /// worker's]
    #[arg(long, value_name = "N")]
    max_budget_usd: Option<f64>,
    /// A JSON Schema that this task's answer must fit [default: the worker's]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    schema: Option<String>,
}

impl SendArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let prompt = self.text.read_for(cx, &self.worker).await?;
        let Self { worker, max_time, max_budget_usd, .. } = self;
        let schema = self.schema.map(SchemaSource::Text);
        match cx
            .call(control::Send::from(SendTask {
                worker,
                prompt,
                max_time,
                max_budget_usd,
                schema,
            }))
            .await?
        {
            Named::Worker(task) => results::dispatched(cx, &task, self.wait).await,
            Named::Run(run) => {
                super::foreground::attend(cx, async { Ok(vec![run]) }, !self.wait).await
            }
        }
    }
}
