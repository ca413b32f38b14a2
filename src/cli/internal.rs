//! The commands by which we, our plugins and our hooks start this binary. They are no interface.

use std::io::Read;
use std::path::PathBuf;

use serde_json::Value;

use super::output::{Exit, Output};
use crate::adapters::{Harness, hooks};
use crate::contract::verify::verify;
use crate::error::{Context, Result};
use crate::guard::{self, Verdict};
use crate::model::run_mark::RunMark;
use crate::ops::caller::Caller;
use crate::platform::{env, process, socket, wire};
use crate::store::{Home, Worker};
use crate::supervisor::control::{self, Request};
use crate::supervisor::sweep;
use crate::{parent, supervisor};

#[derive(clap::Subcommand)]
pub enum Internal {
    #[command(hide = true)]
    Supervise { launcher: PathBuf },
    #[command(hide = true)]
    Sweep { mark: RunMark },
    #[command(hide = true)]
    Verify { worker_dir: PathBuf, task: u32, fix_rounds_used: u32 },
    #[command(hide = true)]
    Link { harness: Harness },
    #[command(hide = true)]
    Hook,
    #[command(hide = true)]
    Bridge,
}

impl Internal {
    pub async fn run(self) -> Result<Exit> {
        let out = Output { json: true };
        let socket = PathBuf::from(std::env::var_os(env::SOCKET).unwrap_or_default());
        match self {
            Self::Supervise { launcher } => supervisor::supervise(&launcher).await?,
            Self::Sweep { mark } => sweep::end_marked(mark),
            Self::Verify { worker_dir, task, fix_rounds_used } => {
                process::adopt_orphans().doing("become a subreaper")?;
                out.json_line(&verify(
                    &Worker::open(&Home::locate()?, worker_dir)?,
                    task,
                    fix_rounds_used,
                    sweep::end_our_descendants,
                ))?;
            }
            Self::Link { harness } => parent::link::serve(Caller::at_shell(None)?.through_tool()?, harness).await?,
            Self::Hook => hook(&socket).await.iter().try_for_each(|reason| out.json_line(&hooks::denial(reason)))?,
            Self::Bridge => bridge(&socket).await.at("relay to", &socket)?,
        }
        Ok(Exit::Done)
    }
}

/// Passes a command hook's event to the supervisor. Returns why the tool call is refused, if it is.
async fn hook(socket: &std::path::Path) -> Option<String> {
    let mut input = Vec::new();
    let event =
        std::io::stdin().read_to_end(&mut input).ok().and_then(|_| serde_json::from_slice::<Value>(&input).ok());
    let Some(mut event) = event.filter(Value::is_object) else {
        return guard::refusal(&Verdict::Undecided("the call is not readable".into()));
    };
    if hooks::asks_the_guard(&event) {
        let reply = control::ask(socket, &Request::Guard { call: event }).await;
        return reply.unwrap_or_else(|error| guard::refusal(&Verdict::Undecided(error.message)));
    }
    event["harness_pid"] = process::parent_pid().into();
    control::ask(socket, &Request::Hook { event }).await.ok().flatten()
}

/// Joins our standard streams to the supervisor, for a plugin that has no sockets.
async fn bridge(socket: &std::path::Path) -> std::io::Result<()> {
    let mut supervisor = socket::connect(socket).await?;
    wire::send(&mut supervisor, &Request::Plugin { pid: process::parent_pid() }).await?;
    let ((mut commands, mut events), mut stdin, mut stdout) =
        (supervisor.split(), tokio::io::stdin(), tokio::io::stdout());
    tokio::select! {
        copied = tokio::io::copy(&mut commands, &mut stdout) => copied.map(drop),
        copied = tokio::io::copy(&mut stdin, &mut events) => copied.map(drop),
    }
}
