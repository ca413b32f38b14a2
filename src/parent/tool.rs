//! Turns one call of the tool into a request, and its reply into words for a model.

use std::time::Duration;

use super::schema::{ToolAction, ToolArgs};
use super::{notice, plans};
use crate::error::{Kind, Result};
use crate::git::history::DiffOptions;
use crate::landing::MergeStyle;
use crate::model::ids::{Target, TaskKey};
use crate::model::outcome::Outcome;
use crate::model::report::TaskReport;
use crate::plans::report::RunReport;
use crate::plans::verbs::approve::Proposal;
use crate::requests::control::{Close, Send, Stop};
use crate::requests::direct::{Interrupt, Screen, Steer};
use crate::requests::finish::Merge;
use crate::requests::look::{Diff, GetResult, Status};
use crate::requests::name::{Named, Scope};
use crate::requests::pull_request::OpenPullRequest;
use crate::requests::wait::Wait;
use crate::text;
use crate::workers::merge::Merged;
use crate::workers::send::SendTask;
use crate::workers::spawn::{Spawn, Spawned};
use crate::workers::wait::Until;
use crate::workers::{Context, Request};

/// How long `wait` waits by default, which is under the minute after which most MCP clients give up
/// on a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);
const MAX_DIFF: usize = 24_000;

