//! An upgrade happens under running workers and runners, which may finish.

use crate::support::*;

#[test]
fn replacing_the_binary_breaks_no_worker_and_no_installed_parent() {
    let world = World::new();
    world
        .sh("cp ~/bin/multi-harness ~/copy; mv ~/copy ~/bin/multi-harness; multi-harness install \
             pi --yes")
        .ok();
    world.spawn("claude", "process", "@@hold replaced\n@@run harness-done still here\n@@say done");
    world.model.request("@@hold replaced");
    world.sh("cp ~/bin/multi-harness ~/upgrade; echo broken >~/bin/multi-harness").ok();
    world.model.open("replaced");
    world.sh("echo '@@tool multi_harness {\"action\": \"status\"}' | pi -p").ok();
    world.model.request("You have no workers");

    world
        .sh("mv ~/upgrade ~/bin/multi-harness; multi-harness run -H pi hello; multi-harness prune")
        .ok();
    assert_eq!(world.ended("w", "completed")["summary"], "still here");
    assert_eq!(
        world.mh(&["send", "w", "--wait", "--json", "@@run harness-done and here"]).json()["summary"],
        "and here"
    );
    assert_eq!(
        world.sh("multi-harness close w; multi-harness prune; ls ~/state/assets | wc -l").ok(),
        "1"
    );
}

/// Has the last release on PATH as `old`, and the pipe `~/gate`.
fn with_release(world: World) -> World {
    world.script("bin/old", &format!("exec '{}' \"$@\"", World::released_build()));
    world.sh("mkfifo ~/gate").ok();
    world
}

const AT_GATE: &str = "echo here >~/at-gate; cat ~/gate";

#[test]
fn a_live_worker_of_the_last_release_shows_and_finishes_its_queue() {
    let world = with_release(World::with_stand_in());
    let task = format!("sh {AT_GATE}; touch first");
    world
        .run("old", &["spawn", "w", "-H", "pi", "--worktree", "--check", "test -e first", &task])
        .ok();
    world.run("old", &["send", "w", "sh touch second"]).ok();
    world.until_file("at-gate", "here");
    let status = world.status("w");
    assert!(status["supervisor_pid"].is_number() && status["outcome"].is_null(), "{status}");
    world.mh(&["wait", "w", "--timeout", "0s"]).exits(124);
    assert_has!(world.mh(&["merge", "w"]).fails(1), "still active");

    world.sh(": >~/gate").ok();
    world.ended("w.1", "completed");
    world.ended("w.2", "completed");
    world.mh(&["merge", "w"]).ok();
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md first second");
    world.mh(&["attest"]).ok();
}

cases!(
    a_live_runner_of_the_last_release_shows_and_finishes:
    merging(true), leaving_the_merge(false)
);
fn a_live_runner_of_the_last_release_shows_and_finishes(merges: bool) {
    let steps = ["echo 1 >>a", &format!("{AT_GATE}; echo 2 >>a"), "echo 3 >>a"];
    let world = with_release(World::with_plan(&steps));
    let merge: &[&str] = if merges { &["--merge"] } else { &[] };
    world
        .run(
            "old",
            &[&["plan", "run", "p.md", "--detach", "--check", "true"], &ON_PI[..], merge].concat(),
        )
        .ok();
    world.until_file("at-gate", "here");
    let run = world.mh(&["status", "--json"]).exits(0).json()["plans"][0].take();
    assert_eq!(
        (&run["plan"], &run["outcome"], &*states(&run)),
        (&json!("p"), &Value::Null, "done running todo")
    );
    world.mh(&["wait", "p", "--timeout", "0s"]).exits(124);

    let waiting = world.start(&["wait", "p", "--json"]);
    world.sh(": >~/gate").ok();
    let run = waiting.finish().exits(0).json();
    assert_eq!((&*states(&run), &run["merged"]), ("done done done", &json!(merges)));
    if !merges {
        world.mh(&["merge", "p"]).ok();
    }
    assert_eq!((&*world.sh("xargs <a").ok(), &*world.steps_in("main")), ("1 2 3", "p/1 p/2 p/3"));
    world.mh(&["attest"]).ok();
    assert_has!(world.run("old", &["result", "p"]).fails(1), "has format 3");
    world.until_no_process();
}

#[test]
fn a_run_that_the_last_release_began_keeps_its_steps() {
    let world = with_release(World::for_plans());
    let plan = "## 1. Overview\ndo: touch a\n## 2. Build\ndo: test -e ~/go && touch b\n## 3. Out \
                of scope\n- [ ] do: touch c\n";
    world.write("project/p.md", plan);
    world.sh("git add -A && git commit -qm Plan").ok();
    world.run("old", &[&["plan", "run", "p.md"], &ON_PI[..]].concat()).exits(3);
    world.until_no_process();
    world.write("go", "");
    assert_eq!(states(&world.run_plan(&["--merge"]).exits(0).json()), "done done done");
    assert_eq!(world.steps_in("main"), "p/1 p/2 p/3");
    assert_eq!(world.read("project/p.md"), plan.replace("[ ]", "[x]"));
}
