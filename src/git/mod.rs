//! Runs the `git` program, always within a time limit.
//!
//! A [`worktree`] is made, given its [`extras`], and its [`baseline`] taken. After a turn,
//! [`changes`] finds what differs, as a tree, which gets a [`commit`] as that worker's [`work`]. To
//! land it, [`combine`] merges it with a [`target`], using no checkout. A run and the clean checks
//! each reuse a [`checkout`], and a run writes [`files`] straight into trees.
//!
//! A host has a [`copy`] of the repository, and in it a [`replica`] of a worktree. Objects travel
//! between them in a [`pack`].

pub mod baseline;
pub mod blobs;
pub mod by_products;
pub mod changes;
pub mod checkout;
pub mod combine;
pub mod commit;
pub mod confined;
pub mod copy;
pub mod display;
pub mod extras;
pub mod files;
pub mod history;
mod hooks;
pub mod locks;
pub mod nested;
pub mod pack;
mod process;
pub mod reflog;
pub mod refs;
pub mod remote;
pub mod replica;
mod scan;
pub mod target;
mod tree;
pub mod work;
pub mod worktree;
mod worktree_list;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Kind, Result};
use crate::model::object_id::{CommitId, TreeId};
use crate::platform::fs::NULL_DEVICE;

const NEEDS_A_REPOSITORY: &str =
    "contracts, worktrees, plans and tickets need a git repository with a commit";
/// Enough for a large checkout or a slow hook.
const CALL_WITHIN: Duration = Duration::from_mins(10);
/// The oldest version of git that has `merge-tree --write-tree`.
const OLDEST_THAT_MERGES: [u32; 2] = [2, 38];
/// The start of a [`Git::diff_tree`].
const DIFF_TREE: [&str; 5] = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];

thread_local! {
    /// A cache of each commit's tree. A commit's tree never changes, and a run asks for the same
    /// few many times in each step.
    static TREES: RefCell<HashMap<CommitId, TreeId>> = RefCell::default();
}

fn remember_tree(commit: &CommitId, tree: &TreeId) {
    TREES.with_borrow_mut(|trees| trees.insert(commit.clone(), tree.clone()));
}

/// Whether git may run the programs that a repository names: its hooks, filters and merge drivers.
/// They would run with our privileges, outside the sandbox of a caller who may have written them.
#[derive(Clone, Copy, PartialEq)]
pub enum RepoPrograms {
    Run,
    Skip,
}

impl RepoPrograms {
    /// Returns `Skip` for a caller with less than full access, and `Run` for any other.
    pub fn for_caller(is_limited: bool) -> Self {
        if is_limited { Self::Skip } else { Self::Run }
    }
}

/// Runs git commands in one directory.
#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    programs: RepoPrograms,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<String>,
    limit: Duration,
    confined_hooks: Option<Arc<hooks::ConfinedHooks>>,
}

impl Git {
    /// Returns git that runs in `dir`.
    pub fn at(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let git = Self {
            dir: dir.into(),
            programs,
            env: Vec::new(),
            settings: Vec::new(),
            limit: CALL_WITHIN,
            confined_hooks: None,
        };
        match programs {
            RepoPrograms::Run => Ok(git),
            RepoPrograms::Skip => git.without_hooks().without_configured_programs(),
        }
    }

    /// Returns git at the root of the checkout that `dir` is in, which must have a commit.
    pub fn of_checkout(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let git = Self::of_repository(dir, programs)?;
        if git.commit("HEAD")?.is_none() {
            return Err(Kind::Git
                .error(format!("{} has no commit yet", git.dir.display()), NEEDS_A_REPOSITORY));
        }
        Ok(git)
    }

    /// Returns git at the root of the checkout that `dir` is in, which may have no commit yet.
    pub fn of_repository(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let mut git = Self::at(dir, programs)?;
        git.dir = git.path(["rev-parse", "--show-toplevel"]).map_err(|error| match error.kind {
            Kind::Git => Kind::Git.error(
                format!("{} is not in a git checkout ({})", dir.display(), error.message),
                NEEDS_A_REPOSITORY,
            ),
            _ => error,
        })?;
        Ok(git)
    }

