use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::plans::requests::is_run;
use crate::plans::requests::look::RunLogs;
use crate::workers::history;

/// Print one worker's history: its tasks, and its commands, edits and words
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness logs reviewer -f")]
pub struct Logs {
    /// The worker, or a plan run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Go on printing as more happens
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        if is_run(&cx.caller, &self.worker)? {
            return super::history::print(cx, RunLogs { run: self.worker, follow: self.follow }).await;
        }
        super::history::print(cx, history::Logs { worker: self.worker, follow: self.follow }).await
    }
}
