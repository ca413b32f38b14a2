//! Tests the route to pi.

use Signal::*;

use super::*;

pub fn accepted() -> Replay {
    let mut pi = Replay::new("pi", "tmux");
    pi.submit();
    assert_eq!(pi.feed([json!({"type": "agent_start"}), user("us")]), [Accepted]);
    pi
}

fn user(from: &str) -> Value {
    json!({"type": "user", "from": from, "model": "local/own"})
}

fn reply(text: &str, stop: &str) -> Value {
    let usage = json!({
        "input": 100, "output": 7, "cacheRead": 0, "totalTokens": 107,
        "cost": {"total": 0},
    });
    json!({
        "type": "assistant", "text": text, "stopReason": stop, "usage": usage, "model": "own",
        "contextWindow": 900,
    })
}

fn error(message: &str) -> Value {
    json!({"type": "assistant", "text": "half", "stopReason": "error", "errorMessage": message})
}

fn settled() -> Value {
    json!({"type": "agent_settled", "aborted": false})
}

#[test]
fn a_turn_reports_its_words_and_usage_as_they_come() {
    let mut pi = accepted();
    assert_eq!(
        pi.feed([reply("one", "toolUse")]),
        [said("one"), Used(usage(1, Some(900))), Retrying(None)]
    );
    assert_eq!(
        pi.feed([reply("two", "stop")]),
        [said("two"), Used(usage(2, Some(900))), Retrying(None)]
    );
    assert_eq!(pi.feed([settled()]), [answered("two", usage(2, Some(900))), Ready]);
    assert_eq!(pi.feed([reply("stale", "stop"), settled()]), [Ready]);
}

#[test]
fn a_persons_queued_prompt_is_not_ours() {
    let mut pi = accepted();
    pi.feed([reply("ours", "stop")]);
    assert_eq!(pi.feed([user("person")]), [answered("ours", usage(1, Some(900))), Occupied]);
    assert_eq!(pi.feed([reply("theirs", "stop"), settled()]), [Ready]);
}

#[test]
fn a_broken_stream_is_retried_and_then_an_outage() {
    let mut pi = accepted();
    let signals = pi.feed([error("terminated"), json!({"type": "response", "status": 200})]);
    assert_eq!(signals, [retrying("terminated"), Retrying(None)]);
    assert_eq!(
        pi.feed([error("terminated"), settled()]),
        [retrying("terminated"), failed("terminated", true), Ready]
    );
}

#[test]
fn a_limit_has_its_reset_and_the_own_model_is_named_until_it_replies() {
    let mut pi = accepted();
    let response = json!({
        "type": "response", "status": 429,
        "headers": {"retry-after": "60"},
        "at": (RESET - 60) * 1000,
    });
    assert_eq!(
        pi.feed([response, error("429: no"), settled()]),
        [retrying("429: no"), limited("429: no"), Ready]
    );

    let mut turn_on = |model: Option<&str>, end: Value| {
        pi.use_model(model);
        pi.submit();
        pi.feed([json!({"type": "user", "from": "us", "model": "local/spare"}), end, settled()]);
        pi.last_sent()["model"].clone()
    };
    assert_eq!(turn_on(Some("local/spare"), reply("a", "stop")), "local/spare");
    assert_eq!(turn_on(None, error("400: no")), "local/own");
    assert_eq!(turn_on(None, reply("b", "stop")), "local/own");
    assert_eq!(turn_on(None, reply("c", "stop")), Value::Null);
}

#[test]
fn stop_with_a_tool_call_is_no_answer_even_when_a_person_joins() {
    let mut pi = accepted();
    let mut call = reply("first", "stop");
    call["callsTools"] = true.into();
    pi.feed([call]);
    assert_eq!(pi.feed([user("person")]), []);
}
