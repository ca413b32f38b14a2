//! Runs the `git` program, always within a time limit.

pub mod baseline;
pub mod merge;
mod nested;
#[cfg(test)]
mod tests;
pub mod worktree;

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use crate::error::{Context, Kind, Result};
use crate::platform::fs::{NULL_DEVICE, path_from_bytes};
use crate::platform::process::output_within;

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

/// A path in a tree.
struct Entry {
    mode: String,
    id: String,
    path: String,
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
        let remedy = "contracts and worktrees need a git repository with a commit";
        let mut git = Self::at(dir, programs)?;
        git.dir = git.path(["rev-parse", "--show-toplevel"]).map_err(|error| match error.kind {
            Kind::Git => {
                Kind::Git.error(format!("{} is not in a git checkout ({})", dir.display(), error.message), remedy)
            }
            _ => error,
        })?;
        if git.commit("HEAD")?.is_none() {
            return Err(Kind::Git.error(format!("{} has no commit yet", git.dir.display()), remedy));
        }
        Ok(git)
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
        git.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        // Without optional locks, a look does not rewrite the user's index.
        git.arg("-C").arg(&self.dir).args(args).env("GIT_OPTIONAL_LOCKS", "0").envs(self.env.iter().cloned());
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

    /// What `to` has at each path where it differs. A path that it lacks has mode and id zero.
    fn differing_entries(&self, from: &str, to: &str) -> Result<Vec<Entry>> {
        let raw =
            self.list(["diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none", from, to])?;
        let parse = |[fields, path]: &[String; 2]| {
            let fields: Vec<_> = fields.split(' ').collect();
            Some(Entry { mode: (*fields.get(1)?).into(), id: (*fields.get(3)?).into(), path: path.clone() })
        };
        Ok(raw.as_chunks().0.iter().filter_map(parse).collect())
    }

    /// Changed, staged and untracked files.
    fn dirty(&self) -> Result<Vec<String>> {
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"];
        Ok(self.list(status)?.iter().filter_map(|entry| entry.get(3..)).map(str::to_owned).collect())
    }

    /// The paths in a `.gitmodules`, which `source` names as `git config` takes it.
    fn submodule_paths(&self, source: [&str; 2]) -> Result<Vec<String>> {
        let listing = self.output(["config", "-z", source[0], source[1], "--get-regexp", r"\.path$"])?;
        Ok(split(&listing.stdout).iter().filter_map(|entry| Some(entry.split_once('\n')?.1.to_owned())).collect())
    }
}

fn split(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(str::to_owned).collect()
}
