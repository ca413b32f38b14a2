use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::finish::{Remove, RemoveMerged};

/// Delete the files of stopped, exited or closed workers, which frees their names
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness rm reviewer")]
pub struct RmArgs {
    /// The workers, or plan runs with their branches
    #[arg(value_name = "NAME", add = super::completions::workers(), required_unless_present = "merged")]
    workers: Vec<Target>,
    /// Even with an unread result, unmerged work or a damaged journal
    #[arg(long)]
    force: bool,
    /// Every run and worker of this repository whose work has been merged
    #[arg(long, conflicts_with_all = ["workers", "force"])]
    merged: bool,
}

impl RmArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        if self.merged {
            return super::prune::print(cx, &cx.call(RemoveMerged {}).await?);
        }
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
