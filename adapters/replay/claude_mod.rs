//! Tests the route that drives Claude's TUI through our mod.

use Signal::*;

use super::*;

fn ready() -> Replay {
    let mut claude = Replay::new("claude", "tmux");
    assert_eq!(claude.feed([session_start_hook(), json!({"type": "session.start"})]), [Ready]);
    claude
}

pub fn accepted() -> Replay {
    let mut claude = ready();
    claude.submit();
    assert_eq!(
        claude.feed([start("1", "prompt"), json!({"type": "submit"})]),
        [Accepted, Conversation("s".into())]
    );
    claude
}

fn start(turn: &str, text: &str) -> Value {
    json!({
        "type": "turn.start", "turnId": turn, "text": text, "session": "s", "model": "own",
        "cost": 1.0,
    })
}

fn request(turn: &str, text: &str) -> [Value; 2] {
    let counts = json!({
        "input_tokens": 100, "output_tokens": 7, "cache_read_input_tokens": 0, "model": "own",
    });
    [
        json!({
            "type": "row", "door": "response",
            "message": {"model": "own", "content": [{"type": "text", "text": text}]},
        }),
        json!({
            "type": "step", "turnId": turn, "usage": counts, "cost": 1.25, "contextWindow": 900,
        }),
    ]
}

fn complete(turn: &str, reason: &str) -> Value {
    json!({"type": "turn.complete", "turnId": turn, "reason": reason})
}

#[test]
fn a_turn_reports_its_words_and_usage_as_they_come() {
    let mut claude = accepted();
    let used = Usage { cost_usd: Some(0.25), ..usage(1, Some(900)) };
    assert_eq!(claude.feed(request("1", "one")), [said("one"), Used(used)]);
    assert_eq!(
        claude.feed([
            json!({"type": "turn.complete", "turnId": "9", "agentId": "a", "reason": "answer"})
        ]),
        []
    );
    let mut end = complete("1", "answer");
    end["cost"] = 1.25.into();
    assert_eq!(claude.feed([end]), [answered("one", used), Ready]);
    assert_eq!(claude.feed(request("1", "stale")), []);
}

#[test]
fn a_persons_turn_that_overtakes_our_prompt_is_not_ours() {
    let mut claude = ready();
    claude.submit();
    assert_eq!(claude.feed([start("0", "theirs")]), [Occupied, Conversation("s".into())]);
    assert_eq!(claude.feed(request("0", "for them")), []);
    assert_eq!(
        claude.feed([complete("0", "answer"), start("1", "prompt")]),
        [Ready, Accepted, Conversation("s".into())]
    );
}

#[test]
fn an_error_waits_for_its_text() {
    let mut claude = accepted();
    assert_eq!(
        claude.feed([json!({"type": "retrying"})]),
        [retrying("a request to the model failed")]
    );
    assert_eq!(claude.feed([complete("1", "error")]), []);
    let text = json!({
        "hook_event_name": "StopFailure", "error": "unknown",
        "last_assistant_message": "API Error: 529",
    });
    assert_eq!(claude.feed([text]), [failed("API Error: 529", true), Ready]);
}

#[test]
fn a_limit_has_its_reset_and_a_fallback_lasts_for_our_turn_only() {
    let mut claude = accepted();
    let mut end = complete("1", "error");
    end["rateLimits"] = json!([
        {"kind": "five_hour", "percentUsed": 100, "resetsAt": "2027-01-15T08:00:00.000Z"},
        {"kind": "seven_day", "percentUsed": 60, "resetsAt": "2027-01-20T08:00:00.000Z"},
    ]);
    let text = json!({
        "hook_event_name": "StopFailure", "error": "rate_limit", "last_assistant_message": "no",
    });
    assert_eq!(claude.feed([text, end]), [limited("no"), Ready]);

    claude.use_model(Some("spare"));
    claude.sent.clear();
    claude.submit();
    claude.feed([start("2", "prompt"), complete("2", "answer")]);
    let model = |name: Option<&str>| json!({"op": "model", "model": name});
    assert_eq!(
        claude.sent,
        [model(Some("spare")), json!({"op": "submit", "text": "prompt"}), model(None)]
    );
}
