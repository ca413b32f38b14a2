//! What does not go on until a person does something.

use serde::{Deserialize, Serialize};

use super::runs::RunAccount;
use super::workers::WorkerStory;
use crate::model::outcome::{AttentionKind, Outcome};
use crate::model::state::WorkerStatus;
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
    let (reason, verb) = match (task.outcome, &task.attention) {
        (None, Some(attention)) => {
            let verb = match attention.kind {
                AttentionKind::Limited => return None,
                AttentionKind::Blocked | AttentionKind::Paused | AttentionKind::Overdue => "attach",
                _ => "status",
            };
            let verb = if story.worker.spec.has_pane() { verb } else { "status" };
            (format!("is {}: {}", attention.kind, attention.message), verb)
        }
        (Some(Outcome::NeedsInput), _) if story.state.status() != WorkerStatus::Closed => {
            (format!("asks: {}", task.summary.as_deref().unwrap_or_default()), "send")
        }
        (Some(Outcome::Completed), _) => {
            let checkout = story.state.checkout.as_ref()?;
            let tree = &checkout.verified_by(task.number)?.tree;
            let changed = task.verification.as_ref()?.changed.len();
            if changed == 0 || checkout.merged.as_ref().is_some_and(|merge| merge.tree == *tree) {
                return None;
            }
            (format!("is verified and not merged: {}", text::count(changed, "file")), "merge")
        }
        _ => return None,
    };
    let command = format!("multi-harness {verb} {}", story.name_for_commands());
    Some(Need { subject: task.task.clone(), reason, command, holds_up_work: verb != "merge" })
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
    let causes = report.summary.iter().chain(report.error.iter().map(|error| &error.message));
    let cause = Some(Vec::from_iter(causes.map(String::as_str)).join("\n"))
        .filter(|cause| !cause.is_empty());
    let has_work = report.steps.iter().any(|step| step.commit.is_some());
    let reason = match (report.outcome, &report.attention) {
        (Some(Outcome::Completed), _) if report.merged || report.worktree.is_none() => return None,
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
        (Some(Outcome::Completed), _) if has_work || cause.is_none() => {
            format!("is verified and not merged: {}", report.count())
        }
        (Some(Outcome::NeedsInput), _) => format!("asks: {}", cause?),
        (Some(outcome), _) => format!("{outcome}: {}", cause.unwrap_or_else(|| report.count())),
        (None, Some(held)) if held.kind == AttentionKind::Approval => {
            cause.unwrap_or("waits for approval".into())
        }
        (None, Some(held)) if held.kind == AttentionKind::Dependency => {
            report.held_up.then(|| held.message.clone())?
        }
        (None, Some(held)) if held.kind != AttentionKind::Limited => {
            format!("is {}: {}", held.kind, held.message)
        }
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
