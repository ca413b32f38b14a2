//! Each provider's way of failing, in the form that each harness passes it on.

use Class::*;

use super::*;

/// What a failure means for a task.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    /// It falls back, or waits.
    Limit,
    /// The same, until `RESET`.
    LimitWithReset,
    /// It falls back, and never waits.
    ProvidersFault,
    Login,
    /// It ends.
    RequestsFault,
}

fn class_of(signals: &[Signal]) -> Class {
    let failure = signals.iter().find_map(|signal| match signal {
        Signal::Ended(Turn { end: TurnEnd::Failed(failure), .. }) => Some(failure),
        _ => None,
    });
    let failure = failure.unwrap_or_else(|| panic!("no failure in {signals:?}"));
    match (failure.kind, failure.is_outage) {
        (FailureKind::RateLimit, false) if failure.resets_at.is_none() => Limit,
        (FailureKind::RateLimit, false)
            if failure.resets_at == failures::epoch_time(RESET as f64) =>
        {
            LimitWithReset
        }
        (FailureKind::Api, true) => ProvidersFault,
        (FailureKind::Api, false) => RequestsFault,
        (FailureKind::Auth, false) => Login,
        _ => panic!("{failure:?}"),
    }
}

#[test]
fn on_pi() {
    let http = |status: u64| {
        json!({
            "type": "response", "status": status, "at": (RESET - 437 * 60) * 1000,
        })
    };
    let in_stream =
        |code: &str| json!({"type": "response", "status": 429, "code": code, "resetsAt": RESET});
    for (response, message, is_retryable, class) in [
        (
            http(429),
            "You have hit your ChatGPT usage limit (plus plan). Try again in ~437 min.",
            false,
            LimitWithReset,
        ),
        (
            in_stream("usage_limit_reached"),
            "Codex error: The usage limit has been reached",
            false,
            LimitWithReset,
        ),
        (in_stream("insufficient_quota"), "Codex error: Check your plan.", false, ProvidersFault),
        (
            Value::Null,
            "Throttling error: Too many tokens, please wait before trying again.",
            true,
            Limit,
        ),
        (
            http(200),
            r#"{"type":"error","error":{"type":"api_error","message":"Unable to complete"}}"#,
            true,
            ProvidersFault,
        ),
        (
            http(429),
            "429: You exceeded your current quota, please check your plan and billing details.",
            false,
            Limit,
        ),
        (http(429), r#"429: {"code":"insufficient_quota"}"#, false, ProvidersFault),
        (http(402), "402: This request requires more credits", false, ProvidersFault),
        (
            http(400),
            "400: Your credit balance is too low to access the Anthropic API.",
            false,
            ProvidersFault,
        ),
        (http(401), "Could not parse your authentication token.", false, Login),
        (http(200), "The tool `connect` takes at most 503 bytes", false, RequestsFault),
    ] {
        let error = json!({
            "type": "assistant", "stopReason": "error", "errorMessage": message,
            "isRetryable": is_retryable,
        });
        assert_eq!(
            class_of(&pi::accepted().feed([response, error, json!({"type": "agent_settled"})])),
            class,
            "{message}"
        );
    }
}

#[test]
fn on_codex() {
    let http = |status: u64| json!({"httpConnectionFailed": {"httpStatusCode": status}});
    for (info, message, class) in [
        (
            json!("usageLimitExceeded"),
            "You’ve hit your usage limit. Upgrade to Pro, or purchase more credits.",
            Limit,
        ),
        (
            json!("usageLimitExceeded"),
            "Quota exceeded. Check your plan and billing details.",
            ProvidersFault,
        ),
        (
            json!("usageLimitExceeded"),
            "To use Codex with your ChatGPT plan, upgrade to Plus.",
            ProvidersFault,
        ),
        (
            json!("usageLimitExceeded"),
            "Your workspace is out of credits. Add credits to continue.",
            ProvidersFault,
        ),
        (
            json!("usageLimitExceeded"),
            "You hit your spend cap set in your workspace.",
            ProvidersFault,
        ),
        (json!("projectSpendLimitExceeded"), "spend limit exceeded", ProvidersFault),
        (
            json!({"responseTooManyFailedAttempts": {"httpStatusCode": 429}}),
            "exceeded retry limit",
            Limit,
        ),
        (http(402), "unexpected status 402 Payment Required", ProvidersFault),
        (http(401), "unexpected status 401 Unauthorized: bad key", Login),
        (http(503), "unexpected status 503 Service Unavailable: down", ProvidersFault),
        (json!("other"), r#"{"error": {"message": "max 500 tools"}}"#, RequestsFault),
    ] {
        let mut codex = codex::opened();
        codex::accept(&mut codex, "1");
        let end = codex::completed("1", json!({"message": message, "codexErrorInfo": info}));
        assert_eq!(class_of(&codex.feed([end])), class, "{message}");
    }
}

#[test]
fn on_claude_headless_and_in_a_pane() {
    for (error, message, class) in [
        ("rate_limit", "API Error: Request rejected (429)", Limit),
        ("billing_error", "Credit balance is too low", ProvidersFault),
        ("rate_limit", "API Error: 429 Budget has been exceeded!", ProvidersFault),
        ("cloud_credential_error", "API Error: Could not load AWS credentials", Login),
        ("authentication_failed", "Not logged in · Please run /login", Login),
        ("account_on_hold", "Your account is on hold", Login),
        ("server_error", "API Error: 500", ProvidersFault),
        ("model_not_found", "There is no model claude-500", RequestsFault),
        ("unknown", "API Error: 400 timeout must be under 429", RequestsFault),
    ] {
        let notice =
            json!({"type": "assistant", "error": error, "message": {"model": "<synthetic>"}});
        let result = json!({"type": "result", "is_error": true, "result": message});
        assert_eq!(
            class_of(&claude_headless::accepted().feed([notice, result])),
            class,
            "{message}"
        );

        let mut pane = claude_mod::accepted();
        let transcript = pane.dir.path().join("transcript.jsonl");
        pane.feed([json!({
            "hook_event_name": "UserPromptSubmit", "prompt_id": "p",
            "permission_mode": "bypassPermissions", "transcript_path": transcript,
        })]);
        let row = json!({"type": "assistant", "promptId": "p", "isApiErrorMessage": true});
        std::fs::write(transcript, format!("{row}\n")).unwrap();
        let hook = json!({
            "hook_event_name": "StopFailure", "error": error, "last_assistant_message": message,
        });
        let end = json!({"type": "turn.complete", "turnId": "1", "reason": "error"});
        assert_eq!(class_of(&pane.feed([end, hook])), class, "{message}");
    }
}

#[test]
fn on_opencode() {
    for (name, data, class) in [
        ("APIError", json!({"message": "Slow down", "statusCode": 429}), Limit),
        (
            "APIError",
            json!({"message": "No", "statusCode": 429, "responseBody": "insufficient_quota"}),
            ProvidersFault,
        ),
        (
            "APIError",
            json!({"message": "Insufficient balance.", "statusCode": 401}),
            ProvidersFault,
        ),
        ("APIError", json!({"message": "Try later", "isRetryable": true}), ProvidersFault),
        (
            "APIError",
            json!({"message": "Forbidden", "statusCode": 403, "isRetryable": false}),
            Login,
        ),
        ("ProviderAuthError", json!({"message": "No key"}), Login),
        ("ContextOverflowError", json!({"message": "Over the quota of 512 tokens"}), RequestsFault),
    ] {
        let error = json!({"name": name, "data": data});
        let info = json!({"id": "m2", "sessionID": "s", "error": error, "time": {"completed": 1}});
        let closed =
            json!({"type": "message.updated", "properties": {"sessionID": "s", "info": info}});
        let idle = json!({"type": "session.idle", "properties": {"sessionID": "s"}});
        assert_eq!(class_of(&opencode::accepted().feed([closed, idle])), class, "{error}");
    }
}
