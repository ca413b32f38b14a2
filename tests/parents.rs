//! Real parent TUIs, woken with their workers' results.

use crate::support::*;

pub const NOTICE: &str = "[multi-harness notice";
const SIZE: (u16, u16) = (130, 40);

pub fn call(args: &Value) -> String {
    format!("@@tool multi_harness {args}")
}

fn spawn(name: &str, harness: &str, task: &str) -> String {
    call(&json!({"name": name, "harness": harness, "task": task, "target": null, "model": ""}))
}

/// A final message that is on the screen only once it has been said.
pub fn say(word: &str) -> String {
    format!("@@say-json \"\\u{:04x}{}\"", word.as_bytes()[0], &word[1..])
}

pub fn open<'a>(world: &'a World, harness: &str, led: bool, args: &[&str]) -> Pane<'a> {
    let start = if led { vec!["multi-harness", "lead", harness, "--"] } else { vec![harness] };
    let pane = world.terminal(SIZE, &[&start, args].concat());
    pane.shows(match harness {
        "claude" => "shift+tab",
        "codex" => "scripted default",
        _ => "scripted",
    });
    pane
}

fn session_of(world: &World, worker: &str) -> String {
    world.status(worker)["session"].as_str().unwrap().into()
}

fn until_read(world: &World, worker: &str) {
    world.until_status(worker, |status| {
        status["unread"] == json!([]) && !status["outcome"].is_null()
    });
}

on_each_harness!(a_led_parent_is_woken_once_by_each_kind_of_worker);
fn a_led_parent_is_woken_once_by_each_kind_of_worker(parent: &str) {
    let world = World::new();
    // Codex runs commands in a login shell, whose PATH may start afresh.
    world.write(".profile", "PATH=$HOME/bin:$PATH");
    let pane = open(
        &world,
        parent,
        true,
        if parent == "claude" { &["--dangerously-skip-permissions"] } else { &[] },
    );
    for worker in HARNESSES {
        pane.submit(&format!(
            "{}\n{}",
            spawn(worker, worker, &format!("@@hold {worker}\n@@say answer of {worker}")),
            say(&format!("sent-{worker}"))
        ));
        pane.shows(&format!("sent-{worker}"));
        assert_has!(
            world.model.request(&format!("Started {worker}.1")).results[0],
            "will be pushed"
        );
        world.model.open(worker);
        let woken = world.model.request(&format!("> answer of {worker}"));
        assert_has!(woken.prompts.concat(), format!("{worker}.1 ({worker}): completed"));
        assert_eq!(woken.tools.iter().filter(|tool| tool.ends_with("multi_harness")).count(), 1);
        assert_has!(woken.raw, "Delegate work t");
        until_read(&world, worker);
        let beside = world.tmux(&["list-panes", "-s", "-t", &pane.id, "-F", "#{pane_id}"]);
        assert!(beside.lines().any(|id| world.status(worker)["pane"] == id));
        world.mh(&["close", worker]).ok();
    }
    pane.submit(&format!("@@run multi-harness status | sed s/^/mine:/\n{}", say("listed")));
    world.model.request("mine:opencode");
    assert_eq!(world.model.requests(NOTICE).len(), 4);
}

on_each_harness!(an_installed_parents_person_is_not_disturbed);
fn an_installed_parents_person_is_not_disturbed(parent: &str) {
    let mut world = World::new();
    world.set("MULTI_HARNESS_BACKEND", "process");
    world.set("npm_config_fetch_retries", "0");
    world.mh(&["install", parent, "--yes"]).ok();
    let pane = open(&world, parent, false, &[]);
    let workers = ["draft", "busy1", "busy2", "escape", "waited"];
    let spawns = workers
        .map(|name| spawn(name, "pi", &format!("@@hold {name}\n@@say answer {name}")))
        .join("\n");
    pane.submit(&format!("{spawns}\n{}", say("spawned")));
    pane.shows("spawned");

    pane.draft("@@hold parent\n@@say halftyped");
    world.model.open("draft");
    assert_lacks!(world.model.request("> answer draft").raw, "halftyped");
    until_read(&world, "draft");
    pane.shows("ack");

    pane.press("Enter");
    world.model.request("halftyped");
    for name in ["busy1", "busy2"] {
        world.model.open(name);
        world.ended(name, "completed");
    }
    world.model.open("parent");
    assert_has!(world.model.request("> answer busy1").prompts.concat(), "> answer busy2");
    until_read(&world, "busy2");

    pane.submit(&format!(
        "{}\n{}",
        call(&json!({"action": "wait", "target": "waited"})),
        say("fetched")
    ));
    world.model.request("\"wait\"");
    world.model.open("waited");
    pane.shows("fetched");
    until_read(&world, "waited");

    pane.submit("@@run true\n@@hold stuck");
    world.model.nth_request(2, "@@hold stuck");
    world.model.open("escape");
    world.ended("escape", "completed");
    pane.escape(parent);
    world.model.request("> answer escape");
    let notices: Vec<_> =
        world.model.requests(NOTICE).iter().map(|request| request.prompts.concat()).collect();
    assert_eq!(notices.len(), 3, "{notices:#?}");
    assert_lacks!(notices.concat(), "answer waited");
}

