//! Runs the `git` program, always within a time limit.
//!
//! A [`worktree`] is made and [`furnish`]ed, and its [`baseline`] taken. After a turn, [`changes`] finds what differs,
//! as a tree. That tree gets a [`commit`], which [`merge`] lands, after a [`trial`] if the target has moved.
//! A plan has a [`branch`], with a commit for each such tree. A host has a [`copy`] of the repository, and in it a [`twin`]
//! of a worktree; objects travel between the two in a [`pack`].

pub mod baseline;
pub mod branch;
pub mod changes;
pub mod commit;
pub mod copy;
pub mod furnish;
mod history;
pub mod merge;
mod nested;
pub mod pack;
mod scan;
#[cfg(test)]
mod tests;
mod tree;
pub mod trial;
pub mod twin;
pub mod worktree;

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use crate::error::{Context, Kind, Result};
use crate::platform::fs::{NULL_DEVICE, path_from_bytes};
use crate::platform::process::output_within;

const NEEDS_A_REPOSITORY: &str = "contracts, worktrees, plans and tickets need a git repository with a commit";
/// A hook that calls us would otherwise point every command at its own repository.
const LOCATING_VARIABLES: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
/// Enough for a large checkout or a slow hook.
const CALL_WITHIN: Duration = Duration::from_mins(10);

/// Whether git may run the programs that a repository names: its hooks, filters and merge drivers. They would run with
/// our privileges, outside the sandbox of a caller who may have written them.
#[derive(Clone, Copy, PartialEq)]
pub enum RepoPrograms {
    Run,
    Skip,
}

impl RepoPrograms {
    pub fn for_caller(is_limited: bool) -> Self {
        if is_limited { Self::Skip } else { Self::Run }
    }
}

/// Git in one directory.
#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    programs: RepoPrograms,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<String>,
    limit: Duration,
}

impl Git {
    pub fn at(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let git = Self { dir: dir.into(), programs, env: Vec::new(), settings: Vec::new(), limit: CALL_WITHIN };
        match programs {
            RepoPrograms::Run => Ok(git),
            RepoPrograms::Skip => git.without_hooks().without_own_drivers(),
        }
    }

    /// At the root of the checkout that `dir` is in, which must have a commit.
    pub fn of_checkout(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let git = Self::of_repository(dir, programs)?;
        if git.commit("HEAD")?.is_none() {
            return Err(Kind::Git.error(format!("{} has no commit yet", git.dir.display()), NEEDS_A_REPOSITORY));
        }
        Ok(git)
    }

    /// It may have no commit yet.
    pub fn of_repository(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let mut git = Self::at(dir, programs)?;
        git.dir = git.path(["rev-parse", "--show-toplevel"]).map_err(|error| match error.kind {
            Kind::Git => Kind::Git
                .error(format!("{} is not in a git checkout ({})", dir.display(), error.message), NEEDS_A_REPOSITORY),
            _ => error,
        })?;
        Ok(git)
    }

    /// The commit that a person's words name.
    pub fn resolve(&self, revision: &str) -> Result<Option<String>> {
        if revision.starts_with('-') { Ok(None) } else { self.commit(revision) }
    }

    pub fn root(&self) -> &Path {
        &self.dir
    }

    /// What `git diff` prints for a range of commits, whatever the user's settings for it. `None` if it is no range.
    pub fn diff_of_range(&self, range: &str, stat: bool) -> Result<Option<Vec<u8>>> {
        self.diff_of_paths(range, stat, &[])
    }

    fn diff_of_paths(&self, range: &str, stat: bool, pathspecs: &[String]) -> Result<Option<Vec<u8>>> {
        let plain =
            ["--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/"];
        let what = ["--find-renames", if stat { "--stat" } else { "--patch" }, "--end-of-options", range, "--"];
        let output =
            self.output(["diff"].into_iter().chain(plain).chain(what).chain(pathspecs.iter().map(String::as_str)))?;
        Ok(output.status.success().then_some(output.stdout))
    }

    fn set(mut self, settings: &[&str]) -> Self {
        self.settings.extend(settings.iter().map(|setting| (*setting).to_owned()));
        self
    }

    fn without_hooks(mut self) -> Self {
        self.settings.extend([format!("core.hooksPath={NULL_DEVICE}"), "core.fsmonitor=false".into()]);
        self
    }

