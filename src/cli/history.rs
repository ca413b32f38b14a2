//! Prints a journal's events and a worker's work, for `logs` and `events`.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::Shell;
use super::output::{Exit, tokens};
use crate::error::Result;
use crate::model::brief;
use crate::model::event::Event;
use crate::model::outcome::{Ending, Text};
use crate::model::work::Work;
use crate::text;
use crate::workers::history::Entry;
use crate::workers::{Request, Update};

pub async fn print(cx: &Shell, request: impl Request<Reply = ()>) -> Result<Exit> {
    let print = |update| match update {
        Update::History(entry) => cx.out.show(&as_json(&entry), &as_words(&entry)).map(drop),
        Update::Work(worker, Work { at, task, kind, text }) => {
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

fn as_json(entry: &Entry) -> Value {
    let at = humantime::format_rfc3339_millis(entry.at).to_string();
    let parts = match &entry.task {
        Some(task) => [json!(task), json!({"at": at})],
        None => [json!({"at": at, "worker": entry.worker}), json!(entry.event)],
    };
    parts.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect()
}

fn as_words(entry: &Entry) -> String {
    let (task, what) = describe(&entry.event);
    let subject =
        task.map_or_else(|| entry.worker.to_string(), |task| format!("{}.{task}", entry.worker));
    line(entry.at, &subject, &what)
}

fn line(at: SystemTime, subject: &str, what: &str) -> String {
    format!("{}  {subject}  {}", humantime::format_rfc3339_seconds(at), text::line(what, 300))
}

/// The task that it is about, if any, and what happened.
fn describe(event: &Event) -> (Option<&u32>, String) {
    match event {
        Event::Launching { run } => (None, format!("launching run {run}")),
        Event::Supervised { supervisor_pid, pane: None } => {
            (None, format!("supervisor {supervisor_pid}"))
        }
        Event::Supervised { supervisor_pid, pane: Some(pane) } => {
            (None, format!("supervisor {supervisor_pid} in pane {}", pane.id))
        }
        Event::HarnessProcess { pid: None } => (None, "no harness process".into()),
        Event::HarnessProcess { pid: Some(pid) } => (None, format!("harness process {pid}")),
        Event::Ready => (None, "ready".into()),
        Event::Conversation { id } => (None, format!("conversation {id}")),
        Event::Queued { task, prompt, .. } => (Some(task), format!("queued: {}", excerpt(prompt))),
        Event::Accepted { task } => (Some(task), "accepted".into()),
        Event::Activity { task, activity } => {
            (Some(task), activity.clone().unwrap_or("running".into()))
        }
        Event::Attention { task, attention } | Event::Limited { task, attention } => {
            match attention {
                Some(held) => (
                    Some(task),
                    format!("{}{}: {}", held.kind, brief::until(held.resets_at), held.message),
                ),
                None => (Some(task), "goes on".into()),
            }
        }
        Event::Used { task, usage } => (Some(task), format!("has used {} tokens", tokens(usage))),
        Event::SetUp => (None, "set up".into()),
        Event::Overdue { task } => (Some(task), "overdue".into()),
        Event::Ended { task, ending, .. } => (Some(task), describe_ending(ending)),
        Event::Read { task } => (Some(task), "read".into()),
        Event::Contract { contract, by, reason } => {
            (None, format!("contract version {} by {by}: {reason}", contract.version))
        }
        Event::WindingDown { .. } => (None, "winding down".into()),
        Event::Down { rest } => (None, rest.to_string()),
        Event::Merged(merge) => (None, format!("merged as {:.10}", merge.result)),
        Event::Entrusted { host, .. } => (None, format!("handed to {host}")),
        Event::Reach { trouble } => {
            (None, trouble.clone().unwrap_or("its host is in reach again".into()))
        }
        Event::GoneFromHost => (None, "gone from its host".into()),
        Event::Unknown => (None, "an event of a later version".into()),
    }
}

fn describe_ending(ending: &Ending) -> String {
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
