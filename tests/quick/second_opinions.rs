//! Diffs that go in, and data that comes out.

use crate::support::*;

#[test]
fn a_worker_is_given_the_diff_of_another_or_of_a_range() {
    let world = World::with_stand_in();
    world
        .mh(&["spawn", "fixer", "-H", "pi", "--worktree", "--wait", "sh echo fixed >README.md"])
        .ok();
    let given = world.mh(&["run", "-H", "pi", "--diff-of", "fixer", "echo"]).ok();
    assert_has!(given, "Its task was:\n    sh echo fixed >README.md");
    assert_has!(given, "    -hello\n    +fixed");

    world
        .sh("multi-harness merge fixer; git config diff.external false; git config color.ui always")
        .ok();
    assert_has!(
        world.mh(&["run", "-H", "pi", "--diff-of", "HEAD~..HEAD", "echo"]).ok(),
        "    -hello\n    +fixed"
    );
    for (source, cause) in [
        ("HEAD..HEAD", "is empty"),
        ("nobody", "neither a worker nor a range"),
        ("--output=x", "neither"),
    ] {
        assert_has!(world.mh(&["run", "-H", "pi", &format!("--diff-of={source}")]).fails(1), cause);
    }
}

#[test]
fn an_answer_that_fits_its_schema_is_data_and_a_schema_for_one_task_is_for_that_alone() {
    let world = World::with_stand_in();
    world.write("project/count.json", "\u{feff}{\"type\": \"object\",\r\n \"required\": [\"n\"]}");
    world.mh(&["spawn", "w", "-H", "pi", "--schema", "count.json", r#"say {"n": 1}"#]).ok();
    assert_eq!(world.ended("w", "completed")["data"], json!({"n": 1}));
    world.mh(&["send", "w", "--schema", r#"{"type": "array"}"#, "say [2]"]).ok();
    assert_eq!(world.ended("w", "completed")["data"], json!([2]));
    world.mh(&["send", "w", "say [2]"]).ok();
    assert_eq!(world.ended("w", "rejected")["data"], Value::Null);
    assert_eq!(world.read("stand-in.log").matches("Your answer does not fit").count(), 2);

    world.write("project/count.json", r#"{"type": "text"}"#);
    assert_has!(
        world.mh(&["send", "w", "--schema", "count.json", "say 1"]).fails(1),
        "count.json is not a usable JSON Schema"
    );
}

#[test]
fn the_command_that_is_given_after_a_timeout_goes_on() {
    let world = World::with_stand_in();
    let hint = world.mh(&["run", "-H", "pi", "--max-time", "1s", "--json", "hang"]).exits(3).json()
        ["hint"]
        .take();
    assert_has!(hint, "--max-time 1m continue");
    assert_eq!(world.sh(&format!("{} --wait", hint.as_str().unwrap())).ok(), "ack");

    world.mh(&["spawn", "s", "-H", "pi", "--wait", "say up"]).ok();
    let send = [
        "send",
        "s",
        "--wait",
        "--json",
        "--max-time",
        "1s",
        "--schema",
        r#"{"type": "object"}"#,
        "hang",
    ];
    let hint = world.mh(&send).exits(3).json()["hint"].take();
    assert_eq!(
        world.sh(&format!("{} --wait --json", hint.as_str().unwrap())).json()["outcome"],
        "rejected"
    );
}