    /// Returns the directory in which git runs.
    pub fn root(&self) -> &Path {
        &self.dir
    }

    /// Returns whether this git may run the repository's programs.
    pub fn programs(&self) -> RepoPrograms {
        self.programs
    }

    /// Refuses a git that could not merge the work of a worktree, given what `git --version`
    /// prints.
    pub fn require_version_that_merges(printed: &str) -> Result<()> {
        let numbers = printed
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|number| number.parse::<u32>().ok());
        if numbers.take(2).lt(OLDEST_THAT_MERGES) {
            let cause = format!(
                "worktrees, plans and tickets need git 2.38 or newer, and this is {}",
                printed.trim()
            );
            return Err(
                Kind::NotInstalled.error(cause, "install a newer git, or work with no worktree")
            );
        }
        Ok(())
    }

    fn set(mut self, settings: &[&str]) -> Self {
        self.settings.extend(settings.iter().map(|setting| (*setting).to_owned()));
        self
    }

    fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    /// Returns git that runs no hook.
    pub fn without_hooks(mut self) -> Self {
        self.settings
            .extend([format!("core.hooksPath={NULL_DEVICE}"), "core.fsmonitor=false".into()]);
        self
    }

    /// Switches off the hooks in git's config, and the repository's own filters and merge drivers.
    /// Those in the user's config stay, since Git LFS is one.
    fn without_configured_programs(mut self) -> Result<Self> {
        let keys = r"^(filter|merge|hook)\..*\.(clean|smudge|process|driver|command)$";
        let listing =
            self.answer(["config", "-z", "--show-scope", "--name-only", "--get-regexp", keys])?;
        for [scope, key] in split(&listing.unwrap_or_default()).as_chunks().0 {
            match key.rsplit_once('.').unwrap_or_default() {
                (hook, "command") => self
                    .settings
                    .extend([format!("{hook}.enabled=false"), format!("{hook}.event=")]),
                _ if scope != "local" && scope != "worktree" => {}
                (_, "driver") => self.settings.push(format!("{key}=false")),
                (filter, _) if self.is_on(&format!("{filter}.required"))? => {
                    let cause = format!(
                        "this repository requires its own {filter}, which would run outside the \
                         caller's sandbox"
                    );
                    return Err(Kind::Refused
                        .error(cause, "run this at a shell, or from a parent with full access"));
                }
                _ => self.settings.push(format!("{key}=")),
            }
        }
        Ok(self)
    }

    /// Returns whether a setting is true.
    fn is_on(&self, key: &str) -> Result<bool> {
        Ok(self.line_if_any(["config", "--type=bool", key])?.is_some_and(|value| value == "true"))
    }

    /// Returns the commit that a revision names, if any. A person may have written it.
    pub fn commit(&self, revision: &str) -> Result<Option<CommitId>> {
        let peeled = format!("{revision}^{{commit}}");
        Ok(self
            .line_if_any(["rev-parse", "--quiet", "--verify", "--end-of-options", &peeled])?
            .map(CommitId::new))
    }

    /// Returns the commit that is checked out.
    pub fn head(&self) -> Result<CommitId> {
        self.line(["rev-parse", "HEAD"]).map(CommitId::new)
    }

    /// Returns the branch that is checked out, or `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.line_if_any(["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(name.map(|name| name.trim_start_matches("refs/heads/").into()))
    }

    /// Returns a commit's tree.
    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        if let Some(tree) = TREES.with_borrow(|trees| trees.get(commit).cloned()) {
            return Ok(tree);
        }
        let tree = TreeId::new(self.line(["rev-parse", &format!("{commit}^{{tree}}")])?);
        remember_tree(commit, &tree);
        Ok(tree)
    }

    /// Returns whether `later` has `earlier`. A commit counts as its own ancestor.
    pub fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(earlier == later
            || self.answer(["merge-base", "--is-ancestor", earlier, later])?.is_some())
    }

    /// Returns the newest commit that `one` shares with any of `others`.
    pub fn merge_base<'a>(
        &self,
        one: &'a str,
        others: impl IntoIterator<Item = &'a str>,
    ) -> Result<Option<CommitId>> {
        Ok(self.line_if_any(["merge-base", one].into_iter().chain(others))?.map(CommitId::new))
    }

    /// Lists the paths at which two commits or trees differ, sorted.
    pub fn differing(&self, from: &str, to: &str) -> Result<Vec<String>> {
        Ok(split(&self.diff_tree(&["--name-only", from, to])?))
    }

    /// Runs `git diff-tree` for our own reading: each file by itself, with no renames, and with
    /// every submodule, even one that the repository says to ignore.
    fn diff_tree(&self, args: &[&str]) -> Result<Vec<u8>> {
        // It would load the index even to compare ids, which takes 8 ms for 100,000 files.
        self.clone().with("GIT_INDEX_FILE", "").bytes(DIFF_TREE.iter().chain(args))
    }

    /// Lists the changed, staged and untracked files.
    fn dirty(&self) -> Result<Vec<String>> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=none",
        ];
        Ok(self
            .list(status)?
            .iter()
            .filter_map(|entry| entry.get(3..))
            .map(str::to_owned)
            .collect())
    }

    /// Lists the names and paths in a `.gitmodules`, which `source` names as `git config` takes it.
    fn submodules(&self, source: [&str; 2]) -> Result<Vec<(String, String)>> {
        let listing = self.answer([
            "config",
            "-z",
            source[0],
            source[1],
            "--get-regexp",
            r"^submodule\..*\.path$",
        ])?;
        let parse = |entry: &String| {
            let (key, path) = entry.split_once('\n')?;
            Some((
                key.strip_prefix("submodule.")?.strip_suffix(".path")?.to_owned(),
                path.to_owned(),
            ))
        };
        Ok(split(&listing.unwrap_or_default()).iter().filter_map(parse).collect())
    }

    /// Lists those of the checked-out `.gitmodules`.
    fn own_submodules(&self) -> Result<Vec<(String, String)>> {
        if self.dir.join(".gitmodules").exists() {
            self.submodules(["--file", ".gitmodules"])
        } else {
            Ok(Vec::new())
        }
    }
}

