use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::workers::project;

/// Trust this repository's .multi-harness/ folder as it is now, so that its roles and defaults are
/// used
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness trust")]
pub struct TrustArgs {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl TrustArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let trusted = !self.revoke;
        let root = cx.call(project::Trust { trusted }).await?;
        let now = if trusted { "trusted, with its worktrees" } else { "not trusted" };
        cx.out.done(
            &json!({"root": root, "trusted": trusted}),
            &format!("{} is {now}", root.display()),
        )
    }
}
