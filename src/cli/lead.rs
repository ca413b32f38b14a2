use super::Shell;
use super::output::Exit;
use crate::adapters::Harness;
use crate::error::Result;
use crate::parent::lead::lead;
use crate::workers::project::ListRoles;

/// Start a harness here as a parent with the multi_harness tool, installing nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness lead claude --role architect -- --continue")]
pub struct LeadArgs {
    /// The CLI to start
    #[arg(add = super::completions::harnesses())]
    harness: Harness,
    /// A role for the parent, such as architect
    #[arg(long)]
    role: Option<String>,
    /// Arguments for the harness
    #[arg(last = true)]
    args: Vec<String>,
}

impl LeadArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let roles = cx.call(ListRoles {}).await?;
        let role = self.role.as_deref().map(|name| roles.get(name)).transpose()?;
        lead(&cx.caller, self.harness, role, self.args).await.map(Exit::Code)
    }
}
