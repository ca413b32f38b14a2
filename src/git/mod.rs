//! Runs the `git` program.

pub mod snapshot;
pub mod worktree;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{Kind, Result};

/// A hook that calls us would otherwise point every command at its own repository.
const LOCATING_VARIABLES: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    settings: &'static [&'static str],
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.into(), env: Vec::new(), settings: &[] }
    }

    /// At the root of the checkout that `dir` is in, which must have a commit.
    pub fn of_checkout(dir: &Path) -> Result<Self> {
        let remedy = "contracts and worktrees need a git repository with a commit";
        let root = Self::at(dir).path(["rev-parse", "--show-toplevel"]).map_err(|error| match error.kind {
            Kind::Git => {
                Kind::Git.error(format!("{} is not in a git checkout ({})", dir.display(), error.message), remedy)
            }
            _ => error,
        })?;
        let git = Self::at(&root);
        if git.commit("HEAD")?.is_none() {
            return Err(Kind::Git.error(format!("{} has no commit yet", root.display()), remedy));
        }
        Ok(git)
    }

    fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    fn output(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Output> {
        let mut git = Command::new("git");
        LOCATING_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
        git.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        // Without optional locks, a look does not rewrite the user's index.
        git.arg("-C").arg(&self.dir).args(args).env("GIT_OPTIONAL_LOCKS", "0").envs(self.env.iter().cloned());
        git.stdin(Stdio::null())
            .output()
            .map_err(|error| Kind::NotInstalled.error(format!("cannot run git: {error}"), "install git 2.38 or newer"))
    }

    fn bytes(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        let output = self.output(args)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        Err(Kind::Git.error(format!("git: {}", said.trim()), format!("see `git status` in {}", self.dir.display())))
    }

    fn path(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<PathBuf> {
        let mut bytes = self.bytes(args)?;
        bytes.pop();
        Ok(self.dir.join(crate::platform::fs::path_from_bytes(bytes)))
    }

    fn line(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?).trim().to_owned())
    }

    /// For a command with `-z`.
    fn list(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<String>> {
        Ok(split(&self.bytes(args)?))
    }

    fn commit(&self, name: &str) -> Result<Option<String>> {
        let output = self.output(["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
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
}

fn split(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(str::to_owned).collect()
}
