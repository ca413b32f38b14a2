use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::look;

/// Show all that a worker has changed, committed or not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness diff fix --stat")]
pub struct Diff {
    /// The worker, or a plan run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Only the files, and how much each changed
    #[arg(long)]
    stat: bool,
}

impl Diff {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let diff = cx.call(look::Diff { worker: self.worker, stat: self.stat }).await?;
        if cx.out.json {
            cx.out.json_line(&json!({"diff": String::from_utf8_lossy(&diff)}))?;
        } else {
            cx.out.bytes(&diff)?;
        }
        Ok(Exit::Done)
    }
}
