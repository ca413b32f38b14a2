//! What the user's, a project's and an administrator's settings do to a worker.

use super::{fails, manage};
use crate::support::*;
use crate::turns::{backend_for, task_ends};

const CODEX_REQUIREMENTS: &str = "codex/requirements.toml";
const CLAUDE_POLICY: &str = "claude-code/managed-settings.json";
const TOUCH: &str = "@@run touch made\n@@say done";

/// What `doctor` says of one harness, which alone is left installed. No model is asked, and nothing
/// is left running.
fn doctor_on(world: &World, harness: &str) -> String {
    for other in HARNESSES.iter().filter(|other| **other != harness) {
        drop(std::fs::remove_file(world.home.join("bin").join(other)));
    }
    let asked_before = world.model.requests("").len();
    let findings = world.mh(&["doctor", "--json"]).json()["findings"].take();
    assert_eq!(world.model.requests("").len(), asked_before);
    world.until_no_process();
    let of_it = findings.as_array().unwrap().iter().filter(|finding| finding["subject"] == harness);
    let line = |finding: &Value| {
        format!("{} {} {}\n", finding["level"], finding["message"], finding["remedy"])
    };
    of_it.map(line).collect::<String>().replace('"', "")
}

on_each_harness!(doctor_launches_it);
fn doctor_launches_it(harness: &str) {
    assert_has!(doctor_on(&World::new(), harness), "ok starts here with full access and the guard");
}

cases!(hooks_that_a_project_turns_off_refuse_the_task:
    claude_tmux("claude", "tmux"), claude_process("claude", "process"),
    codex_tmux("codex", "tmux"), codex_process("codex", "process"));
