use std::io::{IsTerminal, stdin};

use super::output::Exit;
use super::{Shell, foreground};
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::pull_request::OpenPullRequest;

/// Push verified work, open or update its pull request, and see that through CI and review
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness pr auth")]
pub struct PrArgs {
    /// The run, or a worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// Return as soon as the run has started, and leave it going in the background
    #[arg(long)]
    detach: bool,
}

impl PrArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let start = async {
            Ok(vec![cx.call(OpenPullRequest { worker: self.worker, is_draft: self.draft }).await?])
        };
        if self.detach || cx.out.json || cx.caller.is_agent() || !stdin().is_terminal() {
            return foreground::attend(cx, start, self.detach).await;
        }
        foreground::converse(cx, start, false, None).await
    }
}