on_each_harness!(results_reach_the_right_conversation_and_wait_for_it);
fn results_reach_the_right_conversation_and_wait_for_it(parent: &str) {
    let mut world = World::new();
    world.set("MULTI_HARNESS_BACKEND", "process");
    // Installed and led at once, the tool is there once.
    world.mh(&["install", parent, "--yes"]).ok();
    let mut sessions = Vec::new();
    let [one, two] = ["one", "two"].map(|which| {
        let pane = open(&world, parent, true, &[]);
        pane.submit(&format!(
            "I am parent {which}.\n{}\n{}",
            spawn("w", "pi", &format!("@@hold {which}\n@@say answer {which}")),
            say("spawned")
        ));
        pane.shows("spawned");
        let all = world.mh(&["status", "--all", "--json"]).json()["workers"].take();
        sessions.extend(
            all.as_array()
                .unwrap()
                .iter()
                .map(|worker| worker["session"].as_str().unwrap().to_owned())
                .find(|id| !sessions.contains(id)),
        );
        pane
    });
    assert_eq!(
        world
            .model
            .request("I am parent one")
            .tools
            .iter()
            .filter(|tool| tool.ends_with("multi_harness"))
            .count(),
        1
    );

    two.clear(parent, "spawned");
    two.submit(&format!("{}\nI am the new conversation.", call(&json!({"action": "status"}))));
    world.model.request("You have no workers");
    world.model.open("two");
    world.ended(&format!("{}/w", sessions[1]), "completed");

    let servers =
        || world.processes().iter().filter(|argv| argv.contains("app-server --listen")).count();
    let of_two = servers() / 2;
    let pid = world.tmux(&["display", "-p", "-t", &one.id, "#{pane_pid}"]);
    kill(&pid.parse().unwrap(), nix::sys::signal::SIGKILL);
    world.sh(&format!("flock ~/state/sessions/{} true", sessions[0].to_lowercase())).ok();
    until(|| (servers() == of_two).then_some(()).ok_or("its server lives on".into()));
    world.model.open("one");
    world.ended(&format!("{}/w", sessions[0]), "completed");
    assert!(world.model.requests("> answer one").is_empty());

    let id = sessions[0].split_once('-').unwrap().1;
    let resumed = open(
        &world,
        parent,
        true,
        &[
            if parent == "codex" {
                "resume"
            } else if parent == "claude" {
                "--resume"
            } else {
                "--session"
            },
            id,
        ],
    );
    if parent == "codex" {
        resumed.submit(&call(&json!({"action": "status"})));
        world.model.request("Unread results, which action result gives: w.1");
    }
    assert_has!(world.model.request("> answer one").raw, "I am parent one");
    assert!(
        world
            .model
            .requests("> answer two")
            .iter()
            .all(|request| request.raw.contains("I am parent two"))
    );
}

on_each_harness!(a_parent_that_has_quit_gets_no_turn);
fn a_parent_that_has_quit_gets_no_turn(parent: &str) {
    let mut world = World::new();
    world.set("MULTI_HARNESS_BACKEND", "process");
    let pane = open(&world, parent, true, &[]);
    pane.submit(&format!("{}\n{}", spawn("w", "pi", "@@hold late\n@@say late"), say("spawned")));
    pane.shows("spawned");
    pane.submit(if parent == "pi" { "/quit" } else { "/exit" });
    world
        .sh(&format!("flock ~/state/sessions/{} true", session_of(&world, "w").to_lowercase()))
        .ok();
    world.model.open("late");
    world.ended("w", if parent == "pi" { "stopped" } else { "completed" });
    assert_eq!(world.status("w")["unread"], json!(["w.1"]));
    assert!(world.model.requests(NOTICE).is_empty());
}

#[test]
fn a_parent_with_a_server_ends_with_its_terminal_on_codex() {
    let world = World::new();
    let pane = open(&world, "codex", true, &[]);
    pane.submit(&say("ready"));
    pane.shows("ready");
    world.tmux(&["kill-pane", "-t", &pane.id]);
    world.until_no_process();
}

