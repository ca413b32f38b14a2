//! The supervisor's socket. A connection carries one command and its reply, or becomes a plugin's
//! wire.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::BufReader;
use tokio::sync::oneshot;

use super::delegation::Delegated;
use super::{EventSender, LoopEvent};
use crate::error::{ErrorContext, Kind, Result};
use crate::platform::socket::{self, BlockingStream, Listener, Stream};
use crate::platform::wire;
use crate::store::{Worker, files};

const REPLY_WITHIN: Duration = Duration::from_secs(15);

/// What a supervisor can be asked. The supervisor may be of the last release, so these keep their
/// shape.
#[derive(Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum ControlCommand {
    /// Return the screen. With `unlike`, the reply waits until the screen differs from it.
    Screen {
        unlike: Option<String>,
    },
    Keys {
        keys: Vec<String>,
    },
    Interrupt {
        task: u32,
    },
    Steer {
        task: u32,
        text: String,
    },
    /// An event from a command hook.
    Hook {
        event: Value,
    },
    /// May this tool call run? The reply is the reason why not, if there is one.
    Guard {
        call: Value,
    },
    /// Make this connection a plugin's wire. `pid` is the harness that the plugin is loaded in.
    Plugin {
        pid: u32,
    },
    /// Run a command for a confined worker, as [`delegation`](super::delegation) describes.
    Delegate(Delegated),
}

/// The answer to a command, with its text if it has one.
pub type ControlReply = Result<Option<String>>;
/// One client's connection.
pub(super) type ControlConnection = BufReader<Stream>;

/// Sends the reply to whoever sent a command.
pub(super) struct Responder(oneshot::Sender<ControlReply>);

impl Responder {
    /// Sends the reply. The caller may have given up, which changes nothing for us.
    pub fn reply(self, reply: ControlReply) {
        drop(self.0.send(reply));
    }

    /// Sends the reply once it is ready, unless the caller gives up first.
    pub async fn reply_when(mut self, reply: impl Future<Output = ControlReply>) {
        tokio::select! {
            reply = reply => self.reply(reply),
            () = self.0.closed() => {}
        }
    }
}

/// Listens on the supervisor's socket, and passes each command to the loop.
pub(super) fn listen(socket: &Path, queue: EventSender) -> Result<()> {
    files::if_present(std::fs::remove_file(socket)).at("remove", socket)?;
    let listener = Listener::bind(socket).at("listen on", socket)?;
    tokio::task::spawn_local(async move {
        while let Ok(stream) = listener.accept().await {
            tokio::task::spawn_local(serve(BufReader::new(stream), queue.clone()));
        }
        queue.push(LoopEvent::Ended("its supervisor's socket failed")).await;
    });
    Ok(())
}

async fn serve(mut connection: ControlConnection, queue: EventSender) {
    match wire::receive(&mut connection).await {
        Ok(ControlCommand::Plugin { pid }) => {
            queue.push(LoopEvent::PluginArrived { pid, connection }).await
        }
        Ok(ControlCommand::Delegate(command)) => {
            queue.push(LoopEvent::Delegated(command, connection)).await
        }
        Ok(command) => {
            let (responder, reply) = oneshot::channel();
            queue.push(LoopEvent::Command(command, Responder(responder))).await;
            tokio::select! {
                Ok(reply) = reply => drop(wire::send(&mut connection, &reply).await),
                _ = wire::read_line(&mut connection) => {}
            }
        }
        Err(_) => queue.push(LoopEvent::Poke).await,
    }
}

/// Tells the supervisor to look at the journal when dropped. Taken before a commit, it does so even
/// if the writer is killed right afterwards.
pub struct Poke {
    _connection: BlockingStream,
}

impl Poke {
    /// Connects to a worker's supervisor.
    pub fn prepare(worker: &Worker) -> Result<Self> {
        let connection = socket::connect_blocking(&worker.socket()?).map_err(|error| {
            let message = format!("cannot reach the supervisor of {}: {error}", worker.spec.name);
            Kind::Io.error(message, "`stop` the worker; `send` then resumes it")
        })?;
        Ok(Self { _connection: connection })
    }
}

async fn exchange(socket: &Path, command: &ControlCommand) -> std::io::Result<ControlReply> {
    let mut connection = BufReader::new(socket::connect(socket).await?);
    wire::send(&mut connection, command).await?;
    wire::receive(&mut connection).await
}

/// Sends a command to the supervisor at `socket`, and returns its reply.
pub async fn ask(socket: &Path, command: &ControlCommand) -> ControlReply {
    let limit = if matches!(command, ControlCommand::Screen { unlike: Some(_) }) {
        Duration::MAX
    } else {
        REPLY_WITHIN
    };
    let reply = tokio::time::timeout(limit, exchange(socket, command)).await;
    reply
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .doing("get an answer from the worker's supervisor")?
}
