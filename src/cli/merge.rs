use serde_json::json;

use super::Context;
use super::output::Exit;
use crate::error::{Kind, Result};
use crate::git::worktree;
use crate::model::ids::Target;
use crate::model::outcome::Outcome;
use crate::text;

/// Commit a worker's worktree, and merge it into the checkout that it came from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness merge fix")]
pub struct Merge {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Even if its last task was not completed and verified
    #[arg(long)]
    force: bool,
}

impl Merge {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let worker = cx.caller.find_worker(&self.worker)?;
        let name = &worker.spec.name;
        let Some(tree) = &worker.spec.worktree else {
            return Err(
                Kind::Conflict.error(format!("{name} has no worktree"), "its changes are in its directory already")
            );
        };
        let state = worker.state()?;
        if !state.open.is_empty() {
            return Err(Kind::Conflict.error(format!("{name} is still active"), "`wait` for it, or `stop` it"));
        }
        if let Some(outcome) = state.last_outcome.filter(|outcome| *outcome != Outcome::Completed && !self.force) {
            let message = format!("{} ended as {outcome}", worker.spec.task_id(state.tasks));
            return Err(Kind::Refused.error(message, "read its `diff`, then use `--force` to take it anyway"));
        }
        let title = text::line(worker.prompt(1)?.trim().lines().next().unwrap_or_default(), 68);
        let merged =
            worktree::merge(tree, &format!("{title}\n\nThe work of {name}, a {} worker.", worker.spec.harness))?;
        let words =
            format!("merged {} from {name}; HEAD is {:.10}", text::count(merged.files.len(), "file"), merged.commit);
        cx.out.done(&json!({"worker": name, "commit": merged.commit, "files": merged.files}), &words)
    }
}
