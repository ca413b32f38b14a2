//! Tests the route that drives `claude -p`.

use Signal::*;

use super::*;

pub fn accepted() -> Replay {
    let mut claude = Replay::new("claude", "process");
    claude.submit();
    claude.feed([
        session_start_hook(),
        control_response("initialize", json!({"current_permission_mode": "bypassPermissions"})),
    ]);
    let init = json!({"type": "system", "subtype": "init", "session_id": "s", "model": "own"});
    assert_eq!(
        claude.feed([cost("cost before", "1.50"), init]),
        [Accepted, Conversation("s".into())]
    );
    claude
}

fn cost(id: &str, dollars: &str) -> Value {
    let text = format!("Estimated cost:   ${dollars}\nTotal duration (API):  3s");
    control_response(id, json!({"text": text}))
}

fn request(text: &str) -> [Value; 4] {
    let counts = json!({"input_tokens": 100, "cache_read_input_tokens": 0, "output_tokens": 1});
    let message = json!({
        "id": text, "model": "own", "usage": counts,
        "content": [{"type": "text", "text": text}],
    });
    let streamed = |event| json!({"type": "stream_event", "event": event});
    [
        streamed(json!({"type": "message_start", "message": message})),
        json!({"type": "assistant", "message": message}),
        streamed(json!({"type": "message_delta", "usage": {"output_tokens": 7}})),
        streamed(json!({"type": "message_stop"})),
    ]
}

fn error(class: &str, message: &str) -> [Value; 2] {
    let notice = json!({"model": "<synthetic>", "content": [{"type": "text", "text": message}]});
    [
        json!({"type": "assistant", "error": class, "message": notice}),
        json!({"type": "result", "is_error": true, "result": message}),
    ]
}

#[test]
fn a_running_count_gives_way_to_the_result() {
    let mut claude = accepted();
    assert_eq!(claude.feed(request("one")), [Retrying(None), said("one"), Used(usage(1, None))]);
    assert_eq!(
        claude.feed([cost("cost now", "1.75")]),
        [Used(Usage { cost_usd: Some(0.25), ..usage(1, None) })]
    );
    let counts = json!({
        "inputTokens": 200, "outputTokens": 14, "cacheReadInputTokens": 0, "costUSD": 0.3,
        "contextWindow": 900,
    });
    let result = json!({
        "type": "result", "is_error": false,
        "model_usage_since_last_result": {"own": counts},
    });
    assert_eq!(
        claude.feed([result]),
        [answered("one", Usage { cost_usd: Some(0.3), ..usage(2, Some(900)) })]
    );
    assert_eq!(claude.feed(request("stale")), []);
    assert_eq!(claude.drive(|route, out| route.expects_exit(out)), [Ready]);
}

#[test]
fn a_sub_agent_is_counted_but_not_quoted() {
    let mut claude = accepted();
    let [_, mut row, ..] = request("inner");
    row["parent_tool_use_id"] = "call".into();
    let used = Usage { output_tokens: Some(1), context_tokens: None, ..usage(1, None) };
    assert_eq!(claude.feed([row]), [Retrying(None), Used(used)]);
}

#[test]
fn an_overload_is_an_outage_and_a_refusal_is_not() {
    let mut claude = accepted();
    let retry = json!({
        "type": "system", "subtype": "api_retry", "error": "overloaded", "error_status": 529,
    });
    assert_eq!(claude.feed([retry]), [retrying("overloaded 529")]);
    assert_eq!(claude.feed(error("server_error", "busy")), [failed("busy", true)]);
    assert_eq!(
        accepted().feed(error("invalid_request", "it can't help")),
        [failed("it can't help", false)]
    );
}

#[test]
fn a_limit_has_its_reset_and_the_next_process_the_fallback() {
    let mut claude = accepted();
    claude.feed([json!({
        "type": "rate_limit_event",
        "rate_limit_info": {"status": "rejected", "resetsAt": RESET},
    })]);
    assert_eq!(claude.feed(error("rate_limit", "no")), [limited("no")]);
    for (choice, named) in [(Some("spare"), "--model spare"), (None, "--model own")] {
        claude.use_model(choice);
        claude.submit();
        let command = claude.started.last().unwrap();
        assert!(command.contains("--resume s ") && command.contains(named), "{command}");
    }
}
