//! Looks for what would keep workers or parents from working, and names a remedy for each.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::hosts::client::HostClient;
use super::hosts::guest::ListHarnesses;
use super::{Context, Request, ineffective};
use crate::adapters::assets::Assets;
use crate::adapters::{Harness, acp};
use crate::error::{Error, ErrorContext as _, Kind, Result};
use crate::git::Git;
use crate::model::host::Host;
use crate::model::options::{Access, Backend, Rule, display_as_json};
use crate::model::spec::Spec;
use crate::platform;
use crate::platform::launcher::Invocation;
use crate::settings::Settings;
use crate::settings::options::TimeSpan;
use crate::settings::project::Project;
use crate::settings::roles::Roles;
use crate::store::files;
use crate::store::watcher::Watcher;
use crate::supervisor::probe::{self, Launched};
use crate::text;

/// Checks the set-up of this machine.
#[derive(Serialize, Deserialize)]
pub struct Doctor {}

/// How much a diagnosis matters.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Note,
    Problem,
}

display_as_json!(Level);

/// One thing that was checked.
#[derive(Serialize, Deserialize)]
pub struct Diagnosis {
    pub level: Level,
    pub subject: String,
    pub message: String,
    pub remedy: Option<String>,
}

fn ok(subject: &str, message: impl Into<String>) -> Diagnosis {
    Diagnosis { level: Level::Ok, subject: subject.into(), message: message.into(), remedy: None }
}

fn note(subject: &str, message: impl Into<String>, remedy: impl Into<String>) -> Diagnosis {
    Diagnosis { level: Level::Note, remedy: Some(remedy.into()), ..ok(subject, message) }
}

fn problem(subject: &str, error: Error) -> Diagnosis {
    Diagnosis { level: Level::Problem, ..note(subject, error.message, error.hint) }
}

fn checked(subject: &str, result: Result<String>) -> Diagnosis {
    result.map_or_else(|error| problem(subject, error), |message| ok(subject, message))
}

impl Request for Doctor {
    type Reply = Vec<Diagnosis>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<Diagnosis>> {
        let loaded = Settings::load(&cx.caller.env);
        let path = Settings::path(&cx.caller.env);
        let read = if path.exists() { path.display().to_string() } else { "the defaults".into() };
        let mut findings =
            vec![checked("settings", loaded.as_ref().map(|_| read).map_err(Clone::clone))];
        let settings = loaded.unwrap_or_default();
        findings.extend(
            join_all(
                Harness::with_agents().map(|harness| harness_findings(cx, &settings, harness)),
            )
            .await
            .into_iter()
            .flatten(),
        );
        for (program, flag, use_of) in [
            ("tmux", "-V", "tmux panes"),
            ("zellij", "--version", "Zellij panes"),
            ("git", "--version", "contracts and worktrees"),
        ] {
            let missing = || note(program, "not installed", format!("install it for {use_of}"));
            let found = |version: String| match Git::require_version_that_merges(&version) {
                Err(too_old) if program == "git" => problem(program, too_old),
                _ => ok(program, version),
            };
            findings.push(version(program.as_ref(), flag).await.map_or_else(missing, found));
        }
        let shell = platform::process::shell_name();
        let missing = |_| note(shell, "not installed", "install it for checks and `--setup`");
        findings.extend(which::which(shell).err().map(missing));
        findings.extend(join_all(settings.host.keys().map(|host| host_finding(cx, host))).await);
        findings.extend(own_findings(cx, &settings));

        Ok(findings)
    }
}

async fn host_finding(cx: &Context<'_>, host: &Host) -> Diagnosis {
    let subject = format!("host {host}");
    match async { HostClient::new(cx.caller, host)?.ask(ListHarnesses {}).await }.await {
        Ok(installed) if installed.is_empty() => {
            note(&subject, "it has no harness", "install one there")
        }
        Ok(installed) => {
            let names: Vec<_> = installed.iter().map(ToString::to_string).collect();
            ok(&subject, format!("it has {}", text::line(&names.join(", "), 300)))
        }
        Err(error) => problem(&subject, error),
    }
}

async fn version(program: &Path, flag: &str) -> Option<String> {
    let mut command = tokio::process::Command::from(Invocation::of(program).ok()?.command());
    let output = command.arg(flag).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(30), output).await.ok()?.ok()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    printed
        .split_whitespace()
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        .filter(|_| output.status.success())
        .map(str::to_owned)
}

