//! Gives a new worktree what a checkout has beyond its commit: submodules, and the ignored files
//! that `.worktreeinclude` names.

use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::scan::StatusScan;
use super::{Git, RepoPrograms};
use crate::error::{ErrorContext, Kind, Result};
use crate::store::files;
use crate::text;

const INCLUDE: &str = ".worktreeinclude";

/// What a worktree was given, and what it lacks.
#[derive(Debug, Default)]
pub struct CopiedExtras {
    /// The copied files, from the worktree's root. They may hold secrets.
    pub copied: Vec<PathBuf>,
    /// Notes for the caller on what the worktree lacks.
    pub notes: Vec<String>,
    /// The user's uncommitted files, if it starts from their HEAD.
    pub left_behind: Vec<String>,
}

impl CopiedExtras {
    /// Returns the notes, with one more about any uncommitted files that were left behind.
    pub fn all_notes(&self) -> Vec<String> {
        let paths = crate::text::some(&self.left_behind);
        let omission =
            format!("the worktree starts from HEAD, without your uncommitted changes to {paths}");
        self.notes
            .iter()
            .cloned()
            .chain((!self.left_behind.is_empty()).then_some(omission))
            .collect()
    }
}

/// The ignored files that the user's checkout has for a worktree.
pub(super) struct Extras {
    included: Vec<PathBuf>,
}

/// Returns whether there is a link on the way to a file, which may lead out of the worktree.
fn is_behind_link(root: &Path, path: &Path) -> bool {
    path.ancestors().any(|part| root.join(part).is_symlink())
}

impl Extras {
    /// Finds the ignored files in `origin` that its `.worktreeinclude` names.
    pub fn of(origin: &Git) -> Result<Self> {
        let mut included = Vec::new();
        if let Some(include) = Include::read(&origin.dir)? {
            StatusScan::of(origin, true)?
                .ignored
                .iter()
                .try_for_each(|path| include.collect(path, &mut included))?;
        }
        Ok(Self { included })
    }

    /// Deletes a worktree's copies, which may be out of date.
    pub fn take_back(&self, root: &Path) -> Result<()> {
        for copy in self
            .included
            .iter()
            .filter(|path| !is_behind_link(root, path))
            .map(|path| root.join(path))
        {
            files::if_present(fs::remove_file(&copy)).at("remove", &copy)?;
        }
        Ok(())
    }

    /// Checks out a worktree's submodules, and copies the files into it.
    pub fn give(self, origin: &Git, root: &Path) -> Result<CopiedExtras> {
        let mut given = CopiedExtras::default();
        check_out_submodules(&Git::at(root, origin.programs)?, &origin.dir, &mut given.notes)?;
        for path in self.included {
            let copy = root.join(&path);
            // The commit may have a file of that name.
            if !copy.exists() && !is_behind_link(root, &path) {
                fs::create_dir_all(copy.parent().unwrap_or(root))
                    .at("create the folder of", &copy)?;
                fs::copy(origin.dir.join(&path), &copy).at("copy", &origin.dir.join(&path))?;
                given.copied.push(path);
            }
        }
        Ok(given)
    }
}

/// A `.worktreeinclude`.
struct Include {
    root: PathBuf,
    patterns: Gitignore,
    /// Each part of a pattern but its last.
    folders_named: Vec<String>,
}

impl Include {
    fn read(root: &Path) -> Result<Option<Self>> {
        let path = root.join(INCLUDE);
        let Some(text) = files::if_present(fs::read_to_string(&path)).at("read", &path)? else {
            return Ok(None);
        };
        let mistake = |error: ignore::Error| {
            Kind::Config.error(format!("{}: {error}", path.display()), "correct that pattern")
        };
        let mut builder = GitignoreBuilder::new(root);
        let mut folders_named = Vec::new();
        for line in text.trim_start_matches('\u{feff}').lines() {
            builder.add_line(None, line).map_err(mistake)?;
            if !line.starts_with(['#', '!']) {
                folders_named.extend(line.rsplit('/').skip(1).map(str::to_owned));
            }
        }
        Ok(Some(Self {
            root: root.into(),
            patterns: builder.build().map_err(mistake)?,
            folders_named,
        }))
    }

    /// Adds the included files at or under the ignored `path` to `found`. A folder is searched only
    /// if a pattern names it.
    fn collect(&self, path: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
        let is_named = self.folders_named.iter().any(|name| name == files::file_name(path));
        let is_folder = self.root.join(path).is_dir();
        if !is_folder
            || is_named
            || self.patterns.matched_path_or_any_parents(path, true).is_ignore()
        {
            self.search(path, found)?;
        }
        Ok(())
    }

    fn search(&self, path: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
        let full = self.root.join(path);
        let Some(metadata) = files::if_present(full.symlink_metadata()).at("read", &full)? else {
            return Ok(());
        };
        if metadata.is_file() && self.patterns.matched_path_or_any_parents(path, false).is_ignore()
        {
            found.push(path.into());
        }
        if metadata.is_dir() && !path.ends_with(".git") {
            for entry in fs::read_dir(&full).at("read", &full)? {
                self.search(&path.join(entry.at("read", &full)?.file_name()), found)?;
            }
        }
        Ok(())
    }
}

/// Checks out a worktree's submodules. Each comes from the user's own copy where there is one,
/// which needs no network and has their unpushed commits.
pub(super) fn check_out_submodules(
    own: &Git,
    counterpart: &Path,
    notes: &mut Vec<String>,
) -> Result<()> {
    for (name, path) in own.own_submodules()? {
        let users_copy = counterpart.join(&path);
        let update = |settings: &[&str]| {
            let git = own.clone().set(&[&format!("submodule.{name}.active=true")]).set(settings);
            git.with("GIT_LITERAL_PATHSPECS", "1").bytes([
                "submodule",
                "--quiet",
                "update",
                "--checkout",
                "--",
                &path,
            ])
        };
        let inner = || Git::at(&own.dir.join(&path), own.programs);
        let from_users_copy = || {
            let url =
                Git::at(&users_copy, own.programs)?.line_if_any(["config", "remote.origin.url"])?;
            let updated = update(&[
                "protocol.file.allow=always",
                &format!("submodule.{name}.url={}", users_copy.display()),
            ]);
            if let Some(url) = url.filter(|_| own.dir.join(&path).join(".git").exists()) {
                inner()?.bytes(["config", "--", "remote.origin.url", &url])?;
            }
            updated
        };
        let updated = match (users_copy.join(".git").exists(), own.programs) {
            (true, RepoPrograms::Run) => from_users_copy().or_else(|_| update(&[])),
            (true, RepoPrograms::Skip) => from_users_copy(),
            (false, RepoPrograms::Run) => update(&[]),
            // Fetching would reach the network for a caller who may not.
            (false, RepoPrograms::Skip) => {
                Err(Kind::Git.error("your checkout has no copy of it", ""))
            }
        };
        match updated {
            Ok(_) if own.dir.join(&path).join(".git").exists() => {
                check_out_submodules(&inner()?, &users_copy, notes)?
            }
            Ok(_) => {}
            Err(error) => notes.push(format!(
                "the submodule {path} is not checked out: {}",
                text::line(&error.message, 300)
            )),
        }
    }
    Ok(())
}
