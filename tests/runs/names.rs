//! What a name means, and what `prune` keeps of runs.

use crate::support::*;

fn names(listed: &Value, field: &str) -> Vec<String> {
    listed.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect()
}

#[test]
fn a_plans_name_means_the_run_of_this_repository() {
    let world = World::with_plan(&["touch a"]);
    world.sh("cp -r . ../other").ok();
    world.run_plan(&[]).exits(0);
    world.sh("cd ../other && multi-harness plan run p.md -H pi --review none").ok();
    let meant =
        |command: &str| world.sh(&format!("{command} --json")).json()["plans"][0]["plan"].clone();
    assert_eq!(meant("multi-harness status p"), "p");
    assert_eq!(meant("cd ../other && multi-harness status default/p"), "p");
    assert_eq!(meant("cd ../other && multi-harness status p"), "other-p");
    world.sh("cd ../other && multi-harness merge p && test -e a && test ! -e ../project/a").ok();
}

#[test]
fn of_namesakes_in_several_sessions_the_one_in_this_repository_is_meant() {
    let world = World::with_stand_in();
    world.sh("cp -r . ../other && cp -r . ../third").ok();
    world.sh("multi-harness --session one spawn w -H pi --wait 'say here'").ok();
    world.sh("cd ../other && multi-harness --session two spawn w -H pi --wait 'say there'").ok();
    assert_eq!(
        world.sh("multi-harness result w; cd ../other; multi-harness result w").ok(),
        "here\nthere"
    );
    assert_has!(
        world.sh("cd ../third && multi-harness result w").fails(1),
        "use one of one/w, two/w"
    );
}

#[test]
fn prune_keeps_the_workers_of_a_run_that_stays_and_a_run_that_waits_for_a_person() {
    let world = World::with_plan(&["touch a"]);
    world.write("project/ask.md", plan_of(&["harness-ask Which?"]));
    world.sh("git add -A && git commit -qm Ask").ok();
    world.answers("draft", &assessment(&["touch b"]));
    world.run_plan(&[]).exits(0);
    world.mh(&["plan", "run", "ask.md", "-H", "pi", "--review", "none"]).exits(3);
    world.mh(&["plan", "draft", "idea", "-H", "pi", "Add b."]).exits(4);
    let before = world.mh(&["status", "--json"]).json();

    let pruned = world.mh(&["prune", "--older-than", "0s", "--json"]).json();
    assert_eq!(pruned["removed"], json!([]));
    assert_has!(pruned["kept"][0], "ask waits for an answer");
    assert_has!(pruned["kept"][1], "idea waits for approval");
    assert_eq!(
        names(&world.mh(&["status", "--json"]).json()["workers"], "name"),
        names(&before["workers"], "name")
    );

    world.mh(&["merge", "p"]).ok();
    assert_eq!(
        world.mh(&["prune", "--older-than", "0s", "--json"]).json()["removed"],
        json!(["default/p"])
    );
    assert_eq!(names(&world.mh(&["status", "--json"]).json()["workers"], "plan"), ["ask", "idea"]);
}
