//! Finds the link, which is the process that holds the connection to one host, and starts it when
//! there is none.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::io::AsyncReadExt;
use uuid::Uuid;

use super::watcher::Watcher;
use super::{Home, files};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::host::Host;
use crate::platform::process::spawn_detached;
use crate::platform::{env, paths, socket};

const STARTED_WITHIN: Duration = Duration::from_secs(20);
/// The pause between starts of a link, so that one that keeps dying costs little.
const BETWEEN_STARTS: Duration = Duration::from_secs(1);
const UNFINISHED: &str = "unfinished";

/// One host's folder under `hosts/`.
#[derive(Clone)]
pub struct HostDir {
    home: Home,
    pub host: Host,
    id: Uuid,
}

impl HostDir {
    /// Returns the folder of `host`, which need not exist.
    pub fn new(home: &Home, host: &Host) -> Self {
        // Several state directories may share a folder of sockets.
        let digest = Sha256::digest(format!("{} {host}", home.root().display()));
        Self {
            home: home.clone(),
            host: host.clone(),
            id: Uuid::from_slice(&digest[..16]).unwrap_or_default(),
        }
    }

    /// Lists the hosts whose link was killed or lost in a restart, so that their mirrors may be out
    /// of date.
    pub fn abandoned(home: &Home) -> Vec<Self> {
        let dirs = files::list(&home.root().join("hosts")).unwrap_or_default();
        let hosts = dirs
            .iter()
            .filter_map(|dir| fs::read_to_string(dir.join(UNFINISHED)).ok()?.parse().ok());
        let has_no_link =
            |dir: &Self| dir.alive_file().is_ok_and(|file| file.try_lock_shared().is_ok());
        hosts.map(|host| Self::new(home, &host)).filter(has_no_link).collect()
    }

    /// Stands for the host in the names of files.
    pub fn key(&self) -> String {
        format!("{:.16}", self.id.simple().to_string())
    }

    /// Returns the folder's path.
    pub fn path(&self) -> PathBuf {
        self.home.root().join("hosts").join(self.key())
    }

    /// Returns the path of the link's socket.
    pub fn socket(&self) -> Result<PathBuf> {
        self.home.socket(self.id, "link")
    }

    /// Opens the file that the link keeps locked while it lives.
    pub fn alive_file(&self) -> Result<File> {
        files::create_dir(&self.path())?;
        files::lock_file(&self.path().join("alive"))
    }

    /// Returns the path of the file that says the link has work left. The link writes the host's
    /// name there once it listens, and removes it when it exits with nothing left to do.
    pub fn unfinished_mark(&self) -> PathBuf {
        self.path().join(UNFINISHED)
    }

    /// Connects to the link, and first starts it if it is not running.
    pub async fn open(&self) -> Result<socket::Stream> {
        let address = self.socket()?;
        if let Ok(stream) = socket::connect(&address).await {
            return Ok(stream);
        }
        files::create_dir(&self.path())?;
        let mut watcher = Watcher::new()?;
        watcher.watch(&self.path())?;
        self.start_link()?;
        let listening = async {
            loop {
                if let Ok(stream) = socket::connect(&address).await {
                    return stream;
                }
                watcher.changes().await;
            }
        };
        tokio::time::timeout(STARTED_WITHIN, listening).await.map_err(|_| {
            let cause = format!("the process that connects to {} did not start", self.host);
            Kind::Launch.error(
                cause,
                format!(
                    "run `multi-harness connect {}` to start it in this terminal and see its error",
                    self.host
                ),
            )
        })
    }

    fn start_link(&self) -> Result<()> {
        let own = std::env::current_exe().doing("find the multi-harness binary")?;
        // A parent's server outlives upgrades.
        let exe = if own.exists() {
            own
        } else {
            self.home.root().join("current").join(paths::program_file("multi-harness"))
        };
        let mut command = Command::new(&exe);
        command
            .args(["connect", self.host.as_str()])
            .env(env::HOME, self.home.root())
            .env_remove(env::LAUNCH_MARK);
        spawn_detached(&mut command).at("start", &exe)
    }

    /// Starts the link whenever it dies, and returns once it has left with its work done.
    pub async fn keep_link_running(self) {
        loop {
            if let Ok(mut stream) = self.open().await {
                drop(stream.read_to_end(&mut Vec::new()).await);
                if !self.unfinished_mark().exists() {
                    return;
                }
            }
            tokio::time::sleep(BETWEEN_STARTS).await;
        }
    }
}
