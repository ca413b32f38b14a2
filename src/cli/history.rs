//! Prints a journal's events and a worker's work, for `logs` and `events`.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::Shell;
use super::output::{Exit, tokens};
use crate::error::Result;
use crate::model::brief;
use crate::model::event::WorkerEvent;
use crate::model::outcome::{TaskEnding, Text};
use crate::model::work::WorkEntry;
use crate::text;
use crate::workers::history::HistoryEntry;
use crate::workers::{Request, Update};

pub async fn print(cx: &Shell, request: impl Request<Reply = ()>) -> Result<Exit> {
    let print = |update| match update {
        Update::History(entry) => cx.out.show(&as_json(&entry), &as_words(&entry)).map(drop),
        Update::Work(worker, WorkEntry { at, task, kind, text }) => {
            let time = humantime::format_rfc3339_millis(at).to_string();
            let json = json!({"at": time, "worker": worker, "event": "work", "task": task, "kind": kind, "text": text});
            cx.out
                .show(&json, &line(at, &format!("{worker}.{task}"), &format!("{kind}: {text}")))
                .map(drop)
        }
        Update::Output(name, text) => {
            let at = SystemTime::now();
            let time = humantime::format_rfc3339_millis(at).to_string();
            let json = json!({"at": time, "name": name, "event": "output", "text": text});
            cx.out
                .show(
                    &json,
                    &format!("{}  {name}  | {text}", humantime::format_rfc3339_seconds(at)),
                )
                .map(drop)
        }
        Update::Story(story) if cx.out.json => {
            let head = json!({"at": humantime::format_rfc3339_millis(story.at).to_string(), "plan": story.plan});
            cx.out.json_line(
                &[head, story.event]
                    .iter()
                    .filter_map(Value::as_object)
                    .flat_map(Clone::clone)
                    .collect::<Value>(),
            )
        }
        Update::Story(story) => story
            .words
            .map_or(Ok(()), |words| cx.out.line(&line(story.at, story.plan.as_str(), &words))),
        _ => Ok(()),
    };
    cx.call_with(request, print, std::future::pending()).await.map(|()| Exit::Done)
}

fn as_json(entry: &HistoryEntry) -> Value {
    let at = humantime::format_rfc3339_millis(entry.at).to_string();
    let parts = match &entry.task {
        Some(task) => [json!(task), json!({"at": at})],
        None => [json!({"at": at, "worker": entry.worker}), json!(entry.event)],
    };
    parts.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect()
}

fn as_words(entry: &HistoryEntry) -> String {
    let (task, what) = describe(&entry.event);
    let subject =
        task.map_or_else(|| entry.worker.to_string(), |task| format!("{}.{task}", entry.worker));
    line(entry.at, &subject, &what)
}

fn line(at: SystemTime, subject: &str, what: &str) -> String {
    format!("{}  {subject}  {}", humantime::format_rfc3339_seconds(at), text::line(what, 300))
}

/// The task that it is about, if any, and what happened.
fn describe(event: &WorkerEvent) -> (Option<&u32>, String) {
    match event {
        WorkerEvent::Launching { launch } => (None, format!("starting launch {launch}")),
        WorkerEvent::Supervised { supervisor_pid, pane: None } => {
            (None, format!("supervisor {supervisor_pid}"))
        }
        WorkerEvent::Supervised { supervisor_pid, pane: Some(pane) } => {
            (None, format!("supervisor {supervisor_pid} in pane {}", pane.id))
        }
        WorkerEvent::HarnessProcess { pid: None } => (None, "no harness process".into()),
        WorkerEvent::HarnessProcess { pid: Some(pid) } => (None, format!("harness process {pid}")),
        WorkerEvent::Ready => (None, "ready".into()),
        WorkerEvent::Conversation { id } => (None, format!("conversation {id}")),
        WorkerEvent::Queued { task, prompt, .. } => {
            (Some(task), format!("queued: {}", excerpt(prompt)))
        }
        WorkerEvent::Accepted { task } => (Some(task), "accepted".into()),
        WorkerEvent::Activity { task, activity } => {
            (Some(task), activity.clone().unwrap_or("running".into()))
        }
        WorkerEvent::Attention { task, attention } | WorkerEvent::Limited { task, attention } => {
            match attention {
                Some(held) => (
                    Some(task),
                    format!("{}{}: {}", held.kind, brief::until(held.resets_at), held.message),
                ),
                None => (Some(task), "goes on".into()),
            }
        }
        WorkerEvent::Used { task, usage } => {
            (Some(task), format!("has used {} tokens", tokens(usage)))
        }
        WorkerEvent::SetUp => (None, "set up".into()),
        WorkerEvent::Overdue { task } => (Some(task), "overdue".into()),
        WorkerEvent::Ended { task, ending, .. } => (Some(task), describe_ending(ending)),
        WorkerEvent::Read { task } => (Some(task), "read".into()),
        WorkerEvent::Contract { contract, by, reason } => {
            (None, format!("contract version {} by {by}: {reason}", contract.version))
        }
        WorkerEvent::WindingDown { .. } => (None, "winding down".into()),
        WorkerEvent::Down { rest } => (None, rest.to_string()),
        WorkerEvent::Merged(merge) => (None, format!("merged as {:.10}", merge.result)),
        WorkerEvent::Entrusted { host, .. } => (None, format!("handed to {host}")),
        WorkerEvent::Reach { trouble } => {
            (None, trouble.clone().unwrap_or("its host is in reach again".into()))
        }
        WorkerEvent::GoneFromHost => (None, "gone from its host".into()),
        WorkerEvent::Unknown => (None, "an event of a later version".into()),
    }
}

fn describe_ending(ending: &TaskEnding) -> String {
    let error = ending.error.as_ref().map(|error| error.message.clone());
    match error.or(ending.summary.clone()).or(ending.answer.as_ref().map(excerpt)) {
        Some(detail) => format!("{}: {detail}", ending.outcome),
        None => ending.outcome.to_string(),
    }
}

fn excerpt(text: &Text) -> String {
    match text {
        Text::Inline(text) => text::line(text, 200),
        Text::Filed { bytes } => format!("({bytes} bytes)"),
    }
}
