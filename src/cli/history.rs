//! Reads journals in order of time, for `logs` and `events`.

use std::collections::HashMap;
use std::time::SystemTime;

use super::Context;
use super::output::Exit;
use crate::error::Result;
use crate::model::event::Event;
use crate::model::outcome::Text;
use crate::store::Worker;
use crate::store::live_states::{LiveStates, Scope};
use crate::text;

pub async fn replay(
    cx: &Context,
    scope: Scope,
    follow: bool,
    mut each: impl FnMut(&Worker, SystemTime, Event) -> Result<()>,
) -> Result<Exit> {
    let (mut workers, is_one) = match &scope {
        Scope::Workers(workers) => (workers.iter().cloned().map(Ok).collect(), true),
        _ => (cx.caller.home.workers(Some(&cx.caller.session))?, false),
    };
    let mut live = follow.then(|| LiveStates::new(&cx.caller.home, scope)).transpose()?;
    if let Some(live) = &live {
        workers = live.entries().map(|entry| entry.clone().map(|(worker, _)| worker)).collect();
    }
    let mut offsets = HashMap::new();
    loop {
        let mut found = Vec::new();
        let mut read = |worker: Worker| {
            // Looking records a supervisor's death. Damage is reported below, after what comes before it.
            drop(worker.state());
            let offset = offsets.entry(worker.spec.uid).or_insert(0);
            *offset = worker.history(*offset, |record| {
                found.extend(record.events.into_iter().map(|event| (record.at, worker.clone(), event)))
            })?;
            Ok(Exit::Done)
        };
        let results: Vec<_> = workers.into_iter().map(|worker| worker.and_then(&mut read)).collect();
        found.sort_by_key(|(at, ..)| *at);
        found.into_iter().try_for_each(|(at, worker, event)| each(&worker, at, event))?;
        let exit = cx.out.worst(results);
        let Some(live) = live.as_mut().filter(|_| !is_one || exit == Exit::Done) else { return Ok(exit) };
        let changed = live.changed().await?;
        let entries =
            live.entries().filter(|entry| entry.as_ref().map_or(is_one, |(worker, _)| changed.contains(&worker.dir)));
        workers = entries.map(|entry| entry.clone().map(|(worker, _)| worker)).collect();
    }
}

pub fn words(worker: &Worker, at: SystemTime, event: &Event) -> String {
    let excerpt = |text: &Text| match text {
        Text::Inline(text) => text::line(text, 200),
        Text::Filed { bytes } => format!("({bytes} bytes)"),
    };
    let (task, what) = match event {
        Event::Launching { run } => (None, format!("launching run {run}")),
        Event::Supervised { supervisor_pid, pane } => (
            None,
            format!(
                "supervisor {supervisor_pid}{}",
                pane.as_ref().map(|pane| format!(" in pane {}", pane.id)).unwrap_or_default()
            ),
        ),
        Event::HarnessProcess { pid } => {
            (None, pid.map_or("no harness process".into(), |pid| format!("harness process {pid}")))
        }
        Event::Ready => (None, "ready".into()),
        Event::Conversation { id } => (None, format!("conversation {id}")),
        Event::Queued { task, prompt, .. } => (Some(task), format!("queued: {}", excerpt(prompt))),
        Event::Accepted { task } => (Some(task), "accepted".into()),
        Event::Activity { task, activity } => (Some(task), activity.clone().unwrap_or("running".into())),
        Event::Attention { task, attention: Some(attention) } => {
            (Some(task), format!("{}: {}", attention.kind, attention.message))
        }
        Event::Attention { task, attention: None } => (Some(task), "goes on".into()),
        Event::Overdue { task } => (Some(task), "overdue".into()),
        Event::Ended { task, ending, .. } => {
            let detail = ending
                .error
                .as_ref()
                .map(|error| error.message.clone())
                .or(ending.summary.clone())
                .or(ending.answer.as_ref().map(excerpt));
            (
                Some(task),
                format!("{}{}", ending.outcome, detail.map(|detail| format!(": {detail}")).unwrap_or_default()),
            )
        }
        Event::Read { task } => (Some(task), "read".into()),
        Event::Contract { contract, by, reason } => {
            (None, format!("contract version {} by {by}: {reason}", contract.version))
        }
        Event::WindingDown { .. } => (None, "winding down".into()),
        Event::Merged(merge) => (None, format!("merged as {:.10}", merge.result)),
        Event::Unknown => (None, "an event of a later version".into()),
        Event::Down { rest } => (None, rest.to_string()),
    };
    let subject = task.map_or_else(|| worker.spec.name.to_string(), |task| worker.spec.task_id(*task));
    format!("{}  {subject}  {}", humantime::format_rfc3339_seconds(at), text::line(&what, 300))
}
