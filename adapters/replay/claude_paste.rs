//! Tests the route that drives Claude's TUI by pasting.

use std::fs;

use Signal::*;

use super::*;

/// The mod has not loaded, Claude has been started again, and it has our prompt.
fn accepted() -> Replay {
    let mut claude = Replay::new("claude", "tmux");
    write_status(&claude, "idle", 1);
    claude.drive(|route, out| route.explains_stall(7, out) && route.expects_exit(out));
    claude.feed([json!({"hook_event_name": "SessionStart", "harness_pid": 7, "model": "own"})]);
    assert_eq!(alarm(&mut claude), [Dialog(None), Ready]);
    claude.submit();
    let prompt = prompt_hook(&claude, "ours");
    assert_eq!(claude.feed([prompt]), [Accepted, Conversation("s".into())]);
    claude
}

fn write_status(claude: &Replay, status: &str, at: u64) {
    let sessions = claude.dir.path().join(".claude/sessions");
    fs::create_dir_all(&sessions).unwrap();
    let file = json!({"sessionId": "s", "status": status, "statusUpdatedAt": at});
    fs::write(sessions.join("7.json"), file.to_string()).unwrap();
}

fn prompt_hook(claude: &Replay, id: &str) -> Value {
    let path = claude.dir.path().join("transcript");
    json!({
        "hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt_id": id,
        "transcript_path": path, "permission_mode": "bypassPermissions",
    })
}

fn write_transcript(claude: &Replay, rows: &[Value]) {
    let lines: Vec<_> = rows.iter().map(|row| format!("{row}\n")).collect();
    fs::write(claude.dir.path().join("transcript"), lines.concat()).unwrap();
}

fn reply(id: &str, text: &str) -> Value {
    let counts = json!({"input_tokens": 100, "output_tokens": 7, "cache_read_input_tokens": 0});
    let message = json!({
        "id": id, "model": "own", "usage": counts,
        "content": [{"type": "text", "text": text}],
    });
    json!({"type": "assistant", "message": message})
}

fn alarm(claude: &mut Replay) -> Vec<Signal> {
    claude.drive(|route, out| route.observe(HarnessObservation::Alarm, out))
}

#[test]
fn only_our_part_of_the_transcript_is_read() {
    let mut claude = accepted();
    let stop = json!({"hook_event_name": "Stop", "last_assistant_message": "two"});
    let theirs = prompt_hook(&claude, "theirs");
    assert_eq!(claude.feed([stop, theirs]), [Occupied]);
    let rows = [
        reply("0", "of the turn before"),
        json!({"type": "user", "promptId": "ours"}),
        reply("1", "one"),
        reply("1", "two"),
        json!({"type": "system", "subtype": "stop_hook_summary"}),
        reply("2", "for a person"),
    ];
    write_transcript(&claude, &rows);
    write_status(&claude, "idle", 2);
    let used = usage(1, None);
    assert_eq!(
        alarm(&mut claude),
        [said("one"), said("two"), Used(used), answered("one\ntwo", used), Dialog(None), Ready]
    );
}

#[test]
fn nothing_is_pasted_after_a_limit_until_claude_has_started_again() {
    let mut claude = accepted();
    let failure = json!({
        "hook_event_name": "StopFailure", "error": "rate_limit", "last_assistant_message": "no",
    });
    assert_eq!(claude.feed([failure]), []);
    let limit = json!({"status": "rejected", "resetsAt": RESET});
    let error = json!({
        "type": "assistant", "isApiErrorMessage": true, "quotaLimits": limit,
        "message": {"model": "<synthetic>"},
    });
    write_transcript(&claude, &[json!({"type": "user", "promptId": "ours"}), error]);
    let terminations = claude.terminations;
    assert_eq!(alarm(&mut claude), [limited("no"), Dialog(None)]);
    assert_eq!(claude.terminations, terminations + 1);

    claude.use_model(Some("spare"));
    claude.drive(|route, out| route.expects_exit(out));
    let command = claude.started.last().unwrap();
    assert!(command.contains("--resume s ") && command.contains("--model spare"), "{command}");
}

#[test]
fn the_idle_status_from_before_a_prompt_says_nothing_of_its_turn() {
    let mut claude = accepted();
    write_transcript(&claude, &[json!({"type": "user", "promptId": "ours"})]);
    assert_eq!(alarm(&mut claude), [Dialog(None)]);
    write_status(&claude, "idle", 2);
    let signals = alarm(&mut claude);
    assert!(matches!(&signals[1], Ended(turn) if turn.end == TurnEnd::Interrupted), "{signals:?}");

    let theirs = prompt_hook(&claude, "theirs");
    assert_eq!(claude.feed([theirs]), [Occupied]);
    assert_eq!(alarm(&mut claude), [Dialog(None)]);
    write_status(&claude, "idle", 3);
    assert_eq!(alarm(&mut claude), [Dialog(None), Ready]);
}
