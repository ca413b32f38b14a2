//! One of our turns, pieced together from OpenCode's message events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::adapters::{LenientJson, Turn, TurnEnd};
use crate::model::outcome::{Failure, FailureKind, Usage};

/// A turn of ours that has not ended.
#[derive(Default)]
pub struct OpenTurn {
    /// The newest of the user messages that are ours.
    pub last_prompt: String,
    /// An idle that comes before any work is the previous turn's.
    pub has_begun: bool,
    pub session_error: Option<Value>,
    pub sub_sessions: BTreeSet<String>,
    /// The newest assistant message.
    last: Option<Value>,
    /// The id of the newest one that has text, and those parts of it by their ids.
    answer_id: String,
    answer_parts: BTreeMap<String, String>,
    /// By message, since each is reported several times.
    usage: BTreeMap<String, Usage>,
}

impl OpenTurn {
    pub fn new(prompt_id: &str) -> Self {
        Self { last_prompt: prompt_id.into(), ..Self::default() }
    }

    pub fn count_usage(&mut self, info: &Value) {
        let tokens = &info["tokens"];
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        if count(&tokens["total"]) > 0 {
            let usage = Usage {
                input_tokens: Some(count(&tokens["input"]) + count(&tokens["cache"]["write"])),
                output_tokens: Some(count(&tokens["output"]) + count(&tokens["reasoning"])),
                cache_read_tokens: tokens["cache"]["read"].as_u64(),
                // An unpriced model reports 0.
                cost_usd: info["cost"].as_f64().filter(|cost| *cost > 0.0),
                ..Usage::default()
            };
            self.usage.insert(info["id"].text().into(), usage);
        }
    }

    /// Ids grow with time, so an update to an older message is told from a new message.
    pub fn note_message(&mut self, info: Value) {
        let last_id = self.last.as_ref().map_or(self.last_prompt.as_str(), |last| last["id"].text());
        if info["summary"] != true && info["id"].text() >= last_id {
            self.last = Some(info);
        }
    }

    pub fn note_text(&mut self, mut part: Value) {
        let is_of_last = self.last.as_ref().is_some_and(|last| last["id"] == part["messageID"]);
        if !is_of_last || part["text"].text().trim().is_empty() {
            return;
        }
        if part["messageID"] != self.answer_id.as_str() {
            self.answer_id = part["messageID"].text().into();
            self.answer_parts.clear();
        }
        let text = part.take_text("/text").unwrap_or_default();
        self.answer_parts.insert(part["id"].text().into(), text);
    }

    /// Whether the model has given its final answer to our newest prompt.
    pub fn is_answered(&self) -> bool {
        self.last
            .as_ref()
            .is_some_and(|last| last["finish"] == "stop" && last["parentID"].text() >= self.last_prompt.as_str())
    }

    pub fn finish(self) -> Turn {
        let last = self.last.unwrap_or_default();
        let error = Some(&last["error"]).filter(|error| error.is_object()).or(self.session_error.as_ref());
        let end = match (last["finish"].text(), error) {
            ("stop", _) if last["error"].is_null() => TurnEnd::Answered,
            (_, Some(error)) => failure(error),
            // An abort during a back-off, or a permission that the person refused.
            ("" | "tool-calls", None) => TurnEnd::Interrupted,
            (other, None) => TurnEnd::Failed(FailureKind::Api.because(format!("the model stopped early: {other}"))),
        };
        let mut usage = Usage::default();
        for of_message in self.usage.into_values() {
            usage += of_message;
        }
        let text = self.answer_parts.into_values().reduce(|all, next| all + "\n" + &next);
        let answer = text.filter(|_| end == TurnEnd::Answered);
        let model = last["modelID"].owned_text().filter(|_| usage.tokens().is_some());
        Turn { end, answer, model, usage }
    }
}

pub fn failure(error: &Value) -> TurnEnd {
    let message = error["data"]["message"].owned_text().unwrap_or_else(|| error.to_string());
    match error["name"].text() {
        "MessageAbortedError" => TurnEnd::Interrupted,
        "ProviderAuthError" => TurnEnd::Failed(FailureKind::Auth.because(message)),
        _ => TurnEnd::Failed(Failure::of_request(error["data"]["statusCode"].as_u64(), message)),
    }
}
