use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::direct;

/// Print what a worker's pane shows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness screen reviewer")]
pub struct ScreenArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
}

impl ScreenArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let screen = cx.call(direct::Screen { worker: self.worker }).await?;
        cx.out.show(&json!({"screen": screen}), &screen)
    }
}
