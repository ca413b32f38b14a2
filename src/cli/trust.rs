use serde_json::json;

use super::Context;
use super::output::Exit;
use crate::error::{Kind, Result};
use crate::settings::project;

/// Let this repository's .multi-harness/ add roles, guidance and model defaults
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness trust")]
pub struct Trust {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        if cx.caller.parent.is_some() || cx.caller.own_worker()?.is_some() {
            return Err(Kind::Refused
                .error("only a person can decide what is trusted", "ask them to run this in a shell of their own"));
        }
        let cwd = cx.caller.cwd()?;
        let root = project::main_checkout(&cwd).ok_or_else(|| {
            Kind::Git.error(format!("{} is not in a git checkout", cwd.display()), "run this in the repository")
        })?;
        project::set_trust(&cx.caller.home, &root, !self.revoke)?;
        let words = format!(
            "{} is {}",
            root.display(),
            if self.revoke { "not trusted" } else { "trusted, with its worktrees" }
        );
        cx.out.done(&json!({"root": root, "trusted": !self.revoke}), &words)
    }
}
