use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::landing::MergeStyle;
use crate::model::ids::Target;
use crate::requests::finish;
use crate::text;

/// Merge a worker's verified work into the checkout that its worktree came from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness merge fix")]
pub struct MergeArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Merge the work as it is, even if it is unverified or has concerns, and run no check
    #[arg(long)]
    force: bool,
    /// Merge it as one commit
    #[arg(long)]
    squash: bool,
    /// The message of the commit that merges it
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
}

impl MergeArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let lines = super::progress::StoryLines::new(cx.out);
        let style = MergeStyle { squash: self.squash, message: self.message };
        let merge = finish::Merge { worker: self.worker, force: self.force, style };
        let merged =
            cx.call_with(merge, |update| lines.show(&update), std::future::pending()).await?;
        drop(lines);
        if !merged.left_out.is_empty() {
            let paths = text::some(&merged.left_out);
            cx.out.say(&format!(
                "note: these files changed after the work was verified, so the changes are not \
                 merged and stay in the worktree: {paths}"
            ));
        }
        cx.out.done(&merged, &format!("merged from {}: {}", merged.worker, merged.landed))
    }
}
