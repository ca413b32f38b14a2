use serde_json::json;

use super::Context;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::remove;

/// Delete the files of stopped, exited or closed workers, which frees their names
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness rm reviewer")]
pub struct Rm {
    /// The workers
    #[arg(value_name = "NAME", add = super::completions::workers(), required = true)]
    workers: Vec<Target>,
    /// Even with an unread result, unmerged work or a damaged journal
    #[arg(long)]
    force: bool,
}

impl Rm {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let mut results = Vec::new();
        for target in &self.workers {
            let removed = async {
                remove::remove(&cx.caller.home, &cx.caller.find_dir(target.whole_worker()?)?, self.force).await
            }
            .await;
            results.push(
                removed.and_then(|()| {
                    cx.out.done(&json!({"removed": target.worker}), &format!("removed {}", target.worker))
                }),
            );
        }
        Ok(cx.out.worst(results))
    }
}
