//! What a harness shows as it starts, under each kind of login and policy.

use Signal::*;

use super::*;
use crate::model::options::{Access, Posture};

fn initialized(mode: &str, account: Value) -> Value {
    control_response("initialize", json!({"current_permission_mode": mode, "account": account}))
}

fn has_sent_prompt(replay: &Replay) -> bool {
    replay.sent.iter().any(|message| message["type"] == "user")
}

#[track_caller]
fn refusal(signals: &[Signal]) -> String {
    let [Refused(error)] = signals else { panic!("no refusal in {signals:?}") };
    error.to_string()
}

#[test]
fn a_missing_hook_is_accepted_only_by_the_users_settings_and_for_no_rail_that_was_asked_for() {
    type AskForRail = fn(&mut Spec);
    let rails: [(AskForRail, &str); 4] = [
        (|_| {}, "the guard is off"),
        (|spec| spec.limits.max_tool_calls = Some(9), "cannot be counted"),
        (|spec| spec.forbid_commands = vec!["git push".into()], "no command can be forbidden"),
        (|spec| spec.posture = Some(Posture::Strict), "strict posture"),
    ];
    for (harness, (ask, loss), is_required) in ["claude", "codex"]
        .into_iter()
        .flat_map(|harness| rails.map(|rail| (harness, rail)))
        .flat_map(|(harness, rail)| [(harness, rail, true), (harness, rail, false)])
    {
        let mut replay = Replay::with(harness, "process", |spec, requires_guard| {
            ask(spec);
            *requires_guard = is_required;
        });
        let signals = if harness == "claude" {
            replay.submit();
            let listing =
                control_response("get_hooks_listing", json!({"policy": {"allDisabled": true}}));
            replay.feed([initialized("bypassPermissions", Value::Null), listing])
        } else {
            replay.feed([json!({"id": "hooks", "result": {"data": [{"hooks": []}]}})])
        };
        let goes_on = has_sent_prompt(&replay)
            || replay.sent.iter().any(|sent| sent["method"] == "thread/start");
        if !is_required && loss == "the guard is off" {
            assert!(goes_on && matches!(signals[..], [Unguarded(_)]), "{harness}: {signals:?}");
        } else {
            assert!(!goes_on && refusal(&signals).contains(loss), "{harness}: {signals:?}");
        }
    }
}

#[test]
fn claude_gets_no_prompt_in_another_mode_unless_the_user_chose_it() {
    for (args, is_chosen) in [
        ("", false),
        ("--permission-mode=manual", true),
        ("--permission-mode=auto --permission-mode default", true),
        ("--permission-mode=bypassPermissions", false),
    ] {
        let mut claude = Replay::with("claude", "process", |spec, _| {
            spec.harness_args = args.split_whitespace().map(Into::into).collect();
        });
        claude.submit();
        let signals = claude.feed([session_start_hook(), initialized("default", Value::Null)]);
        assert_eq!((has_sent_prompt(&claude), signals.is_empty()), (is_chosen, is_chosen));
    }
}

#[test]
fn a_claude_pane_is_ready_only_once_both_its_mod_and_its_hook_are_heard() {
    let resumed = json!({"hook_event_name": "SessionStart", "source": "resume"});
    let mod_is_up = json!({"type": "session.start"});
    for [first, second] in [[&resumed, &mod_is_up], [&mod_is_up, &resumed]] {
        let mut claude = Replay::new("claude", "tmux");
        assert_eq!(claude.feed([first.clone()]), []);
        assert_eq!(claude.feed([second.clone()]), [Ready]);
    }
}

#[test]
fn only_a_login_that_pays_by_the_token_has_the_default_budget() {
    for (account, pays_by_the_token) in [
        (json!({"subscriptionType": "Claude Team", "apiProvider": "firstParty"}), false),
        (json!({"tokenSource": "CLAUDE_CODE_OAUTH_TOKEN", "apiProvider": "firstParty"}), false),
        (json!({"tokenSource": "ANTHROPIC_AUTH_TOKEN", "apiProvider": "firstParty"}), true),
        (
            json!({
                "tokenSource": "claude.ai", "apiKeySource": "ANTHROPIC_API_KEY",
                "apiProvider": "firstParty",
            }),
            true,
        ),
        (json!({"apiProvider": "bedrock"}), true),
    ] {
        let mut claude = Replay::new("claude", "process");
        claude.route.begin_task(TaskBudget { by_the_token: Some(0.5), by_subscription: None });
        claude.submit();
        let shown = || [session_start_hook(), initialized("bypassPermissions", account.clone())];
        claude.feed(shown());
        assert_eq!(has_sent_prompt(&claude), pays_by_the_token);
        if claude.drive(|route, out| route.expects_exit(out)).is_empty() {
            claude.feed(shown());
        }
        assert_eq!(claude.sent.iter().filter(|message| message["type"] == "user").count(), 1);
        assert_eq!(
            claude.started.last().unwrap().contains("--max-budget-usd 0.5"),
            pays_by_the_token,
            "{account}"
        );
        assert!(claude.route.is_private(&shown()[1]));
    }
}

#[test]
fn a_codex_thread_in_another_mode_is_not_used() {
    let opened = |approvals: &str, sandbox: &str, profile: &str| {
        let thread = json!({
            "approvalPolicy": approvals,
            "sandbox": {"type": sandbox},
            "activePermissionProfile": {"id": profile},
        });
        json!({"id": "open", "result": thread})
    };
    for (access, reply, named) in [
        (Access::ReadOnly, opened("never", "workspaceWrite", ":workspace"), "give it :workspace"),
        (Access::Full, opened("never", "workspaceWrite", ":workspace"), "give it :workspace"),
        (
            Access::Workspace,
            opened("on-request", "workspaceWrite", "multi-harness"),
            "allowed_approval_policies",
        ),
    ] {
        let signals = Replay::with("codex", "tmux", |spec, _| spec.access = access).feed([reply]);
        assert!(refusal(&signals).contains(named), "{signals:?}");
    }
    for (backend, is_used) in [("tmux", true), ("process", false)] {
        let mut codex = Replay::with("codex", backend, |spec, _| {
            spec.harness_args = vec!["approval_policy=on-request".into()]
        });
        assert_eq!(codex.feed([opened("on-request", "dangerFullAccess", "")]) == [Ready], is_used);
    }
}
