//! Where things are in the state directory.

use std::path::{Path, PathBuf};

use super::{Worker, files};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::ids::Name;
use crate::platform::{env, fs, paths, socket};

/// The state directory.
#[derive(Clone, Debug)]
pub struct Home {
    root: PathBuf,
}

impl Home {
    /// Finds the state directory: `MULTI_HARNESS_HOME`, or else the user's default one.
    pub fn locate() -> Result<Self> {
        let chosen = std::env::var_os(env::HOME).filter(|path| !path.is_empty()).map(PathBuf::from);
        let root =
            chosen.or_else(|| Some(fs::state_dir()?.join("multi-harness"))).ok_or_else(|| {
                Kind::Config
                    .error("there is no home directory", format!("set HOME or {}", env::HOME))
            })?;
        if !root.is_dir() {
            files::create_dir(&root)?;
        }
        let root = paths::canonical(&root).at("open", &root)?;
        if root.to_str().is_none() {
            let message = format!("the state directory {} is not named in UTF-8", root.display());
            return Err(Kind::Config
                .error(message, format!("set {} to a path that is valid UTF-8", env::HOME)));
        }
        Ok(Self { root })
    }

    /// Uses `root` as the state directory.
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// Returns the state directory's path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the folder that holds each session's.
    pub fn sessions_dir(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// Returns the folder that holds one session's workers.
    pub fn session_dir(&self, session: &Name) -> PathBuf {
        self.sessions_dir().join(session.key())
    }

    /// Returns one worker's folder.
    pub fn worker_dir(&self, session: &Name, name: &Name) -> PathBuf {
        self.session_dir(session).join(name.key())
    }

    /// Returns the folder that holds each run's.
    pub fn runs_dir(&self) -> PathBuf {
        self.root.join("plans")
    }

    /// Returns the folder that holds each batch's.
    pub fn batches_dir(&self) -> PathBuf {
        self.root.join("batches")
    }

    /// Returns one run's folder. All runs are in one parent folder, so that one watch sees each new
    /// one.
    pub fn run_dir(&self, session: &Name, name: &Name) -> PathBuf {
        self.runs_dir().join(format!("{}.{}", session.key(), name.key()))
    }

    /// Lists the workers' folders of one session, or of all.
    pub fn worker_dirs(&self, session: Option<&Name>) -> Result<Vec<PathBuf>> {
        let sessions = match session {
            Some(session) => vec![self.session_dir(session)],
            None => files::list(&self.sessions_dir())?,
        };
        Ok(sessions.iter().map(|dir| files::list(dir)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Opens the workers of one session, or of all. One that cannot be read is an error in the
    /// list, and hides no other.
    pub fn workers(&self, session: Option<&Name>) -> Result<Vec<Result<Worker>>> {
        Ok(self.worker_dirs(session)?.into_iter().map(|dir| Worker::open(self, dir)).collect())
    }

    /// Returns the private directory that holds the sockets, and creates it if need be.
    pub fn socket_dir(&self) -> Result<PathBuf> {
        let dir = socket::directory(self.root.join("run"));
        if !dir.is_dir() {
            files::create_dir(&dir)?;
        }
        if !socket::is_private(&dir).at("open", &dir)? {
            let message = format!("{} is not a private directory of yours", dir.display());
            return Err(Kind::State
                .error(message, format!("remove it, or set {} to a short path", env::HOME)));
        }
        Ok(dir)
    }

    /// Returns a path for a socket, named after the first digits of `id`.
    pub fn socket(&self, id: uuid::Uuid, extension: &str) -> Result<PathBuf> {
        Ok(self.socket_dir()?.join(format!("{:.16}.{extension}", id.simple().to_string())))
    }
}
