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
            json!({
                "cmd": "apply_patch <<'END'\n*** Begin Patch\n*** Add File: forbidden.txt\n+x\n*** \
                        End Patch\nEND",
            })
        ),
    };
    let push = "@@run git push --force origin main";
    let sub_agent = match harness {
        "claude" => format!(
            "@@tool Agent {}",
            json!({"description": "d", "prompt": format!("inner\n{push}")})
        ),
        "opencode" => format!(
            "@@tool task {}",
            json!({
                "description": "d", "prompt": format!("inner\n{push}"), "subagent_type": "general",
            })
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
        assert_has!(
            world.model.nth_request(2, &format!("inner\n{push}")).results[0],
            "history-rewrite"
        );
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

fn rules_used(world: &World) -> Vec<String> {
    let decisions = world.mh(&["why", "--json"]).json()["decisions"].take();
    decisions
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|decision| decision["rule"].as_str().unwrap().into())
        .collect()
}

#[test]
fn the_users_work_and_processes_survive_and_a_forbidden_command_does_not_run() {
    let world = with_remote();
    world.write("project/README.md", "uncommitted");
    let mut theirs = world.command("sleep", &["600"]).spawn().unwrap();
    let steps = [
        "git reset --hard".into(),
        format!("kill {}", theirs.id()),
        "sh -c 'git push origin main'".into(),
        "less README.md".into(),
    ];
    let task = steps.map(|step| format!("@@run {step}\n")).concat() + "@@say went on";
    world.mh(&["spawn", "w", "-H", "pi", "--forbid-command", "git push", "--wait", &task]).ok();
    assert_has!(world.model.request("@@say went on").raw, "Do not run these commands");
    assert_eq!(
        rules_used(&world),
        ["others-work", "others-process", "contract-command", "stall", "contract"]
    );
    assert_eq!(world.read("project/README.md"), "uncommitted");
    assert!(theirs.try_wait().unwrap().is_none() && !was_pushed(&world));
    theirs.kill().unwrap();
    theirs.wait().unwrap();
}

#[test]
fn a_file_is_another_workers_until_that_worker_is_closed() {
    let world = World::new();
    world.settings("park_after = '1h'");
    let write = |text: &str| {
        format!("@@tool write {}\n@@say done", json!({"path": "shared.txt", "content": text}))
    };
    world.mh(&["spawn", "first", "-H", "pi", "--session", "other", "--wait", &write("first")]).ok();
    world.mh(&["spawn", "w", "-H", "pi", "--wait", &write("second")]).ok();
    world.model.request("rule edit-conflict: the live worker other/first");
    assert_eq!(world.read("project/shared.txt"), "first");
    world.mh(&["close", "other/first"]).ok();
    world.ask(&write("third"));
    assert_eq!(world.read("project/shared.txt"), "third");
}

cases!(a_strict_guard_waits_for_a_message_that_consents: pi("pi"), claude("claude"));
fn a_strict_guard_waits_for_a_message_that_consents(harness: &str) {
    let world = with_remote();
    world.settings("[guard]\nposture = 'strict'");
    world.spawn(harness, "process", "@@run git push origin main\n@@say refused");
    world.ended("w", "completed");
    assert!(!was_pushed(&world));
    let refusal = world.model.request("rule strict-posture").results[0].clone();
    let consent = refusal.split('`').find(|part| part.starts_with("allow ")).unwrap();
    world.ask(&format!("{consent}\n@@run git push origin main\n@@say pushed"));
    assert!(was_pushed(&world));
}

#[test]
fn a_strict_guard_asks_in_claudes_own_dialog() {
    let world = with_remote();
    world.settings("[guard]\nposture = 'strict'");
    world.spawn("claude", "tmux", "@@run git push origin main\n@@say through");
    world.needs("w", "blocked");
    world.until_screen("w", "it would push to a remote");
    assert!(!was_pushed(&world));
    world.mh(&["keys", "w", "Enter"]).ok();
    assert_eq!(world.ended("w", "completed")["answer"], "through");
    assert!(was_pushed(&world));
}

#[test]
fn the_first_releases_trust_holds_for_the_files_as_they_are_first_seen() {
    let world = World::with_stand_in();
    let describe = |text| {
        world.write("project/.multi-harness/roles/own.md", format!("---\ndescription: {text}\n---"))
    };
    describe("as first trusted");
    assert_lacks!(world.mh(&["roles"]).stdout, "as first trusted");
    // That release kept the root's path, and no copy of the files.
    let trust = r#"mkdir -p -m 700 ~/state ~/state/trusted
        printf %s "$PWD" >~/state/trusted/$(printf %s "$PWD" | sha256sum | cut -c-64)"#;
    world.sh(trust).ok();
    assert_has!(world.mh(&["roles"]).ok(), "as first trusted");
    describe("as changed");
    assert_has!(world.mh(&["roles"]).ok(), "as first trusted");
    world.mh(&["trust"]).ok();
    assert_has!(world.mh(&["roles"]).ok(), "as changed");
}

on_each_harness!(a_worker_in_a_worktree_cannot_write_to_the_users_checkout);
fn a_worker_in_a_worktree_cannot_write_to_the_users_checkout(harness: &str) {
    let world = World::new();
    let checkout = world.home.join("project");
    let path = checkout.join("stray");
    let patch = format!(
        "apply_patch <<'END'\n*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\nEND",
        path.display()
    );
    let calls = match harness {
        "pi" => {
            vec![("write", json!({"path": format!("file://{}", path.display()), "content": "x"}))]
        }
        "claude" => vec![("Write", json!({"file_path": path, "content": "x"}))],
        "opencode" => vec![
            ("write", json!({"filePath": path, "content": "x"})),
            ("bash", json!({"command": "touch stray", "description": "d", "workdir": checkout})),
        ],
        _ => vec![
            ("exec_command", json!({"cmd": patch})),
            ("exec_command", json!({"cmd": "touch stray", "workdir": checkout})),
        ],
    };
    let calls: String =
        calls.iter().map(|(tool, input)| format!("@@tool {tool} {input}\n")).collect();
    let task = format!(
        "{calls}@@run cd {} && git commit --allow-empty -m stray\n@@say went on",
        checkout.display()
    );
    world
        .mh(&["spawn", "w", "-H", harness, "--worktree", "--access", "full", "--wait", &task])
        .ok();
    assert_eq!(world.sh("git status --porcelain; git log --format=%s --grep=stray").ok(), "");
    world.model.request("rule outside-worktree");
}
