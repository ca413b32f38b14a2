//! One of our turns, pieced together from pi's messages.

use std::time::SystemTime;

use serde_json::Value;

use crate::adapters::failures::{self, RequestError};
use crate::adapters::{Effects, LenientJson, Signal, Turn, TurnEnd};
use crate::model::outcome::{Failure, FailureKind, Usage};

/// A turn of ours that has not ended.
#[derive(Default)]
pub struct PiTurn {
    so_far: Turn,
    /// The status and the headers of the newest response. pi's error has neither.
    response: Value,
}

impl PiTurn {
    /// Returns whether the turn, as far as it has come, ends in an answer.
    pub fn is_answered(&self) -> bool {
        self.so_far.end == TurnEnd::Answered
    }

    /// Remembers the status and the headers of a model's response.
    pub fn response_began(&mut self, response: &Value, out: &mut Effects) {
        self.response = response.clone();
        if response["status"] == 200 {
            out.signal(Signal::Retrying(None));
        }
    }

    /// Handles a complete message from the model.
    pub fn assistant_message(&mut self, mut message: Value, out: &mut Effects) {
        let is_error = message["stopReason"] == "error";
        // What an attempt said before it failed is no message.
        if !is_error && !message["text"].text().trim().is_empty() {
            out.signal(Signal::Said(message["text"].text().into()));
            self.so_far.answer = message.take_text("/text");
        }
        let response = self.response.take();
        self.so_far.end = match message["stopReason"].text() {
            // Some providers say `stop` with tool calls too, and pi goes on.
            "stop" if message["callsTools"] != true => TurnEnd::Answered,
            "stop" | "toolUse" | "aborted" => TurnEnd::Interrupted,
            "error" => TurnEnd::Failed(failure(&message, &response)),
            other => TurnEnd::Failed(
                FailureKind::Api.because(format!("the model stopped early: {other}")),
            ),
        };
        if let Some(total) = message["usage"]["totalTokens"].as_u64().filter(|total| *total > 0) {
            self.so_far.model = message["model"].owned_text();
            self.so_far.usage.context_tokens = Some(total);
            self.so_far.usage.context_window =
                message["contextWindow"].as_u64().filter(|window| *window > 0);
            self.count(&message["usage"], out);
        }
        // If pi gives up instead, the end of the turn follows at once.
        out.signal(Signal::Retrying(message["errorMessage"].owned_text().filter(|_| is_error)));
    }

    /// Counts what a compaction used, and forgets the size of the context, which pi does not know
    /// until the next reply.
    pub fn compacted(&mut self, counts: &Value, out: &mut Effects) {
        self.so_far.usage.context_tokens = None;
        self.count(counts, out);
    }

    /// Returns the finished turn.
    pub fn finish(mut self, is_aborted: bool) -> Turn {
        if is_aborted {
            self.so_far.end = TurnEnd::Interrupted;
        }
        if !self.is_answered() {
            self.so_far.answer = None;
        }
        self.so_far
    }

    fn count(&mut self, counts: &Value, out: &mut Effects) {
        let written = counts["cacheWrite"].as_u64().unwrap_or(0);
        self.so_far.usage += Usage {
            input_tokens: counts["input"].as_u64().map(|input| input + written),
            output_tokens: counts["output"].as_u64(),
            cache_read_tokens: counts["cacheRead"].as_u64(),
            // An unpriced model reports 0.
            cost_usd: counts["cost"]["total"].as_f64().filter(|cost| *cost > 0.0),
            ..Usage::default()
        };
        out.signal(Signal::Used(self.so_far.usage));
    }
}

fn failure(message: &Value, response: &Value) -> Failure {
    let error = RequestError {
        message: message["errorMessage"].text(),
        http_status: response["status"].as_u64().filter(|status| *status >= 400),
        body: response["code"].text(),
        is_retryable: message["isRetryable"].as_bool(),
    };
    let resets_at = (response["resetsAt"].as_f64().and_then(failures::epoch_time))
        .or_else(|| failures::reset_in_headers(&response["headers"], &response["at"]))
        .or_else(|| reset_in_words(error.message, &response["at"]));
    failures::with_reset(error.classify(), resets_at)
}

/// Reads pi's own wording of a ChatGPT limit, which is all that it keeps of the response's body.
fn reset_in_words(message: &str, at_ms: &Value) -> Option<SystemTime> {
    let (_, rest) = message.split_once("Try again in ~")?;
    let minutes: f64 = rest.split_once(" min")?.0.parse().ok()?;
    failures::epoch_time(at_ms.as_f64()? / 1000.0 + minutes * 60.0)
}
