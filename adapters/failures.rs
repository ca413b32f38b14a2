//! Classifies a failed model request, and finds when a limit resets. A harness's own fields and
//! lists count first, and the words of its message last.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::model::outcome::{Failure, FailureKind};

const PAYMENT_REQUIRED: u64 = 402;
/// The phrases that mean a lack of credit. Providers send some of these with a 429, although no
/// wait would help. "Billing" is not among them, since Gemini says it of a limit by the minute.
const CREDIT_WORDS: [&str; 10] = [
    "insufficient_quota",
    "insufficient balance",
    "insufficient credit",
    "credit balance",
    "credit_balance",
    "out of credits",
    "out of budget",
    "budget_exceeded",
    "budget has been exceeded",
    "spend cap",
];
const LIMIT_WORDS: [&str; 7] = [
    "usage limit",
    "usage_limit",
    "rate limit",
    "rate_limit",
    "too many requests",
    "quota",
    "throttling",
];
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

/// What a harness says of a request that failed.
#[derive(Default)]
pub struct RequestError<'a> {
    /// The harness's error, never a model's answer.
    pub message: &'a str,
    pub http_status: Option<u64>,
    /// The provider's response, where the message is only a part of it.
    pub body: &'a str,
    /// Whether the error is on the harness's own list of those that another try may mend.
    pub is_retryable: Option<bool>,
}

impl RequestError<'_> {
    /// Returns the failure, in the class that decides whether a task falls back or waits.
    pub fn classify(&self) -> Failure {
        let message = self.message;
        let status = self.http_status.or_else(|| status_in(message));
        if status == Some(PAYMENT_REQUIRED)
            || has_any(message, &CREDIT_WORDS)
            || has_any(self.body, &CREDIT_WORDS)
        {
            return out_of_credit(message);
        }
        match (status, self.is_retryable) {
            (Some(401 | 403 | 408 | 429 | 500..), _) => Failure::of_request(status, message),
            (None, _) | (_, Some(true)) if has_any(message, &LIMIT_WORDS) => {
                FailureKind::RateLimit.because(message)
            }
            (_, Some(true)) => outage(message),
            (None, None) if has_any(message, &OUTAGE_WORDS) => outage(message),
            _ => FailureKind::Api.because(message),
        }
    }
}

/// Classifies an error of which a harness tells no more than this.
pub fn of_request(http_status: Option<u64>, message: &str) -> Failure {
    RequestError { message, http_status, ..RequestError::default() }.classify()
}

/// Classifies what a harness calls a limit, which may be a lack of credit.
pub fn limit(message: &str) -> Failure {
    of_request(Some(429), message)
}

/// Makes the failure for a lack of credit. Waiting does not help, though another provider's model
/// may.
pub fn out_of_credit(message: &str) -> Failure {
    outage(message)
}

/// Makes the failure for a provider's outage.
pub fn outage(message: &str) -> Failure {
    Failure::of_request(None, message)
}

/// Adds the time of a reset to a failure, if that is a usage limit.
pub fn with_reset(failure: Failure, resets_at: Option<SystemTime>) -> Failure {
    Failure { resets_at: resets_at.filter(|_| failure.kind == FailureKind::RateLimit), ..failure }
}

fn has_any(text: &str, words: &[&str]) -> bool {
    let lowered = text.to_lowercase();
    words.iter().any(|word| lowered.contains(word))
}

/// Finds the HTTP status where a harness gives it in no field. A number counts only where the
/// message marks it as one: `429: ...`, `OpenAI API error (429): ...`, `API Error: 429 ...`,
/// `status 429` or `"code": 429`.
pub fn status_in(message: &str) -> Option<u64> {
    const LABELS: [&str; 5] = ["api error", "http", "status", "statuscode", "code"];
    let start = crate::text::head(message, 200).to_lowercase();
    let is_word = |c: char| c.is_ascii_alphanumeric();
    start.match_indices(['4', '5']).find_map(|(at, _)| {
        let (before, rest) = start.split_at(at);
        let (digits, after) = rest.split_at_checked(3)?;
        let label = before.trim_end_matches([' ', ':', '"', '(', '=']);
        let is_marked = before.is_empty()
            || before.ends_with('(') && after.starts_with("):")
            || label != before && LABELS.iter().any(|known| label.ends_with(known));
        digits.parse().ok().filter(|_| is_marked && !after.starts_with(is_word))
    })
}

/// Converts seconds since 1970 to a time. Returns `None` for what is no time, or too far off to be
/// written down.
pub fn epoch_time(seconds: f64) -> Option<SystemTime> {
    const YEAR_3000: f64 = 32_503_680_000.0;
    (0.0..YEAR_3000)
        .contains(&seconds)
        .then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.ceil() as u64))
}

/// Reads a limit's reset from the headers of a 429, which came `at_ms` after the epoch.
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
    fn a_number_is_a_status_only_where_it_is_marked_as_one() {
        for marked in [
            "429",
            "429 {}",
            "429: no",
            "OpenAI API error (429): no",
            "Mistral (429): no",
            "API Error: 429 no",
            "exceeded retry limit, last status: 429 Too Many Requests",
            "Request failed with status code 429",
            "HTTP 429",
            r#"{"error": {"code":429}}"#,
        ] {
            assert_eq!(status_in(marked), Some(429), "{marked}");
        }
        for bare in [
            "Try again in ~437 min.",
            "at most 500 tools",
            "connect ETIMEDOUT 10.0.0.1:443",
            "4290 tokens",
            "code 4291",
            "request req_429 (512 bytes)",
            "4é5",
        ] {
            assert_eq!(status_in(bare), None, "{bare}");
        }
    }

    #[test]
    fn a_subscriptions_reset_beats_the_delay() {
        let reset = |headers: Value| reset_in_headers(&headers, &json!(1_000_000));
        assert_eq!(reset(json!({"retry-after": "30"})), epoch_time(1030.0));
        assert_eq!(reset(json!({"retry-after": "1e300"})), None);
        let anthropic = |status| {
            json!({
                "anthropic-ratelimit-unified-status": status,
                "anthropic-ratelimit-unified-reset": "5000", "retry-after": "30",
            })
        };
        assert_eq!(reset(anthropic("rejected")), epoch_time(5000.0));
        assert_eq!(reset(anthropic("allowed")), epoch_time(1030.0));
        let openai = json!({
            "x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": "5000",
            "x-codex-secondary-used-percent": "40", "x-codex-secondary-reset-at": "9000",
        });
        assert_eq!(reset(openai), epoch_time(5000.0));
    }
}
