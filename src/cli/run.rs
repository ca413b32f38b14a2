use std::collections::BTreeSet;
use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::{join_all, maybe_done};

use super::output::{Exit, cost, millis, table, tokens};
use super::progress::Progress;
use super::task_text::TaskText;
use super::{Context, results};
use crate::adapters::Harness;
use crate::error::{Context as _, Kind, Result};
use crate::model::outcome::Outcome;
use crate::model::report::TaskReport;
use crate::ops::resolve::{Options, Plan, plan};
use crate::ops::wait::{self, TaskRef, Until};
use crate::ops::{control, dispatch};

/// Give one task to a fresh worker on each harness, print the answers, and close the workers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness run -H codex,pi \"Is this design sound?\"")]
pub struct Run {
    #[command(flatten)]
    text: TaskText,
    /// The CLIs that run it, side by side
    #[arg(short = 'H', long = "harness", value_name = "HARNESS", value_delimiter = ',', add = super::completions::harnesses())]
    harnesses: Vec<Harness>,
    /// It always does
    #[arg(long, hide = true)]
    wait: bool,
    #[command(flatten)]
    options: Options,
}

impl Run {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let plans = self.plans(cx)?;
        let prompt = self.text.read(cx)?;
        let mut terminations = crate::platform::signals::Terminations::catch().doing("handle signals")?;

        let (mut tasks, mut exit) = (Vec::new(), Exit::Done);
        for plan in plans {
            match dispatch::spawn(&cx.caller, plan, &prompt).await {
                Ok(task) => tasks.push(task),
                Err(error) => exit = cx.out.error(&error),
            }
        }
        let mut progress = Progress::new(&tasks, true);
        let settled = tokio::select! {
                waited = wait::wait(&tasks, Until { any: false, settled: true, timeout: None }, |states| progress.update(states, cx.out)) => waited.map(|_| true),
        _ = terminations.next() => Ok(false),
                };
        drop(progress);
        if settled != Ok(true) {
            join_all(tasks.iter().map(|task| control::stop(&task.worker, |_| {}))).await;
        }
        settled?;

        // The workers are closed even if our output is.
        let reports: Vec<_> = tasks.iter().filter_map(|task| task.report().ok()).collect();
        let has_question = |task: &&TaskRef| {
            reports.iter().any(|report| report.uid == task.uid() && report.outcome == Some(Outcome::NeedsInput))
        };
        let mut closing = pin!(maybe_done(join_all(
            tasks.iter().filter(|task| !has_question(task)).map(|task| control::close(&task.worker))
        )));
        closing.as_mut().now_or_never();
        exit = exit.max(
            cx.out.worst(tasks.iter().map(|task| results::print(cx, task, &task.worker.state()?, tasks.len() > 1))),
        );
        if tasks.iter().any(|task| task.worker.spec.worktree.is_some()) {
            cx.out.say(&comparison(&reports));
        }
        closing.as_mut().await;
        Ok(exit
            .max(cx.out.worst(closing.take_output().into_iter().flatten().map(|closed| closed.map(|()| Exit::Done)))))
    }

    /// All are checked before any starts.
    fn plans(&self, cx: &Context) -> Result<Vec<Plan>> {
        if self.harnesses.len() > 1 && !self.options.harness_args.is_empty() {
            return Err(Kind::Usage
                .error("--harness-arg is for one harness", "run them one at a time, or set `args` in the settings"));
        }
        let harnesses =
            if self.harnesses.is_empty() { vec![None] } else { self.harnesses.iter().copied().map(Some).collect() };
        let mut plans = Vec::new();
        for harness in harnesses {
            let name =
                format!("{}-{:.6}", harness.map_or("run", Harness::name), uuid::Uuid::new_v4().simple().to_string());
            let mut plan = plan(&cx.caller, name.parse()?, harness, &self.options)?;
            plan.spec.limits.deadline_stops = true;
            plans.push(plan);
        }
        let notes: BTreeSet<_> = plans.iter().flat_map(|plan| &plan.notes).collect();
        notes.iter().for_each(|note| cx.out.say(&format!("note: {note}")));
        Ok(plans)
    }
}

fn comparison(reports: &[TaskReport]) -> String {
    let row = |report: &TaskReport| {
        let found = report.verification.as_ref();
        let force = if report.outcome == Some(Outcome::Completed) { "" } else { " --force" };
        [
            report.harness.to_string(),
            report.outcome.map(|outcome| outcome.to_string()).unwrap_or_default(),
            found.map_or("-".into(), |found| {
                format!("{}/{}", found.checks.iter().filter(|check| check.passed).count(), found.checks.len())
            }),
            found.map_or("-".into(), |found| found.changed.len().to_string()),
            found.map_or("-".into(), |found| format!("+{} -{}", found.lines_added, found.lines_removed)),
            millis(report.duration_ms),
            tokens(&report.usage),
            cost(&report.usage),
            format!("multi-harness merge {}{force}", report.worker),
        ]
    };
    let head =
        ["HARNESS", "OUTCOME", "CHECKS", "FILES", "LINES", "TIME", "TOKENS", "COST", "TO TAKE IT"].map(String::from);
    table([head].into_iter().chain(reports.iter().map(row)))
}
