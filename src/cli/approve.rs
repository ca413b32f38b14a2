use std::io::{IsTerminal, stdin};

use super::output::Exit;
use super::{Shell, foreground};
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::plans::report::RunReport;
use crate::plans::verbs::approve::require_person;
use crate::requests::plans::GetProposal;

/// Read and approve a waiting plan, or accept what holds a run up; for a person at a terminal
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness approve retries")]
pub struct ApproveArgs {
    /// The run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    run: Target,
    /// Return as soon as the run has started, and leave it going in the background
    #[arg(long)]
    detach: bool,
}

impl ApproveArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        require_person(&cx.caller, &self.run.worker)?;
        if !stdin().is_terminal() {
            return Err(Kind::Refused.error(
                "`approve` needs a terminal",
                "run it in a terminal, so that it can ask you to confirm",
            ));
        }
        match ask(cx, self.run).await? {
            Some(started) => foreground::attend(cx, async { Ok(vec![started]) }, self.detach).await,
            None => Ok(Exit::StillOpen),
        }
    }
}

/// Starts the run if the person at the terminal says so.
pub async fn ask(cx: &Shell, run: Target) -> Result<Option<RunReport>> {
    let proposal = cx.call(GetProposal { run }).await?;
    cx.out.say(&format!("{}\n", proposal.shown()));
    if !cx.confirms(proposal.question()).await? {
        let who = if proposal.points.is_empty() { "a drafter" } else { "a worker" };
        cx.out.say(&format!(
            "Nothing was started. `multi-harness send {}` asks {who} for changes.",
            proposal.run.worker
        ));
        return Ok(None);
    }
    proposal.approve(&cx.caller, cx.caller.describe()).map(Some)
}
