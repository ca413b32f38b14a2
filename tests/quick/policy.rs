//! What a person sets, and no agent or later edit undoes: trust, the floor on effort, the guard's
//! own removal.

use crate::support::*;

fn spawned(world: &World, args: &[&str]) -> Value {
    let artifacts =
        world.mh(&[&["run", "-H", "pi", "--json", "say hi"], args].concat()).json()["artifacts"]
            .take();
    serde_json::from_str(&world.read(format!("{}/../../worker.json", artifacts.as_str().unwrap())))
        .unwrap()
}

#[test]
fn a_changed_project_stays_as_it_was_trusted_until_a_person_agrees() {
    let world = World::with_stand_in();
    let set_model = |model| {
        world
            .write("project/.multi-harness/config.toml", format!("[harness.pi]\nmodel = '{model}'"))
    };
    set_model("first");
    world.mh(&["trust"]).ok();
    set_model("second");
    world.write("project/.multi-harness/roles/new.md", "---\ndescription: Added later\n---\nText.");

    assert_eq!(spawned(&world, &[])["model"], "first");
    let roles = world.mh(&["roles"]).exits(0);
    assert_lacks!(roles.stdout, "Added later");
    assert_has!(roles.stderr, "without its changes: config.toml, roles/new.md");
    assert_has!(world.mh(&["why"]).ok(), "used as it was trusted");
    assert_has!(world.mh(&["doctor"]).stdout, "used as it was trusted");

    world.write("project/.multi-harness/config.toml", "[broken");
    assert_has!(world.mh(&["trust"]).fails(1), "config.toml:1");
    assert_eq!(spawned(&world, &[])["model"], "first");
    set_model("second");
    world.mh(&["trust"]).ok();
    assert_eq!(spawned(&world, &[])["model"], "second");
}

#[test]
fn effort_below_the_floor_is_refused_if_asked_for_and_raised_if_a_default() {
    let world = World::with_stand_in();
    world.mh(&["spawn", "old", "-H", "pi", "--effort", "low", "hang"]).ok();
    world.mh(&["stop", "old"]).ok();
    world.settings("[ceilings]\nmin_effort = 'medium'\n[harness.pi]\neffort = 'low'");
    assert_eq!(spawned(&world, &[])["effort"], "medium");
    assert_eq!(spawned(&world, &["--effort", "xhigh"])["effort"], "xhigh");
    let refused =
        |args: &[&str]| world.mh(&[&["run", "-H", "pi", "say hi"], args].concat()).fails(1);
    assert_has!(refused(&["--effort", "low"]), "does not reach the floor of medium");
    assert_has!(refused(&["--harness-arg", "--thinking=off"]), "sets the effort");
    assert_has!(world.mh(&["send", "old", "say hi"]).fails(1), "does not reach the floor");
    assert_has!(world.mh(&["why"]).ok(), "ceilings.min_effort");
}

#[test]
fn forbidden_commands_add_up_and_are_fixed_at_spawn() {
    let world = World::with_stand_in();
    world.write("project/terms.toml", "forbid_commands = ['npm publish']");
    let spec = spawned(&world, &["--contract", "terms.toml", "--forbid-command", "git push"]);
    assert_eq!(spec["forbid_commands"], json!(["npm publish", "git push"]));
    assert_has!(
        world.mh(&["run", "-H", "pi", "--forbid-command", "git *", "say hi"]).fails(2),
        "wildcards"
    );
    let amend =
        ["amend", spec["name"].as_str().unwrap(), "--forbid-command", "make", "--reason", "more"];
    assert_has!(world.mh(&amend).fails(1), "fixed at spawn");
}

#[test]
fn no_setting_switches_off_the_rule_against_catastrophes() {
    let world = World::with_stand_in();
    world.settings("[guard]\noff = ['catastrophic']");
    assert_has!(
        world.mh(&["run", "-H", "pi", "say hi"]).fails(1),
        "`catastrophic` cannot be switched off"
    );
}

#[test]
fn an_agent_cannot_uninstall_even_from_a_script() {
    let mut world = World::with_stand_in();
    assert_eq!(
        world.mh(&["run", "-H", "pi", "sh multi-harness uninstall --yes 2>~/said"]).ok(),
        "exit 1"
    );
    assert_has!(world.read("said"), "only a person");
    assert_has!(world.mh(&["why"]).ok(), "guard-removal");
    world.set("CODEX_SESSION_ID", "parent");
    assert_has!(world.mh(&["uninstall", "--purge", "--yes"]).fails(1), "only a person");
}

#[test]
fn a_purge_waits_for_live_workers_and_unmerged_work_and_takes_only_what_is_ours() {
    let world = World::with_stand_in();
    let purge = || world.mh(&["uninstall", "--purge", "--yes"]);
    world.mh(&["trust"]).ok();
    world.mh(&["spawn", "made", "-H", "pi", "--worktree", "--wait", "sh touch made"]).ok();
    world.mh(&["close", "made"]).ok();
    world.spawn("pi", "process", "hang");
    let said = purge().fails(1);
    assert_has!(said, "the worktree of made has uncommitted changes to made");
    assert_has!(said, "; w is ");

    world.mh(&["stop", "w"]).ok();
    world.mh(&["merge", "made"]).ok();
    assert_has!(world.mh(&["uninstall", "--purge"]).fails(1), "with 2 workers");
    assert!(world.exists("state/sessions"));
    world.write("state/notes.txt", "the user's");
    assert_has!(purge().exits(0).stderr, "notes.txt");
    assert_eq!(
        world.sh("ls -A ~/state; git branch --list 'mh/*'; git ls-files made").ok(),
        "notes.txt\nmade"
    );
    world.sh("rm ~/state/notes.txt").ok();
    purge().exits(0);
    assert!(!world.exists("state"));
}

#[test]
fn doctor_names_what_is_configured_and_enforces_nothing() {
    let world = World::with_stand_in();
    assert_lacks!(world.mh(&["doctor"]).stdout, "enforces nothing");
    world
        .mh(&["spawn", "w", "-H", "pi", "--check", "make || true", "--check", "make test", "hang"])
        .ok();
    world.settings(
        "backend = 'tmux'\n[ceilings]\nbudget_usd = 1\nmin_effort = \
         'low'\n[harness.pi]\nallowed_models = ['*']\nargs = ['--thinking', 'off']",
    );
    let role = "---\ndescription: d\ncontract:\n  allow: ['**']\n  checks: ['make | tee log']\n---";
    world.write(".config/multi-harness/roles/lax.md", role);
    let findings = world.mh(&["doctor", "--json"]).json()["findings"].take();
    let messages =
        findings.as_array().unwrap().iter().map(|finding| finding["message"].as_str().unwrap());
    let named: Vec<_> =
        messages.filter_map(|message| Some(message.split_once(" enforces nothing")?.0)).collect();
    let expected = [
        "`ceilings.budget_usd`",
        "`harness.pi.allowed_models`",
        "`ceilings.min_effort` on pi",
        "the check `make | tee log` of the role lax",
        "`allow` of the role lax",
        "the check `make || true` of the worker w",
    ];
    assert_eq!(named, expected);
}
