use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::direct;
use crate::text;

/// Press keys in a worker's pane, named as in tmux; any other word is typed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness keys reviewer Down Enter")]
pub struct KeysArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Such as Enter, Escape, Up, C-c or M-x
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<String>,
}

impl KeysArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        cx.call(direct::Keys { worker: self.worker, keys: self.keys.clone() }).await?;
        cx.out.done(
            &json!({"keys": self.keys}),
            &format!("pressed {}", text::count(self.keys.len(), "key")),
        )
    }
}
