use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::finish::Remove;

/// Delete the files of stopped, exited or closed workers, which frees their names
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness rm reviewer")]
pub struct RmArgs {
    /// The workers, or plan runs with their branches
    #[arg(value_name = "NAME", add = super::completions::workers(), required = true)]
    workers: Vec<Target>,
    /// Even with an unread result, unmerged work or a damaged journal
    #[arg(long)]
    force: bool,
}

impl RmArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let mut results = Vec::new();
        for worker in self.workers {
            let name = worker.worker.clone();
            let removed = cx.call(Remove { worker, force: self.force }).await;
            results.push(
                removed.and_then(|()| {
                    cx.out.done(&json!({"removed": name}), &format!("removed {name}"))
                }),
            );
        }
        Ok(cx.out.worst(results))
    }
}
