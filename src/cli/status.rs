use serde_json::json;

use super::Context;
use super::output::{Exit, cost, millis, table, tokens};
use crate::error::{Error, Result};
use crate::model::ids::Target;
use crate::model::report::WorkerReport;

/// Show this session's workers, or one in detail
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness status --all")]
pub struct Status {
    /// One worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Option<Target>,
    /// Cover every session
    #[arg(long, conflicts_with = "worker")]
    all: bool,
}

impl Status {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        if let Some(target) = &self.worker {
            let worker = cx.caller.find(target)?;
            let report = worker.status(&worker.state()?);
            return cx.out.show(&json!({"workers": [report]}), &detail(&report));
        }
        let (mut reports, mut errors) = (Vec::new(), Vec::new());
        for worker in cx.caller.home.workers((!self.all).then_some(&cx.caller.session))? {
            match worker.and_then(|worker| Ok(worker.status(&worker.state()?))) {
                Ok(report) => reports.push(report),
                Err(error) => errors.push(error),
            }
        }
        if cx.out.json {
            cx.out.json_line(&Listing { workers: &reports, errors: &errors })?;
        } else if reports.is_empty() {
            cx.out.say(if self.all {
                "There are no workers."
            } else {
                "This session has no workers. `--all` covers the others."
            });
        } else {
            cx.out.line(&overview(&reports, self.all))?;
        }
        errors.iter().for_each(|error| cx.out.say(&format!("error: {error}")));
        Ok(Exit::Done)
    }
}

#[derive(serde::Serialize)]
struct Listing<'a> {
    workers: &'a [WorkerReport],
    /// Of workers that cannot be read.
    errors: &'a [Error],
}

fn overview(reports: &[WorkerReport], with_session: bool) -> String {
    let row = |report: &WorkerReport| {
        let name = if with_session { format!("{}/{}", report.session, report.name) } else { report.name.to_string() };
        [
            name,
            report.harness.to_string(),
            report.backend.to_string(),
            report.state.to_string(),
            report.task.clone(),
            millis(report.elapsed_ms),
            report.progress(),
        ]
    };
    table(
        [["NAME", "HARNESS", "BACKEND", "STATE", "TASK", "TIME", ""].map(String::from)]
            .into_iter()
            .chain(reports.iter().map(row)),
    )
}

fn detail(report: &WorkerReport) -> String {
    let number = |pid: Option<u32>| pid.map(|pid| pid.to_string());
    let fields = [
        ("worker", Some(format!("{}/{}", report.session, report.name))),
        ("harness", Some(format!("{} on {}, with {} access", report.harness, report.backend, report.access))),
        ("role", report.role.clone()),
        ("model", report.model.clone()),
        ("state", Some(report.state.to_string())),
        ("task", Some(format!("{} {} {}", report.task, millis(report.elapsed_ms), report.progress()))),
        ("attention", report.attention.as_ref().map(|attention| attention.message.clone())),
        ("usage", Some(format!("tokens {}, cost {}", tokens(&report.usage), cost(&report.usage)))),
        ("directory", Some(report.cwd.display().to_string())),
        ("branch", report.branch.clone()),
        ("pane", report.pane.clone()),
        ("pid", number(report.pid)),
        ("supervisor", number(report.supervisor_pid)),
        ("conversation", report.conversation.clone()),
        ("artifacts", Some(report.artifacts.display().to_string())),
    ];
    table(fields.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])))
}
