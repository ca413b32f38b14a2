//! One connection's messages. Writing never waits, so the two ends cannot hold each other up.

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::ChildStdout;
use tokio::sync::mpsc::{Receiver, Sender, UnboundedSender, channel, unbounded_channel};
use tokio::task::JoinSet;

use crate::platform::{testing, wire};
use crate::text;
use crate::workers::hosts::dial::{ConnectionProcess, HostConnection};
use crate::workers::hosts::messages::{FRAME, FromHost, ToHost};

const LOST: &str = "the connection was lost";

/// Sends and receives the messages of one connection. Each error says why the connection is of no
/// more use.
pub struct Wire {
    outgoing: UnboundedSender<String>,
    incoming: Receiver<Result<FromHost, String>>,
    _pumps: JoinSet<()>,
    _launcher: ConnectionProcess,
}

impl Wire {
    /// Starts reading and writing a connection.
    pub fn new(HostConnection { mut input, output, launcher, .. }: HostConnection) -> Self {
        let (outgoing, mut to_write) = unbounded_channel::<String>();
        let (read, incoming) = channel(1);
        let mut pumps = JoinSet::new();
        pumps.spawn(async move {
            while let Some(line) = to_write.recv().await
                && input.write_all(line.as_bytes()).await.is_ok()
                && input.flush().await.is_ok()
            {}
        });
        pumps.spawn(read_all(output, read));
        Self { outgoing, incoming, _pumps: pumps, _launcher: launcher }
    }

    /// Queues a message for the host.
    pub fn send(&mut self, message: &ToHost) -> Result<(), String> {
        if let ToHost::Call { number, .. } = message {
            cut_point(|| format!("call-{number}"))?;
        }
        let line = serde_json::to_string(message).map_err(|error| error.to_string())?;
        self.outgoing.send(line + "\n").map_err(|_| LOST.into())
    }

    /// Waits for the next message. Dropping the future loses nothing.
    pub async fn receive(&mut self) -> Result<FromHost, String> {
        self.incoming.recv().await.unwrap_or_else(|| Err(LOST.into()))
    }
}

async fn read_all(mut output: BufReader<ChildStdout>, link: Sender<Result<FromHost, String>>) {
    loop {
        let message = match wire::read_line(&mut output).await {
            Ok(Some(line)) => {
                let Some(json) = line.strip_prefix(FRAME.as_bytes()) else { continue };
                let parsed = serde_json::from_slice(json)
                    .map_err(|_| "it sent a message that is not understood".into());
                cut_point(|| text::sha256(json)).and(parsed)
            }
            Err(error) if error.kind() == std::io::ErrorKind::FileTooLarge => {
                Err("it sent a message over 64 MiB".into())
            }
            Ok(None) | Err(_) => return,
        };
        let is_last = message.is_err();
        if link.send(message).await.is_err() || is_last {
            return;
        }
    }
}

/// Lets a test cut the connection at any one message.
fn cut_point(message: impl FnOnce() -> String) -> Result<(), String> {
    if cfg!(debug_assertions) {
        testing::point(&format!("host.message.{}", message())).map_err(|_| LOST.into())
    } else {
        Ok(())
    }
}
