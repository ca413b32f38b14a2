use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::plans::report::RunReport;
use crate::plans::requests::control::StopRuns;
use crate::plans::requests::is_run;
use crate::plans::requests::wait::mark_read;
use crate::workers::stop::{self, Stopped};
use crate::workers::wait::MarkRead;

/// End workers' active and queued tasks and all their processes; files stay, and `send` resumes them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness stop --all")]
pub struct Stop {
    /// The workers or plan runs
    #[arg(value_name = "NAME", add = super::completions::workers(), required_unless_present = "all")]
    workers: Vec<Target>,
    /// Every worker and plan run of this session
    #[arg(long, conflicts_with = "workers")]
    all: bool,
}

impl Stop {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let (runs, workers) = self.workers.into_iter().partition(|target| is_run(&cx.caller, target).unwrap_or(true));
        // Runs first: one that loses its worker would end by itself.
        let stopped = cx.call(StopRuns { runs: (!self.all).then_some(runs) }).await?;
        let mut results: Vec<_> = stopped.into_iter().map(|report| print_run(cx, &report?)).collect();
        for stopped in cx.call(stop::Stop { workers: (!self.all).then_some(workers) }).await? {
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

fn print_run(cx: &Shell, report: &RunReport) -> Result<Exit> {
    cx.out.done(report, &format!("{} is {}, with {} done", report.plan, report.state(), report.count()))?;
    if report.outcome == Some(crate::model::outcome::Outcome::Stopped) {
        mark_read(&cx.caller, report.key())?;
    }
    Ok(Exit::Done)
}
