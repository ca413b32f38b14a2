use serde_json::json;

use super::Context;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::control;

/// Print what a worker's pane shows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness screen reviewer")]
pub struct Screen {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
}

impl Screen {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let screen = control::screen(&cx.caller.find(&self.worker)?).await?;
        cx.out.show(&json!({"screen": screen}), &screen)
    }
}
