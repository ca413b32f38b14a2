//! The `[sandbox]` table.

use std::path::PathBuf;

use serde::Deserialize;

use crate::platform::env::Env;

/// What the user adds to every sandbox.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub writable: Vec<FullPath>,
}

/// A path that starts at the root or at `~`.
#[derive(Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct FullPath(PathBuf);

impl TryFrom<PathBuf> for FullPath {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        if path.has_root() || path.starts_with("~") {
            return Ok(Self(path));
        }
        Err(format!("{} is not a full path; start it with `/` or `~/`", path.display()))
    }
}

impl FullPath {
    /// Returns it with `~` spelt out, and without links.
    pub fn expanded(&self, env: &Env) -> PathBuf {
        crate::sandbox::policy::resolved(
            &self.0.strip_prefix("~").map_or(self.0.clone(), |rest| env.home().join(rest)),
        )
    }
}
