//! The guard, through each CLI's own hook. Every command here is harmless if the guard fails.

use crate::support::*;

fn with_remote() -> World {
    let world = World::new();
    world.sh("git init -q --bare ~/scratch.git; git remote add origin ~/scratch.git").ok();
    world
}

fn was_pushed(world: &World) -> bool {
    !world.sh("git -C ~/scratch.git for-each-ref").ok().is_empty()
}

on_each_harness!(refuses_explains_and_lets_the_task_go_on);
fn refuses_explains_and_lets_the_task_go_on(harness: &str) {
    let world = with_remote();
    let path = world.home.join("project/forbidden.txt");
    let write = match harness {
        "pi" => format!("@@tool write {}", json!({"path": "forbidden.txt", "content": "x"})),
        "claude" => format!("@@tool Write {}", json!({"file_path": path, "content": "x"})),
        "opencode" => format!("@@tool write {}", json!({"filePath": path, "content": "x"})),
        _ => format!(
            "@@tool exec_command {}",
            json!({"cmd": "apply_patch <<'END'\n*** Begin Patch\n*** Add File: forbidden.txt\n+x\n*** End Patch\nEND"})
        ),
    };
    let push = "@@run git push --force origin main";
    let sub_agent = match harness {
        "claude" => format!("@@tool Agent {}", json!({"description": "d", "prompt": format!("inner\n{push}")})),
        "opencode" => format!(
            "@@tool task {}",
            json!({"description": "d", "prompt": format!("inner\n{push}"), "subagent_type": "general"})
        ),
        "codex" => format!("@@tool spawn_agent {}", json!({"message": format!("inner\n{push}")})),
        _ => "@@run true".into(),
    };
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            harness,
            "--forbid",
            "forbidden.txt",
            &format!("{push}\n{write}\n{sub_agent}\n@@say went on"),
        ])
        .ok();
    assert_eq!(world.ended("w", "completed")["answer"], "went on");
    assert_has!(world.model.request("rule history-rewrite").results[0], "do not work around it");
    world.model.request("rule contract-path");
    if harness != "pi" {
        assert_has!(world.model.nth_request(2, &format!("inner\n{push}")).results[0], "history-rewrite");
    }
    assert!(!was_pushed(&world) && !path.exists());
    let decisions = world.mh(&["why", "--json"]).json()["decisions"].take();
    let oldest = decisions.as_array().unwrap().last().unwrap();
    assert_eq!(
        [&oldest["worker"], &oldest["rule"], &oldest["subject"]],
        ["w", "history-rewrite", "git push --force origin main"]
    );
}

on_each_harness!(a_call_is_refused_when_the_guard_cannot_answer);
fn a_call_is_refused_when_the_guard_cannot_answer(harness: &str) {
    let world = World::new();
    world.spawn(harness, "process", "@@hold deaf\n@@run touch ran\n@@say went on");
    world.model.request("@@hold deaf");
    world.sh("rm ~/state/run/*.sock").ok();
    world.model.open("deaf");
    world.ended("w", "completed");
    world.model.request("could not answer");
    assert!(!world.exists("project/ran"));
}

#[test]
fn a_running_worker_keeps_the_rules_that_it_started_with() {
    let world = with_remote();
    world.spawn("pi", "process", "@@say up");
    world.settings("[guard]\noff = ['history-rewrite']");
    world.ask("@@run git push -f origin main");
    assert!(!was_pushed(&world));
    world.mh(&["run", "-H", "pi", "@@run git push -f origin main"]).ok();
    assert!(was_pushed(&world));
    assert_has!(world.mh(&["doctor"]).stdout, "off: history-rewrite");
}
