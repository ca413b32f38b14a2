//! One of our turns, pieced together from OpenCode's message events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::adapters::failures::{self, RequestError};
use crate::adapters::{Effects, LenientJson, Signal, Turn, TurnEnd};
use crate::model::outcome::{Failure, FailureKind, Usage};

/// OpenCode's own back-off stays below this, so a longer wait is one that the provider has asked
/// for.
const LONGEST_RETRY_MS: f64 = 60_000.0;

/// A turn of ours that has not ended.
#[derive(Default)]
pub struct OpenCodeTurn {
    /// The newest of the user messages that are ours.
    pub last_prompt: String,
    /// Whether work on our prompt has begun. An idle event before that is the previous turn's.
    pub has_begun: bool,
    /// How the turn ends by the session's first error.
    pub session_error: Option<TurnEnd>,
    /// Why we have aborted it, where OpenCode would have slept.
    given_up_for: Option<Failure>,
    /// The size of each context window, by provider and model.
    context_windows: BTreeMap<(String, String), u64>,
    pub sub_sessions: BTreeSet<String>,
    /// The model that last replied.
    model: Option<String>,
    /// The newest assistant message.
    last: Option<Value>,
    /// The id of the newest one that calls a tool. OpenCode goes on after it, whatever reason its
    /// provider gives.
    last_with_call: Option<String>,
    /// The id of the newest one that has text, and those parts of it by their ids.
    answer_id: String,
    answer_parts: BTreeMap<String, String>,
    /// The usage of each message, by its id, since each is reported several times.
    usage: BTreeMap<String, Usage>,
}

impl OpenCodeTurn {
    /// Begins the turn of the user message with this id.
    pub fn new(prompt_id: &str) -> Self {
        Self { last_prompt: prompt_id.into(), ..Self::default() }
    }

    /// Remembers a model's context window.
    pub fn note_model(&mut self, model: &Value) {
        // A model whose limits are not configured reports 0.
        if let Some(window) = model["contextWindow"].as_u64().filter(|window| *window > 0) {
            self.context_windows.insert(model_key(model), window);
        }
    }

    /// Counts the usage of a message, in the main session or in a sub-agent's.
    pub fn count_usage(&mut self, info: &Value, is_root: bool, out: &mut Effects) {
        let tokens = &info["tokens"];
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        if count(&tokens["total"]) == 0 {
            return;
        }
        let fills_context = is_root && info["summary"] != true;
        let usage = Usage {
            input_tokens: Some(count(&tokens["input"]) + count(&tokens["cache"]["write"])),
            output_tokens: Some(count(&tokens["output"]) + count(&tokens["reasoning"])),
            cache_read_tokens: tokens["cache"]["read"].as_u64(),
            // An unpriced model reports 0.
            cost_usd: info["cost"].as_f64().filter(|cost| *cost > 0.0),
            context_tokens: tokens["total"].as_u64().filter(|_| fills_context),
            context_window: self
                .context_windows
                .get(&model_key(info))
                .copied()
                .filter(|_| fills_context),
        };
        if fills_context {
            self.model = info["modelID"].owned_text();
        }
        if self.usage.insert(info["id"].text().into(), usage) != Some(usage) {
            out.signal(Signal::Used(self.used()));
        }
    }

    fn used(&self) -> Usage {
        self.usage.values().fold(Usage::default(), |all, of_message| all + *of_message)
    }

    /// Returns true if the turn must be aborted: OpenCode sleeps for as long as a provider asks,
    /// even for days.
    pub fn note_retry(&mut self, status: &Value, at_ms: &Value, is_root: bool) -> bool {
        // It keeps what the broken attempt had said in the same message.
        if is_root && self.last.as_ref().is_some_and(|last| last["id"] == self.answer_id.as_str()) {
            self.answer_parts.clear();
        }
        let Some((next_ms, at_ms)) = status["next"].as_f64().zip(at_ms.as_f64()) else {
            return false;
        };
        let is_subscription_limit = status["action"]["reason"] == "account_rate_limit";
        if !is_subscription_limit && next_ms - at_ms <= LONGEST_RETRY_MS {
            return false;
        }
        let message = status["message"].text();
        let worded = failures::of_request(None, message);
        let is_outage = worded.is_outage && !is_subscription_limit;
        let failure = if is_outage { worded } else { FailureKind::RateLimit.because(message) };
        self.given_up_for =
            Some(failures::with_reset(failure, failures::epoch_time(next_ms / 1000.0)));
        true
    }

