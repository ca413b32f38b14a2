//! Starts git, and reads its output and its exit code.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::{Git, split};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::platform::fs::path_from_bytes;
use crate::platform::process::{ProcessOutput, file_holding, finish_within};
use crate::platform::testing;
use crate::text;

/// The variables that tell git where its repository is. We remove them, since a hook that calls us
/// would otherwise point every command at its own repository.
const LOCATING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
/// How much of git's error output is kept. A hook may print any amount.
const MAX_COMPLAINT: u64 = 3000;

/// The arguments of one call.
pub(super) trait GitArgs: IntoIterator<Item: AsRef<OsStr>> {}

impl<T: IntoIterator<Item: AsRef<OsStr>>> GitArgs for T {}

impl Git {
    /// Builds the command for git with these arguments.
    pub(super) fn command(&self, args: impl GitArgs) -> Command {
        let mut git = Command::new("git");
        for name in LOCATING_VARIABLES {
            git.env_remove(name);
        }
        // Git for Windows stops at 260 characters without it, and a worktree lies deeper than its
        // repository.
        if crate::platform::IS_WINDOWS {
            git.args(["-c", "core.longpaths=true"]);
        }
        git.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        // Without optional locks, a look does not rewrite the user's index.
        git.arg("-C")
            .arg(&self.dir)
            .args(args)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0");
        git.envs(self.env.iter().cloned());
        git
    }

    /// Runs git to its end, whatever its exit code is.
    pub(super) fn finish(
        &self,
        git: &mut Command,
        input: impl Into<Stdio>,
    ) -> Result<ProcessOutput> {
        let finished =
            testing::point("git.call").and_then(|()| finish_within(git, input.into(), self.limit));
        testing::pause("git.called");
        match finished {
            Err(error) if error.kind() == ErrorKind::NotFound && which::which("git").is_err() => {
                Err(Kind::NotInstalled
                    .error(format!("cannot run git: {error}"), "install git 2.38 or newer"))
            }
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                let limit = humantime::format_duration(self.limit);
                let cause = format!("git was ended after {limit} in {}", self.dir.display());
                Err(Kind::Git.error(
                    cause,
                    "check whether a git hook, a filter or a password prompt is hanging",
                ))
            }
            finished => finished.doing("run git"),
        }
    }

    /// Runs git, which must succeed.
    pub(super) fn succeed(
        &self,
        git: &mut Command,
        input: impl Into<Stdio>,
    ) -> Result<ProcessOutput> {
        let finished = self.finish(git, input)?;
        if finished.status.success() { Ok(finished) } else { Err(self.failure(&finished)) }
    }

    /// Returns the error for a git that has failed.
    pub(super) fn failure(&self, finished: &ProcessOutput) -> Error {
        let cause = complaint(finished).unwrap_or_else(|| finished.status.to_string());
        Kind::Git
            .error(format!("git: {cause}"), format!("see `git status` in {}", self.dir.display()))
    }

    /// Runs git for its exit code, which the caller must read.
    pub(super) fn attempt(&self, args: impl GitArgs) -> Result<ProcessOutput> {
        self.finish(&mut self.command(args), Stdio::null())
    }

    /// Runs git, which must succeed, and returns its output.
    pub(super) fn bytes(&self, args: impl GitArgs) -> Result<Vec<u8>> {
        self.first_bytes(args, u64::MAX)
    }

    /// Returns at most `limit` bytes of what git prints, and holds no more in memory.
    pub(super) fn first_bytes(&self, args: impl GitArgs, limit: u64) -> Result<Vec<u8>> {
        self.succeed(&mut self.command(args), Stdio::null())?
            .stdout
            .head(limit)
            .doing("read git's output")
    }

    /// Runs git with `input` on its stdin, and returns its output.
    pub(super) fn bytes_given(&self, args: impl GitArgs, input: &[u8]) -> Result<Vec<u8>> {
        let input = file_holding(input).doing("write git's input")?;
        self.succeed(&mut self.command(args), input)?
            .stdout
            .head(u64::MAX)
            .doing("read git's output")
    }

    /// Runs a command whose exit code 1 means "no", for which it returns `None`. Any other failure
    /// is an error.
    pub(super) fn answer(&self, args: impl GitArgs) -> Result<Option<Vec<u8>>> {
        let finished = self.attempt(args)?;
        match finished.status.code() {
            Some(0) => finished.stdout.head(u64::MAX).map(Some).doing("read git's output"),
            Some(1) => Ok(None),
            _ => Err(self.failure(&finished)),
        }
    }

    /// Runs git, which must succeed, and returns its output as trimmed text.
    pub(super) fn line(&self, args: impl GitArgs) -> Result<String> {
        self.bytes(args).map(trimmed)
    }

    /// Returns the one line of an [`answer`](Self::answer).
    pub(super) fn line_if_any(&self, args: impl GitArgs) -> Result<Option<String>> {
        Ok(self.answer(args)?.map(trimmed))
    }

    /// Runs a command with `-z`, and returns its fields.
    pub(super) fn list(&self, args: impl GitArgs) -> Result<Vec<String>> {
        Ok(split(&self.bytes(args)?))
    }

    /// Runs a command that prints one path, and returns it as an absolute one.
    pub(super) fn path(&self, args: impl GitArgs) -> Result<PathBuf> {
        let mut bytes = self.bytes(args)?;
        bytes.pop();
        Ok(self.dir.join(path_from_bytes(bytes)))
    }
}

/// Converts output to text, without the white space around it.
pub(super) fn trimmed(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim().to_owned()
}

/// Returns the end of what git or its hook said when it failed, if anything.
pub(super) fn complaint(finished: &ProcessOutput) -> Option<String> {
    let said =
        [&finished.stderr, &finished.stdout].map(|stream| stream.tail(MAX_COMPLAINT).map(trimmed));
    said.into_iter()
        .flatten()
        .find(|said| !said.is_empty())
        .map(|said| text::printable(&said).into())
}
