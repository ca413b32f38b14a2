use serde_json::json;

use super::Context;
use super::output::Exit;
use crate::error::{Kind, Result};
use crate::git::snapshot::Baseline;
use crate::model::ids::Target;

/// Show all that a worker has changed, committed or not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness diff fix --stat")]
pub struct Diff {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Only the files, and how much each changed
    #[arg(long)]
    stat: bool,
}

impl Diff {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let worker = cx.caller.find_worker(&self.worker)?;
        if worker.state()?.contract.is_none() {
            let message = format!("{} has no contract or worktree, and so no baseline", worker.spec.name);
            return Err(Kind::Conflict.error(message, "use `git diff` in its directory"));
        }
        let diff = Baseline::load(&worker.baseline_dir())?.diff(self.stat)?;
        if cx.out.json {
            cx.out.json_line(&json!({"diff": String::from_utf8_lossy(&diff)}))
        } else {
            cx.out.bytes(&diff)
        }
        .map(|()| Exit::Done)
    }
}
