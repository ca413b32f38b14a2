use super::Context;
use super::output::Exit;
use crate::error::Result;
use crate::ops::remove;
use crate::text;

/// Delete ended workers that are old, except those with an unread result or unmerged work
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness prune --older-than 1d")]
pub struct Prune {
    /// How long they must have been unchanged
    #[arg(long, value_name = "DUR", default_value = "7d", value_parser = humantime::parse_duration)]
    older_than: std::time::Duration,
}

impl Prune {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        // A person tidies every session; an agent, or `--session`, only its own.
        let session = (!cx.caller.is_person).then_some(&cx.caller.session);
        let pruned = remove::prune(&cx.caller.home, session, self.older_than)?;
        let kept: Vec<_> = pruned.kept.iter().map(|why| format!("\nkept: {why}")).collect();
        cx.out.done(&pruned, &format!("removed {}{}", text::count(pruned.removed.len(), "worker"), kept.concat()))
    }
}
