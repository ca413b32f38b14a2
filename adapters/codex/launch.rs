//! Takes an app-server from its start to an open thread, and has it show on the way that it has a
//! login, the user's own sandbox policy, our hook, and the mode that we asked for.

use serde_json::{Value, json};

use super::instructions::Instructions;
use super::profile::{self, CodexPolicy};
use super::{config, rpc, user_config};
use crate::adapters::{Effect, Effects, LenientJson, Setup, Signal, Wiring, hooks};
use crate::error::Kind;
use crate::model::options::Access;
use crate::model::outcome::FailureKind;

/// `codex exec` reads this variable, and the app-server does not.
const API_KEY: &str = "CODEX_API_KEY";

/// What the server is started with. Where its answers call for something else, it is started again.
pub struct ServerLaunch {
    pub instructions: Instructions,
    /// The permission profile, or `None` for full access. It is on the command line, since the
    /// threads that the TUI opens must have it too.
    profile: Option<Value>,
    uses_api_key: bool,
    is_restarting: bool,
}

impl ServerLaunch {
    /// Prepares a launch on the guess that the user's own file is the whole policy, which spares
    /// most launches a second start.
    pub fn new(setup: &Setup) -> Self {
        let profile = profile_for(&CodexPolicy::of_layers([user_config(&setup.env)].iter()), setup);
        Self {
            instructions: Instructions::default(),
            profile,
            uses_api_key: false,
            is_restarting: false,
        }
    }

    /// Starts the app-server, and connects to it.
    pub fn start(&self, setup: &Setup, out: &mut Effects) {
        let server = config::server(setup, self.profile.as_ref(), self.uses_api_key);
        let greeting = match server.wiring {
            Wiring::JsonLines => Effect::Send(rpc::initialize()),
            Wiring::Silent | Wiring::Terminal => Effect::Dial(setup.harness_socket.clone()),
        };
        out.push(Effect::Start(server));
        out.push(greeting);
    }

    /// Handles the reply to one step, and begins the next. The last opens a thread, or resumes
    /// `thread`.
    pub fn reply(
        &mut self,
        id: &str,
        result: &Value,
        setup: &Setup,
        thread: Option<&str>,
        out: &mut Effects,
    ) {
        let cwd = &setup.spec.cwd;
        match id {
            "initialize" => {
                out.send(rpc::initialized());
                out.send(match self.uses_api_key {
                    true => rpc::request("requirements", "configRequirements/read", Value::Null),
                    false => rpc::request("account", "account/read", json!({})),
                });
            }
            "requirements" => sign_in(&result["requirements"], setup, out),
            "account" if result["requiresOpenaiAuth"] == true && result["account"].is_null() => {
                self.uses_api_key = setup.env.get(API_KEY).is_some();
                match self.uses_api_key {
                    true => self.restart(out),
                    false => signed_out("run `codex login`", out),
                }
            }
            "account" | "login" => out.send(rpc::request(
                "config",
                "config/read",
                json!({"cwd": cwd, "includeLayers": true}),
            )),
            "config" if self.keeps_policy(result, setup, out) => {
                self.instructions = Instructions::of_config(result, setup);
                out.send(rpc::request("hooks", "hooks/list", json!({"cwds": [cwd]})));
            }
            "hooks" if require_hook(result, setup, out) => {
                out.send(config::open_thread(setup, &self.instructions, thread))
            }
            _ => {}
        }
    }

    /// Starts the server again if that is why it has exited, and returns whether it is.
    pub fn expects_exit(&mut self, setup: &Setup, out: &mut Effects) -> bool {
        let expected = std::mem::take(&mut self.is_restarting);
        if expected {
            out.push(Effect::Discard(setup.harness_socket.clone()));
            self.start(setup, out);
        }
        expected
    }

    fn restart(&mut self, out: &mut Effects) {
        self.is_restarting = true;
        out.push(Effect::Terminate);
    }

