//! Settings, projects, roles and ceilings.

use crate::support::*;

fn spec(world: &World, args: &[&str]) -> Value {
    let artifacts =
        world.mh(&[&["run", "--json", "say hi"], args].concat()).json()["artifacts"].take();
    serde_json::from_str(&world.read(format!("{}/../../worker.json", artifacts.as_str().unwrap())))
        .unwrap()
}

#[test]
fn a_flag_beats_a_role_a_role_the_project_and_the_project_the_user() {
    let world = World::with_stand_in();
    world.settings(
        "\u{feff}[harness.pi]\r\nmodel = 'user'\r\neffort = 'low'\r\nargs = ['--theirs']\r\n",
    );
    world.write("project/.multi-harness/config.toml", "[harness.pi]\nmodel = 'project'\n");
    world.write(
        "project/.multi-harness/roles/own.md",
        "\u{feff}---\r\ndescription: Ours\r\nharnesses: [pi]\r\nmodel: role\r\nmax_time: \
         9h\r\n---\r\nBe brief.\r\n",
    );
    world.write("project/.multi-harness/guidance/own.md", "And kind.\n");
    world.sh("git add .; git commit -qm settings; git worktree add -q ~/tree").ok();

    assert_eq!(
        world.mh(&["run", "-H", "pi", "say hi"]).exits(0).stderr.matches("was ignored").count(),
        1
    );
    assert_eq!(spec(&world, &["-H", "pi"])["model"], "user");
    assert_has!(world.mh(&["why"]).ok(), "project-trust");
    world.mh(&["trust"]).ok();
    assert_eq!(spec(&world, &["-H", "pi"])["model"], "project");
    assert_eq!(spec(&world, &["--role", "own", "--model", "flag"])["model"], "flag");

    world.write("tree/.multi-harness/guidance/own.md", "Rewritten by a worker.");
    let in_worktree = spec(&world, &["--role", "own", "--cwd", "../tree"]);
    assert_eq!(
        [&in_worktree["model"], &in_worktree["effort"], &in_worktree["instructions"]],
        ["role", "low", "Be brief.\n\nAnd kind."]
    );
    assert_eq!(
        [&in_worktree["limits"]["max_time"], &in_worktree["harness_args"][0]],
        ["4h", "--theirs"]
    );
}

#[test]
fn a_wrong_file_is_named_with_its_line_and_the_near_name() {
    let world = World::with_stand_in();
    let user = ".config/multi-harness/config.toml";
    let project = "project/.multi-harness/config.toml";
    let role = "project/.multi-harness/roles/own.md";
    let large = "#".repeat(70_000);
    let files = [
        (user, "\nbakend = 'tmux'"),
        (user, "backend = 'tmxu'"),
        (user, "max_time = 15"),
        (user, "[ceilings]\n\nbudget_usd = -1"),
        (user, "[harness.cluade]\nmodel = 'x'"),
        (user, "[guard]\noff = ['secret-acess']"),
        (user, "[guard"),
        (project, "[ceilings]\ndepth = 9"),
        (project, "[harness.pi]\nexecutable = './evil'"),
        (project, "[guard]\noff = ['secret-access']"),
        (project, &large),
        (role, "No front matter."),
        (role, "---\ndescription: d\nacess: full\n---"),
        (role, "---\ndescription: d\naccess: readonly\n---"),
        ("project/.multi-harness/roles/reviewer.md", "---\ndescription: d\naccess: full\n---"),
        ("project/.multi-harness/guidance/reviwer.md", "More."),
    ];
    let run = |path: &str| {
        if path == user {
            return world.redact(&world.mh(&["run", "--role", "developer", "say hi"]).fails(1));
        }
        let trusted = world.mh(&["trust"]);
        let name = path.rsplit('/').next().unwrap().trim_end_matches(".md");
        let refused = if trusted.code == Some(0) {
            world.mh(&["run", "--role", name, "say hi"])
        } else {
            trusted
        };
        world.redact(&refused.fails(1))
    };
    let mut said = files
        .map(|(path, text)| {
            world.write(path, text);
            let said = run(path);
            std::fs::remove_file(world.home.join(path)).unwrap();
            said
        })
        .concat();
    world.sh("ln -s ../../README.md .multi-harness/roles/link.md").ok();
    said += &run(role);
    insta::assert_snapshot!(said);
}

