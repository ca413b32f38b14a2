use super::Shell;
use super::output::{Exit, terminal_width, wrap};
use crate::error::Result;
use crate::requests::finish;
use crate::text;
use crate::workers::prune::Pruned;

/// Delete ended workers and plan runs that are old, except those with an unread result or unmerged
/// work, and runs that wait for you
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness prune --older-than 1d --dry-run")]
pub struct PruneArgs {
    /// How long they must have been unchanged
    #[arg(long, value_name = "DUR", default_value = "7d", value_parser = humantime::parse_duration)]
    older_than: std::time::Duration,
    /// Only say what would be deleted, and how much disk space that would free
    #[arg(long)]
    dry_run: bool,
}

impl PruneArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let Self { older_than, dry_run } = self;
        print(cx, &cx.call(finish::Prune { older_than, dry_run }).await?)
    }
}

/// Says what stays and why, what went, and how much that freed.
pub fn print(cx: &Shell, pruned: &Pruned) -> Result<Exit> {
    let (kept, removed, freed) = match pruned.dry_run {
        true => ("would keep", "would remove", "would free"),
        false => ("kept", "removed", "freed"),
    };
    let shell = format!("{}/", crate::model::ids::Name::default_session());
    let names = pruned.removed.iter().map(|name| name.strip_prefix(&shell).unwrap_or(name));
    let names = if pruned.removed.is_empty() { vec!["nothing"] } else { names.collect() };
    let lines = pruned.kept.iter().map(|why| format!("{kept}: {why}")).chain([
        format!("{removed} {}", names.join(", ")),
        format!("{freed} {}", text::size(pruned.freed_bytes)),
    ]);
    let lines = lines.map(|line| wrap(&line, terminal_width().unwrap_or(usize::MAX), "", "  "));
    cx.out.done(pruned, &Vec::from_iter(lines).join("\n"))
}
