//! Prints tasks' results, for the commands that return them.

use super::Shell;
use super::output::Exit;
use super::progress::{ProgressLines, StoryLines};
use super::runs;
use crate::error::Result;
use crate::model::brief;
use crate::model::ids::Name;
use crate::model::outcome::{Attention, AttentionKind, Outcome};
use crate::model::report::TaskReport;
use crate::plans::report::RunReport;
use crate::requests::wait::{MarkRead, Wait};
use crate::workers::wait::Until;

pub async fn wait_and_print(cx: &Shell, wait: Wait) -> Result<Exit> {
    let until = wait.until;
    let progress = ProgressLines::new(cx.out, until.settled);
    let story = StoryLines::new(cx.out);
    let show = |update| story.show(&update).and_then(|()| progress.show(update));
    let mut waited = cx.call_with(wait, show, std::future::pending()).await?;
    drop((progress, story));
    if waited.tasks.is_empty() && waited.runs.is_empty() {
        cx.out.say("No task is open or unread.");
    }
    let with_headings = waited.tasks.len() + waited.runs.len() > 1;
    let is_open =
        |task: &Result<TaskReport>| task.as_ref().is_ok_and(|report| report.outcome.is_none());
    let is_going = |run: &Result<RunReport>| run.as_ref().is_ok_and(|report| !report.has_ended());
    if until.any && !(waited.tasks.iter().all(is_open) && waited.runs.iter().all(is_going)) {
        waited.tasks.retain(|task| !is_open(task));
        waited.runs.retain(|run| !is_going(run));
    }
    let exit =
        print_all(cx, &waited.tasks, with_headings).await.max(runs::print_all(cx, waited.runs));
    Ok(if waited.timed_out { exit.max(Exit::TimedOut) } else { exit })
}

/// After `spawn` or `send`.
pub async fn dispatched(cx: &Shell, task: &TaskReport, waits: bool) -> Result<Exit> {
    if !waits {
        return cx.out.show(task, &task.task);
    }
    cx.out.say(&task.task);
    wait_and_print(cx, Wait { targets: vec![task.key().target()], until: Until::default() }).await
}

pub async fn print_all(cx: &Shell, tasks: &[Result<TaskReport>], with_headings: bool) -> Exit {
    let mut worst = Exit::Done;
    for task in tasks {
        let printed = match task {
            Ok(report) => print(cx, report, with_headings).await,
            Err(error) => Err(error.clone()),
        };
        worst = worst.max(printed.unwrap_or_else(|error| cx.out.error(&error)));
    }
    worst
}

/// A result is marked as read once it has been printed.
pub async fn print(cx: &Shell, report: &TaskReport, with_heading: bool) -> Result<Exit> {
    if cx.out.json {
        cx.out.json_line(report)?;
    } else {
        print_for_a_person(cx, report, with_heading)?;
    }
    crate::platform::testing::pause("result.printed");
    let Some(outcome) = report.outcome else { return Ok(Exit::StillOpen) };
    if let Err(error) = cx.call(MarkRead { task: report.key() }).await {
        cx.out.say(&format!("note: it stays unread: {}", error.message));
    }
    Ok(if outcome == Outcome::Completed { Exit::Done } else { Exit::NotCompleted })
}

fn print_for_a_person(cx: &Shell, report: &TaskReport, with_heading: bool) -> Result<()> {
    if with_heading {
        let outcome = report.outcome.map_or("open".into(), |outcome| outcome.to_string());
        cx.out.line(&format!("## {} ({}): {outcome}", report.task, report.harness))?;
    }
    if let Some(answer) = &report.answer {
        cx.out.line(answer)?;
    }
    for remark in remarks(report) {
        cx.out.say(&remark);
    }
    if with_heading { cx.out.line("") } else { Ok(()) }
}

/// What a person needs to know besides the answer.
fn remarks(report: &TaskReport) -> Vec<String> {
    let TaskReport { task, worker, .. } = report;
    let headline = match (report.outcome, &report.attention, &report.error) {
        (None, Some(attention), _) => Some(attention_words(task, worker, attention)),
        (None, None, _) => Some(format!("{task} is still open")),
        (Some(outcome), _, Some(error)) => Some(format!(
            "{task} {outcome} ({}{}): {}",
            error.kind,
            brief::until(error.resets_at),
            error.message
        )),
        (Some(Outcome::Completed), ..) => {
            report.summary.as_ref().map(|summary| format!("{task} summary: {summary}"))
        }
        (Some(Outcome::NeedsInput), ..) => Some(format!(
            "{task} asks: {}\nhint: answer with `multi-harness send {worker}`",
            report.summary.as_deref().unwrap_or_default()
        )),
        (Some(outcome), ..) => Some(format!("{task} {outcome}")),
    };
    let contract = report.verification.as_ref().map(|found| {
        format!("{task} contract {}\n{}", brief::verdict(found), brief::evidence(found))
    });
    let misfit =
        report.misfit.as_ref().map(|reason| format!("{task} does not fit its schema: {reason}"));
    let hint = report.hint.as_ref().map(|command| format!("hint: go on with `{command}`"));
    [headline, misfit, contract.map(|words| words.trim_end().into()), hint]
        .into_iter()
        .flatten()
        .collect()
}

pub fn attention_words(task: &str, worker: &Name, attention: &Attention) -> String {
    let remedy = match attention.kind {
        AttentionKind::Blocked | AttentionKind::Paused => {
            format!("run `multi-harness attach {worker}` to go to its pane")
        }
        AttentionKind::Limited => {
            "it goes on by itself when the limit resets; use `wait --settled` to wait for its \
             result"
                .into()
        }
        AttentionKind::Approval => {
            format!("run `multi-harness approve {worker}` to read and approve the plan")
        }
        AttentionKind::Dependency => "it starts by itself once that work is finished".into(),
        AttentionKind::Unknown => "upgrade multi-harness".into(),
        AttentionKind::Overdue => {
            "keep waiting with `wait --settled`, or end the task with `interrupt` or `stop`".into()
        }
    };
    format!(
        "{task} is {}{}: {}\nhint: {remedy}",
        attention.kind,
        brief::until(attention.resets_at),
        attention.message
    )
}
