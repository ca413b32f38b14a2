use futures_util::future::join_all;

use super::Context;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::control;
use crate::store::Worker;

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
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let named = self.workers.iter().map(|target| cx.caller.find_worker(target)).collect();
        let workers = if self.all { cx.caller.home.workers(Some(&cx.caller.session))? } else { named };
        Ok(cx.out.worst(join_all(workers.into_iter().map(|worker| async { stop(cx, &worker?).await })).await))
    }
}

async fn stop(cx: &Context, worker: &Worker) -> Result<Exit> {
    let ended = control::stop(worker, |_| {}).await?;
    let report = worker.status(&worker.state()?);
    let tasks: Vec<_> = ended.iter().map(|task| format!("\n{} stopped", task.id())).collect();
    cx.out.done(&report, &format!("{} is {}{}", report.name, report.state, tasks.concat()))?;
    ended.iter().try_for_each(|task| task.mark_read(&cx.caller)).map(|()| Exit::Done)
}
