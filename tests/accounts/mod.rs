//! Each CLI on the logins, providers and managed machines of real users, all made up. What needs no
//! process is in `adapters/replay`.

mod logins;
mod policies;
mod providers;
#[cfg(target_os = "linux")]
mod refresh;

use crate::support::*;

/// Signs claude in to a plan, such as `team`, as `/login` does.
fn sign_in_claude(world: &World, plan: &str) {
    world.edit_json(".claude/settings.json", |settings| {
        settings["env"].as_object_mut().unwrap().remove("ANTHROPIC_AUTH_TOKEN");
    });
    let login = json!({
        "accessToken": "made-up", "refreshToken": "made-up", "expiresAt": 4_102_444_800_000_u64,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": plan,
    });
    world.write(".claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
}

/// Has a program see these files in `/etc`. Returns false where a test cannot make a mount
/// namespace.
#[must_use]
fn manage(world: &World, program: &str, files: &[(&str, &str)]) -> bool {
    for (path, text) in files {
        world.write(&format!("etc/{path}"), text);
    }
    let inside = r#"mount -t overlay overlay -o lowerdir=$HOME/etc:/etc /etc && exec setpriv --inh-caps=-all --ambient-caps=-all "$@""#;
    let real = world.home.join(format!("bin/unmanaged-{program}"));
    if !real.exists() {
        std::fs::rename(world.home.join("bin").join(program), &real).unwrap();
    }
    let real = real.display();
    let script = format!(
        r#"exec unshare -U --map-current-user --keep-caps -m sh -c '{inside}' - "{real}" "$@""#
    );
    world.script(&format!("bin/{program}"), &script);
    has_namespaces()
}

/// Runs a task on a new worker, which must fail of this kind. Returns the message.
#[track_caller]
fn fails(world: &World, options: &[&str], script: &str, kind: &str) -> String {
    let report = world.mh(&[&["run", "--json"], options, &[script]].concat()).json();
    assert_eq!([&report["outcome"], &report["error"]["kind"]], ["failed", kind], "{report}");
    report["error"]["message"].as_str().unwrap().into()
}
