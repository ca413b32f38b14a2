use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::plans::report::RunReport;
use crate::requests::control;
use crate::requests::name::Named;
use crate::requests::wait::MarkRead;
use crate::workers::stop::Stopped;

/// Stop workers or runs, with all their tasks and processes; their files stay, and `send` resumes
/// them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness stop --all")]
pub struct StopArgs {
    /// The workers or plan runs
    #[arg(value_name = "NAME", add = super::completions::workers(), required_unless_present = "all")]
    workers: Vec<Target>,
    /// Every worker and plan run of this session
    #[arg(long, conflicts_with = "workers")]
    all: bool,
    /// Let a run commit its current step before it stops; the command returns at once
    #[arg(long)]
    after_step: bool,
}

impl StopArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let stopped = cx
            .call(control::Stop {
                workers: (!self.all).then_some(self.workers),
                after_step: self.after_step,
            })
            .await?;
        let results = stopped.into_iter().map(|stopped| match stopped? {
            Named::Worker(worker) => print(cx, worker),
            Named::Run(run) => print_run(cx, &run),
        });
        Ok(cx.out.worst(results))
    }
}

fn print(cx: &Shell, Stopped { worker, ended }: Stopped) -> Result<Exit> {
    let tasks: Vec<_> = ended.iter().map(|task| format!("\n{task} stopped")).collect();
    cx.out.done(&worker, &format!("{} is {}{}", worker.name, worker.state, tasks.concat()))?;
    for task in ended {
        MarkRead { task }.apply(&cx.caller)?;
    }
    Ok(Exit::Done)
}

fn print_run(cx: &Shell, report: &RunReport) -> Result<Exit> {
    let state = if report.has_ended() {
        format!("is {}", report.state())
    } else {
        "stops after this step".into()
    };
    let pull = report.pull_request.as_ref().map(|pull| format!("\n{pull}")).unwrap_or_default();
    cx.out.done(report, &format!("{} {state}, with {} done{pull}", report.plan, report.count()))?;
    if report.outcome == Some(crate::model::outcome::Outcome::Stopped) {
        MarkRead { task: report.key() }.apply(&cx.caller)?;
    }
    Ok(Exit::Done)
}
