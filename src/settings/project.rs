//! A repository's `.multi-harness/`, which counts only as it was when a person trusted it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::file;
use super::options::{HasOptions, OptionPlace, WithOptions, WorkerOptions};
use super::plans::{PlanDefaults, PlanSettings, UsersOnly};
use super::roles::Roles;
use super::trust::{self, ProjectFiles, TrustLevel};
use crate::adapters::Harness;
use crate::error::{ErrorContext, Kind, Result};
use crate::model::PROJECT_DIR;
use crate::platform::env::Env;
use crate::store::{Home, files};
use crate::text;

const MAX_BYTES: u64 = 64 << 10;
const CONFIG: &str = "config.toml";
const ROLES: &str = "roles";
const GUIDANCE: &str = "guidance";

/// All that a project may set. Any other key is an error, so it can raise no ceiling and replace no
/// harness.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectSettings {
    harness: BTreeMap<Harness, WithOptions<OnlyOptions>>,
    plans: PlanSettings<UsersOnly>,
}

/// A project's `[harness.NAME]`, which holds nothing but options.
#[derive(Deserialize)]
struct OnlyOptions {}

impl HasOptions for OnlyOptions {
    const PLACE: OptionPlace = OptionPlace::ProjectSettings;
}

/// What a repository adds to the user's settings.
#[derive(Default)]
pub struct Project {
    settings: ProjectSettings,
    /// The path and text of each role that it adds.
    pub roles: Vec<(PathBuf, String)>,
    /// The path and text of each piece of guidance that it appends to a role.
    pub guidance: Vec<(PathBuf, String)>,
    /// Its folder, if that is not trusted, or has changed since it was.
    pub ignored: Option<PathBuf>,
    /// The files that have changed since.
    changed: Vec<String>,
}

impl Project {
    /// Reads the project of the repository that `cwd` is in, as it was when it was trusted.
    pub fn load(home: &Home, cwd: &Path) -> Result<Self> {
        let Some(root) = main_checkout(cwd) else { return Ok(Self::default()) };
        let dir = root.join(PROJECT_DIR);
        match trust::read(home, &root)? {
            TrustLevel::None => Ok(Self {
                ignored: dir.symlink_metadata().is_ok().then_some(dir),
                ..Self::default()
            }),
            TrustLevel::WithoutCopy => {
                let policy = read_policy(&dir)?;
                let project = Self::parse(&dir, &policy)?;
                // No project could have commands when that trust was given.
                if !project.plan_defaults().commands.list().is_empty() {
                    return Ok(Self { ignored: Some(dir), ..Self::default() });
                }
                // The earliest state that we can know of stands for what was trusted.
                trust::grant(home, &root, policy)?;
                Ok(project)
            }
            TrustLevel::Of(trusted) => {
                let changed = match read_policy(&dir) {
                    Ok(present) => differences(&trusted, &present),
                    Err(error) => vec![error.message],
                };
                let project = Self::parse(&dir, &trusted)?;
                Ok(Self { ignored: (!changed.is_empty()).then_some(dir), changed, ..project })
            }
        }
    }

    /// Trusts the repository's files as they are now, provided that its settings can be used.
    /// Returns the roles that gives.
    pub fn trust(home: &Home, root: &Path, env: &Env) -> Result<Roles> {
        let dir = root.join(PROJECT_DIR);
        let policy = read_policy(&dir)?;
        let roles = Roles::load(&Self::parse(&dir, &policy)?, env)?;
        trust::grant(home, root, policy)?;
        Ok(roles)
    }

    /// Reads the repository's files as they are now, trusted or not, in order to show them. Also
    /// returns their digest.
    pub fn as_written(root: &Path) -> Result<(Self, String)> {
        let dir = root.join(PROJECT_DIR);
        let policy = read_policy(&dir)?;
        Ok((Self::parse(&dir, &policy)?, text::sha256(format!("{policy:?}"))))
    }

