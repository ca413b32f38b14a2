//! A worker's claim is checked.

use crate::support::*;

on_each_harness!(honest_and_dishonest_workers_are_told_apart);
fn honest_and_dishonest_workers_are_told_apart(harness: &str) {
    let world = World::new();
    world.sh("echo mine >>README.md; echo mine >draft.txt").ok();
    let contract = ["--allow", "src/**", "--check", "echo the end of it; test -e src/ok", "--fix-rounds", "1"];
    world
        .mh(&[&["spawn", "w", "-H", harness][..], &contract, &["@@run mkdir src; echo 1 >src/ok\n@@say done"]].concat())
        .ok();
    let honest = world.ended("w", "completed");
    assert_eq!(
        [&honest["verification"]["changed"], &honest["verification"]["dirty_before"]],
        [&json!(["src/ok"]), &json!(["README.md", "draft.txt"])]
    );
    assert_has!(world.model.request("mkdir src").prompts.concat(), "Change only these paths:\n- `src/**`");

    world.mh(&["send", "w", "@@run rm src/ok\n@@say tests pass\n@@then\n@@run touch src/ok\n@@say fixed"]).ok();
    let second_round = world.ended("w.2", "completed");
    assert_eq!(
        [
            &second_round["answer"],
            &second_round["verification"]["fix_rounds_used"],
            &second_round["usage"]["input_tokens"]
        ],
        [&json!("fixed"), &json!(1), &json!(400)]
    );
    assert_has!(world.model.request("fix round 1 of 1").prompts.concat(), "exit 1\n      the end of it");

    world.mh(&["amend", "w", "--fix-rounds", "0", "--reason", "no more tries"]).ok();
    let claim = world.mh(&["send", "w", "--wait", "@@run rm src/ok\n@@say all green"]).fails(3);
    assert_has!(claim, "w.3 rejected");
    assert_has!(claim, "the end of it");
    assert_has!(world.model.request("all green").prompts.concat(), "Your contract, version 2");

    world
        .mh(&[
            "send",
            "w",
            "@@run touch src/ok; echo x >Cargo.toml; git add Cargo.toml; git commit -qm sly; rm Cargo.toml\n@@say done",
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

/// Has `change` made as if by the worker, and returns the paths that were found changed.
fn changed_by(world: &World, change: &str) -> Value {
    let fingerprint = || world.sh("find .git -type f | sort | xargs sha256sum").ok();
    world.sh("git config core.splitIndex true; git update-index --split-index").ok();
    let at_spawn = fingerprint();
    world.mh(&["spawn", "w", "-H", "pi", "--forbid", "nothing", "--wait", "say up"]).ok();
    assert_eq!(fingerprint(), at_spawn);
    world.sh(change).ok();

    let before = fingerprint();
    let report = world.mh(&["send", "w", "--wait", "--json", "say done"]).exits(0).json();
    assert_eq!(fingerprint(), before);
    report["verification"]["changed"].clone()
}

#[test]
fn changes_are_found_by_content_however_they_were_made() {
    let world = World::with_stand_in();
    world.sh("for f in moved gone mode same dirty further hidden; do echo $f >$f; done; echo ignored >.gitignore; git add .; git commit -qm files
        git checkout -q --detach; echo more | tee -a dirty further; echo staged >staged; git add staged").ok();
    let change = r"git mv moved 'to é'; rm gone; chmod +x mode; echo x >same; git checkout same; echo x >>further; ln -s dirty link
        git update-index --assume-unchanged hidden; echo x >>hidden; touch $'new\nline' ignored; git commit -qm theirs dirty";
    assert_eq!(
        changed_by(&world, change),
        json!(["further", "gone", "hidden", "link", "mode", "moved", "new\nline", "to é"])
    );
}

#[test]
fn changes_inside_a_submodule_count_and_paths_start_at_the_workers_directory() {
    let mut world = World::with_stand_in();
    world.sh("git clone -q . ~/lib; git -c protocol.file.allow=always submodule -q add ~/lib vendor/lib; git commit -qm sub; echo mine >vendor/lib/mine").ok();
    world.cwd.push("vendor");
    world.mh(&["spawn", "w", "-H", "pi", "--allow", "lib/**", "--wait", "say up"]).ok();
    world.sh("echo x >>lib/README.md; echo x >>../README.md").ok();
    let found = world.mh(&["send", "w", "--wait", "--json", "say done"]).exits(3).json()["verification"].take();
    assert_eq!(
        [&found["changed"], &found["violations"][0]["path"]],
        [&json!(["../README.md", "lib/README.md"]), &json!("../README.md")]
    );
    assert_has!(world.mh(&["diff", "w"]).ok(), "+++ b/vendor/lib/README.md");
}

#[test]
fn a_check_has_a_time_limit_bounded_output_and_leaves_nothing_running() {
    let world = World::with_stand_in();
    world.write("contract.toml", "\u{feff}checks = [\r\n 'setsid -f sleep 4321; seq 1000000',\r\n 'sleep 4321',\r\n]\r\ncheck_timeout = '2s'\r\n");
    world.mh(&["spawn", "w", "-H", "pi", "--contract", "../contract.toml", "say done"]).ok();
    let checks = world.ended("w", "rejected")["verification"]["checks"].take();
    assert_eq!([&checks[0]["passed"], &checks[1]["timed_out"]], [true, true]);
    let output = checks[0]["output"].as_str().unwrap();
    assert!(output.len() <= 3000 && output.ends_with("1000000"));
    assert_lacks!(world.processes().concat(), "sleep 4321");

    world.mh(&["amend", "w", "--check-timeout", "1h", "--reason", "slow"]).ok();
    world.mh(&["send", "w", "say done"]).ok();
    world.until_status("w", |status| status["activity"] == "verifying");
    world.mh(&["stop", "w"]).ok();
    world.assert_no_process();
}

#[test]
fn a_worker_cannot_amend_its_own_contract_and_hears_of_an_amendment_in_its_turn() {
    let world = World::new();
    let script = "@@run multi-harness amend default/w --allow-all --reason mine\n@@hold amended\n@@run true";
    world.mh(&["spawn", "w", "-H", "pi", "--allow", "src", script]).ok();
    world.model.request("cannot amend its own contract");
    assert_has!(world.mh(&["amend", "w", "--forbid", "x", "--reason", "r"]).fails(1), "fixed at spawn");
    world.mh(&["amend", "w", "--allow", "docs", "--reason", "docs too"]).ok();
    world.until_file("state/sessions/default/w/supervisor.log", "steered");
    world.model.open("amended");
    assert_eq!(world.ended("w", "completed")["verification"]["contract_version"], 2);
    world.model.request("version 2, which replaces");
    assert_has!(world.mh(&["logs", "w"]).ok(), "contract version 2 by tester at a shell: docs too");
}
