//! Starts a harness in this terminal as a parent, installing nothing.

use std::process::{Command, ExitStatus, Stdio};

use tokio::time::timeout;

use crate::adapters::assets::Assets;
use crate::adapters::{Harness, LeadSetup, Program};
use crate::error::{ErrorContext, Kind, Result};
use crate::platform::env;
use crate::platform::launcher::Invocation;
use crate::platform::process::{self, Force, ProcessHandle};
use crate::platform::signals::{Termination, Terminations};
use crate::settings::Settings;
use crate::settings::role::Role;
use crate::store::{files, watcher};
use crate::workers::caller::Caller;

const ENDS_WITHIN: std::time::Duration = std::time::Duration::from_secs(3);

/// Runs the harness as a parent, and returns its exit code.
pub async fn lead(
    caller: &Caller,
    harness: Harness,
    role: Option<&Role>,
    args: Vec<String>,
) -> Result<u8> {
    let home = &caller.home;
    let mut env = caller.env.clone();
    Harness::scrub_all(&mut env);
    env.set(env::HOME, home.root());
    if caller.session_is_chosen {
        env.set(env::SESSION, caller.session.as_str());
    }
    let settings = Settings::load(&env)?;
    let exe = settings.locate(harness, &env)?;
    let role_file =
        home.root().join("roles").join(role.map(|role| role.name.key()).unwrap_or_default());
    if let Some(role) = role {
        files::create_dir(&home.root().join("roles"))?;
        files::write(&role_file, &role.instructions)?;
    }
    let socket = home.socket(uuid::Uuid::new_v4(), "server")?;
    let programs = harness.lead(&LeadSetup {
        assets: &Assets::pin_as_current(home)?,
        env: &env,
        instructions: role.map(|role| (role.instructions.as_str(), role_file.as_path())),
        model: role.and_then(|role| role.options.model.as_ref()?.of(harness)),
        socket: &socket,
    })?;
    let invocation = Invocation::of(&exe).at("run", &exe)?;
    let command = |program: &Program| {
        let mut command = invocation.command();
        command.args(&program.args).env_clear().envs(env.iter()).envs(program.env.iter());
        command
    };
    let mut tui = command(&programs.tui);
    tui.args(args);
    let Some(server) = programs.server else {
        return Err(process::become_program(&mut tui)).at("run", &exe);
    };

    let log = tempfile::NamedTempFile::new().doing("create a temporary file")?;
    let mut server = command(&server);
    server.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.reopen().at("open", log.path())?);
    process::end_with_parent(process::in_own_group(&mut server));
    let mut server =
        tokio::process::Command::from(server).kill_on_drop(true).spawn().at("run", &exe)?;
    tokio::select! {
        listening = timeout(settings.start_timeout, watcher::appearance(&socket)) => {
            listening.doing(format_args!("start {harness}"))??
        }
        _ = server.wait() => {
            let said = std::fs::read_to_string(log.path()).unwrap_or_default();
            return Err(Kind::Launch
                .error(
                format!("{harness} did not start: {}", said.trim()),
                "check that it starts by itself, and that its own settings are valid",
            ));
        }
    }
    let status = outlive(tui).await.at("run", &exe);
    // Until it is gone, it keeps the conversation from being resumed.
    for force in [Force::Ask, Force::Kill] {
        if let Some(group) = server.id() {
            process::end_group(group, force);
            drop(timeout(ENDS_WITHIN, server.wait()).await);
        }
    }
    std::fs::remove_file(&socket).ok();
    status.map(process::exit_code)
}

/// Runs the TUI to its end, so that its server can be ended then. It gets Ctrl-C itself, but a
/// terminal that closes tells only the first process in it, which may be this one.
async fn outlive(tui: Command) -> std::io::Result<ExitStatus> {
    let mut terminations = Terminations::catch()?;
    let mut tui = tokio::process::Command::from(tui).spawn()?;
    tokio::select! {
        status = tui.wait() => return status,
        () = async { while terminations.next().await == Termination::CtrlC {} } => {}
    }
    for force in [Force::Ask, Force::Kill] {
        if let Some(running) = tui.id().and_then(|pid| ProcessHandle::open(pid).ok()) {
            running.end(force);
            drop(timeout(ENDS_WITHIN, tui.wait()).await);
        }
    }
    tui.wait().await
}
