use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::requests::finish;
use crate::text;

/// Delete ended workers and plan runs that are old, except those with an unread result or unmerged
/// work, and runs that wait for you
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness prune --older-than 1d")]
pub struct PruneArgs {
    /// How long they must have been unchanged
    #[arg(long, value_name = "DUR", default_value = "7d", value_parser = humantime::parse_duration)]
    older_than: std::time::Duration,
}

impl PruneArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let pruned = cx.call(finish::Prune { older_than: self.older_than }).await?;
        let kept: Vec<_> = pruned.kept.iter().map(|why| format!("\nkept: {why}")).collect();
        cx.out.done(
            &pruned,
            &format!("removed {}{}", text::count(pruned.removed.len(), "worker"), kept.concat()),
        )
    }
}
