//! A person uses a worker's pane.

use crate::support::*;

const ROLE: &str = "You are a worker";

on_each_harness!(a_person_in_the_pane_loses_nothing_and_settles_nothing);
fn a_person_in_the_pane_loses_nothing_and_settles_nothing(harness: &str) {
    let world = World::new();
    world.spawn(harness, "tmux", "@@say-json \"fir\\u0073t\"");
    world.ended("w", "completed");
    let pane = world.pane_of("w");
    pane.shows("first");

    pane.press("C-z");
    pane.draft("@@hold theirs\n@@say theirs");
    assert_eq!(world.ask("@@say beside the draft"), "beside the draft");
    assert!(world.model.requests("@@hold theirs").is_empty());

    pane.press("Enter");
    world.model.request("@@hold theirs");
    world.mh(&["send", "w", "@@say after theirs"]).ok();
    assert_has!(world.needs("w", "paused"), "multi-harness did not start");
    world.model.open("theirs");
    assert_eq!(world.ended("w", "completed")["answer"], "after theirs");

    world.mh(&["send", "w", "@@run true\n@@hold never\n@@say escaped"]).ok();
    world.model.nth_request(2, "@@say escaped");
    pane.escape(harness);
    world.ended("w", "interrupted");
    world.mh(&["send", "w", "@@say-json \"after E\\u0073c\""]).ok();
    if harness == "claude" {
        assert_has!(world.needs("w", "paused"), "Esc");
        pane.submit("@@say carry on");
    }
    assert_eq!(world.ended("w", "completed")["answer"], "after Esc");

    pane.clear(harness, "after Esc");
    // Codex clears its screen before it opens the new thread.
    if harness == "codex" {
        world.until_file("state/sessions/default/w/supervisor.log", "shows a new thread");
    }
    assert_eq!(world.ask("@@say-json \"in \\u0073ight\""), "in sight");
    pane.shows("in sight");
    // OpenCode makes the new conversation only for a person's prompt.
    if harness == "opencode" {
        pane.clear(harness, "in sight");
        pane.submit("@@say-json \"their \\u0073tart\"");
        pane.shows("their start");
    }
    assert_eq!(world.ask("@@say told afresh"), "told afresh");
    let afresh = world.model.request("@@say told afresh").raw;
    assert_lacks!(afresh, "beside the draft");
    assert_eq!(afresh.matches(ROLE).count(), 1);

    pane.submit("/compact");
    pane.until(|screen| {
        ["Compacting", "ompacted", "Compaction", "Nothing to compact"]
            .iter()
            .any(|word| screen.contains(word))
    });
    assert_eq!(world.mh(&["send", "w", "@@say compacted"]).ok(), "w.8");
    assert_eq!(world.ended("w", "completed")["answer"], "compacted");

    pane.submit(if harness == "pi" { "/quit" } else { "/exit" });
    world.until_no_process();
    assert_eq!(world.status("w")["state"], "exited");
}

cases!(
    a_prompt_typed_during_our_turn_does_not_take_its_answer:
    pi("pi"), claude("claude"), opencode("opencode")
);
fn a_prompt_typed_during_our_turn_does_not_take_its_answer(harness: &str) {
    let world = World::new();
    world.spawn(harness, "tmux", "@@hold ours\n@@say ours");
    world.model.request("@@hold ours");
    let pane = world.pane_of("w");
    pane.shows("@@say ours");
    pane.submit("@@say theirs");
    pane.until(|screen| ["Steering", "QUEUED", "queued"].iter().any(|word| screen.contains(word)));
    world.model.open("ours");
    assert_eq!(world.ended("w", "completed")["answer"], "ours");
    world.model.request("@@say theirs");
}

cases!(a_new_thread_on_codex_has_the_role_and_the_users_instructions:
    of_the_user(".codex/config.toml"), of_the_project("project/.codex/config.toml"));
fn a_new_thread_on_codex_has_the_role_and_the_users_instructions(config: &str) {
    let world = World::new();
    world.write("project/.codex/config.toml", "");
    world
        .write(config, format!("developer_instructions = 'Mind the gap.'\n{}", world.read(config)));
    world.spawn("codex", "tmux", "@@say-json \"fir\\u0073t\"");
    world.ended("w", "completed");
    let pane = world.pane_of("w");
    pane.clear("codex", "first");
    world.until_file("state/sessions/default/w/supervisor.log", "shows a new thread");

    // We hear of this thread's first turn only once it is under way.
    let inner = json!({"message": "@@hold inner\n@@run touch made"});
    world.mh(&["send", "w", &format!("@@tool spawn_agent {inner}\n@@text one\n@@say two")]).ok();
    world.model.request("@@hold inner\n");
    world.until_file("state/sessions/default/w/tasks/2/events.jsonl", "turn/completed");
    world.model.open("inner");
    assert_eq!(world.ended("w", "completed")["answer"], "one\ntwo");
    assert!(world.exists("project/made"));

    for prompt in ["fir\\u0073t", "@@text one"] {
        let raw = world.model.request(prompt).raw;
        assert_has!(raw, ROLE);
        assert_has!(raw, "Mind the gap.");
    }
}

#[test]
fn escape_on_claude_interrupts_though_the_model_has_spoken_or_a_steer_waits() {
    let world = World::new();
    world.edit_json(".claude/settings.json", |settings| {
        settings["permissions"] = json!({"ask": ["Bash(touch:*)"]})
    });
    world.spawn("claude", "tmux", "@@text I will ask first\n@@run touch asked");
    world.needs("w", "blocked");
    let pane = world.pane_of("w");
    pane.press("Escape");
    assert_eq!(world.ended("w", "interrupted")["answer"], Value::Null);

    pane.submit("@@say-json \"carry \\u006fn\"");
    pane.shows("carry on");
    world.mh(&["send", "w", "@@run true\n@@hold never"]).ok();
    world.model.nth_request(2, "@@hold never");
    world.mh(&["steer", "w", "@@hold stray"]).ok();
    pane.escape("claude");
    world.ended("w", "interrupted");
    world.model.until_given_up("@@hold stray");
}
