//! A repository's `.multi-harness/`, which is read only once a person has trusted it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::file;
use super::options::{HasOptions, Place, WithOptions, WorkerOptions};
use crate::adapters::Harness;
use crate::error::{Context, Kind, Result};
use crate::model::PROJECT_DIR;
use crate::store::{Home, files};

const MAX_BYTES: u64 = 64 << 10;

/// All that a project may set. Any other key is an error, so it can raise no ceiling and name no program.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectSettings {
    harness: BTreeMap<Harness, WithOptions<OnlyOptions>>,
}

/// A project's `[harness.NAME]`, which holds nothing but options.
#[derive(Deserialize)]
struct OnlyOptions {}

impl HasOptions for OnlyOptions {
    const PLACE: Place = Place::ProjectSettings;
}

/// What a repository adds to the user's settings.
#[derive(Default)]
pub struct Project {
    settings: ProjectSettings,
    /// The path and text of each role that it adds.
    pub roles: Vec<(PathBuf, String)>,
    /// The same, for what it appends to a role.
    pub guidance: Vec<(PathBuf, String)>,
    /// Its folder, if there is one and it is not trusted.
    pub ignored: Option<PathBuf>,
}

impl Project {
    pub fn load(home: &Home, cwd: &Path) -> Result<Self> {
        let Some(root) = main_checkout(cwd) else { return Ok(Self::default()) };
        let dir = root.join(PROJECT_DIR);
        if !is_trusted(home, &root) {
            return Ok(Self { ignored: dir.symlink_metadata().is_ok().then_some(dir), ..Self::default() });
        }
        let path = vetted(&dir)?.join("config.toml");
        let settings = file::read(vetted(&path)?)?.map(|text| file::parse_toml(&text, &path)).transpose()?;
        let pages = |folder| markdown_in(vetted(&dir.join(folder))?, |path| vetted(path).map(drop));
        Ok(Self {
            settings: settings.unwrap_or_default(),
            roles: pages("roles")?,
            guidance: pages("guidance")?,
            ignored: None,
        })
    }

    pub fn options_for(&self, harness: Harness) -> WorkerOptions {
        self.settings.harness.get(&harness).map(|table| table.options.clone()).unwrap_or_default()
    }

    pub fn ignored_note(&self) -> Option<String> {
        self.ignored
            .as_ref()
            .map(|dir| format!("{} was ignored; read it, then run `multi-harness trust`", dir.display()))
    }
}

pub fn markdown_in(dir: &Path, vet: impl Fn(&Path) -> Result<()>) -> Result<Vec<(PathBuf, String)>> {
    let pages =
        files::list(dir)?.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| vet(&path).and_then(|()| file::read_required(&path)).map(|text| (path, text))).collect()
}

fn vetted(path: &Path) -> Result<&Path> {
    let Some(metadata) = files::if_present(path.symlink_metadata()).at("read", path)? else { return Ok(path) };
    let refused = |what| {
        Err(Kind::Refused
            .error(format!("{} is {what}", path.display()), "a project's settings must be plain files of up to 64 KiB"))
    };
    match metadata.file_type() {
        kind if kind.is_symlink() => refused("a symbolic link"),
        kind if !kind.is_file() && !kind.is_dir() => refused("not a plain file"),
        kind if kind.is_file() && metadata.len() > MAX_BYTES => refused("larger than 64 KiB"),
        _ => Ok(path),
    }
}

/// The root of the repository that `dir` is in. For a worktree it is the main checkout's, so that a worker cannot
/// rewrite its own role. Git is not asked, since this is on the way of every spawn.
pub fn main_checkout(dir: &Path) -> Option<PathBuf> {
    let root = dir.ancestors().find(|dir| dir.join(".git").exists())?;
    let common = || {
        let git_dir =
            root.join(fs::read_to_string(root.join(".git")).ok()?.strip_prefix("gitdir: ")?.trim_end_matches('\n'));
        git_dir.join(fs::read_to_string(git_dir.join("commondir")).ok()?.trim_end_matches('\n')).canonicalize().ok()
    };
    match common() {
        Some(common) => common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned),
        None => Some(root.to_owned()),
    }
}

fn trust_file(home: &Home, root: &Path) -> PathBuf {
    home.root().join("trusted").join(crate::text::hex(&Sha256::digest(root.as_os_str().as_encoded_bytes())))
}

pub fn is_trusted(home: &Home, root: &Path) -> bool {
    trust_file(home, root).exists()
}

pub fn set_trust(home: &Home, root: &Path, trusted: bool) -> Result<()> {
    let path = trust_file(home, root);
    if !trusted {
        return files::if_present(fs::remove_file(&path)).at("remove", &path).map(drop);
    }
    files::create_dir(path.parent().unwrap_or(&path))?;
    files::write(&path, root.as_os_str().as_encoded_bytes())
}
