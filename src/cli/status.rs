use serde_json::json;

use super::Shell;
use super::output::{Exit, cost, millis, table, tokens};
use super::runs;
use crate::error::Result;
use crate::model::ids::{Name, Target};
use crate::model::report::WorkerReport;
use crate::requests::look::{self, Listing};
use crate::requests::name::Scope;

/// Show this session's workers, or one in detail
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness status --all")]
pub struct StatusArgs {
    /// One worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Option<Target>,
    /// Cover every session
    #[arg(long, conflicts_with = "worker")]
    all: bool,
}

impl StatusArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        if let Some(worker) = self.worker {
            let Listing { workers, plans, .. } = cx.call(look::Status(Scope::Of(worker))).await?;
            let words = match plans.first() {
                Some(plan) => [vec![runs::account(plan)], runs::remarks(plan)].concat().join("\n"),
                None => workers.iter().map(detail).collect(),
            };
            return cx.out.show(&json!({"workers": workers, "plans": plans}), &words);
        }
        let listing = cx
            .call(look::Status(if self.all { Scope::Everything } else { Scope::Session }))
            .await?;
        if cx.out.json {
            cx.out.json_line(&listing)?;
        } else if !listing.workers.is_empty() || !listing.plans.is_empty() {
            cx.out.line(&overview(&listing, self.all))?;
        } else if self.all {
            cx.out.say("There are no workers.");
        } else {
            cx.out.say("This session has no workers. `--all` covers the others.");
        }
        for error in &listing.errors {
            cx.out.say(&format!("error: {error}"));
        }
        Ok(Exit::Done)
    }
}

/// Each run has its workers under it, apart from those that it has closed.
fn overview(Listing { workers, plans, .. }: &Listing, with_session: bool) -> String {
    let named = |session: &Name, name: &Name| {
        if with_session { format!("{session}/{name}") } else { name.to_string() }
    };
    let row = |report: &WorkerReport| {
        [
            format!(
                "{}{}",
                if report.plan.is_some() { "└ " } else { "" },
                named(&report.session, &report.name)
            ),
            report.harness.to_string(),
            report.backend.to_string(),
            report.state.to_string(),
            report.task.clone(),
            millis(report.elapsed_ms),
            report.progress(),
        ]
    };
    let mut rows =
        vec![["NAME", "HARNESS", "BACKEND", "STATE", "TASK", "TIME", ""].map(String::from)];
    for plan in plans {
        let name = named(&plan.session, &plan.plan);
        rows.push([
            name,
            "plan".into(),
            String::new(),
            plan.state(),
            String::new(),
            millis(Some(plan.duration_ms)),
            plan.progress(),
        ]);
        rows.extend(workers.iter().filter(|worker| plan.shows(worker)).map(row));
    }
    rows.extend(workers.iter().filter(|worker| worker.plan.is_none()).map(row));
    table(rows)
}

fn detail(report: &WorkerReport) -> String {
    let number = |pid: Option<u32>| pid.map(|pid| pid.to_string());
    let fields = [
        ("worker", Some(format!("{}/{}", report.session, report.name))),
        (
            "harness",
            Some(format!(
                "{} on {}, with {} access",
                report.harness, report.backend, report.access
            )),
        ),
        ("host", report.out_of_reach.clone().or(report.host.as_ref().map(ToString::to_string))),
        ("role", report.role.clone()),
        ("model", report.model.clone()),
        ("state", Some(report.state.to_string())),
        (
            "task",
            Some(format!("{} {} {}", report.task, millis(report.elapsed_ms), report.progress())),
        ),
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
