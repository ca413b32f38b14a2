//! What does not go on until a person does something.

use serde::{Deserialize, Serialize};

use super::workers::WorkerStory;
use crate::model::outcome::{AttentionKind, Outcome};
use crate::model::state::Status;
use crate::text;

/// One such thing.
#[derive(Serialize, Deserialize)]
pub struct Need {
    /// A task, a worker or a plan run.
    pub subject: String,
    pub reason: String,
    /// What to run next.
    pub command: String,
    /// Whether work is held up, and not only finished.
    pub holds_up_work: bool,
}

pub(super) fn of_worker(story: &WorkerStory) -> Option<Need> {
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
        (Some(Outcome::NeedsInput), _) if story.state.status() != Status::Closed => {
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
