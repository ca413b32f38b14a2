//! A worker's claim is checked.

use crate::support::*;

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
    world
        .sh("for f in moved gone mode same dirty further hidden; do echo $f >$f; done; echo \
             ignored >.gitignore; git add .; git commit -qm files
        git checkout -q --detach; echo more | tee -a dirty further; echo staged >staged; git add \
             staged")
        .ok();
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
    world
        .sh("git clone -q . ~/lib; git -c protocol.file.allow=always submodule -q add ~/lib \
             vendor/lib; git commit -qm sub; echo mine >vendor/lib/mine")
        .ok();
    world.cwd.push("vendor");
    world.mh(&["spawn", "w", "-H", "pi", "--allow", "lib/**", "--wait", "say up"]).ok();
    world.sh("echo x >>lib/README.md; echo x >>../README.md").ok();
    let found =
        world.mh(&["send", "w", "--wait", "--json", "say done"]).exits(3).json()["verification"]
            .take();
    assert_eq!(
        [&found["changed"], &found["violations"][0]["path"]],
        [&json!(["../README.md", "lib/README.md"]), &json!("../README.md")]
    );
    assert_has!(world.mh(&["diff", "w"]).ok(), "+++ b/vendor/lib/README.md");
}

#[test]
fn a_check_has_a_time_limit_bounded_output_and_leaves_nothing_running() {
    let world = World::with_stand_in();
    world.write(
        "contract.toml",
        "\u{feff}checks = [\r\n 'sleep 4321',\r\n]\r\ncheck_timeout = '1s'\r\n",
    );
    world.mh(&["spawn", "w", "-H", "pi", "--contract", "../contract.toml", "say done"]).ok();
    assert_eq!(world.ended("w", "rejected")["verification"]["checks"][0]["timed_out"], true);
    assert_lacks!(world.processes().concat(), "sleep 4321");

    let noisy = "setsid -f sleep 4321; seq 1000000";
    world.mh(&["amend", "w", "--check", noisy, "--check-timeout", "1h", "--reason", "slow"]).ok();
    let report = world.mh(&["send", "w", "--wait", "--json", "say done"]).exits(0).json();
    let output = report["verification"]["checks"][0]["output"].as_str().unwrap();
    assert!(output.len() <= 4200 && output.ends_with("1000000"));
    assert_lacks!(world.processes().concat(), "sleep 4321");

    world.mh(&["amend", "w", "--check", "sleep 4321", "--reason", "endless"]).ok();
    world.mh(&["send", "w", "say done"]).ok();
    world.until_status("w", |status| status["activity"] == "verifying");
    world.mh(&["stop", "w"]).ok();
    world.assert_no_process();
}

#[test]
fn interrupt_ends_a_running_check_and_the_worker_goes_on() {
    let world = World::with_stand_in();
    let check =
        "test -e ~/fast || { setsid sleep 4321 & trap '' TERM; touch ~/checking; sleep 4321; }";
    world.mh(&["spawn", "w", "-H", "pi", "--check", check, "--fix-rounds", "1", "say done"]).ok();
    until(|| world.exists("checking").then_some(()).ok_or("no check".into()));
    assert_has!(world.mh(&["steer", "w", "more"]).fails(1), "no turn running");
    assert_eq!(world.mh(&["interrupt", "w", "--json"]).exits(0).json()["outcome"], "interrupted");
    assert_lacks!(world.processes().concat(), "sleep 4321");
    world.write("fast", "");
    assert_eq!(world.ask("say again"), "again");
}

#[test]
fn an_amendment_during_the_checks_decides_the_verdict() {
    let world = World::with_stand_in();
    world.sh("mkfifo ~/gate").ok();
    world
        .mh(&["spawn", "w", "-H", "pi", "--check", "touch ~/checking; cat ~/gate", "say done"])
        .ok();
    until(|| world.exists("checking").then_some(()).ok_or("no check".into()));
    world.mh(&["amend", "w", "--check", "false", "--reason", "stricter"]).ok();
    world.sh(": >~/gate").ok();
    assert_eq!(world.ended("w", "rejected")["verification"]["contract_version"], 2);
}

#[test]
#[cfg_attr(
    not(target_os = "linux"),
    ignore = "an orphan with no mark is found only by a subreaper"
)]
fn what_a_turn_leaves_running_is_ended_before_its_verdict() {
    let world = World::with_stand_in();
    let task = "sh sleep 4321 & echo $! >~/left; setsid -f env -i HOME=$HOME sleep 4321";
    world
        .mh(&["spawn", "w", "-H", "pi", "--check", "! kill -0 $(cat ~/left)", "--wait", task])
        .ok();
    assert_lacks!(world.processes().concat(), "sleep 4321");
    assert_eq!(world.ask("say still here"), "still here");
}
