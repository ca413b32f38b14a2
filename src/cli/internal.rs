//! The commands by which we, our plugins and our hooks start this binary. They are no interface.

use std::io::Read;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::output::{Exit, Output};
use crate::adapters::{Harness, hooks};
use crate::backlog::{prerequisites, scheduler};
use crate::error::{ErrorContext, Kind, Result};
use crate::guard::Verdict;
use crate::model::host::Host;
use crate::model::ids::Name;
use crate::model::launch_mark::LaunchMark;
use crate::model::options::Access;
use crate::plans::pull::watcher;
use crate::plans::runner;
use crate::platform::{env, process, socket, wire};
use crate::record::handoff;
use crate::requests::{AnyRequest, events};
use crate::supervisor::control::{self, ControlCommand};
use crate::supervisor::sweep;
use crate::supervisor::verifier::VerifierCommand;
use crate::tickets::frame::frame_of;
use crate::workers;
use crate::workers::caller::Caller;
use crate::workers::envelope::Envelope;
use crate::workers::hosts;
use crate::{parent, supervisor};

/// The hidden verbs.
#[derive(clap::Subcommand)]
pub enum Internal {
    #[command(hide = true)]
    Supervise { launcher: PathBuf },
    /// Carry out one launch of a run
    #[command(hide = true)]
    RunPlan { dir: PathBuf, generation: u32 },
    /// Start the runs of a batch as their turns come
    #[command(hide = true)]
    Schedule {
        batch: uuid::Uuid,
        number: u32,
        #[arg(value_parser = |word: &str| serde_json::from_value::<Access>(word.into()))]
        access: Option<Access>,
        #[arg(long)]
        hold: Option<PathBuf>,
    },
    /// Tell the user's `notify` command of one line of a journal
    #[command(hide = true)]
    Notify { dir: PathBuf, at: humantime::Timestamp },
    #[command(hide = true)]
    Sweep { mark: LaunchMark, worker_made: Option<humantime::Timestamp> },
    #[command(hide = true)]
    Job,
    /// Launch the harness of the spec on stdin, and print what that shows
    #[command(hide = true)]
    Probe,
    #[command(hide = true)]
    Link { harness: Harness },
    #[command(hide = true)]
    Hook,
    #[command(hide = true)]
    Bridge,
    /// Carries out the request on stdin, and prints each update and then the reply, one JSON value
    /// a line.
    #[command(hide = true)]
    Request,
    /// Hold the connection to a host
    #[command(hide = true)]
    Connect { host: Host },
    /// Watch the pull requests of one repository
    #[command(hide = true)]
    WatchForge { dir: PathBuf },
    /// Be a host, on stdin and stdout
    #[command(hide = true)]
    ServeHost,
}

impl Internal {
    pub async fn run(self, session: Option<Name>) -> Result<Exit> {
        let out = Output { json: true };
        let socket = PathBuf::from(std::env::var_os(env::SOCKET).unwrap_or_default());
        match self {
            Self::Supervise { launcher } => supervisor::supervise(&launcher).await?,
            Self::Sweep { mark, worker_made } => {
                sweep::end_marked(mark, worker_made.map_or(UNIX_EPOCH, Into::into))
            }
            Self::RunPlan { dir, generation } => {
                runner::serve(
                    dir,
                    generation,
                    frame_of,
                    handoff::of_worker,
                    prerequisites::locate_for_run,
                )
                .await?
            }
            Self::Schedule { batch, number, access, hold } => {
                scheduler::serve(batch, number, access, hold).await?
            }
            Self::Notify { dir, at } => events::notify(&dir, at.into())?,
            Self::WatchForge { dir } => watcher::serve(Caller::at_shell(None)?, dir).await?,
            Self::Job => {
                let job: VerifierCommand =
                    serde_json::from_reader(std::io::stdin().lock()).doing("read the job")?;
                out.json_line(&job.carry_out()?)?;
            }
            Self::Probe => {
                let spec =
                    serde_json::from_reader(std::io::stdin().lock()).doing("read the spec")?;
                out.json_line(&supervisor::probe::run(spec).await)?;
            }
            Self::Link { harness } => {
                parent::link::serve(Caller::at_shell(None)?.through_tool()?, harness).await?
            }
            Self::Hook => hook(&socket)
                .await
                .iter()
                .try_for_each(|reason| out.json_line(&hooks::objection(reason)))?,
            Self::Request => request(Caller::at_shell(session)?, out).await?,
            Self::Connect { host } => hosts::link::serve(Caller::between_machines()?, host).await?,
            Self::ServeHost => {
                hosts::server::serve::<AnyRequest>(Caller::between_machines()?).await?
            }
            Self::Bridge => bridge(&socket).await.at("relay to", &socket)?,
        }
        Ok(Exit::Done)
    }
}

async fn request(caller: Caller, out: Output) -> Result<()> {
    let envelope: Envelope<AnyRequest> =
        serde_json::from_reader(std::io::stdin().lock()).map_err(|error| {
            Kind::Usage
                .error(format!("this is not a valid request: {error}"), "upgrade multi-harness")
        })?;
    let listener = |update| out.json_line(&json!({"update": update}));
    out.json_line(&envelope.open(workers::Context::new(&caller, &listener)).await)
}

/// Passes a command hook's event to the supervisor. Returns why the tool call is refused, if it is.
async fn hook(socket: &std::path::Path) -> Option<String> {
    let mut input = Vec::new();
    let event = std::io::stdin()
        .read_to_end(&mut input)
        .ok()
        .and_then(|_| serde_json::from_slice::<Value>(&input).ok());
    let Some(mut event) = event.filter(Value::is_object) else {
        return Verdict::Undecided("the call is not readable".into()).objection();
    };
    if hooks::asks_the_guard(&event) {
        let reply = control::ask(socket, &ControlCommand::Guard { call: event }).await;
        return reply.unwrap_or_else(|error| Verdict::Undecided(error.message).objection());
    }
    event["harness_pid"] = process::parent_pid().into();
    control::ask(socket, &ControlCommand::Hook { event }).await.ok().flatten()
}

/// Joins our standard streams to the supervisor, for a plugin that has no sockets.
async fn bridge(socket: &std::path::Path) -> std::io::Result<()> {
    let mut supervisor = socket::connect(socket).await?;
    wire::send(&mut supervisor, &ControlCommand::Plugin { pid: process::parent_pid() }).await?;
    let (mut commands, mut events) = tokio::io::split(supervisor);
    let mut stdin = tokio::io::stdin();
    let mut stdout = tokio::io::stdout();
    tokio::select! {
        copied = tokio::io::copy(&mut commands, &mut stdout) => copied.map(drop),
        copied = tokio::io::copy(&mut stdin, &mut events) => copied.map(drop),
    }
}