/// Spells a path as git does on every system.
pub fn slashed(path: &Path) -> String {
    path.iter().map(OsStr::to_string_lossy).collect::<Vec<_>>().join("/")
}

/// Splits what a command with `-z` has printed. A path among the fields need not be UTF-8.
fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

fn split(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_hangs_is_ended() {
        let git = Git {
            limit: Duration::from_millis(100),
            ..Git::at(".".as_ref(), RepoPrograms::Run).unwrap()
        };
        let error = git.bytes(["-c", "alias.hang=!sleep 86403", "hang"]).unwrap_err();
        assert!(error.message.starts_with("git was ended after 100ms"), "{error}");
    }

    #[test]
    fn a_failure_of_git_is_never_read_as_no() {
        let nowhere = tempfile::tempdir().unwrap();
        let git = Git::at(&nowhere.path().join("gone"), RepoPrograms::Run).unwrap();
        assert!(
            git.commit("HEAD").is_err()
                && git.branch().is_err()
                && git.is_ancestor("a", "b").is_err()
        );
    }

    #[test]
    fn a_git_that_cannot_merge_without_a_checkout_is_refused() {
        let versions = ["2.34.1", "2.38.0", "2.39.5 (Apple Git-154)", "2.47.1.windows.2", "3.0.0"];
        let merges = versions.map(|version| {
            Git::require_version_that_merges(&format!("git version {version}")).is_ok()
        });
        assert_eq!(merges, [false, true, true, true, true]);
    }
}
