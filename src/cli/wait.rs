use super::Shell;
use super::output::Exit;
use super::results;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::wait;
use crate::workers::wait::Until;

/// Block until tasks end or need attention, then print each result
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness wait reviewer tester.2 --timeout 10m")]
pub struct WaitArgs {
    /// Tasks, runs or workers; a worker stands for its newest task [default: all that are open or
    /// unread]
    #[arg(value_name = "NAME|TASK", add = super::completions::workers())]
    targets: Vec<Target>,
    /// Return as soon as one has ended
    #[arg(long)]
    any: bool,
    /// Keep waiting when a task needs attention, until it has ended
    #[arg(long)]
    settled: bool,
    /// Give up after this long, with exit code 124; the tasks go on
    #[arg(long, value_name = "DUR", value_parser = humantime::parse_duration)]
    timeout: Option<std::time::Duration>,
}

impl WaitArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let until = Until { any: self.any, settled: self.settled, timeout: self.timeout };
        results::wait_and_print(cx, wait::Wait { targets: self.targets, until }).await
    }
}
