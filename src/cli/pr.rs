use std::io::{IsTerminal, stdin};

use super::output::Exit;
use super::{Shell, approve, runs};
use crate::error::{Context as _, Result};
use crate::model::ids::Target;
use crate::platform::signals::Terminations;
use crate::requests::pull_request::OpenPullRequest;

/// Push verified work, open or update its pull request, and see that through CI and review
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness pr auth")]
pub struct Pr {
    /// The plan run, or a worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// Return once it has started
    #[arg(long)]
    detach: bool,
}

impl Pr {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let start = cx.call(OpenPullRequest { worker: self.worker, is_draft: self.draft });
        if self.detach || cx.out.json || cx.caller.is_agent() || !stdin().is_terminal() {
            return runs::attend(cx, async { Ok(vec![start.await?]) }, self.detach).await;
        }
        let mut run = start.await?;
        loop {
            let mut terminations = Terminations::catch().doing("handle signals")?;
            let Some(mut ended) = runs::stay(cx, &[run], &mut terminations).await? else { return Ok(Exit::StillOpen) };
            let ended = ended.remove(0)?;
            let resumed = if ended.outcome.is_none() { approve::ask(cx, ended.target()).await? } else { None };
            let Some(resumed) = resumed else { return runs::print(cx, &ended) };
            run = resumed;
        }
    }
}
