use super::Shell;
use super::flags::WorkerFlags;
use super::output::{Exit, cost, millis, table, tokens};
use super::progress::ProgressLines;
use super::results;
use super::task_text::TaskText;
use crate::adapters::Harness;
use crate::error::{ErrorContext as _, Result};
use crate::model::ids::Target;
use crate::model::outcome::Outcome;
use crate::model::report::TaskReport;
use crate::platform::signals::Terminations;
use crate::requests::control::Close;
use crate::workers::one_shot;
use crate::workers::spawn::ValidateSpawn;

/// Give one task to a fresh worker on each harness, print the answers, and close the workers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness run -H codex,pi \"Is this design sound?\"")]
pub struct RunArgs {
    #[command(flatten)]
    text: TaskText,
    /// The CLIs that run it, side by side
    #[arg(short = 'H', long = "harness", value_name = "HARNESS", value_delimiter = ',', add = super::completions::harnesses())]
    harnesses: Vec<Harness>,
    /// It always does
    #[arg(long, hide = true)]
    wait: bool,
    #[command(flatten)]
    worker: WorkerFlags,
}

impl RunArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let wanted = self.worker.wanted(&cx.caller)?;
        let text = self.text.or(wanted.implied_task());
        if text.is_on_stdin() {
            cx.call(ValidateSpawn {
                name: None,
                harnesses: self.harnesses.clone(),
                wanted: wanted.clone(),
            })
            .await?;
        }
        let request =
            one_shot::OneShot { harnesses: self.harnesses, wanted, prompt: text.read(cx)? };
        let mut terminations = Terminations::catch().doing("handle signals")?;
        let terminated = async { _ = terminations.next().await };
        let progress = ProgressLines::new(cx.out, true);
        let ran = cx.call_with(request, |update| progress.show(update), terminated).await?;
        drop(progress);

        let exit = results::print_all(cx, &ran.tasks, ran.tasks.len() > 1).await;
        if ran.has_worktrees {
            cx.out.say(&comparison(ran.tasks.iter().flatten()));
            cx.out.say(&way_to_discard(&Vec::from_iter(ran.tasks.iter().flatten()), &ran.closing));
        }
        let closed = cx.call(Close { workers: ran.closing }).await?;
        Ok(exit.max(cx.out.worst(closed.into_iter().map(|closed| closed.map(|_| Exit::Done)))))
    }
}

/// A worker that can go on is still open, and must be closed first.
fn way_to_discard(reports: &[&TaskReport], closed: &[Target]) -> String {
    let names = |only_open: bool| {
        let chosen = reports.iter().filter(|report| {
            !only_open || closed.iter().all(|closed| closed.worker != report.worker)
        });
        chosen
            .map(|report| report.worker.for_commands(&report.session))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let closing = if closed.len() < reports.len() {
        format!("multi-harness close {} && ", names(true))
    } else {
        String::new()
    };
    format!(
        "After any merge, this discards the rest: {closing}multi-harness rm --force {}",
        names(false)
    )
}

fn comparison<'a>(reports: impl Iterator<Item = &'a TaskReport>) -> String {
    let row = |report: &TaskReport| {
        let found = report.verification.as_ref();
        let force = if report.outcome == Some(Outcome::Completed) { "" } else { " --force" };
        [
            report.harness.to_string(),
            report.outcome.map(|outcome| outcome.to_string()).unwrap_or_default(),
            found.map_or("-".into(), |found| {
                format!(
                    "{}/{}",
                    found.checks.iter().filter(|check| check.passed).count(),
                    found.checks.len()
                )
            }),
            found.map_or("-".into(), |found| found.changed.len().to_string()),
            found.map_or("-".into(), |found| {
                format!("+{} -{}", found.lines_added, found.lines_removed)
            }),
            millis(report.duration_ms),
            tokens(&report.usage),
            cost(&report.usage),
            format!("multi-harness merge {}{force}", report.worker),
        ]
    };
    let head =
        ["HARNESS", "OUTCOME", "CHECKS", "FILES", "LINES", "TIME", "TOKENS", "COST", "TO TAKE IT"]
            .map(String::from);
    table([head].into_iter().chain(reports.map(row)))
}
