//! One of our turns, pieced together from OpenCode's message events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::adapters::{LenientJson, Turn, TurnEnd};
use crate::model::outcome::{FailureKind, Usage};

#[derive(Default)]
pub struct OpenTurn {
    /// The newest of the user messages that are ours.
    pub last_prompt: String,
    /// An idle that comes before any work is the previous turn's.
    pub has_begun: bool,
    pub session_error: Option<Value>,
    pub sub_sessions: BTreeSet<String>,
    /// The newest assistant message, and its text parts by id.
    last: Option<Value>,
    parts: BTreeMap<String, String>,
    usage: BTreeMap<String, Usage>,
}

impl OpenTurn {
    pub fn count_usage(&mut self, info: &Value) {
        let (tokens, count) = (&info["tokens"], |value: &Value| value.as_u64().unwrap_or(0));
        if count(&tokens["total"]) > 0 {
            let usage = Usage {
                input_tokens: Some(count(&tokens["input"]) + count(&tokens["cache"]["write"])),
                output_tokens: Some(count(&tokens["output"]) + count(&tokens["reasoning"])),
                cache_read_tokens: tokens["cache"]["read"].as_u64(),
                // An unpriced model reports 0.
                cost_usd: info["cost"].as_f64().filter(|cost| *cost > 0.0),
            };
            self.usage.insert(info["id"].text().into(), usage);
        }
    }

    /// Ids grow with time, so an update to an older message is told from a new message.
    pub fn note_message(&mut self, info: Value) {
        let last_id = self.last.as_ref().map_or(self.last_prompt.as_str(), |last| last["id"].text());
        if info["summary"] != true && info["id"].text() >= last_id {
            if info["id"] != last_id {
                self.parts.clear();
            }
            self.last = Some(info);
        }
    }

    pub fn note_text(&mut self, mut part: Value) {
        if self.last.as_ref().is_some_and(|last| last["id"] == part["messageID"]) {
            self.parts.insert(part["id"].text().into(), part.take_text("/text").unwrap_or_default());
        }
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
        self.usage.into_values().for_each(|one| usage += one);
        let answer = self.parts.into_values().filter(|text| !text.is_empty()).reduce(|all, next| all + "\n" + &next);
        Turn { end, answer, model: last["modelID"].owned_text().filter(|_| usage.tokens().is_some()), usage }
    }
}

pub fn failure(error: &Value) -> TurnEnd {
    let message = error["data"]["message"].owned_text().unwrap_or_else(|| error.to_string());
    match error["name"].text() {
        "MessageAbortedError" => TurnEnd::Interrupted,
        "ProviderAuthError" => TurnEnd::Failed(FailureKind::Auth.because(message)),
        _ => TurnEnd::Failed(FailureKind::of_status(error["data"]["statusCode"].as_u64()).because(message)),
    }
}