/// The result of a call.
#[derive(Default)]
pub struct ToolOutput {
    pub text: String,
    /// The results that `text` hands over.
    pub given: Vec<TaskKey>,
    /// Whether a result is now to be expected.
    pub dispatched: bool,
    /// What the user is to be asked, if the parent has a dialog. `text` is the reply unless they
    /// approve.
    pub proposal: Option<Proposal>,
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// Returns a field's value, or an error that says what to set it to.
pub fn required(field: Option<&str>, name: &str, what: &str) -> Result<String> {
    field.map(Into::into).ok_or_else(|| {
        Kind::Usage.error(format!("`{name}` is missing"), format!("set it to {what}"))
    })
}

/// Carries out one call.
pub async fn call(cx: &Context<'_>, args: &ToolArgs) -> Result<ToolOutput> {
    let target = || {
        required(args.subject(), "target", "one of your workers, which action status lists")?
            .parse::<Target>()
    };
    // Models give a task's id where its worker is meant.
    let worker = || target().map(|target| Target { task: None, ..target });
    let text = || required(args.task.as_deref(), "task", "the text for the worker");
    let max_time = args.wanted.options.max_time.map(|span| span.0);
    match args.action {
        ToolAction::Spawn => spawn(cx, args).await,
        ToolAction::Ticket => plans::ticket(cx, args).await,
        ToolAction::Plan => plans::start(cx, args).await,
        ToolAction::Send => {
            let schema = args.wanted.options.schema.clone();
            let max_budget_usd = args.wanted.options.max_budget_usd;
            let task = SendTask {
                max_time,
                max_budget_usd,
                schema,
                ..SendTask::plain(worker()?, text()?)
            };
            Ok(match Send::from(task).run(cx).await? {
                Named::Worker(sent) => {
                    ToolOutput { dispatched: true, ..format!("Sent {}.", sent.task).into() }
                }
                Named::Run(run) => plans::started(&run),
            })
        }
        ToolAction::Status => {
            status(cx, if args.subject().is_some() { Scope::Of(target()?) } else { Scope::Session })
                .await
        }
        ToolAction::Stop => Ok(match Stop::now(vec![worker()?]).run(cx).await?.remove(0)? {
            Named::Worker(stopped) => ToolOutput {
                given: stopped.ended,
                ..format!("Stopped {}. send resumes it.", stopped.worker.name).into()
            },
            Named::Run(run) => {
                let given =
                    Vec::from_iter((run.outcome == Some(Outcome::Stopped)).then(|| run.key()));
                ToolOutput {
                    given,
                    ..format!("Plan {} is {}. Action plan resumes it.", run.plan, run.state())
                        .into()
                }
            }
        }),
        ToolAction::Close => {
            Ok(match (Close { workers: vec![worker()?] }).run(cx).await?.remove(0)? {
                Named::Worker(closed) => format!("Closed {}.", closed.name).into(),
                Named::Run(run) => format!("Plan {run} closes its workers by itself.").into(),
            })
        }
        ToolAction::Result => Ok(match (GetResult { target: target()? }).run(cx).await? {
            Named::Worker(task) => results(&[task], &[]),
            Named::Run(run) => results(&[], &[run]),
        }),
        ToolAction::Wait => {
            let targets = if args.subject().is_some() { vec![target()?] } else { Vec::new() };
            let until =
                Until { any: true, settled: false, timeout: max_time.or(Some(DEFAULT_WAIT)) };
            let waited = Wait { targets, until }.run(cx).await?;
            let reports: Vec<_> = waited.tasks.into_iter().collect::<Result<_>>()?;
            let runs: Vec<_> = waited.runs.into_iter().collect::<Result<_>>()?;
            let is_empty = reports.is_empty() && runs.is_empty();
            Ok(if is_empty {
                "No task is open or unread.".to_owned().into()
            } else {
                results(&reports, &runs)
            })
        }
        ToolAction::Interrupt => {
            Ok(results(&[Interrupt { worker: worker()? }.run(cx).await?], &[]))
        }
        ToolAction::Steer => {
            let steered = Steer { worker: worker()?, text: text()? }.run(cx).await?;
            Ok(format!("Added to {}.", steered.task).into())
        }
        ToolAction::Diff => diff(cx, worker()?).await,
        ToolAction::Merge => {
            let style = MergeStyle { squash: false, message: args.message.clone() };
            let Merged { worker, landed, left_out } =
                Merge { worker: worker()?, force: false, style }.run(cx).await?;
            let mut words = format!("Merged from {worker}: {landed}.");
            if !left_out.is_empty() {
                words += &format!(
                    " Changed after the verdict, and left out:\n{}",
                    notice::quote(&text::some(&left_out))
                );
            }
            Ok(words.into())
        }
        ToolAction::Pr => Ok(plans::started(
            &OpenPullRequest { worker: worker()?, is_draft: false }.run(cx).await?,
        )),
        ToolAction::Screen => {
            let screen = Screen { worker: worker()? }.run(cx).await?;
            Ok(format!("{}\n\n{}", notice::CAUTION, notice::quote(&screen)).into())
        }
    }
}

async fn spawn(cx: &Context<'_>, args: &ToolArgs) -> Result<ToolOutput> {
    let name = required(
        args.name.as_deref(),
        "name",
        "a short name for the new worker, or use action send for one that exists",
    )?
    .parse()?;
    let prompt = required(
        args.task.as_deref().or(args.wanted.implied_task()),
        "task",
        "what the worker should do",
    )?;
    let Spawned { task, cwd, access } =
        Spawn { name, harness: args.harness, wanted: args.wanted.clone(), prompt }.run(cx).await?;
    let text = format!(
        "Started {} on {} in {}, with {access} access.",
        task.task,
        task.harness,
        cwd.display()
    );
    Ok(ToolOutput { dispatched: true, ..text.into() })
}

/// Returns a worker's diff. A diff that is too long starts with its list of files.
async fn diff(cx: &Context<'_>, worker: Target) -> Result<ToolOutput> {
    let get = async |options| {
        Diff { worker: worker.clone(), step: None, options }
            .run(cx)
            .await
            .map(|diff| String::from_utf8_lossy(&diff).into_owned())
    };
    let patch = get(DiffOptions::PATCH).await?;
    let words = match patch.len() {
        0 => format!("{} has changed nothing.", worker.worker),
        1..=MAX_DIFF => format!("{}\n\n{}", notice::CAUTION, notice::quote(patch.trim_end())),
        bytes => format!(
            "{}\n\n{}\n\nIts start, of {bytes} bytes; spawn with diffOf has all of it read:\n{}",
            notice::CAUTION,
            notice::quote(&text::head(get(DiffOptions::STAT).await?.trim_end(), MAX_DIFF / 2)),
            notice::quote(&text::head(&patch, MAX_DIFF / 2))
        ),
    };
    Ok(words.into())
}

async fn status(cx: &Context<'_>, scope: Scope) -> Result<ToolOutput> {
    let listing = Status(scope).run(cx).await?;
    let runs = listing.plans.iter().map(|run| {
        format!("{} (plan): {}; {}", run.plan, run.state(), text::line(&run.progress(), 300))
    });
    let workers = listing
        .workers
        .iter()
        .filter(|report| report.plan.is_none() || listing.plans.is_empty())
        .map(|report| {
            format!(
                "{} ({}): {}; {} {}",
                report.name,
                report.harness,
                report.state,
                report.task,
                report.progress()
            )
        });
    let lines: Vec<_> =
        runs.chain(workers).chain(listing.errors.iter().map(ToString::to_string)).collect();
    Ok(if lines.is_empty() { "You have no workers.".into() } else { lines.join("\n") }.into())
}

fn results(reports: &[TaskReport], runs: &[RunReport]) -> ToolOutput {
    let tasks = reports.iter().filter(|report| report.outcome.is_some()).map(TaskReport::key);
    let given =
        tasks.chain(runs.iter().filter(|run| run.has_ended()).map(RunReport::key)).collect();
    ToolOutput { given, ..notice::results(reports, runs).into() }
}
