//! Tests the route to Codex's app-server.

use Signal::*;

use super::*;

pub fn opened() -> Replay {
    open(Replay::new("codex", "process"))
}

fn open(mut codex: Replay) -> Replay {
    let thread = json!({
        "thread": {"id": "t"},
        "model": "own", "approvalPolicy": "never",
        "sandbox": {"type": "dangerFullAccess"},
    });
    assert_eq!(codex.feed([json!({"id": "open", "result": thread})]), [Ready]);
    codex
}

pub fn accept(codex: &mut Replay, turn: &str) {
    codex.submit();
    let start = json!({"id": "turn", "result": {"turn": {"id": turn}}});
    let prompt = event("item/completed", turn, json!({"item": {"type": "userMessage"}}));
    assert_eq!(codex.feed([start, prompt]), [Accepted, Conversation("t".into())]);
}

fn event(method: &str, turn: &str, mut params: Value) -> Value {
    params["threadId"] = "t".into();
    params["turnId"] = turn.into();
    json!({"method": method, "params": params})
}

fn words(turn: &str, text: &str) -> Value {
    event(
        "item/completed",
        turn,
        json!({"item": {"type": "agentMessage", "id": text, "text": text}}),
    )
}

fn tokens(turn: &str, requests: u64) -> Value {
    let last =
        json!({"totalTokens": 107, "inputTokens": 100, "cachedInputTokens": 0, "outputTokens": 7});
    let usage =
        json!({"total": {"totalTokens": 107 * requests}, "last": last, "modelContextWindow": 900});
    event("thread/tokenUsage/updated", turn, json!({"tokenUsage": usage}))
}

pub fn completed(turn: &str, error: Value) -> Value {
    let status = if error.is_null() { "completed" } else { "failed" };
    event("turn/completed", turn, json!({"turn": {"id": turn, "status": status, "error": error}}))
}

#[test]
fn a_request_that_is_reported_twice_counts_once() {
    let mut codex = opened();
    accept(&mut codex, "1");
    let once = usage(1, Some(900));
    assert_eq!(
        codex.feed([words("1", "one"), tokens("1", 1)]),
        [said("one"), Used(once), Retrying(None)]
    );
    assert_eq!(codex.feed([tokens("1", 1)]), [Used(once), Retrying(None)]);
    codex.feed([words("1", "two"), tokens("1", 2)]);
    assert_eq!(
        codex.feed([completed("1", Value::Null)]),
        [answered("two", usage(2, Some(900))), Ready]
    );
}

#[test]
fn each_request_is_priced_once_by_its_model() {
    let prices = json!({"own": {"input": 1e4, "cached_input": 1e3, "output": 1e6}});
    let mut codex = open(Replay::with("codex", "process", |spec, _| {
        spec.prices = serde_json::from_value(prices).unwrap()
    }));
    let cost = |signals: Vec<Signal>| {
        if let Used(usage) = signals[0] { usage.cost_usd } else { panic!("{signals:?}") }
    };
    accept(&mut codex, "1");
    let mut cached = tokens("1", 2);
    cached["params"]["tokenUsage"]["last"]["cachedInputTokens"] = 100.into();
    let costs = [tokens("1", 1), tokens("1", 1), cached].map(|event| cost(codex.feed([event])));
    assert_eq!(costs, [Some(8.0), Some(8.0), Some(15.1)]);
    codex.feed([completed("1", Value::Null)]);
    accept(&mut codex, "2");
    assert_eq!(
        cost(
            codex.feed([event("model/rerouted", "2", json!({"toModel": "other"})), tokens("2", 3)])
        ),
        None
    );
}

#[test]
fn another_turn_tells_nothing_of_ours() {
    let mut codex = opened();
    let status = |state| event("thread/status/changed", "0", json!({"status": {"type": state}}));
    assert_eq!(codex.feed([status("active"), words("0", "theirs")]), [Dialog(None), Occupied]);
    assert_eq!(codex.feed([status("idle")]), [Dialog(None), Ready]);
    accept(&mut codex, "1");
    assert_eq!(codex.feed([words("0", "late"), tokens("0", 1), completed("0", Value::Null)]), []);
}

#[test]
fn only_the_providers_fault_is_an_outage() {
    for (info, message, is_outage) in [
        (json!({"httpConnectionFailed": {"httpStatusCode": 529}}), "Overloaded", true),
        (json!("serverOverloaded"), "high demand", true),
        (json!("other"), "stream disconnected before completion", true),
        (json!("other"), "Incomplete response returned, reason: content_filter", false),
        (json!("contextWindowExceeded"), "no room for 500 more", false),
    ] {
        let mut codex = opened();
        accept(&mut codex, "1");
        let retry = json!({
            "willRetry": true,
            "error": {"message": "Reconnecting... 1/5", "additionalDetails": message},
        });
        let end = completed("1", json!({"message": message, "codexErrorInfo": info}));
        assert_eq!(
            codex.feed([event("error", "1", retry), end]),
            [retrying(message), failed(message, is_outage), Ready]
        );
    }
}

#[test]
fn a_limit_resets_with_the_window_that_is_used_up() {
    let mut codex = opened();
    accept(&mut codex, "1");
    let windows = json!({
        "primary": {"usedPercent": 100, "resetsAt": RESET},
        "secondary": {"usedPercent": 60, "resetsAt": RESET + 999},
    });
    let limits = json!({"method": "account/rateLimits/updated", "params": {"rateLimits": windows}});
    let end = completed("1", json!({"message": "no", "codexErrorInfo": "usageLimitExceeded"}));
    assert_eq!(codex.feed([limits, end]), [limited("no"), Ready]);

    codex.use_model(Some("spare"));
    accept(&mut codex, "2");
    assert_eq!(codex.last_sent()["params"]["model"], "spare");
    codex.feed([completed("2", Value::Null)]);
    codex.use_model(None);
    codex.submit();
    assert_eq!(codex.last_sent()["params"]["model"], "own");
}