    /// Keeps the newest assistant message. Ids grow with time, so an update to an older message is
    /// told from a new message.
    pub fn note_message(&mut self, info: Value) {
        let last_id =
            self.last.as_ref().map_or(self.last_prompt.as_str(), |last| last["id"].text());
        if info["summary"] != true && info["id"].text() >= last_id {
            self.last = Some(info);
        }
    }

    /// Adds a text part of the newest message to the answer.
    pub fn note_text(&mut self, mut part: Value, out: &mut Effects) {
        let is_of_last = self.last.as_ref().is_some_and(|last| last["id"] == part["messageID"]);
        if !is_of_last || part["text"].text().trim().is_empty() {
            return;
        }
        if part["messageID"] != self.answer_id.as_str() {
            self.answer_id = part["messageID"].text().into();
            self.answer_parts.clear();
        }
        let text = part.take_text("/text").unwrap_or_default();
        if self.answer_parts.insert(part["id"].text().into(), text.clone()).is_none() {
            out.signal(Signal::Said(text));
        }
    }

    /// Notes a part that is a tool call.
    pub fn note_call(&mut self, part: &Value) {
        self.last_with_call = self.last_with_call.take().max(part["messageID"].owned_text());
    }

    /// Returns whether OpenCode has opened `next` for someone else's prompt, after the final answer
    /// to our newest.
    pub fn is_followed_by(&self, next: &Value) -> bool {
        self.last.as_ref().is_some_and(|last| {
            let is_final = last["finish"] == "stop" && !self.last_calls_tools();
            is_final
                && last["parentID"].text() >= self.last_prompt.as_str()
                && next["parentID"] != last["parentID"]
        })
    }

    fn last_calls_tools(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last["id"].as_str() == self.last_with_call.as_deref())
    }

    /// Returns the finished turn. `at_ms` is when it ended.
    pub fn finish(self, at_ms: &Value) -> Turn {
        let usage = self.used();
        let calls_tools = self.last_calls_tools();
        let last = self.last.unwrap_or_default();
        let error =
            last["error"].is_object().then(|| end_by(&last["error"], at_ms)).or(self.session_error);
        let end = match (last["finish"].text(), error) {
            ("stop", _) if last["error"].is_null() && !calls_tools => TurnEnd::Answered,
            (_, Some(end)) => end,
            // An abort during a back-off, or a permission that the person refused.
            ("" | "tool-calls" | "stop", None) => TurnEnd::Interrupted,
            (other, None) => TurnEnd::Failed(
                FailureKind::Api.because(format!("the model stopped early: {other}")),
            ),
        };
        let end = match (end, self.given_up_for) {
            (TurnEnd::Interrupted, Some(failure)) => TurnEnd::Failed(failure),
            (end, _) => end,
        };
        let text = self.answer_parts.into_values().reduce(|all, next| all + "\n" + &next);
        let answer = text.filter(|_| end == TurnEnd::Answered);
        Turn { end, answer, model: self.model, usage }
    }
}

fn model_key(info: &Value) -> (String, String) {
    (info["providerID"].text().into(), info["modelID"].text().into())
}

/// Works out how a turn ended from its error. `at_ms` is when the error was reported.
pub fn end_by(error: &Value, at_ms: &Value) -> TurnEnd {
    let data = &error["data"];
    let message = data["message"].owned_text().unwrap_or_else(|| error.to_string());
    let http_status = data["statusCode"].as_u64().filter(|status| *status >= 400);
    let failure = match error["name"].text() {
        "MessageAbortedError" => return TurnEnd::Interrupted,
        "ProviderAuthError" => FailureKind::Auth.because(message),
        "ContextOverflowError" | "MessageOutputLengthError" => FailureKind::Api.because(message),
        _ => {
            // OpenCode also retries some errors that it does not mark so.
            let is_retryable = data["isRetryable"].as_bool().filter(|is_marked| *is_marked);
            RequestError {
                message: &message,
                http_status,
                body: data["responseBody"].text(),
                is_retryable,
            }
            .classify()
        }
    };
    TurnEnd::Failed(failures::with_reset(
        failure,
        failures::reset_in_headers(&data["responseHeaders"], at_ms),
    ))
}
