//! One task's story, gathered from its worker's events.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::brief;
use crate::model::contract::Verification;
use crate::model::event::WorkerEvent;
use crate::model::ids::HarnessName;
use crate::model::lifecycle::{SETTING_UP, VERIFYING};
use crate::model::outcome::{Attention, Failure, Outcome, TaskEnding, Text, Usage};
use crate::model::schema::Fit;
use crate::store::Worker;
use crate::text;

/// The most that is read of a prompt or an answer that has a file of its own.
pub(super) const MAX_TEXT: usize = 256 << 10;

/// All that the record says of one task.
#[derive(Serialize, Deserialize)]
pub struct TaskAccount {
    pub task: String,
    pub number: u32,
    pub worker: String,
    /// The run that it was for.
    pub plan: Option<String>,
    pub harness: HarnessName,
    pub model: Option<String>,
    pub outcome: Option<Outcome>,
    pub attention: Option<Attention>,
    /// Whether a model was given it.
    pub accepted: bool,
    pub duration_ms: Option<u64>,
    pub usage: Usage,
    pub prompt: String,
    pub answer: Option<String>,
    pub summary: Option<String>,
    pub error: Option<Failure>,
    pub misfit: Option<String>,
    pub verification: Option<Verification>,
    /// Without gaps, from when it was queued to its outcome, or to now.
    pub spans: Vec<Span>,
    pub artifacts: PathBuf,
}

/// A stretch of time that went to one thing.
#[derive(Serialize, Deserialize)]
pub struct Span {
    pub kind: SpanKind,
    #[serde(with = "humantime_serde")]
    pub from: SystemTime,
    #[serde(with = "humantime_serde")]
    pub to: SystemTime,
    /// For a run that was queued: the plans and tickets that it waited for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<String>,
}

/// What the time went to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    Queued,
    Working,
    /// Checks, or a set-up command.
    Checking,
    /// For a person, or for a usage limit to be lifted.
    Waiting,
}

impl TaskAccount {
    /// `label` is what the account calls the worker.
    pub(super) fn queued(
        worker: &Worker,
        label: &str,
        number: u32,
        prompt: Text,
        at: SystemTime,
    ) -> Self {
        Self {
            task: format!("{label}.{number}"),
            number,
            worker: label.into(),
            plan: worker.spec.plan.as_ref().map(|plan| match label.split_once('/') {
                Some((session, _)) => format!("{session}/{plan}"),
                None => plan.to_string(),
            }),
            harness: worker.spec.harness.clone(),
            model: worker.spec.model.clone(),
            outcome: None,
            attention: None,
            accepted: false,
            duration_ms: None,
            usage: Usage::default(),
            prompt: content(prompt, || worker.prompt_path(number)),
            answer: None,
            summary: None,
            error: None,
            misfit: None,
            verification: None,
            spans: vec![Span { kind: SpanKind::Queued, from: at, to: at, waits_for: Vec::new() }],
            artifacts: worker.task_dir(number),
        }
    }

    pub(super) fn apply(&mut self, worker: &Worker, event: WorkerEvent, at: SystemTime) {
        self.accepted |= matches!(event, WorkerEvent::Accepted { .. });
        let usual = if self.accepted { SpanKind::Working } else { SpanKind::Queued };
        match event {
            WorkerEvent::Activity { activity: Some(what), .. }
                if what == VERIFYING || what == SETTING_UP =>
            {
                self.turn_to(SpanKind::Checking, at);
            }
            WorkerEvent::Attention { attention, .. } | WorkerEvent::Limited { attention, .. } => {
                self.turn_to(if attention.is_some() { SpanKind::Waiting } else { usual }, at);
                self.attention = attention;
            }
            WorkerEvent::Accepted { .. } | WorkerEvent::Activity { .. }
                if self.attention.is_none() =>
            {
                self.turn_to(usual, at)
            }
            WorkerEvent::Used { usage, .. } => self.usage = usage,
            WorkerEvent::Ended { duration_ms, ending, .. } => {
                self.last_until(at);
                self.duration_ms = duration_ms;
                self.end(worker, *ending);
            }
            _ => {}
        }
    }

    fn end(&mut self, worker: &Worker, ending: TaskEnding) {
        self.outcome = Some(ending.outcome);
        self.attention = None;
        self.answer =
            ending.answer.map(|answer| content(answer, || worker.answer_path(self.number)));
        self.model = ending.model.or(self.model.take());
        self.summary = ending.summary;
        self.error = ending.error;
        self.usage = ending.usage;
        self.verification = ending.verification;
        if let Some(Fit::Misfit(reason)) = ending.fit {
            self.misfit = Some(reason);
        }
    }

    fn turn_to(&mut self, kind: SpanKind, at: SystemTime) {
        if self.spans.last().is_none_or(|span| span.kind != kind) {
            self.last_until(at);
            self.spans.push(Span { kind, from: at, to: at, waits_for: Vec::new() });
        }
    }

    pub(super) fn last_until(&mut self, at: SystemTime) {
        if let Some(span) = self.spans.last_mut() {
            span.to = at.max(span.from);
        }
    }

    pub fn began(&self) -> Option<SystemTime> {
        self.spans.first().map(|span| span.from)
    }

    pub fn last_seen(&self) -> Option<SystemTime> {
        self.spans.last().map(|span| span.to)
    }

    /// A question is no failure.
    pub fn has_failed(&self) -> bool {
        !matches!(self.outcome, None | Some(Outcome::Completed | Outcome::NeedsInput))
    }

    pub fn standing(&self) -> String {
        match (self.outcome, &self.attention) {
            (Some(outcome), _) => outcome.to_string(),
            (None, Some(attention)) => {
                format!("{}{}", attention.kind, brief::until(attention.resets_at))
            }
            (None, None) => if self.accepted { "running" } else { "queued" }.into(),
        }
    }

    /// What went wrong, if the outcome does not say it all.
    pub fn trouble(&self) -> Option<String> {
        let of_error = |error: &Failure| {
            format!("{}{}: {}", error.kind, brief::until(error.resets_at), error.message)
        };
        let of_contract = |found: &Verification| {
            let check = found.checks.iter().find(|check| !check.passed);
            let check = check.map(|check| format!("`{}`: {}", check.command, check.verdict()));
            let violation =
                found.violations.first().map(|it| format!("{}: {}", it.path, it.reason));
            found.error.clone().or(check).or(violation)
        };
        self.error
            .as_ref()
            .map(of_error)
            .or(self.misfit.clone())
            .or_else(|| of_contract(self.verification.as_ref()?))
    }

    pub(super) fn shorten(&mut self, bytes: usize) {
        for text in
            self.answer.iter_mut().chain([&mut self.prompt]).filter(|text| text.len() > bytes)
        {
            *text = text::head(text, bytes).into();
        }
    }
}

fn content(text: Text, path: impl FnOnce() -> PathBuf) -> String {
    match text {
        Text::Inline(text) => text,
        Text::Filed { .. } => {
            start_of(&path(), MAX_TEXT).unwrap_or("[its file cannot be read]".into())
        }
    }
}

pub(super) fn start_of(path: &Path, bytes: usize) -> Option<String> {
    let mut start = Vec::new();
    // Enough more to complete a character, and to tell that there is more.
    File::open(path).ok()?.take(bytes as u64 + 4).read_to_end(&mut start).ok()?;
    Some(text::head(&String::from_utf8_lossy(&start), bytes).into())
}
