//! Confirms the permission mode, the hooks and the login of a Claude that has just started.
//! Settings and managed policy can silently change each of them.

use serde_json::{Value, json};

use super::{launch, state_file};
use crate::adapters::{Effects, LenientJson, Setup, Signal, hooks, read_json};
use crate::error::Kind;
use crate::platform::env::Env;

/// Our two questions, which are also their ids.
const INITIALIZE: &str = "initialize";
const LIST_HOOKS: &str = "get_hooks_listing";
const SUBSCRIPTION_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";

/// The questions to one `claude -p`, which come before its prompt.
#[derive(Default)]
pub struct ClaudeHandshake {
    is_hook_called: bool,
    is_subscription: bool,
}

/// What a handshake has shown of a Claude that may be given a prompt.
pub struct Confirmed {
    pub is_subscription: bool,
}

impl ClaudeHandshake {
    /// Sends the first question.
    pub fn begin(out: &mut Effects) -> Self {
        out.send(question(INITIALIZE));
        Self::default()
    }

    /// Handles a message. Claude answers `initialize` only once its `SessionStart` hooks have run.
    pub fn take(&mut self, message: &Value, setup: &Setup, out: &mut Effects) -> Option<Confirmed> {
        self.is_hook_called |= message["hook_event_name"] == "SessionStart";
        let answer = &message["response"]["response"];
        let may_go_on = match message["response"]["request_id"].text() {
            INITIALIZE if require_mode(&answer["current_permission_mode"], setup, out) => {
                self.is_subscription = is_subscription(&answer["account"]);
                if !self.is_hook_called {
                    out.send(question(LIST_HOOKS));
                }
                self.is_hook_called
            }
            LIST_HOOKS => {
                let (cause, remedy) = why_hooks_are_off(answer);
                self.is_hook_called || hooks::report_missing(setup, cause, remedy, out)
            }
            _ => false,
        };
        may_go_on.then_some(Confirmed { is_subscription: self.is_subscription })
    }
}

/// Returns whether a message answers one of a handshake's questions.
pub fn is_answer(message: &Value) -> bool {
    matches!(message["response"]["request_id"].text(), INITIALIZE | LIST_HOOKS)
}

/// Refuses the launch if Claude has not the mode that we asked for. Returns whether it may go on.
pub fn require_mode(shown: &Value, setup: &Setup, out: &mut Effects) -> bool {
    let asked =
        mode_in(&setup.spec.harness_args).unwrap_or(launch::permission_mode(setup.spec.access));
    if shown == asked || asked == "manual" && shown == "default" {
        return true;
    }
    let shown = shown.as_str().unwrap_or("unknown");
    let cause =
        format!("claude was asked for the permission mode {asked}, and has started in {shown}");
    let remedy = "have `disableBypassPermissionsMode` lifted in its settings or managed policy, \
                  use `--access read-only`, or choose a mode yourself with \
                  `--harness-arg=--permission-mode=acceptEdits`";
    out.signal(Signal::Refused(Kind::Config.error(cause, remedy)));
    false
}

/// Guesses from the environment whether Claude is on a subscription. A wrong guess costs a second
/// start.
pub fn seems_subscribed(env: &Env) -> bool {
    env.get(SUBSCRIPTION_TOKEN).is_some() || read_json(&state_file(env))["oauthAccount"].is_object()
}

/// Returns the mode that the user's own arguments choose, which beats ours.
fn mode_in(args: &[String]) -> Option<&str> {
    args.iter().enumerate().rev().find_map(|(at, arg)| {
        match arg.strip_prefix("--permission-mode")? {
            "" => args.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    })
}

fn question(subtype: &str) -> Value {
    json!({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}})
}

/// Returns whether a subscription pays for this account's requests. An API key takes precedence
/// over one.
fn is_subscription(account: &Value) -> bool {
    let has_plan = account["subscriptionType"].is_string()
        || account["tokenSource"].text().starts_with(SUBSCRIPTION_TOKEN);
    has_plan && account["apiProvider"] == "firstParty" && account["apiKeySource"].is_null()
}

/// Returns the cause and the remedy, from Claude's list of hooks.
fn why_hooks_are_off(listing: &Value) -> (&'static str, &'static str) {
    let policy = &listing["policy"];
    if policy["disabledByPolicy"] == true {
        ("managed policy sets `disableAllHooks`", "ask your administrator to lift it")
    } else if policy["managedOnly"] == true {
        ("managed policy sets `allowManagedHooksOnly`", "ask your administrator to lift it")
    } else if policy["allDisabled"] == true {
        (
            "the project's or your own settings set `disableAllHooks`",
            "remove it from the files in .claude or ~/.claude",
        )
    } else if listing["bareMode"].is_object() {
        ("it runs in bare mode", "start it without `--bare`")
    } else {
        ("it did not run the hook when it started", "see what `/hooks` in claude says")
    }
}
