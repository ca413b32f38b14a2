//! Where a supervisor runs. A backend's one job is to start `EXE supervise SOCKET`: input, capture
//! and closing never go through a multiplexer.

mod tmux;
mod zellij;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::error::{ErrorContext, Kind, Result};
use crate::model::options::Backend;
use crate::model::process::Pane;
use crate::model::spec::Spec;
use crate::platform::env::{self, Env};
use crate::platform::process;
use crate::platform::process_list::{self, Process};
use crate::store::Home;

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
/// The least that a TUI is usable in.
const MIN_COLUMNS: u32 = 60;
const MIN_ROWS: u32 = 12;

/// What a backend needs to start one supervisor.
pub struct SupervisorLaunch<'a> {
    pub home: &'a Home,
    pub spec: &'a Spec,
    pub env: &'a Env,
    pub exe: &'a Path,
    pub socket: &'a Path,
}

impl SupervisorLaunch<'_> {
    fn argv(&self) -> [String; 3] {
        [
            self.exe.to_string_lossy().into(),
            "supervise".into(),
            self.socket.to_string_lossy().into(),
        ]
    }

    /// Makes a name for a multiplexer session of the worker's own.
    fn session_name(&self) -> String {
        format!("mh-{:.12}-{:.6}", self.spec.name, uuid::Uuid::new_v4().simple().to_string())
    }
}

/// Turns `auto` into the multiplexer that the caller is in, and checks that the choice is
/// installed.
pub fn resolve(backend: Backend, env: &Env) -> Result<Backend> {
    let inside = |pane| env.get(pane).is_some();
    let resolved = match backend {
        Backend::Auto if inside("ZELLIJ_PANE_ID") && !(inside("TMUX_PANE") && tmux_is_nearer()) => {
            Backend::Zellij
        }
        Backend::Auto if inside("TMUX_PANE") => Backend::Tmux,
        Backend::Auto => Backend::Process,
        chosen => chosen,
    };
    if resolved != Backend::Process {
        executable(&resolved.to_string(), env)?;
    }
    Ok(resolved)
}

/// Returns whether the nearest multiplexer above us is tmux. With one multiplexer inside the other,
/// the variables of both are set.
fn tmux_is_nearer() -> bool {
    process_list::ancestors().find(is_server).is_some_and(|server| server.name.starts_with("tmux"))
}

/// Starts a supervisor. Returns a file that the multiplexer has yet to read, if there is one.
pub async fn start(launch: &SupervisorLaunch<'_>) -> Result<Option<tempfile::NamedTempFile>> {
    match launch.spec.backend {
        Backend::Tmux => tmux::start(launch).await.map(|()| None),
        Backend::Zellij => zellij::start(launch).await,
        Backend::Process | Backend::Auto => {
            let mut command = Command::new(launch.exe);
            command.args(&launch.argv()[1..]).env_remove(env::LAUNCH_MARK);
            process::spawn_detached(&mut command).at("start", launch.exe).map(|()| None)
        }
    }
}

/// Returns the pane that this process is in, if any.
pub fn own_pane(backend: Backend, env: &Env) -> Option<Pane> {
    let (id, server) = match backend {
        Backend::Tmux => (env.get("TMUX_PANE")?, tmux::socket(env)?),
        Backend::Zellij => (env.get("ZELLIJ_PANE_ID")?, env.get("ZELLIJ_SESSION_NAME")?),
        Backend::Process | Backend::Auto => return None,
    };
    Some(Pane { id: id.into(), server: server.into() })
}

/// Takes the person to a worker's pane. From outside its multiplexer, this returns when they
/// detach.
pub async fn attach(backend: Backend, pane: &Pane, env: &Env) -> Result<()> {
    let client = match backend {
        Backend::Zellij => zellij::attach(pane, env).await?,
        _ => tmux::attach(pane, env).await?,
    };
    let Some(mut client) = client else { return Ok(()) };
    let status = client.status().doing(format_args!("run {backend}"))?;
    let failed = Kind::Launch
        .error(format!("{backend} could not attach ({status})"), "run `attach` at a terminal");
    if status.success() { Ok(()) } else { Err(failed) }
}

/// Returns whether a process is a tmux or Zellij server.
pub fn is_server(process: &Process) -> bool {
    process.name.starts_with("tmux") && process.name != "tmux: client"
        || process.name == "zellij" && process.has_arg("--server")
}

fn executable(name: &str, env: &Env) -> Result<PathBuf> {
    which::which_in(name, env.get_os("PATH"), "/").map_err(|_| {
        Kind::NotInstalled
            .error(format!("{name} is not on PATH"), "install it, or use `--backend process`")
    })
}

/// Builds a multiplexer's command in the caller's environment. A server that it starts keeps that
/// environment, so what identifies the caller is left out.
fn command(
    name: &str,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    env: &Env,
) -> Result<Command> {
    let mut env = env.clone();
    crate::adapters::Harness::scrub_all(&mut env);
    env.remove(&[
        env::LAUNCH_MARK,
        env::WORKER,
        env::SESSION,
        env::SOCKET,
        env::OUTBOX,
        env::CONFINED_TO,
    ]);
    let mut command = Command::new(executable(name, &env)?);
    command.args(args).env_clear().envs(env.iter());
    Ok(command)
}

/// Runs a multiplexer's command, which can hang, and returns what it printed.
async fn call(
    name: &str,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    env: &Env,
) -> Result<String> {
    let mut command = tokio::process::Command::from(command(name, args, env)?);
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let failed = |cause| {
        Kind::Launch
            .error(cause, format!("check that {name} works here, or use `--backend process`"))
    };
    let output = tokio::time::timeout(ANSWER_WITHIN, output)
        .await
        .map_err(|_| failed(format!("{name} did not answer within {} s", ANSWER_WITHIN.as_secs())))?
        .doing(format_args!("run {name}"))?;
    if !output.status.success() {
        return Err(failed(format!(
            "{name} said: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
