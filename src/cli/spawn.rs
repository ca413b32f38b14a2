use super::Shell;
use super::flags::WorkerFlags;
use super::output::Exit;
use super::results;
use super::task_text::TaskText;
use crate::adapters::Harness;
use crate::error::Result;
use crate::model::ids::Name;
use crate::workers::spawn::{self, ValidateSpawn};

/// Start a worker on its first task, and print the task's id
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  multi-harness spawn reviewer -H claude \"Review error handling.\""
)]
pub struct SpawnArgs {
    /// 1 to 64 letters, digits, `-` and `_`
    name: Name,
    #[command(flatten)]
    text: TaskText,
    /// The CLI that it runs
    #[arg(short = 'H', long, add = super::completions::harnesses())]
    harness: Option<Harness>,
    /// Wait for the task and print its result; the id goes to stderr
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    worker: WorkerFlags,
}

impl SpawnArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let wanted = self.worker.wanted(&cx.caller)?;
        let text = self.text.or(wanted.implied_task());
        if text.is_on_stdin() {
            let harnesses = Vec::from_iter(self.harness);
            cx.call(ValidateSpawn {
                name: Some(self.name.clone()),
                harnesses,
                wanted: wanted.clone(),
            })
            .await?;
        }
        let prompt = text.read(cx)?;
        let spawned = cx
            .call(spawn::Spawn { name: self.name, harness: self.harness, wanted, prompt })
            .await?;
        results::dispatched(cx, &spawned.task, self.wait).await
    }
}
