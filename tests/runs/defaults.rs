//! A project's defaults, `init`, teardowns, and checks that do not collide.

use crate::support::*;

const CONFIG: &str = "project/.multi-harness/config.toml";

/// A command that notes its name, its checkout's variables and the kind of folder that it runs in.
fn noting(name: &str) -> String {
    format!(
        "echo $MULTI_HARNESS_CHECKOUT $MULTI_HARNESS_PORT $(basename $(dirname $PWD)) {name} \
         >>~/ran"
    )
}

/// Returns what has run in each kind of checkout, and asserts that each had variables of its own
/// throughout.
fn ran(world: &World) -> String {
    let count = |fields| world.sh(&format!("cut -d' ' -f{fields} ~/ran | sort -u | wc -l")).ok();
    assert_eq!(["1", "2", "1-3"].map(count), [(); 3].map(|()| count("3")));
    world.sh("cut -d' ' -f3- ~/ran | sort -s -k1,1 | uniq | xargs; rm ~/ran").ok()
}

#[test]
fn after_init_a_plan_needs_no_flag_and_each_checkout_is_torn_down() {
    let world = World::with_plan(&[&format!("touch a; {}", noting("step"))]);
    world.script("project/mvnw", &format!("test -e installed && {}", noting("check")));
    world.sh("touch pom.xml; git add -A; git commit -qm Maven").ok();
    assert_has!(world.mh(&["plan", "run", "p.md"]).fails(2), "`multi-harness init`");
    let lacking = world.run_plan(&["--check", "./mvnw", "--name", "bare"]).exits(3).json();
    assert_has!(lacking["error"]["message"], "run `multi-harness init` or give `--setup`");
    world.mh(&["rm", "bare"]).ok();

    assert_has!(world.mh(&["init"]).fails(1), "./mvnw -B test");
    assert!(!world.exists(CONFIG));
    assert_has!(
        world.mh(&["init", "--yes", "--json"]).exits(3).json()["failure"],
        "`./mvnw -B test`: exit 1"
    );
    let (setup, teardown) = (format!("touch installed; {}", noting("setup")), noting("teardown"));
    world.write(
        CONFIG,
        format!(
            "{}review = 'none'\nsetup = '{setup}'\nteardown = '{teardown}'\n",
            world.read(CONFIG)
        ),
    );
    assert_has!(world.mh(&["plan", "show", "p.md"]).exits(0).stderr, "without its changes");
    world.mh(&["init", "--yes"]).ok();
    assert_eq!(ran(&world), "checkouts setup checkouts check checkouts teardown");
    assert_has!(
        world.mh(&["plan", "show", "p.md"]).ok(),
        "Harness: pi\nReview: none\nSet-up: touch installed"
    );

    world.sh("multi-harness plan run p.md --merge && multi-harness rm p").ok();
    assert_eq!(
        ran(&world),
        "checkouts setup checkouts check checkouts teardown worktrees setup worktrees check \
         worktrees step worktrees check worktrees teardown"
    );
    assert_eq!(world.sh("git worktree list | wc -l; ls ~/state/leases").ok(), "1\nlock");
}

#[test]
fn a_flag_beats_front_matter_that_the_project_and_that_the_user() {
    let world = World::for_plans();
    world.settings(
        "[plans]\nharness = 'pi'\nreview = 'none'\nsetup = 'user'\nchecks = ['user']\nteardown = \
         'user'",
    );
    world.write(CONFIG, "[plans]\nreview = 'codex'\nsetup = 'project'\nchecks = ['project']");
    world.write("project/sub/p.md", "---\nchecks: [own]\n---\n- [ ] Go");
    let shown = |script: &str| {
        let run = world.sh(&format!("{script} --json")).exits(0).json();
        json!([run["harness"], run["reviewer"], run["setup"], run["checks"], run["teardown"]])
    };
    assert_eq!(
        shown("multi-harness plan show sub/p.md"),
        json!(["pi", null, "user", ["own"], "user"])
    );
    assert_has!(world.mh(&["trust"]).exits(0).stderr, "run these commands:\n    project");
    assert_eq!(
        shown("multi-harness plan show sub/p.md --check flag"),
        json!(["pi", "codex", "project", ["flag"], "user"])
    );
    assert_eq!(shown("cd sub; multi-harness plan show p.md")[2], "cd ..; project");

    world.write("project/sub/q.md", "- [ ] Go");
    let both = ["plan", "run", "sub/p.md", "sub/q.md", "--setup", "false", "--max-total-usd", "1"];
    let said = world.mh(&both).exits(3).stderr;
    assert_has!(said, "p runs these commands from its file:\n    own");
    assert_eq!(
        said.matches("codex reports no cost, so `--max-total-usd` does not count it;").count(),
        1,
        "{said}"
    );
}

