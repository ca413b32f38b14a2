//! Tests the route to OpenCode.

use Signal::*;

use super::*;

const NOW_MS: u64 = (RESET - 3600) * 1000;

pub fn accepted() -> Replay {
    let mut opencode = Replay::new("opencode", "process");
    opencode.submit();
    let user = json!({
        "type": "user", "sessionID": "s", "id": "m1", "tag": "submit", "root": true,
        "model": "local/own",
    });
    let model =
        json!({"type": "model", "providerID": "local", "modelID": "own", "contextWindow": 900});
    let signals = opencode.feed([
        user,
        status(json!({"type": "busy"})),
        message("m2", "m1", json!({})),
        model,
    ]);
    assert_eq!(signals, [Accepted, Conversation("s".into())]);
    opencode
}

fn event(kind: &str, mut properties: Value) -> Value {
    properties["sessionID"] = "s".into();
    json!({"type": kind, "properties": properties, "at": NOW_MS})
}

fn status(status: Value) -> Value {
    event("session.status", json!({"status": status}))
}

fn idle() -> Value {
    event("session.idle", json!({}))
}

fn message(id: &str, parent: &str, more: Value) -> Value {
    let mut info = json!({
        "id": id, "parentID": parent, "sessionID": "s", "providerID": "local", "modelID": "own",
    });
    info.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event("message.updated", json!({"info": info}))
}

fn finished() -> Value {
    let tokens = json!({"total": 107, "input": 100, "output": 7, "cache": {"read": 0}});
    message("m2", "m1", json!({"finish": "stop", "tokens": tokens, "time": {"completed": 1}}))
}

fn text(message: &str, words: &str) -> Value {
    event(
        "message.part.updated",
        json!({"part": {"type": "text", "id": words, "messageID": message, "text": words}}),
    )
}

#[test]
fn what_is_reported_twice_is_said_and_counted_once() {
    let mut opencode = accepted();
    let signals =
        opencode.feed([text("m2", "one"), text("m2", "one"), finished(), finished(), idle()]);
    assert_eq!(
        signals,
        [said("one"), Used(usage(1, Some(900))), answered("one", usage(1, Some(900))), Ready]
    );
    assert_eq!(opencode.feed([text("m2", "stale"), finished()]), []);
}

#[test]
fn a_persons_queued_prompt_is_not_ours() {
    let mut opencode = accepted();
    opencode.feed([text("m2", "ours"), finished()]);
    let signals = opencode.feed([message("m4", "m3", json!({})), text("m4", "theirs")]);
    assert_eq!(signals, [answered("ours", usage(1, Some(900))), Occupied]);
}

#[test]
fn what_a_broken_attempt_said_is_no_part_of_the_answer() {
    let mut opencode = accepted();
    let retry = status(json!({"type": "retry", "message": "reset", "next": NOW_MS + 2000}));
    let start = event("message.part.updated", json!({"part": {"type": "step-start"}}));
    assert_eq!(
        opencode.feed([text("m2", "half"), retry, start]),
        [said("half"), retrying("reset"), Retrying(None)]
    );
    opencode.feed([text("m2", "whole"), finished()]);
    assert_eq!(opencode.feed([idle()]), [answered("whole", usage(1, Some(900))), Ready]);
}

#[test]
fn an_error_ends_the_turn_at_the_second_idle() {
    let mut opencode = accepted();
    let error = json!({"name": "APIError", "data": {"message": "no", "statusCode": 503}});
    assert_eq!(opencode.feed([event("session.error", json!({"error": error})), idle()]), []);
    let closed = message("m2", "m1", json!({"error": error, "time": {"completed": 1}}));
    assert_eq!(opencode.feed([closed, idle()]), [failed("no", true), Ready]);
}

#[test]
fn a_long_wait_is_cut_short_as_a_limit_or_an_outage() {
    for (why, end) in [
        ("slow down", limited("slow down")),
        ("Provider is overloaded", failed("Provider is overloaded", true)),
    ] {
        let mut opencode = accepted();
        assert_eq!(
            opencode.feed([status(json!({"type": "retry", "message": why, "next": RESET * 1000}))]),
            []
        );
        assert_eq!(opencode.last_sent()["op"], "interrupt");
        assert_eq!(
            opencode.feed([message("m2", "m1", json!({"time": {"completed": 1}})), idle()]),
            [end, Ready]
        );
    }
}

#[test]
fn stop_with_a_tool_call_is_no_answer_even_when_a_person_joins() {
    let call =
        || event("message.part.updated", json!({"part": {"type": "tool", "messageID": "m2"}}));
    for parent in ["m1", "m3"] {
        let mut opencode = accepted();
        opencode.feed([call(), finished()]);
        assert_eq!(
            opencode.feed([message("m4", parent, json!({})), text("m4", "on")]),
            [said("on")]
        );
    }
    let signals = accepted().feed([call(), finished(), idle()]);
    assert!(matches!(&signals[1], Ended(turn) if turn.end == TurnEnd::Interrupted), "{signals:?}");
}
