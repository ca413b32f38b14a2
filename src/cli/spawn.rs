use super::output::Exit;
use super::task_text::TaskText;
use super::{Context, results};
use crate::adapters::Harness;
use crate::error::Result;
use crate::model::ids::Name;
use crate::ops::dispatch;
use crate::ops::resolve::{Options, plan};

/// Start a worker on its first task, and print the task's id
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness spawn reviewer -H claude \"Review error handling.\"")]
pub struct Spawn {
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
    options: Options,
}

impl Spawn {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let plan = plan(&cx.caller, self.name, self.harness, &self.options)?;
        let prompt = self.text.read(cx)?;
        plan.notes.iter().for_each(|note| cx.out.say(&format!("note: {note}")));
        results::dispatched(cx, dispatch::spawn(&cx.caller, plan, &prompt).await?, self.wait).await
    }
}
