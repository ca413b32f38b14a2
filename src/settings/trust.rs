//! The record that a person has trusted a repository, with a copy of what they trusted.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{ErrorContext, Kind, Result};
use crate::store::{Home, files};

/// The text of each of a project's files, by its path from the project's folder.
pub type ProjectFiles = BTreeMap<PathBuf, String>;

/// How far a repository is trusted.
pub enum TrustLevel {
    None,
    /// Trusted by the first release, which kept no copy.
    WithoutCopy,
    Of(ProjectFiles),
}

/// A trust file. One that the first release wrote holds the root's path alone.
#[derive(Serialize, Deserialize)]
struct TrustFile {
    root: String,
    policy: ProjectFiles,
}

fn path(home: &Home, root: &Path) -> PathBuf {
    home.root()
        .join("trusted")
        .join(crate::text::hex(&Sha256::digest(root.as_os_str().as_encoded_bytes())))
}

/// Reads whether the repository at `root` is trusted.
pub fn read(home: &Home, root: &Path) -> Result<TrustLevel> {
    let path = path(home, root);
    let Some(bytes) = files::if_present(fs::read(&path)).at("read", &path)? else {
        return Ok(TrustLevel::None);
    };
    if !bytes.starts_with(b"{") {
        return Ok(TrustLevel::WithoutCopy);
    }
    let file: TrustFile = serde_json::from_slice(&bytes).map_err(|error| {
        Kind::State.error(
            format!("{} is damaged: {error}", path.display()),
            "run `multi-harness trust` again",
        )
    })?;
    Ok(TrustLevel::Of(file.policy))
}

/// Records trust in these files. The record is replaced in one step, since a spawn may be reading
/// it.
pub fn grant(home: &Home, root: &Path, policy: ProjectFiles) -> Result<()> {
    let path = path(home, root);
    let json = serde_json::to_vec(&TrustFile { root: root.to_string_lossy().into(), policy })
        .at("write", &path)?;
    let draft = path.with_file_name(format!(".{}", uuid::Uuid::new_v4()));
    files::create_dir(path.parent().unwrap_or(&path))?;
    files::write(&draft, json)?;
    files::sync(&draft)?;
    files::rename(&draft, &path).at("write", &path)
}

/// Withdraws the trust in a repository.
pub fn revoke(home: &Home, root: &Path) -> Result<()> {
    let path = path(home, root);
    files::if_present(fs::remove_file(&path)).at("remove", &path).map(drop)
}