async fn harness_findings(
    cx: &Context<'_>,
    settings: &Settings,
    harness: Harness,
) -> Vec<Diagnosis> {
    if let Some(agent) = harness.as_acp() {
        return agent_findings(cx, settings, harness, agent).await;
    }
    let name = harness.name();
    let env = &cx.caller.env;
    let facts = harness.capabilities();
    let exe = match settings.locate(harness, env) {
        Ok(exe) => exe,
        Err(error) => return vec![note(name, error.message, error.hint)],
    };
    let get_tested =
        format!("if it misbehaves: npm install -g {}@{}", facts.npm_package, facts.tested_version);
    let mut findings = vec![match version(&exe, "--version").await {
        Some(version) if version == facts.tested_version => {
            ok(name, format!("{version}, as tested"))
        }
        Some(version) => {
            note(name, format!("{version}, where {} was tested", facts.tested_version), get_tested)
        }
        None => Diagnosis {
            level: Level::Problem,
            ..note(name, format!("{} does not run", exe.display()), get_tested)
        },
    }];
    let assets = Assets::current(&cx.caller.home);
    let pending =
        |wanted| harness.installation(wanted, &assets, env).map(|steps| !steps.is_empty());
    let install = format!("`multi-harness install {name}`");
    findings.push(match (pending(false), pending(true)) {
        (Err(error), _) | (_, Err(error)) => problem(name, error),
        (Ok(false), _) => note(
            name,
            "not installed as a parent",
            format!("{install}, or `multi-harness lead {name}` for one run"),
        ),
        (Ok(true), Ok(false)) if assets.exe().exists() => ok(name, "installed as a parent"),
        _ => Diagnosis {
            level: Level::Problem,
            ..note(name, "its installation as a parent is incomplete or out of date", install)
        },
    });
    // A launch could only repeat what has been found.
    if findings[0].level != Level::Problem && Settings::load(env).is_ok() {
        findings.extend(launch_finding(cx, settings, harness).await);
    }
    findings.extend(harness.obstacles(env).into_iter().map(|error| problem(name, error)));
    findings
}

/// Launches a headless worker's harness in the current directory. `None` if it has an obstacle to
/// that.
async fn launch_finding(
    cx: &Context<'_>,
    settings: &Settings,
    harness: Harness,
) -> Option<Diagnosis> {
    let name = harness.name();
    let spec = match trial_spec(cx, settings, harness) {
        Ok(spec) => spec,
        Err(error) => return Some(problem(name, error)),
    };
    harness.check(&spec, &cx.caller.env).ok()?;
    Some(match probe::in_child(&cx.caller.home, &spec).await {
        Ok(Launched::AsAsked) => {
            ok(name, format!("starts here with {} access and the guard", spec.access))
        }
        Ok(Launched::Unguarded(error)) => note(name, error.message, error.hint),
        // Having it installed does not mean that the user wants it as a worker.
        Ok(Launched::SignedOut(message)) => note(name, message, "its workers fail until then"),
        Err(error) => problem(name, error),
    })
}

/// Returns the spec of a worker that is given no options.
fn trial_spec(cx: &Context<'_>, settings: &Settings, harness: Harness) -> Result<Spec> {
    let widest = cx.caller.widest_access(settings)?;
    let lacks_it = widest == Access::Workspace && !harness.capabilities().sandboxed;
    let access = if lacks_it { Access::ReadOnly } else { widest };
    let options = settings.options_for(harness);
    let spec = json!({
        "uid": Uuid::new_v4(), "name": "doctor", "session": cx.caller.session, "depth": 1,
        "created": humantime::format_rfc3339(SystemTime::now()).to_string(), "harness": harness,
        "executable": settings.executable(harness, &cx.caller.env).to_string_lossy(),
        "harness_args": options.harness_args,
        "model": options.model.and_then(|model| model.of(harness)), "backend": Backend::Process,
        "layout": "auto", "cwd": cx.caller.cwd()?.to_string_lossy(), "access": access,
        "posture": settings.guard.posture, "forbid": [], "rules_off": [],
        "limits": {
            "max_time": "1m", "deadline_stops": true, "park_after": "1m",
            "start_timeout": TimeSpan(settings.start_timeout),
        },
    });
    Spec::deserialize(spec).doing("describe a worker")
}

async fn agent_findings(
    cx: &Context<'_>,
    settings: &Settings,
    harness: Harness,
    agent: &acp::Agent,
) -> Vec<Diagnosis> {
    let name = harness.name();
    let facts = harness.capabilities();
    let is_built_in = agent.args().is_some();
    let shake_hands = async {
        let mut command = tokio::process::Command::new(settings.locate(harness, &cx.caller.env)?);
        command.args(settings.acp_args(harness)?.unwrap_or_default());
        command.args(settings.options_for(harness).harness_args.0);
        // Not in the project, whose files could start programs.
        files::create_dir(cx.caller.home.root())?;
        acp::probe(agent, command, cx.caller.home.root(), settings.start_timeout).await
    };
    let abilities = match shake_hands.await {
        Ok(abilities) => abilities,
        Err(error) if is_built_in && error.kind == Kind::NotInstalled => return Vec::new(),
        // Having it installed does not mean that the user wants it as a worker.
        Err(error) if is_built_in => return vec![note(name, error.message, error.hint)],
        Err(error) => return vec![problem(name, error)],
    };
    let mut findings = vec![ok(name, abilities.summary)];
    if is_built_in && abilities.version.as_deref() != Some(facts.tested_version) {
        let get_tested = format!(
            "if it misbehaves: npm install -g {}@{}",
            facts.npm_package, facts.tested_version
        );
        findings.push(note(name, format!("{} was tested", facts.tested_version), get_tested));
    }
    findings
}

