use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::requests::events;

/// Print this session's notices: each task or run that ended or needed attention
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness events -f --json")]
pub struct EventsArgs {
    /// Go on printing as more happens
    #[arg(short, long)]
    follow: bool,
}

impl EventsArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        super::history::print(cx, events::Events { follow: self.follow }).await
    }
}
