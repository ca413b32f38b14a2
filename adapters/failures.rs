//! Tells from a harness's words and a provider's headers what a model request failed of, and when a limit resets.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::model::outcome::{Failure, FailureKind};

const LIMIT_WORDS: [&str; 5] = ["usage limit", "rate limit", "rate_limit", "too many requests", "quota"];
const OUTAGE_WORDS: [&str; 14] = [
    "overloaded",
    "unavailable",
    "at capacity",
    "server error",
    "server_error",
    "connect",
    "socket",
    "network",
    "fetch failed",
    "terminated",
    "timed out",
    "timeout",
    "stream ended",
    "stream closed",
];

/// `message` is the harness's error, never a model's answer. Without a status, only its words tell a broken stream from
/// a refusal or a full context, which another try would not mend.
pub fn of_request(http_status: Option<u64>, message: &str) -> Failure {
    let lowered = message.to_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| lowered.contains(word));
    match http_status.or_else(|| status_in(message)) {
        Some(status) => Failure::of_request(Some(status), message),
        None if has_any(&LIMIT_WORDS) => FailureKind::RateLimit.because(message),
        None if has_any(&OUTAGE_WORDS) => outage(message),
        None => FailureKind::Api.because(message),
    }
}

pub fn outage(message: &str) -> Failure {
    Failure::of_request(None, message)
}

/// Only a limit has a reset.
pub fn with_reset(failure: Failure, resets_at: Option<SystemTime>) -> Failure {
    Failure { resets_at: resets_at.filter(|_| failure.kind == FailureKind::RateLimit), ..failure }
}

/// The HTTP status in a message such as `API Error: 429 ...`, where a harness gives it in no field.
fn status_in(message: &str) -> Option<u64> {
    let start = crate::text::head(message, 120);
    start
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter_map(|word| word.parse().ok())
        .find(|n| (400..600).contains(n))
}

/// `None` for what is no time, or too far off to be written down.
pub fn epoch_time(seconds: f64) -> Option<SystemTime> {
    const YEAR_3000: f64 = 32_503_680_000.0;
    (0.0..YEAR_3000).contains(&seconds).then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.ceil() as u64))
}

/// From the headers of a 429, which came `at_ms` after the epoch.
pub fn reset_in_headers(headers: &Value, at_ms: &Value) -> Option<SystemTime> {
    let number = |name: &str| headers[name].as_str()?.trim().parse::<f64>().ok();
    let is_rejected = headers["anthropic-ratelimit-unified-status"] == "rejected";
    let of_anthropic = number("anthropic-ratelimit-unified-reset").filter(|_| is_rejected);
    let of_openai = ["primary", "secondary"]
        .into_iter()
        .filter(|window| number(&format!("x-codex-{window}-used-percent")) >= Some(100.0))
        .filter_map(|window| number(&format!("x-codex-{window}-reset-at")))
        .reduce(f64::max);
    let delay = number("retry-after-ms").map(|ms| ms / 1000.0).or(number("retry-after"));
    let after_delay = delay.zip(at_ms.as_f64()).map(|(delay, at_ms)| at_ms / 1000.0 + delay);
    epoch_time(of_anthropic.or(of_openai).or(after_delay)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_fault_of_the_provider_is_an_outage() {
        for (message, kind, is_outage) in [
            ("529: Overloaded", FailureKind::Api, true),
            ("API Error: 503 no healthy upstream", FailureKind::Api, true),
            ("stream disconnected before completion", FailureKind::Api, true),
            ("terminated", FailureKind::Api, true),
            ("400: the connection field is unknown", FailureKind::Api, false),
            ("Provider finish_reason: content_filter", FailureKind::Api, false),
            ("Incomplete response returned, reason: max_output_tokens", FailureKind::Api, false),
            ("401: expired", FailureKind::Auth, false),
            ("You have hit your ChatGPT usage limit (plus plan).", FailureKind::RateLimit, false),
        ] {
            let failure = of_request(None, message);
            assert_eq!((failure.kind, failure.is_outage), (kind, is_outage), "{message}");
        }
    }

    #[test]
    fn a_subscriptions_reset_beats_the_delay() {
        let reset = |headers: Value| reset_in_headers(&headers, &json!(1_000_000));
        assert_eq!(reset(json!({"retry-after": "30"})), epoch_time(1030.0));
        assert_eq!(reset(json!({"retry-after": "1e300"})), None);
        let anthropic = |status| json!({"anthropic-ratelimit-unified-status": status, "anthropic-ratelimit-unified-reset": "5000", "retry-after": "30"});
        assert_eq!(reset(anthropic("rejected")), epoch_time(5000.0));
        assert_eq!(reset(anthropic("allowed")), epoch_time(1030.0));
        let openai = json!({
            "x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": "5000",
            "x-codex-secondary-used-percent": "40", "x-codex-secondary-reset-at": "9000",
        });
        assert_eq!(reset(openai), epoch_time(5000.0));
    }
}
