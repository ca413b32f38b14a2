//! Reads Codex's account of what a turn used and how it ended.

use serde_json::Value;

use crate::adapters::{LenientJson, TurnEnd, status_in};
use crate::model::outcome::{Failure, FailureKind, Usage};

/// Of one model request. Codex counts cached tokens as input too, and reports no cost.
pub fn usage(last: &Value) -> Usage {
    let cached = last["cachedInputTokens"].as_u64();
    Usage {
        input_tokens: last["inputTokens"].as_u64().map(|input| input.saturating_sub(cached.unwrap_or(0))),
        output_tokens: last["outputTokens"].as_u64(),
        cache_read_tokens: cached,
        ..Usage::default()
    }
}

/// `None` while the turn is in progress.
pub fn end(turn: &Value) -> Option<TurnEnd> {
    let error = &turn["error"];
    match turn["status"].text() {
        "inProgress" => None,
        "completed" => Some(TurnEnd::Answered),
        "interrupted" => Some(TurnEnd::Interrupted),
        status => Some(TurnEnd::Failed(failure(error, error["message"].as_str().unwrap_or(status)))),
    }
}

fn failure(error: &Value, message: &str) -> Failure {
    let info = &error["codexErrorInfo"];
    match info.text() {
        "unauthorized" => FailureKind::Auth.because(message),
        "rateLimitExceeded" | "usageLimitExceeded" => FailureKind::RateLimit.because(message),
        _ => Failure::of_request(http_status(info).or_else(|| status_in(message)), message),
    }
}

fn http_status(info: &Value) -> Option<u64> {
    info.as_object()?.values().find_map(|detail| detail["httpStatusCode"].as_u64())
}
