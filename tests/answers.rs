//! A task's answer is the whole of its last message that has text.

use crate::support::*;
use crate::turns::{backend_for, on_all_routes};

/// Chat Completions, which pi and OpenCode speak in the other tests, has only one text block to a
/// message.
fn speak_messages_api(world: &World) {
    let url = format!("http://127.0.0.1:{}", world.model.port);
    world.edit_json(".pi/agent/models.json", |models| {
        models["providers"]["local"]["api"] = "anthropic-messages".into();
        models["providers"]["local"]["baseUrl"] = url.into();
    });
    world.edit_json(".config/opencode/opencode.json", |config| {
        config["provider"]["local"]["npm"] = "@ai-sdk/anthropic".into();
    });
}

on_all_routes!(the_answer_is_the_last_message_with_text);
fn the_answer_is_the_last_message_with_text(harness: &str, route: &str) {
    let world = World::new();
    speak_messages_api(&world);
    world.spawn(harness, backend_for(&world, route), "@@text one\n@@say two");
    assert_eq!(world.ended("w", "completed")["answer"], "one\ntwo");

    let report_then_call =
        "@@text a preamble\n@@run true\n@@text the report\n@@text in full\n@@run true\n@@silent";
    assert_eq!(world.ask(report_then_call), "the report\nin full");

    world.mh(&["send", "w", "@@run true\n@@silent"]).ok();
    assert_eq!(world.ended("w", "completed")["answer"], Value::Null);

    world.mh(&["send", "w", "@@text a preamble\n@@run true\n@@fail 401"]).ok();
    assert_eq!(world.ended("w", "failed")["answer"], Value::Null);
    assert_eq!(
        world.read("state/sessions/default/w/supervisor.log").contains("paste route"),
        route == "paste"
    );
}