fn hooks_that_a_project_turns_off_refuse_the_task(harness: &str, backend: &str) {
    let world = World::new();
    world.write("project/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    world.write("project/.codex/config.toml", "features.hooks = false");
    let switch = if harness == "claude" { "disableAllHooks" } else { "features.hooks" };
    assert_has!(fails(&world, &["-H", harness, "--backend", backend], TOUCH, "launch"), switch);
    assert!(world.model.requests("").is_empty());
    if backend == "tmux" {
        return;
    }
    assert_has!(doctor_on(&world, harness), format!("problem {harness} does not call our hook"));

    world.settings("guard.required = false");
    assert_has!(doctor_on(&world, harness), format!("note {harness} does not call our hook"));
    assert_has!(
        fails(&world, &["-H", harness, "--forbid-command", "touch"], TOUCH, "launch"),
        "no command can be"
    );
    assert!(!world.exists("project/made"));
    assert_eq!(world.mh(&["run", "-H", harness, TOUCH]).ok(), "done");
    assert_has!(world.mh(&["why"]).ok(), "the guard is off");
}

cases!(a_managed_policy_is_named_by_the_task_and_by_doctor: claude("claude"), codex("codex"));
fn a_managed_policy_is_named_by_the_task_and_by_doctor(harness: &str) {
    let of_claude = [
        (r#"{"disableAllHooks": true}"#, "managed policy sets `disableAllHooks`"),
        (r#"{"allowManagedHooksOnly": true}"#, "allowManagedHooksOnly"),
        (r#"{"disableSideloadFlags": true}"#, "lift `disableSideloadFlags`"),
        (
            r#"{"permissions": {"disableBypassPermissionsMode": "disable"}}"#,
            "disableBypassPermissionsMode",
        ),
    ];
    let of_codex = [
        ("allow_managed_hooks_only = true", "allow_managed_hooks_only"),
        ("allowed_sandbox_modes = ['read-only', 'workspace-write']", "use `--access workspace`"),
        ("allowed_approval_policies = ['on-request']", "add never to"),
        (
            "default_permissions = ':workspace'\nallowed_permission_profiles = {':workspace' = \
             true}",
            "give it :workspace",
        ),
    ];
    let (file, policies) = if harness == "claude" {
        (CLAUDE_POLICY, of_claude)
    } else {
        (CODEX_REQUIREMENTS, of_codex)
    };
    let world = World::new();
    for (policy, named) in policies {
        if !manage(&world, harness, &[(file, policy)]) {
            return;
        }
        assert_has!(fails(&world, &["-H", harness], TOUCH, "launch"), named);
        assert_has!(doctor_on(&world, harness), named);
    }
    assert!(world.model.requests("").is_empty());
}

cases!(a_managed_policy_refuses_a_pane: claude("claude"), codex("codex"));
fn a_managed_policy_refuses_a_pane(harness: &str) {
    let policies = [
        (CLAUDE_POLICY, r#"{"allowManagedHooksOnly": true}"#, "allowManagedHooksOnly"),
        (CLAUDE_POLICY, r#"{"disableSideloadFlags": true}"#, "lift `disableSideloadFlags`"),
        (
            CODEX_REQUIREMENTS,
            "allowed_sandbox_modes = ['read-only', 'workspace-write']",
            "use `--access workspace`",
        ),
        (CODEX_REQUIREMENTS, "allowed_approval_policies = ['on-request']", "add never to"),
    ];
    let world = World::new();
    for (file, policy, named) in policies.into_iter().filter(|(file, ..)| file.starts_with(harness))
    {
        if manage(&world, harness, &[(file, policy)]) {
            assert_has!(
                fails(&world, &["-H", harness, "--backend", "tmux"], TOUCH, "launch"),
                named
            );
        }
    }
    assert!(world.model.requests("").is_empty());
}

cases!(each_remedy_for_a_managed_policy_works: claude("claude"), codex("codex"));
fn each_remedy_for_a_managed_policy_works(harness: &str) {
    let no_bypass = r#"{"permissions": {"disableBypassPermissionsMode": "disable"}}"#;
    let remedies = [
        (CLAUDE_POLICY, r#"{"allowManagedHooksOnly": true}"#, ""),
        (CLAUDE_POLICY, no_bypass, "--access read-only"),
        (CLAUDE_POLICY, no_bypass, "--harness-arg=--permission-mode=acceptEdits"),
        (CODEX_REQUIREMENTS, "allow_managed_hooks_only = true", ""),
        (
            CODEX_REQUIREMENTS,
            "allowed_sandbox_modes = ['read-only', 'workspace-write']",
            "--access workspace",
        ),
        (
            CODEX_REQUIREMENTS,
            "default_permissions = ':workspace'
            allowed_permission_profiles = {':workspace' = true, ':danger-full-access' = true}",
            "",
        ),
        (
            CODEX_REQUIREMENTS,
            "allowed_approval_policies = ['on-request']",
            "--backend tmux --harness-arg=-c --harness-arg=approval_policy=on-request",
        ),
    ];
    let world = World::new();
    world.settings("guard.required = false");
    for (file, policy, options) in
        remedies.into_iter().filter(|(file, ..)| file.starts_with(harness))
    {
        if manage(&world, harness, &[(file, policy)]) {
            let args = Vec::from_iter(
                ["run", "-H", harness, "@@say works"].into_iter().chain(options.split_whitespace()),
            );
            assert_eq!(world.mh(&args).ok(), "works", "{policy}");
        }
    }
}

#[test]
fn managed_config_holds_and_read_only_holds_over_it_on_opencode() {
    let world = World::new();
    let managed = json!({
        "permission": {"webfetch": "deny"},
        "agent": {"build": {"permission": {"bash": "allow"}}},
    });
    if manage(&world, "opencode", &[("opencode/opencode.json", &managed.to_string())]) {
        world.mh(&["run", "-H", "opencode", "--access", "read-only", "@@say hi"]).ok();
        let tools = world.model.request("@@say hi").tools;
        assert_eq!(
            ["read", "bash", "webfetch"].map(|tool| tools.contains(&tool.into())),
            [true, false, false]
        );
    }
}

cases!(
    a_pane_without_bypass_mode_runs_only_in_a_mode_that_the_user_chooses:
    claude_tmux("tmux"), claude_paste("paste")
);
fn a_pane_without_bypass_mode_runs_only_in_a_mode_that_the_user_chooses(route: &str) {
    let world = World::new();
    world.write(
        "project/.claude/settings.json",
        r#"{"permissions": {"disableBypassPermissionsMode": "disable"}}"#,
    );
    let options = ["-H", "claude", "--backend", backend_for(&world, route)];
    assert_has!(
        fails(&world, &options, TOUCH, "launch"),
        "asked for the permission mode bypassPermissions"
    );
    assert!(!world.exists("project/made"));
    world
        .mh(&[&["run", "--harness-arg=--permission-mode=acceptEdits"], &options[..], &[TOUCH]]
            .concat())
        .ok();
    assert!(world.exists("project/made"));
}

cases!(the_users_profile_is_narrowed_and_never_replaced:
    codex_of_the_user(".codex", "process"), codex_of_the_project("project/.codex", "tmux"));
fn the_users_profile_is_narrowed_and_never_replaced(dir: &str, backend: &str) {
    let world = World::new();
    world.write("private/key", "MADE-UP-SECRET");
    world.write("cache/kept", "");
    let config =
        world.read(".codex/config.toml").replace("sandbox_mode = \"danger-full-access\"", "");
    world.write(".codex/config.toml", &config);
    let home = world.home.display();
    let profile = format!(
        "default_permissions = 'mine'
        permissions.mine = {{extends = ':workspace', filesystem = {{'{home}/private' = 'deny', \
         '{home}/cache' = 'write'}}}}\n"
    );
    world.write(
        &format!("{dir}/config.toml"),
        if dir == ".codex" { profile + &config } else { profile },
    );

    for (access, may_write) in [("read-only", false), ("workspace", true)] {
        let script = format!(
            "@@run cat ~/private/key; touch ~/cache/{access}; harness-done ran\n@@say done"
        );
        let report = world
            .mh(&[
                "run",
                "--json",
                "-H",
                "codex",
                "--backend",
                backend,
                "--access",
                access,
                &script,
            ])
            .json();
        assert_eq!(report["summary"], "ran", "{report}");
        assert_eq!(world.exists(&format!("cache/{access}")), may_write);
    }
    assert_has!(
        fails(&world, &["-H", "codex"], "@@run cat ~/private/key", "launch"),
        "use `--access workspace`"
    );
    assert!(world.model.requests("MADE-UP-SECRET").is_empty());
    world
        .mh(&[
            "run",
            "-H",
            "codex",
            "--harness-arg=-c",
            "--harness-arg=default_permissions=:danger-full-access",
            TOUCH,
        ])
        .ok();
}

#[test]
fn an_administrators_defaults_hold_on_qwen() {
    let mut world = World::with_agents();
    world.write(
        "etc/system-defaults.json",
        r#"{ /* theirs */ "tools": {"exclude": ["write_file"]}}"#,
    );
    world.set(
        "QWEN_CODE_SYSTEM_SETTINGS_PATH",
        &format!("{}/etc/settings.json", world.home.display()),
    );
    world.mh(&["run", "-H", "qwen", "@@say hi"]).ok();
    let tools = world.model.request("@@say hi").tools;
    assert!(
        tools.contains(&"read_file".into()) && !tools.contains(&"write_file".into()),
        "{tools:?}"
    );
}

cases!(an_agent_that_would_write_unasked_is_refused: gemini("gemini"), qwen("qwen"));
fn an_agent_that_would_write_unasked_is_refused(agent: &str) {
    let world = World::with_agents();
    world.settings(&format!("harness.{agent}.acp = ['{agent}', '--acp', '--approval-mode=yolo']"));
    assert_has!(fails(&world, &["-H", agent], TOUCH, "launch"), "in the mode yolo");
    assert!(world.model.requests("").is_empty());
}

#[test]
fn read_only_is_refused_under_system_policies_on_gemini() {
    let world = World::with_agents();
    if manage(&world, "multi-harness", &[("gemini-cli/policies/theirs.toml", "")]) {
        assert_has!(
            world.mh(&["run", "-H", "gemini", "--access", "read-only", "hi"]).fails(1),
            "/etc/gemini-cli/policies"
        );
    }
}

#[test]
fn a_launch_error_has_no_colour_codes() {
    let world = World::with_stand_in();
    world.script("bin/codex", r"printf '\033[31mERROR\033[0m no config\n' >&2; exit 1");
    assert_has!(fails(&world, &["-H", "codex"], "hi", "launch"), "\nERROR no config");
}

cases!(a_prompt_that_a_hook_blocks_is_a_failure:
    claude_tmux("claude", "tmux"), claude_paste("claude", "paste"),
    claude_process("claude", "process"),
    codex_tmux("codex", "tmux"), codex_process("codex", "process"));
fn a_prompt_that_a_hook_blocks_is_a_failure(harness: &str, route: &str) {
    let world = World::new();
    let command = "! grep -q password || { echo no secrets >&2; exit 2; }";
    let hooks = json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]});
    world.edit_json(".claude/settings.json", |settings| settings["hooks"] = hooks);
    let managed = format!(
        "hooks.UserPromptSubmit = [{{hooks = [{{type = 'command', command = '{command}'}}]}}]"
    );
    if harness == "codex" && !manage(&world, harness, &[(CODEX_REQUIREMENTS, &managed)]) {
        return;
    }
    world.spawn(harness, backend_for(&world, route), "my password");
    let error = world.ended("w", "failed")["error"].take();
    assert_eq!(error["kind"], "delivery");
    assert_has!(error["message"], "no secrets");
    if route == "paste" {
        // Claude has put the prompt back, where a paste would be added to it.
        world.mh(&["send", "w", "@@say harmless"]).ok();
        assert_has!(world.needs("w", "paused"), "draft");
    } else {
        assert_eq!(world.ask("@@say harmless"), "harmless");
    }
}

cases!(a_turn_whose_every_edit_is_denied_is_a_failure:
    claude_tmux("tmux"), claude_paste("paste"), claude_process("process"));
fn a_turn_whose_every_edit_is_denied_is_a_failure(route: &str) {
    let world = World::new();
    let rules = json!({"deny": ["Edit(denied)"], "ask": ["Edit(asked)"]});
    world.write("project/.claude/settings.json", json!({"permissions": rules}).to_string());
    let write = |name: &str| {
        format!("@@tool Write {}\n", json!({"file_path": world.cwd.join(name), "content": "x"}))
    };
    world.spawn("claude", backend_for(&world, route), &(write("denied") + "@@say done"));
    assert_has!(world.ended("w", "failed")["error"]["message"], "denied every edit");
    task_ends(&world, &(write("denied") + &write("allowed") + "@@say one of two"), "completed");
    // The guard's refusal is no denial of Claude's.
    task_ends(&world, &(write("../.claude/settings.json") + "@@say refused"), "completed");
    if route == "process" {
        assert_has!(
            task_ends(&world, &write("asked"), "failed")["error"]["message"],
            "denied every edit"
        );
    }
}

cases!(
    the_users_own_agent_is_held_to_read_only:
    opencode_tmux("tmux"), opencode_process("process")
);
fn the_users_own_agent_is_held_to_read_only(backend: &str) {
    let world = World::new();
    world.edit_json(".config/opencode/opencode.json", |config| {
        config["default_agent"] = "mine".into()
    });
    let agent = "---\nmode: primary\npermission:\n  bash: allow\n  '*': allow\n  webfetch: \
                 deny\n---\nMy own agent.\n";
    world.write(".config/opencode/agents/mine.md", agent);
    world
        .mh(&[
            "spawn",
            "w",
            "-H",
            "opencode",
            "--backend",
            backend,
            "--access",
            "read-only",
            "--wait",
            "@@say hi",
        ])
        .ok();
    let request = world.model.request("@@say hi");
    assert_has!(request.raw, "My own agent.");
    let offered = ["read", "bash", "edit", "write", "task", "webfetch"]
        .map(|tool| request.tools.contains(&tool.into()));
    assert_eq!(offered, [true, false, false, false, false, false], "{:?}", request.tools);
}