#[test]
fn no_command_of_a_plans_front_matter_runs_for_a_limited_agent_or_before_approval() {
    let world = World::for_plans();
    world.settings("[plans]\napproval = 'always'\nharness = 'pi'\nreview = 'none'");
    world.write(
        "project/p.md",
        format!("---\nteardown: touch ~/torn\n---\n{}", plan_of(&["touch a"])),
    );
    let attempts = "sh (multi-harness plan run p.md; multi-harness init --yes) >~/said 2>&1";
    world.mh(&["run", "-H", "pi", "--access", "read-only", attempts]).ok();
    assert_has!(world.read("said"), "a teardown needs");
    assert_has!(world.read("said"), "only a person can decide what is trusted");
    world.mh(&["run", "-H", "pi", attempts]).ok();
    let proposal = world.mh_reading(
        &["request"],
        json!({"id": null, "request": {"get_proposal": {"run": {"worker": "p"}}}}).to_string(),
    );
    assert_has!(proposal.ok(), "touch ~/torn");
    world.mh(&["rm", "--force", "p"]).ok();
    assert!(!world.exists("torn"));
}

#[test]
fn a_teardown_is_confined_runs_only_if_the_checkout_goes_and_may_fail() {
    let world = World::with_stand_in().with_strict_sandbox();
    let teardown = "echo going; touch ~/outside";
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "pi",
            "--worktree",
            "--teardown",
            teardown,
            "--wait",
            "sh touch a",
        ])
        .ok();
    world.mh(&["close", "w"]).ok();
    assert!(!world.mh(&["rm", "w"]).fails(1).contains("going"));
    let said = world.mh(&["rm", "--force", "w"]).exits(0).stderr;
    assert_has!(said, "the teardown of mh_w_");
    assert_has!(said, "the sandbox does not let this write");
    assert_eq!((&*world.sh("ls ~/state/worktrees").ok(), world.exists("outside")), ("", false));
}

#[test]
fn four_plans_whose_check_has_a_fixed_port_all_land() {
    let world = World::for_plans();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let check = format!(
        "node -e 'require(\"net\").createServer().listen({port}, () => setTimeout(process.exit, \
         150))'"
    );
    let plans = ["a", "b", "c", "d"].map(|name| {
        world.write(&format!("project/{name}.md"), plan_of(&[&format!("touch {name}")]));
        format!("{name}.md")
    });
    let options = [
        "-H",
        "pi",
        "--review",
        "none",
        "--fix-rounds",
        "0",
        "--jobs",
        "4",
        "--merge",
        "--check",
        &check,
    ];
    world
        .mh(&[&["plan", "run"], &plans.each_ref().map(String::as_str)[..], &options].concat())
        .ok();
    assert_eq!(world.sh("git ls-files '?' | xargs").ok(), "a b c d");
}

#[test]
fn a_check_waits_for_another_unless_that_started_it_or_the_settings_say_not_to() {
    let world = World::with_stand_in();
    let nested = "multi-harness run -H pi --check true 'say hi' && mkfifo ~/gate && echo here \
                  >~/at-gate && cat ~/gate";
    world
        .mh(&[
            "spawn",
            "first",
            "-H",
            "pi",
            "--worktree",
            "--access",
            "full",
            "--check",
            nested,
            "say hi",
        ])
        .ok();
    world.until_file("at-gate", "here");
    world.mh(&["spawn", "second", "-H", "pi", "--worktree", "--check", "true", "say hi"]).ok();
    world.until_status("second", |status| status["activity"] == "waiting for other checks");
    world.settings("[plans]\nparallel_checks = true");
    world.mh(&["run", "-H", "pi", "--check", "true", "say hi"]).ok();
    world.sh("echo >~/gate").ok();
    world.ended("first", "completed");
    world.ended("second", "completed");
}
