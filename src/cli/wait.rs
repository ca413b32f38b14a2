use super::output::Exit;
use super::{Context, results};
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::wait::{self, TaskRef, Until};

/// Block until tasks end or need attention, then print each result
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness wait reviewer tester.2 --timeout 10m")]
pub struct Wait {
    /// Tasks, or workers for their newest task [default: every open or unread task]
    #[arg(value_name = "NAME|TASK", add = super::completions::workers())]
    targets: Vec<Target>,
    /// Return as soon as one has ended
    #[arg(long)]
    any: bool,
    /// Wait on when a task needs attention
    #[arg(long)]
    settled: bool,
    /// Give up after this long, with exit code 124; the tasks go on
    #[arg(long, value_name = "DUR", value_parser = humantime::parse_duration)]
    timeout: Option<std::time::Duration>,
}

impl Wait {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (tasks, unreadable) = match &self.targets[..] {
            [] => wait::outstanding(&cx.caller)?,
            targets => {
                (targets.iter().map(|target| TaskRef::find(&cx.caller, target)).collect::<Result<_>>()?, Vec::new())
            }
        };
        if tasks.is_empty() {
            cx.out.say("No task is open or unread.");
        }
        let exit = cx.out.worst(unreadable.into_iter().map(Err));
        Ok(exit.max(
            results::wait_and_print(cx, &tasks, Until { any: self.any, settled: self.settled, timeout: self.timeout })
                .await?,
        ))
    }
}
