//! How a new supervisor learns what to run. A multiplexer is given only our binary and a socket, so
//! no user text passes through it and no environment value touches the disk.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::BufReader;

use crate::error::{ErrorContext, Kind, Result};
use crate::platform::env::Env;
use crate::platform::socket::{self, Listener, Stream};
use crate::platform::wire;
use crate::store::Home;

const WITHIN: Duration = Duration::from_secs(20);

/// What a launcher tells a new supervisor.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub home: PathBuf,
    pub worker_dir: PathBuf,
    #[serde(rename = "run")]
    pub launch: u32,
    pub after_crash: bool,
    pub executable: PathBuf,
    pub env: Env,
}

/// The socket on which a launcher offers the handover. It serves one supervisor, so a pane that
/// runs its command again finds nothing.
pub struct HandoverOffer {
    listener: Listener,
    pub socket: PathBuf,
}

impl HandoverOffer {
    /// Starts listening on a new socket.
    pub fn new(home: &Home) -> Result<Self> {
        let socket = home.socket(uuid::Uuid::new_v4(), "launch")?;
        Ok(Self { listener: Listener::bind(&socket).at("listen on", &socket)?, socket })
    }

    /// Gives the supervisor its handover, and returns once it has claimed its launch. No
    /// multiplexer's exit status tells that.
    pub async fn hand_over(self, handover: &Handover) -> Result<()> {
        let exchange = async {
            let mut stream = BufReader::new(self.listener.accept().await?);
            wire::send(&mut stream, handover).await?;
            wire::receive::<Result<()>>(&mut stream).await
        };
        let failed = |cause| {
            Kind::Launch
                .error(cause, "run `multi-harness doctor` to check this machine and your settings")
        };
        match tokio::time::timeout(WITHIN, exchange).await {
            Ok(Ok(claimed)) => claimed,
            Ok(Err(error)) => Err(failed(format!("the supervisor ended as it started: {error}"))),
            Err(_) => {
                Err(failed(format!("the supervisor did not start within {} s", WITHIN.as_secs())))
            }
        }
    }
}

impl Drop for HandoverOffer {
    fn drop(&mut self) {
        drop(std::fs::remove_file(&self.socket));
    }
}

/// Tells the launcher whether the launch was claimed.
pub(super) struct Acknowledgement(BufReader<Stream>);

impl Acknowledgement {
    /// Sends the result. The launch goes on even if its launcher has been killed.
    pub async fn send(mut self, claimed: Result<()>) {
        drop(wire::send(&mut self.0, &claimed).await);
    }
}

/// Fetches the handover from the launcher's socket.
pub(super) async fn receive(launcher: &Path) -> Result<(Handover, Acknowledgement)> {
    let mut stream = BufReader::new(socket::connect(launcher).await.at("connect to", launcher)?);
    Ok((wire::receive(&mut stream).await.at("read from", launcher)?, Acknowledgement(stream)))
}
