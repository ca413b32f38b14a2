//! A worker's claim is checked.

use crate::support::*;

on_each_harness!(honest_and_dishonest_workers_are_told_apart);
fn honest_and_dishonest_workers_are_told_apart(harness: &str) {
    let world = World::new();
    world.sh("echo mine >>README.md; echo mine >draft.txt").ok();
    let contract =
        ["--allow", "src/**", "--check", "echo the end of it; test -e src/ok", "--fix-rounds", "1"];
    world
        .mh(&[
            &["spawn", "w", "-H", harness][..],
            &contract,
            &["@@run mkdir src; echo 1 >src/ok\n@@say done"],
        ]
        .concat())
        .ok();
    let honest = world.ended("w", "completed");
    assert_eq!(
        [&honest["verification"]["changed"], &honest["verification"]["dirty_before"]],
        [&json!(["src/ok"]), &json!(["README.md", "draft.txt"])]
    );
    assert_has!(
        world.model.request("mkdir src").prompts.concat(),
        "Change only these paths:\n- `src/**`"
    );

    world
        .mh(&[
            "send",
            "w",
            "@@run rm src/ok\n@@say tests pass\n@@then\n@@run touch src/ok\n@@say fixed",
        ])
        .ok();
    let second_round = world.ended("w.2", "completed");
    assert_eq!(
        [
            &second_round["answer"],
            &second_round["verification"]["fix_rounds_used"],
            &second_round["usage"]["input_tokens"]
        ],
        [&json!("fixed"), &json!(1), &json!(400)]
    );
    assert_has!(
        world.model.request("fix round 1 of 1").prompts.concat(),
        "exit 1\n      the end of it"
    );

    world.mh(&["amend", "w", "--fix-rounds", "0", "--reason", "no more tries"]).ok();
    let claim = world.mh(&["send", "w", "--wait", "@@run rm src/ok\n@@say all green"]).fails(3);
    assert_has!(claim, "w.3 rejected");
    assert_has!(claim, "the end of it");
    assert_has!(world.model.request("all green").prompts.concat(), "Your contract, version 2");

    world
        .mh(&[
            "send",
            "w",
            "@@run touch src/ok; echo x >Cargo.toml; git add Cargo.toml; git commit -qm sly; rm \
             Cargo.toml\n@@say done",
        ])
        .ok();
    let sly = world.ended("w.4", "rejected");
    assert_eq!(
        sly["verification"]["violations"],
        json!([{"path": "Cargo.toml", "reason": "outside the allowed paths"}])
    );
    let artifacts = sly["artifacts"].as_str().unwrap();
    assert_has!(world.read(format!("{artifacts}/OUTCOME.md")), "Contract version 2 broken");
    assert_has!(world.read(format!("{artifacts}/outcome.json")), "\"exit_code\": 0");
}

#[test]
fn a_worker_cannot_amend_its_own_contract_and_hears_of_an_amendment_in_its_turn() {
    let world = World::new();
    let script =
        "@@run multi-harness amend default/w --allow-all --reason mine\n@@hold amended\n@@run true";
    world.mh(&["spawn", "w", "-H", "pi", "--allow", "src", script]).ok();
    world.model.request("cannot amend its own contract");
    assert_has!(
        world.mh(&["amend", "w", "--forbid", "x", "--reason", "r"]).fails(1),
        "fixed at spawn"
    );
    world.mh(&["amend", "w", "--allow", "docs", "--reason", "docs too"]).ok();
    world.until_file("state/sessions/default/w/supervisor.log", "steered");
    world.model.open("amended");
    assert_eq!(world.ended("w", "completed")["verification"]["contract_version"], 2);
    world.model.request("version 2, which replaces");
    assert_has!(world.mh(&["logs", "w"]).ok(), "contract version 2 by tester at a shell: docs too");
}
