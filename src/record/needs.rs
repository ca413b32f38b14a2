//! What does not go on until a person does something.

use serde::{Deserialize, Serialize};

use super::runs::RunAccount;
use super::tasks::TaskAccount;
use super::workers::WorkerStory;
use crate::model::brief;
use crate::model::outcome::{AttentionKind, Outcome};
use crate::model::report::Urgency;
use crate::text;

/// One such thing.
#[derive(Serialize, Deserialize)]
pub struct Need {
    /// A task, a worker or a run.
    pub subject: String,
    pub reason: String,
    /// What to run next.
    pub command: String,
    /// Whether work is held up, and not only finished.
    pub holds_up_work: bool,
}

/// A run speaks for its own workers.
pub(super) fn of_worker(story: &WorkerStory) -> Option<Need> {
    story.worker.spec.plan.is_none().then_some(())?;
    let task = story.tasks.iter().find(|task| task.outcome.is_none()).or(story.tasks.last())?;
    let urgency = story.worker.status(&story.state).urgency();
    let command = |verb: &str| format!("multi-harness {verb} {}", story.name_for_commands());
    let (reason, command) = match (urgency, task.outcome, &task.attention) {
        (Urgency::NeedsYou, None, Some(attention)) => {
            let is_in_pane = matches!(
                attention.kind,
                AttentionKind::Blocked | AttentionKind::Paused | AttentionKind::Overdue
            );
            let verb = if is_in_pane && story.worker.spec.has_pane() { "attach" } else { "status" };
            (format!("is {}: {}", attention.kind, attention.message), command(verb))
        }
        (Urgency::NeedsYou, Some(Outcome::NeedsInput), _) => {
            (format!("asks: {}", task.summary.as_deref().unwrap_or_default()), command("send"))
        }
        (Urgency::NeedsYou, Some(outcome), _) => {
            let result = story.worker.report(task.number, &story.state).ok();
            (
                format!(
                    "{outcome}{}",
                    cause_of(task).map(|why| format!(": {why}")).unwrap_or_default()
                ),
                result.and_then(|result| result.hint).unwrap_or(command("send") + " ADVICE"),
            )
        }
        (Urgency::ToMerge, ..) => {
            let changed = text::count(task.verification.as_ref()?.changed.len(), "file");
            (format!("is verified and not merged: {changed}"), command("merge"))
        }
        _ => return None,
    };
    let holds_up_work = urgency != Urgency::ToMerge;
    Some(Need { subject: task.task.clone(), reason, command, holds_up_work })
}

/// Returns all that says why a task has failed, with the output of its checks.
fn cause_of(task: &TaskAccount) -> Option<String> {
    let evidence = task.verification.as_ref().map(brief::evidence);
    let evidence = evidence.filter(|evidence| !evidence.trim().is_empty() && task.error.is_none());
    evidence.map(|evidence| evidence.trim().into()).or_else(|| task.trouble())
}

/// Lists what holds a run up, what its workers have left to a person, and its concerns.
pub(super) fn of_run(account: &RunAccount) -> Vec<Need> {
    let RunAccount { name, report, .. } = account;
    let command =
        |verb: &str| format!("multi-harness {verb} {}", report.plan.for_commands(&report.session));
    let need = |reason, verb| Need {
        subject: name.clone(),
        reason,
        command: command(verb),
        holds_up_work: false,
    };
    let for_person =
        report.for_person.iter().map(|line| need(format!("leaves this to you: {line}"), "result"));
    let is_named =
        |concern: &String| report.summary.as_ref().is_some_and(|summary| summary.contains(concern));
    let concerns =
        report.concerns.iter().map(ToString::to_string).filter(|concern| !is_named(concern));
    hold_up(account)
        .into_iter()
        .chain(for_person)
        .chain(concerns.map(|concern| need(concern, "diff")))
        .collect()
}

fn hold_up(RunAccount { name, report, .. }: &RunAccount) -> Option<Need> {
    // A rejected worker's words may well be that all is done, so they come after the cause.
    let is_quoted = report.outcome == Some(Outcome::Rejected) && report.error.is_some();
    let words = report
        .summary
        .clone()
        .map(|words| if is_quoted { format!("Its worker says: {words}") } else { words });
    let causes = report.error.iter().map(|error| error.message.trim_end().to_owned()).chain(words);
    let cause = Some(Vec::from_iter(causes).join("\n")).filter(|cause| !cause.is_empty());
    let reason = match (report.outcome, &report.attention) {
        _ if !report.urgency().needs_a_person() => return None,
        (Some(Outcome::Completed), _) if report.pull_request.is_some() => {
            let pull = report.pull_request.as_ref()?;
            let reason = format!("waits for you to merge #{}", pull.number);
            return Some(Need {
                subject: name.clone(),
                reason,
                command: pull.url.clone(),
                holds_up_work: false,
            });
        }
        _ if report.awaits_merge => {
            format!("is verified and not merged: {}", report.count())
        }
        (Some(Outcome::NeedsInput), _) => format!("asks: {}", cause.unwrap_or_default()),
        (Some(outcome), _) => format!("{outcome}: {}", cause.unwrap_or_else(|| report.count())),
        (None, Some(held)) if held.kind == AttentionKind::Approval => {
            cause.unwrap_or("waits for approval".into())
        }
        (None, Some(held)) if report.held_up => held.message.clone(),
        (None, Some(held)) => format!("is {}: {}", held.kind, held.message),
        (None, _) => return None,
    };
    let verb = if report.held_up { "status" } else { "attach" };
    let attach = || format!("multi-harness {verb} {}", report.plan.for_commands(&report.session));
    let holds_up_work = report.outcome != Some(Outcome::Completed);
    Some(Need {
        subject: name.clone(),
        reason,
        command: report.hint.clone().unwrap_or_else(attach),
        holds_up_work,
    })
}