    fn keeps_policy(&mut self, config: &Value, setup: &Setup, out: &mut Effects) -> bool {
        let layers =
            config["layers"].items().iter().filter(|layer| layer["disabledReason"].is_null());
        let policy = CodexPolicy::of_layers(layers.map(|layer| &layer["config"]));
        if setup.spec.access.has_every_tool() && policy.denies_reading() {
            let cause = "your permission profile denies codex some files, and codex cannot enforce \
                         that with full access";
            let remedy = "use `--access workspace`, or set the profile aside with \
                          `--harness-arg=-c --harness-arg=default_permissions=:danger-full-access`";
            return refuse(cause, remedy, out);
        }
        if setup.spec.access == Access::ReadOnly && policy.is_opaque() {
            let cause =
                "your permission profile is a managed one, which cannot be narrowed to read-only";
            return refuse(cause, "use `--access workspace`, or another harness", out);
        }
        let profile = profile_for(&policy, setup);
        let is_kept = profile == self.profile;
        if !is_kept {
            self.profile = profile;
            self.restart(out);
        }
        is_kept
    }
}

/// Refuses a thread that has not the sandbox or the approvals that we asked for. Returns whether it
/// may be used.
pub fn require_mode(opened: &Value, setup: &Setup, out: &mut Effects) -> bool {
    let spec = &setup.spec;
    let profile = &opened["activePermissionProfile"]["id"];
    let has_access = match spec.access {
        Access::Confined | Access::Full => opened["sandbox"]["type"] == "dangerFullAccess",
        Access::Workspace | Access::ReadOnly => profile == profile::NAME,
    };
    if !has_access {
        let given = profile.as_str().unwrap_or(opened["sandbox"]["type"].text());
        let cause = format!(
            "codex was asked for {} access, and its managed requirements give it {given}",
            spec.access
        );
        let remedy = "ask your administrator about `allowed_sandbox_modes` and \
                      `allowed_permission_profiles`";
        return refuse(&cause, remedy, out);
    }
    let person_approves =
        spec.has_pane() && spec.harness_args.iter().any(|arg| arg.contains("approval_policy"));
    if opened["approvalPolicy"] != "never" && !person_approves {
        let cause = format!(
            "the managed requirements of codex force the approval policy {}",
            opened["approvalPolicy"]
        );
        let remedy = "have your administrator add never to `allowed_approval_policies`, or answer \
                      its questions in a pane with `--backend tmux --harness-arg=-c \
                      --harness-arg=approval_policy=on-request`";
        return refuse(&cause, remedy, out);
    }
    true
}

fn require_hook(listing: &Value, setup: &Setup, out: &mut Effects) -> bool {
    let is_ours = |hook: &&Value| {
        hook["key"] == config::hook_key() && hook["command"] == config::hook_command(setup)
    };
    let (cause, remedy) = match listing["data"][0]["hooks"].items().iter().find(is_ours) {
        Some(hook) if hook["enabled"] == true && hook["trustStatus"] == "trusted" => return true,
        Some(_) => {
            ("it has not enabled and trusted the hook", "leave `hooks.state` out of its arguments")
        }
        None => (
            "its config or managed requirements leave the hook out",
            "remove `features.hooks = false` from .codex/config.toml here or at home, or have \
             your administrator lift that or `allow_managed_hooks_only`",
        ),
    };
    hooks::report_missing(setup, cause, remedy, out)
}

fn sign_in(requirements: &Value, setup: &Setup, out: &mut Effects) {
    // The key would be written into the user's own store.
    if requirements["cliAuthCredentialsStore"]
        .as_str()
        .is_some_and(|store| store != config::IN_MEMORY)
    {
        return signed_out("run `printenv CODEX_API_KEY | codex login --with-api-key`", out);
    }
    out.send(rpc::request(
        "login",
        "account/login/start",
        json!({"type": "apiKey", "apiKey": setup.env.get(API_KEY)}),
    ));
}

/// Signals that Codex is not signed in.
pub fn signed_out(remedy: &str, out: &mut Effects) {
    out.signal(Signal::Broken(
        FailureKind::Auth.because(format!("codex is not signed in: {remedy}")),
    ));
}

fn profile_for(policy: &CodexPolicy, setup: &Setup) -> Option<Value> {
    (!setup.spec.access.has_every_tool())
        .then(|| policy.narrowed_to(setup.spec.access, &setup.outbox))
}

fn refuse(cause: &str, remedy: &str, out: &mut Effects) -> bool {
    out.signal(Signal::Refused(Kind::Config.error(cause, remedy)));
    false
}
