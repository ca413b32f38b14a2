//! A role: Markdown for the system prompt, under front matter that holds defaults.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::agent_file::AgentFile;
use super::file;
use super::front_matter;
use super::options::{HasOptions, OptionPlace, OptionSet, Terms, WithOptions, WorkerOptions};
use crate::adapters::Harness;
use crate::error::{Error, Kind, Result};
use crate::model::ids::Name;

/// What a role's front matter holds beside options.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RoleFrontMatter {
    pub description: String,
    /// The harnesses, in order of preference. With none, any that is installed will do.
    pub harnesses: Vec<Harness>,
    /// Prefer a vendor other than the parent's.
    pub other_vendor: bool,
    /// Whether the role is for `lead`, and not for a worker.
    pub parent: bool,
    pub contract: Terms,
}

impl RoleFrontMatter {
    /// The keys of this struct, as they are written.
    pub const KEYS: [&str; 5] = ["description", "harnesses", "other_vendor", "parent", "contract"];
}

impl HasOptions for RoleFrontMatter {
    const PLACE: OptionPlace = OptionPlace::Role;
}

/// Instructions and defaults under one name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Role {
    pub name: Name,
    /// Its file, or `None` for a role that is built in.
    pub path: Option<PathBuf>,
    #[serde(flatten)]
    pub front: RoleFrontMatter,
    #[serde(flatten, serialize_with = "role_keys_only")]
    pub options: WorkerOptions,
    /// What an agent file of another CLI asks for, and no worker is held to.
    #[serde(default)]
    pub not_enforced: Vec<String>,
    pub instructions: String,
}

fn role_keys_only<S: Serializer>(
    options: &WorkerOptions,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let all = serde_json::json!(options);
    let offered = WorkerOptions::DECLARED
        .iter()
        .filter_map(|option| Some((option.name_in(OptionPlace::Role)?, &all[option.key])));
    serializer.collect_map(offered)
}

/// Spells a file's name as a role's, since agent files are also named like `dotnet-4.8.md`.
pub(super) fn spelling(name: &str) -> String {
    name.replace(['.', ' '], "-")
}

/// Returns the name of the role in this file.
pub(super) fn name_in(path: &Path) -> String {
    spelling(&path.file_stem().unwrap_or_default().to_string_lossy())
}

fn name_of(path: &Path) -> Result<Name> {
    let misnamed = |error: Error| {
        Kind::Config.error(format!("{}: {}", path.display(), error.message), error.hint)
    };
    name_in(path).parse().map_err(misnamed)
}

impl Role {
    /// Parses a role's file.
    pub(super) fn parse(path: &Path, text: &str) -> Result<Self> {
        let Some(written) = front_matter::FrontMatter::of(text) else {
            return Err(file::mistake(
                path,
                1,
                "it has no front matter; start it with `---`, `description: ...` and `---`",
            ));
        };
        let fence_line = text[..written.offset].lines().count();
        let (agent_file, yaml) = AgentFile::take_from(&written.entries);
        let read = if yaml.trim().is_empty() {
            Ok(WithOptions::default())
        } else {
            serde_saphyr::from_str::<WithOptions<RoleFrontMatter>>(&yaml)
        };
        let WithOptions { own: mut front, mut options } = read.map_err(|error| {
            let line = error.location().map_or(0, |location| location.line() as usize);
            let message = error.without_snippet().to_string();
            file::mistake(
                path,
                fence_line + line,
                message.rsplit_once(" at line").map_or(&message, |(message, _)| message),
            )
        })?;
        let not_enforced = agent_file.apply(&mut front, &mut options);
        if front.description.trim().is_empty() {
            return Err(file::mistake(
                path,
                fence_line,
                "it has no description; add `description: ...` to its front matter",
            ));
        }
        let instructions = text[written.range.end..].replace("\r\n", "\n").trim().to_owned();
        Ok(Self {
            name: name_of(path)?,
            path: path.is_absolute().then(|| path.into()),
            front,
            options,
            not_enforced,
            instructions,
        })
    }
}