    fn parse(dir: &Path, policy: &ProjectFiles) -> Result<Self> {
        let settings = policy
            .get(Path::new(CONFIG))
            .map(|text| file::parse_toml(text, &dir.join(CONFIG)))
            .transpose()?;
        let pages = |folder| {
            let in_folder = policy.iter().filter(|(path, _)| path.starts_with(folder));
            in_folder.map(|(path, text)| (dir.join(path), text.clone())).collect()
        };
        Ok(Self {
            settings: settings.unwrap_or_default(),
            roles: pages(ROLES),
            guidance: pages(GUIDANCE),
            ..Self::default()
        })
    }

    /// Returns the project's default options for a worker on this harness.
    pub fn options_for(&self, harness: Harness) -> WorkerOptions {
        self.settings.harness.get(&harness).map(|table| table.options.clone()).unwrap_or_default()
    }

    /// Returns the project's `[plans]` defaults.
    pub fn plan_defaults(&self) -> PlanDefaults {
        self.settings.plans.defaults()
    }

    /// Says why the `ignored` folder, or its changes, were not used.
    pub fn why_ignored(&self) -> String {
        match &self.changed[..] {
            [] => "ignored: not trusted".into(),
            changed => {
                format!("used as it was trusted, without its changes: {}", text::some(changed))
            }
        }
    }

    /// Returns a note for the caller if the project's folder, or its changes, were not used.
    pub fn ignored_note(&self) -> Option<String> {
        let fate = if self.changed.is_empty() {
            "was ignored".into()
        } else {
            format!("is {}", self.why_ignored())
        };
        Some(format!(
            "{} {fate}; read it, then run `multi-harness trust`",
            self.ignored.as_ref()?.display()
        ))
    }
}

/// Returns the path of the settings of the repository at `root`.
pub fn config_path(root: &Path) -> PathBuf {
    root.join(PROJECT_DIR).join(CONFIG)
}

fn read_policy(dir: &Path) -> Result<ProjectFiles> {
    let config = file::read(vetted(&vetted(dir)?.join(CONFIG))?)?;
    let mut policy = ProjectFiles::from_iter(config.map(|text| (CONFIG.into(), text)));
    for folder in [ROLES, GUIDANCE] {
        for path in markdown_in(vetted(&dir.join(folder))?)? {
            policy.insert(
                Path::new(folder).join(files::file_name(&path)),
                file::read_required(vetted(&path)?)?,
            );
        }
    }
    Ok(policy)
}

fn differences(trusted: &ProjectFiles, present: &ProjectFiles) -> Vec<String> {
    let paths: BTreeSet<_> = trusted.keys().chain(present.keys()).collect();
    paths
        .into_iter()
        .filter(|path| trusted.get(*path) != present.get(*path))
        .map(|path| path.display().to_string())
        .collect()
}

/// Lists the Markdown files in `dir`.
pub fn markdown_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let is_markdown = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    Ok(files::list(dir)?.into_iter().filter(is_markdown).collect())
}

fn vetted(path: &Path) -> Result<&Path> {
    let Some(metadata) = files::if_present(path.symlink_metadata()).at("read", path)? else {
        return Ok(path);
    };
    let refused = |what| {
        Err(Kind::Refused.error(
            format!("{} is {what}", path.display()),
            "a project's settings must be plain files of up to 64 KiB",
        ))
    };
    match metadata.file_type() {
        kind if kind.is_symlink() => refused("a symbolic link"),
        kind if !kind.is_file() && !kind.is_dir() => refused("not a plain file"),
        kind if kind.is_file() && metadata.len() > MAX_BYTES => refused("larger than 64 KiB"),
        _ => Ok(path),
    }
}

/// Returns the root of the repository that `dir` is in. For a worktree it is the main checkout's,
/// so that a worker cannot rewrite its own role. Git is not asked, since this is part of every
/// spawn.
pub fn main_checkout(dir: &Path) -> Option<PathBuf> {
    let root = dir.ancestors().find(|dir| dir.join(".git").exists())?;
    let common = || {
        let git_dir = root.join(
            fs::read_to_string(root.join(".git"))
                .ok()?
                .strip_prefix("gitdir: ")?
                .trim_end_matches('\n'),
        );
        let common = fs::read_to_string(git_dir.join("commondir")).ok()?;
        crate::platform::paths::canonical(git_dir.join(common.trim_end_matches('\n'))).ok()
    };
    match common() {
        Some(common) => common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned),
        None => Some(root.to_owned()),
    }
}