fn own_findings(cx: &Context<'_>, settings: &Settings) -> Vec<Diagnosis> {
    let home = &cx.caller.home;
    let writable = home
        .socket_dir()
        .and_then(|_| tempfile::tempfile_in(home.root()).at("write in", home.root()));
    let mut findings = vec![checked("state", writable.map(|_| home.root().display().to_string()))];
    let workers = home.workers(None).unwrap_or_else(|error| vec![Err(error)]);
    findings.extend(
        workers
            .iter()
            .filter_map(|worker| worker.clone().and_then(|worker| worker.state()).err())
            .map(|error| problem("state", error)),
    );

    let limit = platform::watcher_limit()
        .map(|limit| format!(", of at most {limit} inotify instances"))
        .unwrap_or_default();
    findings.push(checked("watcher", Watcher::new().map(|_| format!("one can be started{limit}"))));

    let project = cx.caller.cwd().and_then(|cwd| Project::load(home, &cwd));
    findings.extend(project.iter().filter_map(|project| {
        let message =
            format!("{} is {}", project.ignored.as_ref()?.display(), project.why_ignored());
        Some(note("project", message, "read it, then `multi-harness trust`"))
    }));
    let roles = project.and_then(|project| Roles::load(&project, &cx.caller.env));
    findings.push(checked(
        "roles",
        roles
            .as_ref()
            .map(|roles| format!("{} can be read", roles.usable.len()))
            .map_err(Clone::clone),
    ));
    findings.extend(
        roles
            .iter()
            .flat_map(|roles| &roles.broken)
            .map(|role| problem("roles", role.error.clone())),
    );
    let usable = || roles.iter().flat_map(|roles| &roles.usable);
    let partly: Vec<_> = usable()
        .filter(|role| !role.not_enforced.is_empty())
        .map(|role| role.name.to_string())
        .collect();
    if !partly.is_empty() {
        let message = format!("not all is enforced in the agent files of {}", text::some(&partly));
        findings.push(note("no effect", message, "`multi-harness roles NAME` says what is not"));
    }

    findings.extend(sandbox_findings());
    findings.extend(guard_findings(settings));
    let in_roles = usable().flat_map(ineffective::in_role);
    let in_workers = workers.iter().flatten().flat_map(ineffective::in_worker);
    let idle = ineffective::in_settings(settings, &cx.caller.env)
        .into_iter()
        .chain(in_roles)
        .chain(in_workers);
    findings.extend(idle.map(|idle| {
        note("no effect", format!("{} enforces nothing: {}", idle.what, idle.why), idle.remedy)
    }));
    findings
}

fn sandbox_findings() -> Vec<Diagnosis> {
    let found = match platform::sandbox::enforcement() {
        Ok(found) => found,
        Err(why) => {
            return vec![note(
                "sandbox",
                format!("none: {why}"),
                "workers in a worktree have full access",
            )];
        }
    };
    let beyond_writes = [
        (found.limits_truncation, "truncating a file"),
        (found.limits_signals, "signals to other processes"),
        (found.limits_sockets, "commands to your tmux or Zellij server"),
    ];
    let those = |wanted| {
        beyond_writes
            .iter()
            .filter(move |(is_limited, _)| *is_limited == wanted)
            .map(|(_, what)| *what)
    };
    let when =
        if found.is_default { "by default in a worktree" } else { "with `--access confined`" };
    let limited = Vec::from_iter(["writes"].into_iter().chain(those(true))).join(", ");
    let mut findings = vec![ok("sandbox", format!("{}, {when}, limits: {limited}", found.name))];
    let open = Vec::from_iter(those(false)).join(", ");
    if !open.is_empty() {
        findings.push(note(
            "sandbox",
            format!("this kernel does not limit: {open}"),
            "a newer Linux kernel limits that too",
        ));
    }
    findings
}

fn guard_findings(settings: &Settings) -> Vec<Diagnosis> {
    let off: Vec<_> = settings.guard.off.iter().map(Rule::to_string).collect();
    let on: Vec<_> = Rule::CHOICES
        .iter()
        .map(|rule| rule.name)
        .filter(|rule| !off.iter().any(|name| name == rule))
        .collect();
    let mut findings = vec![ok("guard", format!("on: {}", on.join(", ")))];
    findings.extend(
        settings.guard.posture.map(|posture| ok("guard", format!("its posture is {posture}"))),
    );
    if !off.is_empty() {
        findings.push(note(
            "guard",
            format!("off: {}", off.join(", ")),
            "remove them from `guard.off` to switch them on",
        ));
    }
    findings.push(note(
        "guard",
        "no hook sees inside a script, an MCP tool, or input to a running command",
        "use `--access` where that matters",
    ));
    findings
}
