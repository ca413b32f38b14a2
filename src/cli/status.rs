use serde_json::json;

use super::output::{Exit, cost, millis, table_within, terminal_width, tokens, wrap};
use super::{Shell, dates, elsewhere, runs};
use crate::adapters::Harness;
use crate::error::Result;
use crate::model::ids::{Name, Target};
use crate::model::report::WorkerReport;
use crate::plans::report::RunReport;
use crate::record::focus::{Focus, Labels};
use crate::requests::look::{self, Listing};
use crate::requests::name::Scope;
use crate::text;

/// Show this repository's workers and runs, or one in detail
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness status --all")]
pub struct StatusArgs {
    /// A worker or a run [default: all of this repository; with --json or --session, or outside a
    /// repository, all of the session]
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Option<Target>,
    /// Cover every repository and session
    #[arg(long, conflicts_with = "worker")]
    all: bool,
}

impl StatusArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        if let Some(worker) = self.worker {
            let Listing { workers, plans, .. } = cx.call(look::Status(Scope::Of(worker))).await?;
            let words = match plans.first() {
                Some(plan) => detail_of_run(plan),
                None => workers.iter().map(detail).collect(),
            };
            return cx.out.show(&json!({"workers": workers, "plans": plans}), &words);
        }
        let scope = if self.all { Scope::Everything } else { cx.usual_scope() };
        let listing = cx.call(look::Status(scope)).await?;
        if cx.out.json {
            cx.out.json_line(&listing)?;
        } else if !listing.workers.is_empty() || !listing.plans.is_empty() {
            cx.out.line(&overview(&listing, self.all, &cx.caller.session))?;
        } else if self.all {
            cx.out.say("There are no workers or runs.");
        } else {
            cx.out.say(&format!(
                "There are no workers or runs in {}.",
                Focus::of(&cx.caller).title()
            ));
        }
        if let Some(others) = elsewhere::words(&listing.elsewhere, "status", terminal_width()) {
            cx.out.say(&format!("\n{others}"));
        }
        for error in &listing.errors {
            cx.out.say(&format!("error: {error}"));
        }
        Ok(Exit::Done)
    }
}

/// Lists what needs a person first. Each run has its workers under it, apart from those that it has
/// closed.
fn overview(Listing { workers, plans, .. }: &Listing, is_of_all: bool, own: &Name) -> String {
    let lone = || workers.iter().filter(|worker| worker.plan.is_none());
    let of_runs = plans.iter().map(|run| (&run.session, &run.plan));
    let names = lone().map(|worker| (&worker.session, &worker.name)).chain(of_runs);
    let labels = if is_of_all { Labels::Full } else { Labels::telling_apart(names) };
    let by = |session: &Name| {
        (!is_of_all && session != own).then(|| format!("by {}", short_session(session)))
    };
    let joined = |parts: &[Option<String>]| {
        let parts = parts.iter().flatten().map(|part| part.trim()).filter(|part| !part.is_empty());
        Vec::from_iter(parts).join(", ")
    };
    let worker_row = |worker: &WorkerReport| {
        let (name, standing) = (labels.of(&worker.session, &worker.name), worker.standing());
        let words = format!("{}: {} {}", worker.harness, worker.task, worker.progress());
        let (name, words) = match worker.plan {
            Some(_) => (format!("└ {}", worker.name), words),
            None => (name, joined(&[Some(words), by(&worker.session)])),
        };
        [name, standing, dates::short(worker.created_at), millis(worker.elapsed_ms), words]
    };
    let run_rows = |run: &RunReport| {
        let reader = run.adopted_by.as_ref().unwrap_or(&run.session);
        let head = [
            labels.of(&run.session, &run.plan),
            run.standing(),
            dates::short(run.created_at),
            millis(Some(run.duration_ms)),
            joined(&[Some(run.gist()), run.unread.then(|| "unread".into()), by(reader)]),
        ];
        let own = workers.iter().filter(|worker| run.shows(worker)).map(worker_row);
        Vec::from_iter([head].into_iter().chain(own))
    };
    let mut groups: Vec<_> = plans
        .iter()
        .map(|run| ((run.urgency(), run.created_at), run_rows(run)))
        .chain(lone().map(|one| ((one.urgency(), one.created_at), vec![worker_row(one)])))
        .collect();
    groups.sort_by_key(|(order, _)| *order);
    let heading = ["NAME", "STATE", "STARTED", "TIME", ""].map(String::from);
    let rows = groups.into_iter().flat_map(|(_, rows)| rows);
    table_within(terminal_width(), [heading].into_iter().chain(rows))
}

/// Shortens a parent's session to the name of its harness, without the id of its conversation.
pub fn short_session(session: &Name) -> &str {
    let name = session.as_str();
    let harness = name.split_once('-').map(|(harness, _)| harness);
    harness.filter(|harness| harness.parse::<Harness>().is_ok()).unwrap_or(name)
}

fn detail_of_run(run: &RunReport) -> String {
    let fields = [
        ("started", Some(format!("{}, in session {}", dates::short(run.created_at), run.session))),
        ("adopted", run.adopted_by.as_ref().map(|session| format!("by session {session}"))),
        ("worktree", run.worktree.as_ref().map(|root| root.display().to_string())),
    ];
    let fit = |words: &str| wrap(words, terminal_width().unwrap_or(usize::MAX), "", "");
    let parts = [fit(&runs::account(run)), labelled(fields), fit(&runs::remarks(run).join("\n"))];
    parts.join("\n")
}

/// Lays out the fields that have a value, one to a line. No value is shortened.
fn labelled<const N: usize>(fields: [(&str, Option<String>); N]) -> String {
    let present =
        Vec::from_iter(fields.into_iter().filter_map(|(name, value)| Some((name, value?))));
    let width = present.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines = present
        .iter()
        .map(|(name, value)| format!("{name:width$}  {}", text::printable(value.trim())));
    Vec::from_iter(lines).join("\n")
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
        ("started", Some(dates::short(report.created_at))),
        (
            "task",
            Some(text::line(
                &format!("{} {} {}", report.task, millis(report.elapsed_ms), report.progress()),
                usize::MAX,
            )),
        ),
        ("attention", report.attention.as_ref().map(|attention| attention.message.clone())),
        ("usage", Some(format!("tokens {}, cost {}", tokens(&report.usage), cost(&report.usage)))),
        ("worktree", report.worktree.as_ref().map(|root| root.display().to_string())),
        (
            "directory",
            (report.worktree.as_ref() != Some(&report.cwd))
                .then(|| report.cwd.display().to_string()),
        ),
        ("branch", report.branch.clone()),
        ("work", report.merged.then(|| "merged".into())),
        ("work", report.awaits_merge.then(|| "verified, and not merged".into())),
        ("pane", report.pane.clone()),
        ("pid", number(report.pid)),
        ("supervisor", number(report.supervisor_pid)),
        ("conversation", report.conversation.clone()),
        ("artifacts", Some(report.artifacts.display().to_string())),
    ];
    labelled(fields)
}