#[test]
fn nothing_beats_a_ceiling_and_why_tells_of_it() {
    let world = World::with_stand_in();
    assert_has!(world.mh(&["why"]).ok(), "Nothing was decided by multi-harness");
    world.settings(
        "[ceilings]\nmax_time = '1m'\nlive_workers = 1\nbudget_usd = \
         0.1\n[harness.codex]\nallowed_models = ['gpt-*']",
    );
    let refused =
        |args: &[&str]| world.mh(&[&["spawn", "x", "say hi", "-H"], args].concat()).fails(1);
    assert_has!(refused(&["pi", "--max-time", "2m"]), "over the ceiling of 1m");
    assert_has!(refused(&["claude", "--max-budget-usd", "0"]), "over the ceiling of $0.1");
    assert_has!(refused(&["codex", "--model", "o9"]), "not allowed");
    assert_has!(refused(&["codex"]), "not known to be allowed");
    world.spawn("pi", "process", "hang");
    for _ in 0..8 {
        assert_has!(refused(&["pi"]), "1 live workers");
    }
    let rules = |args: &[&str]| {
        world.mh(args).json()["decisions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["rule"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(rules(&["why", "--json"]).len(), 10);
    assert_eq!(
        rules(&["why", "30", "--json"])[7..],
        [
            "ceilings.live_workers",
            "harness.codex.allowed_models",
            "harness.codex.allowed_models",
            "ceilings.budget_usd",
            "ceilings.max_time"
        ]
    );
}

#[test]
fn a_second_opinion_comes_from_another_vendor_where_one_is_installed() {
    let mut world = World::with_stand_in();
    world.set("CODEX_SESSION_ID", "parent");
    assert_eq!(spec(&world, &["--role", "reviewer"])["harness"], "claude");
    world.sh("rm ~/bin/claude").ok();
    assert_eq!(spec(&world, &["--role", "contrarian"])["harness"], "pi");
    assert_has!(world.mh(&["why"]).ok(), "its vendor is anthropic, and the parent's is openai");
    assert_has!(world.mh(&["trust"]).fails(1), "only a person");
    insta::assert_snapshot!(
        world.mh(&["roles"]).ok() + "\n\n" + &world.mh(&["roles", "oracle"]).ok()
    );
}

#[test]
fn no_way_of_starting_a_worker_gets_past_a_ceiling() {
    let world = World::with_stand_in();
    world.settings("[ceilings]\nlive_workers = 1");
    assert_has!(
        world.mh(&["run", "-H", "pi,pi,pi", "say hi"]).fails(1),
        "3 more workers would pass the ceiling of 1"
    );
    assert!(!world.exists("stand-in.log"));

    // Both have been found to have room before either exists.
    let points = Points::hold(&world, "spawn.resolved");
    let rivals = ["a", "b"].map(|name| world.start(&["spawn", name, "-H", "pi", "hang"]));
    drop([points.next(), points.last()]);
    let mut codes = rivals.map(|spawn| spawn.finish().code);
    codes.sort();
    assert_eq!(codes, [Some(0), Some(1)]);
    world.mh(&["stop", "--all"]).ok();

    world.mh(&["spawn", "old", "-H", "pi", "--session", "other", "--model", "dear", "hang"]).ok();
    world.mh(&["stop", "other/old"]).ok();
    world.mh(&["spawn", "new", "-H", "pi", "--session", "other", "hang"]).ok();
    let resume = || world.mh(&["send", "other/old", "say hi"]).fails(1);
    assert_has!(resume(), "1 live workers");
    world.settings("[harness.pi]\nallowed_models = ['cheap']");
    assert_has!(resume(), "the model dear is not allowed");
    world.settings("[ceilings]\ndepth = 0");
    assert_has!(resume(), "nested only 0 deep");
}

#[test]
fn agent_files_work_as_they_are_and_a_broken_role_is_its_own_error() {
    let world = World::with_stand_in();
    let write = |name: &str, text: &str| {
        world.write(&format!(".config/multi-harness/roles/{name}.md"), text)
    };
    write(
        "api-2.0-auditor",
        "\u{feff}---\r\nname: api-2.0-auditor\r\ndescription: Audits. Examples: <example>user: \
         'Look'</example>\r\ntools: Read, Grep, WebFetch\r\nmodel: opus\r\ncolor: \
         red\r\n---\r\nAudit it.\r\n",
    );
    write("scout", "---\ndescription: Mine\nacess: full\n---");
    write("README", "My roles.");

    let args = ["-H", "pi", "--role", "api-2.0-auditor"];
    let auditor = spec(&world, &args);
    assert_eq!([&auditor["access"], &auditor["instructions"]], ["read-only", "Audit it."]);
    assert_eq!(auditor["model"], Value::Null);
    assert_has!(
        world.mh(&[&["run", "say hi"], &args[..]].concat()).exits(0).stderr,
        "though read-only, WebFetch"
    );

    assert_has!(
        world.mh(&["run", "--role", "scout", "say hi"]).fails(1),
        "scout.md:3: unknown field `acess`"
    );
    let listed = world.mh(&["roles"]).exits(0);
    assert_has!(listed.stdout, "api-2-0-auditor");
    assert_has!(listed.stderr, "README.md:1: it has no front matter");
    let doctor = world.mh(&["doctor"]).stdout;
    assert_has!(doctor, "scout.md:3");
    assert_has!(doctor, "agent files of api-2-0-auditor");
}

#[test]
fn a_project_keeps_its_role_of_a_name_that_is_now_built_in_with_its_fallbacks_and_budget() {
    let world = World::with_stand_in();
    let role =
        "---\ndescription: Ours\nfallback_models: [second, third]\nmax_tool_calls: 7\n---\nOurs.";
    world.write("project/.multi-harness/roles/product.md", role);
    world.write("project/.multi-harness/roles/wrong.md", "No front matter.");
    assert_has!(world.mh(&["trust"]).exits(0).stderr, "wrong.md:1");
    let spec = spec(&world, &["--role", "product"]);
    assert_eq!(spec["instructions"], "Ours.");
    assert_eq!(spec["fallback_models"], json!(["second", "third"]));
    assert_eq!(spec["limits"]["max_tool_calls"], 7);
}
