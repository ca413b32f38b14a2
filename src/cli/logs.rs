use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::look;

/// Print one worker's history: its tasks, and its commands, edits and words
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness logs reviewer -f")]
pub struct LogsArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Go on printing as more happens
    #[arg(short, long)]
    follow: bool,
}

impl LogsArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        super::history::print(cx, look::Logs { worker: self.worker, follow: self.follow }).await
    }
}
