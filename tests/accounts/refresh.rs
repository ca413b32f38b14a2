//! A confined CLI refreshes its login, and saves it. A refresh token works once, so one that is
//! lost signs the user out.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use base64::prelude::*;

use super::sign_in_claude;
use crate::support::*;

/// Starts the mock, which ends with the child's stdin. Returns its URL too.
fn token_server(world: &World, reply: &Value) -> (Child, String) {
    world.write("reply.json", reply.to_string());
    world
        .sh("cd; openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj \
             /CN=mock -addext subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com")
        .ok();
    let mut node = world.command(
        "node",
        &[&World::support("token-server.mjs"), "key.pem", "cert.pem", "reply.json"],
    );
    let mut server =
        node.current_dir(&world.home).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, format!("http://127.0.0.1:{port}"))
}

#[track_caller]
fn runs_confined(world: &World, harness: &str) {
    world.mh(&["spawn", "w", "-H", harness, "--worktree", "--wait", "@@say signed in"]).ok();
    assert_eq!(world.status("w")["access"], "confined");
}

#[test]
fn a_confined_worker_saves_a_refreshed_login_on_claude() {
    let mut world = World::new().with_strict_sandbox();
    sign_in_claude(&world, "max");
    world.edit_json(".claude/.credentials.json", |login| {
        login["claudeAiOauth"]["expiresAt"] = 1.into()
    });
    let scope = "user:inference user:profile";
    let reply = json!({
        "access_token": "fresh", "refresh_token": "rotated", "expires_in": 36_000, "scope": scope,
    });
    let (_server, url) = token_server(&world, &reply);
    world.set("HTTPS_PROXY", &url);
    world.set("NO_PROXY", "127.0.0.1,localhost");
    world.set("NODE_EXTRA_CA_CERTS", &format!("{}/cert.pem", world.home.display()));
    runs_confined(&world, "claude");
    assert_has!(world.read(".claude/.credentials.json"), "rotated");
}

#[test]
fn a_confined_worker_saves_a_refreshed_login_on_codex() {
    let mut world = World::new().with_strict_sandbox();
    super::logins::require_codex_login(&world);
    let token = |expires: u64| {
        let plan = json!({"chatgpt_account_id": "made-up", "chatgpt_plan_type": "plus"});
        let claims = json!({
            "exp": expires, "email": "test@example.invalid", "https://api.openai.com/auth": plan,
        });
        format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
    };
    let tokens = |expires, refresh| {
        json!({
            "id_token": token(expires), "access_token": token(expires), "refresh_token": refresh,
            "account_id": "made-up",
        })
    };
    let login = json!({
        "auth_mode": "chatgpt", "tokens": tokens(1, "made-up"),
        "last_refresh": "2000-01-01T00:00:00Z",
    });
    world.write(".codex/auth.json", login.to_string());
    let (_server, url) = token_server(&world, &tokens(4_102_444_800, "rotated"));
    world.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", &format!("{url}/token"));
    runs_confined(&world, "codex");
    assert_has!(world.read(".codex/auth.json"), "rotated");
}
