//! Reads Codex's account of what a turn used and how it ended.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::Value;

use crate::adapters::{LenientJson, TurnEnd, failures};
use crate::model::outcome::{Failure, FailureKind, Usage};

/// How Codex words `insufficient_quota` and `usage_not_included`, to which it gives the code of a
/// usage limit.
const UNPAID: [&str; 2] = ["Quota exceeded.", "To use Codex with your ChatGPT plan"];

/// Each thread's total usage. Codex reports its last request again at a resume, a compaction and a
/// limit, and only the unchanged total shows that it is a repeat.
#[derive(Default)]
pub struct Totals(BTreeMap<String, Value>);

impl Totals {
    /// Takes the counts out of a `thread/tokenUsage/updated` that repeats them, and leaves the size
    /// of the context.
    pub fn strip_repeat(&mut self, params: &mut Value) {
        let total = params["tokenUsage"]["total"].clone();
        let before = self.0.insert(params["threadId"].text().into(), total.clone());
        if let Some(last) = params.pointer_mut("/tokenUsage/last").and_then(Value::as_object_mut)
            && before == Some(total)
        {
            last.retain(|count, _| count == "totalTokens");
        }
    }
}

/// Converts the usage of one model request. Codex counts cached tokens as input too, and reports no
/// cost.
pub fn usage(token_usage: &Value) -> Usage {
    let last = &token_usage["last"];
    let cached = last["cachedInputTokens"].as_u64();
    Usage {
        input_tokens: last["inputTokens"]
            .as_u64()
            .map(|input| input.saturating_sub(cached.unwrap_or(0))),
        output_tokens: last["outputTokens"].as_u64(),
        cache_read_tokens: cached,
        cost_usd: None,
        context_tokens: last["totalTokens"].as_u64(),
        context_window: token_usage["modelContextWindow"].as_u64(),
    }
}

/// Returns when the last of the used-up limit windows resets.
pub fn reset(rate_limits: &Value) -> Option<SystemTime> {
    [&rate_limits["primary"], &rate_limits["secondary"]]
        .into_iter()
        .filter(|window| window["usedPercent"].as_f64() >= Some(100.0))
        .filter_map(|window| failures::epoch_time(window["resetsAt"].as_f64()?))
        .max()
}

/// Returns why a request is being retried. The details come first, since the message only counts
/// the attempts.
pub fn reason_for_retry(error: &Value) -> Option<String> {
    error["additionalDetails"].owned_text().or(error["message"].owned_text())
}

/// Returns how a turn ended, or `None` while it is in progress.
pub fn end(turn: &Value) -> Option<TurnEnd> {
    let error = &turn["error"];
    match turn["status"].text() {
        "inProgress" => None,
        "completed" => Some(TurnEnd::Answered),
        "interrupted" => Some(TurnEnd::Interrupted),
        status => {
            Some(TurnEnd::Failed(failure(error, error["message"].as_str().unwrap_or(status))))
        }
    }
}

fn failure(error: &Value, message: &str) -> Failure {
    let info = &error["codexErrorInfo"];
    match info.text() {
        "unauthorized" => FailureKind::Auth.because(message),
        "apiKeySpendLimitExceeded"
        | "projectSpendLimitExceeded"
        | "organizationSpendLimitExceeded" => failures::out_of_credit(message),
        "usageLimitExceeded" if UNPAID.iter().any(|words| message.starts_with(words)) => {
            failures::out_of_credit(message)
        }
        "rateLimitExceeded" | "usageLimitExceeded" => failures::limit(message),
        "serverOverloaded"
        | "internalServerError"
        | "flexUnavailable"
        | "policyCapacityUnavailable" => failures::outage(message),
        "other" | "" => failures::of_request(http_status(info), message),
        _ => FailureKind::Api.because(message),
    }
}

fn http_status(info: &Value) -> Option<u64> {
    info.as_object()?.values().find_map(|detail| detail["httpStatusCode"].as_u64())
}

/// Returns a failure if a hook has kept the prompt from the model.
pub fn blocked_prompt(run: &Value) -> Option<Failure> {
    let is_before_prompt = matches!(run["eventName"].text(), "userPromptSubmit" | "sessionStart");
    let reasons: Vec<_> = run["entries"].items().iter().map(|entry| entry["text"].text()).collect();
    (is_before_prompt && matches!(run["status"].text(), "blocked" | "stopped")).then(|| {
        FailureKind::Delivery
            .because(format!("a hook of codex blocked the prompt: {}", reasons.join("; ")))
    })
}