    /// Those in the user's own config stay, since Git LFS is one.
    fn without_own_drivers(mut self) -> Result<Self> {
        let drivers = r"^(filter|merge)\..*\.(clean|smudge|process|driver)$";
        let listing = self.output(["config", "-z", "--show-scope", "--name-only", "--get-regexp", drivers])?;
        for [scope, key] in split(&listing.stdout).as_chunks().0 {
            match key.rsplit_once('.').filter(|_| scope == "local" || scope == "worktree") {
                Some((_, "driver")) => self.settings.push(format!("{key}=false")),
                Some((filter, _)) => self.settings.extend([format!("{key}="), format!("{filter}.required=false")]),
                None => {}
            }
        }
        Ok(self)
    }

    fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    fn output(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Output> {
        self.output_given(args, b"")
    }

    fn output_given(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>, input: &[u8]) -> Result<Output> {
        let mut git = Command::new("git");
        for name in LOCATING_VARIABLES {
            git.env_remove(name);
        }
        // Git for Windows stops at 260 characters without it, and a worktree lies deeper than its repository.
        if crate::platform::IS_WINDOWS {
            git.args(["-c", "core.longpaths=true"]);
        }
        git.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        // Without optional locks, a look does not rewrite the user's index.
        git.arg("-C").arg(&self.dir).args(args).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0");
        git.envs(self.env.iter().cloned());
        match output_within(&mut git, input, self.limit) {
            Err(error) if error.kind() == ErrorKind::NotFound && which::which("git").is_err() => {
                Err(Kind::NotInstalled.error(format!("cannot run git: {error}"), "install git 2.38 or newer"))
            }
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                let limit = humantime::format_duration(self.limit);
                let cause = format!("git was ended after {limit} in {}", self.dir.display());
                Err(Kind::Git.error(cause, "look for a hook, filter or prompt that waits"))
            }
            output => output.doing("run git"),
        }
    }

    fn bytes(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        self.bytes_given(args, b"")
    }

    fn bytes_given(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>, input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output_given(args, input)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        Err(Kind::Git.error(format!("git: {}", said.trim()), format!("see `git status` in {}", self.dir.display())))
    }

    fn path(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<PathBuf> {
        let mut bytes = self.bytes(args)?;
        bytes.pop();
        Ok(self.dir.join(path_from_bytes(bytes)))
    }

    fn line(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?).trim().to_owned())
    }

    /// For a command whose failure is an answer.
    fn line_if_any(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Option<String>> {
        let output = self.output(args)?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
    }

    /// For a command with `-z`.
    fn list(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<String>> {
        Ok(split(&self.bytes(args)?))
    }

    fn commit(&self, name: &str) -> Result<Option<String>> {
        self.line_if_any(["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])
    }

    /// `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.line_if_any(["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(name.map(|name| name.trim_start_matches("refs/heads/").into()))
    }

    fn tree_of(&self, commit: &str) -> Result<String> {
        self.line(["rev-parse", &format!("{commit}^{{tree}}")])
    }

    /// A commit counts as its own ancestor.
    fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(earlier == later || self.line_if_any(["merge-base", "--is-ancestor", earlier, later])?.is_some())
    }

    fn differing(&self, from: &str, to: &str) -> Result<Vec<String>> {
        self.list(["diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to])
    }

    /// Changed, staged and untracked files.
    fn dirty(&self) -> Result<Vec<String>> {
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"];
        Ok(self.list(status)?.iter().filter_map(|entry| entry.get(3..)).map(str::to_owned).collect())
    }

    /// The names and paths in a `.gitmodules`, which `source` names as `git config` takes it.
    fn submodules(&self, source: [&str; 2]) -> Result<Vec<(String, String)>> {
        let listing = self.output(["config", "-z", source[0], source[1], "--get-regexp", r"^submodule\..*\.path$"])?;
        let parse = |entry: &String| {
            let (key, path) = entry.split_once('\n')?;
            Some((key.strip_prefix("submodule.")?.strip_suffix(".path")?.to_owned(), path.to_owned()))
        };
        Ok(split(&listing.stdout).iter().filter_map(parse).collect())
    }

    /// Those of the checked-out `.gitmodules`.
    fn own_submodules(&self) -> Result<Vec<(String, String)>> {
        if self.dir.join(".gitmodules").exists() { self.submodules(["--file", ".gitmodules"]) } else { Ok(Vec::new()) }
    }
}

/// The fields of what a command with `-z` has printed. A path among them need not be UTF-8.
fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

fn split(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(str::to_owned).collect()
}
