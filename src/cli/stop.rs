use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::stop::{self, Stopped};
use crate::ops::wait::MarkRead;

/// End workers' active and queued tasks and all their processes; files stay, and `send` resumes them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness stop --all")]
pub struct Stop {
    /// The workers
    #[arg(value_name = "NAME", add = super::completions::workers(), required_unless_present = "all")]
    workers: Vec<Target>,
    /// Every worker of this session
    #[arg(long, conflicts_with = "workers")]
    all: bool,
}

impl Stop {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let mut results = Vec::new();
        for stopped in cx.call(stop::Stop { workers: (!self.all).then_some(self.workers) }).await? {
            results.push(async { print(cx, stopped?).await }.await);
        }
        Ok(cx.out.worst(results))
    }
}

async fn print(cx: &Shell, Stopped { worker, ended }: Stopped) -> Result<Exit> {
    let tasks: Vec<_> = ended.iter().map(|task| format!("\n{task} stopped")).collect();
    cx.out.done(&worker, &format!("{} is {}{}", worker.name, worker.state, tasks.concat()))?;
    for task in ended {
        cx.call(MarkRead { task }).await?;
    }
    Ok(Exit::Done)
}