#[test]
fn the_model_is_inherited_and_failures_and_attention_are_pushed_across_a_reload_on_pi() {
    let world = World::new();
    world.write("project/sub/.pi/extensions/theirs.js", "export default () => {}");
    let pane = world.terminal(
        SIZE,
        &["multi-harness", "lead", "pi", "--role", "architect", "--", "--model", "local/other"],
    );
    pane.shows("other");
    pane.submit(&format!("{}\n{}", spawn("w", "pi", "@@hold reload\n@@fail 400"), say("spawned")));
    pane.shows("spawned");
    assert_has!(world.model.request("Started w.1").raw, "You are the architect");
    pane.submit("/reload");
    pane.shows("Reloaded");
    world.model.open("reload");
    assert_has!(world.model.request("w.1 (pi): failed").prompts.concat(), "scripted failure");
    assert_eq!(
        world
            .model
            .requests("@@hold reload")
            .iter()
            .filter(|request| request.model == "other" && request.raw.contains("You are a worker"))
            .count(),
        1
    );

    pane.shows("ack");
    pane.submit(&call(&json!({"name": "sub", "harness": "pi", "cwd": "sub", "task": "hello"})));
    assert_has!(
        world.model.request("sub.1 (pi): blocked").prompts.concat(),
        "Trust project folder?"
    );
    kill(&world.status("sub")["supervisor_pid"], nix::sys::signal::SIGKILL);
    world.model.request("sub.1 (pi): crashed");
}

#[test]
fn a_notice_keeps_plan_mode_and_a_role_picks_another_vendor_on_opencode() {
    let world = World::new();
    let pane = open(&world, "opencode", true, &["--agent", "plan"]);
    pane.submit(&format!(
        "{}\n{}",
        call(&json!({"name": "w", "role": "reviewer", "task": "@@hold review\n@@say fine"})),
        say("spawned")
    ));
    pane.shows("spawned");
    world.model.open("review");
    assert_has!(world.model.request("> fine").prompts.concat(), "Plan Mode");
    assert_has!(world.mh(&["why"]).ok(), "chose codex: its vendor is openai");
}

#[test]
fn a_sandboxed_parent_cannot_widen_access_on_codex() {
    let world = World::new();
    let pane = open(&world, "codex", true, &["-s", "workspace-write"]);
    let calls = [
        json!({"name": "wide", "harness": "pi", "access": "full", "task": "hello"}),
        json!({"name": "checked", "harness": "codex", "checks": ["true"], "task": "hello"}),
        json!({"name": "elsewhere", "harness": "codex", "cwd": "..", "task": "hello"}),
        json!({"name": "narrow", "harness": "pi", "task": "@@hold never"}),
        json!({"name": "same", "harness": "codex", "task": "@@hold never"}),
    ];
    pane.submit(&calls.map(|args| call(&args)).join("\n"));
    let results = world.model.request("Started same.1").results;
    results[..3].iter().for_each(|result| assert_has!(result, "its parent has only workspace"));
    assert_has!(results[3], "so this worker is read-only");
    assert_eq!(
        [&world.status("narrow")["access"], &world.status("same")["access"]],
        ["read-only", "workspace"]
    );
}

#[test]
fn the_daemons_pane_is_not_trusted_and_an_embedded_parent_is_reached_on_codex() {
    let mut world = World::new();
    world.mh(&["install", "codex", "--yes"]).ok();
    let project = std::mem::replace(&mut world.cwd, world.home.join("tmp"));
    open(&world, "codex", false, &[]);
    world.cwd = project;
    let pane = open(&world, "codex", false, &[]);
    pane.submit(&spawn("w", "pi", "@@say beside"));
    world.model.request("> beside");
    assert_has!(
        world.tmux(&["list-panes", "-s", "-t", &pane.id, "-F", "#{pane_id}."]),
        format!("{}.", world.status("w")["pane"].as_str().unwrap())
    );

    let embedded = open(&world, "codex", false, &["--no-daemon"]);
    embedded.submit(&spawn("queued", "pi", "@@say by the queue"));
    world.model.request("> by the queue");
    assert_eq!(world.status("queued")["unread"], json!(["queued.1"]));
}

#[test]
fn install_shows_its_plan_can_be_repeated_and_uninstall_restores_the_config() {
    for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let world = World::new();
        let texts = [".codex/config.toml", ".claude/settings.json"];
        texts.iter().for_each(|path| {
            world.write(path, format!("{start}{}", world.read(path).replace('\n', line_end)))
        });
        let before = texts.map(|path| world.read(path));

        let plan = world.mh(&["install"]).fails(1);
        assert_has!(plan, "amounts to giving the agent a shell");
        assert_eq!(texts.map(|path| world.read(path)), before);
        world.mh(&["install", "--yes"]).ok();
        assert_has!(world.mh(&["install"]).exits(0).stderr, "nothing to change");
        assert_has!(world.read(texts[0]), "# A comment that must survive.");
        assert_eq!(world.mh(&["doctor"]).ok().matches("  installed as a parent").count(), 4);

        world.mh(&["uninstall", "--yes"]).ok();
        assert_eq!(texts.map(|path| world.read(path)), before);
        // Claude keeps its own count of `multi-harness-guard`, which `doctor` has had it load.
        assert_eq!(
            world
                .sh("grep -rlE 'multi.harness([^-]|$)|current/plugins' ~/.pi ~/.codex \
                     ~/.claude.json ~/.claude/s* ~/.config/opencode || true")
                .ok(),
            ""
        );
    }
}
