//! Prints tasks' results, for the commands that return them.

use super::Context;
use super::output::Exit;
use super::progress::Progress;
use crate::error::Result;
use crate::model::brief;
use crate::model::ids::Name;
use crate::model::outcome::{Attention, AttentionKind, Outcome};
use crate::model::report::TaskReport;
use crate::model::state::State;
use crate::ops::wait::{self, TaskRef, Until};

/// The last thing that a command does.
pub async fn wait_and_print(cx: &Context, tasks: &[TaskRef], until: Until) -> Result<Exit> {
    let mut progress = Progress::new(tasks, until.settled);
    let waited = wait::wait(tasks, until, |states| progress.update(states, cx.out)).await?;
    drop(progress);
    let is_open = |task: &TaskRef, state: &Result<State>| {
        state.as_ref().is_ok_and(|state| state.open_task(task.number).is_some())
    };
    let mut shown: Vec<_> = tasks.iter().zip(waited.states).collect();
    if until.any && shown.iter().any(|(task, state)| !is_open(task, state)) {
        shown.retain(|(task, state)| !is_open(task, state));
    }
    let exit = cx.out.worst(shown.into_iter().map(|(task, state)| print(cx, task, &state?, tasks.len() > 1)));
    if waited.live.is_some() {
        crate::platform::leave_watchers_to_a_child();
    }
    Ok(if waited.timed_out { exit.max(Exit::TimedOut) } else { exit })
}

/// After `spawn` or `send`.
pub async fn dispatched(cx: &Context, task: TaskRef, waits: bool) -> Result<Exit> {
    if waits {
        cx.out.say(&task.id());
        return wait_and_print(cx, &[task], Until { any: false, settled: false, timeout: None }).await;
    }
    cx.out.show(&TaskReport::open(&task.worker.spec, task.number, None, task.worker.task_dir(task.number)), &task.id())
}

pub fn print(cx: &Context, task: &TaskRef, state: &State, with_heading: bool) -> Result<Exit> {
    let report = task.worker.report(task.number, state)?;
    if cx.out.json {
        cx.out.json_line(&report)?;
    } else {
        if with_heading {
            let outcome = report.outcome.map_or("open".into(), |outcome| outcome.to_string());
            cx.out.line(&format!("## {} ({}): {outcome}", report.task, report.harness))?;
        }
        report.answer.iter().try_for_each(|answer| cx.out.line(answer))?;
        remarks(&report).iter().for_each(|remark| cx.out.say(remark));
        if with_heading {
            cx.out.line("")?;
        }
    }
    crate::platform::testing::pause("result.printed");
    let Some(outcome) = report.outcome else { return Ok(Exit::StillOpen) };
    if state.unread.contains(&task.number)
        && let Err(error) = task.mark_read(&cx.caller)
    {
        cx.out.say(&format!("note: it stays unread: {}", error.message));
    }
    Ok(if outcome == Outcome::Completed { Exit::Done } else { Exit::NotCompleted })
}

/// What a person needs to know besides the answer.
fn remarks(report: &TaskReport) -> Vec<String> {
    let (task, worker) = (&report.task, &report.worker);
    let headline = match (report.outcome, &report.attention, &report.error) {
        (None, Some(attention), _) => Some(attention_words(task, worker, attention)),
        (None, None, _) => Some(format!("{task} is still open")),
        (Some(outcome), _, Some(error)) => Some(format!("{task} {outcome} ({}): {}", error.kind, error.message)),
        (Some(Outcome::Completed), ..) => report.summary.as_ref().map(|summary| format!("{task} summary: {summary}")),
        (Some(Outcome::NeedsInput), ..) => Some(format!(
            "{task} asks: {}\nhint: answer with `multi-harness send {worker}`",
            report.summary.as_deref().unwrap_or_default()
        )),
        (Some(outcome), ..) => Some(format!("{task} {outcome}")),
    };
    let contract = report
        .verification
        .as_ref()
        .map(|found| format!("{task} contract {}\n{}", brief::verdict(found), brief::evidence(found)));
    headline.into_iter().chain(contract.map(|words| words.trim_end().into())).collect()
}

pub fn attention_words(task: &str, worker: &Name, attention: &Attention) -> String {
    let remedy = match attention.kind {
        AttentionKind::Blocked | AttentionKind::Paused => format!("`multi-harness attach {worker}` goes to its pane"),
        AttentionKind::Unknown => "upgrade multi-harness".into(),
        AttentionKind::Overdue => "`wait --settled` waits on; `interrupt` and `stop` end it".into(),
    };
    format!("{task} is {}: {}\nhint: {remedy}", attention.kind, attention.message)
}
