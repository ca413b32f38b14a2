//! Runs a repository's hooks in a sandbox, since they may be a worker's files or run those. Git
//! itself stays outside, where it can move a branch and sign.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Git, RepoPrograms, split};
use crate::error::{ErrorContext, Result};
use crate::model::object_id::CommitId;
use crate::platform::fs::make_executable;
use crate::sandbox::Sandbox;
use crate::store::files;

/// What a git needs while its hooks are confined.
pub(super) struct ConfinedHooks {
    pub sandbox: Sandbox,
    /// The folder that stands in for the hooks.
    _wrappers: tempfile::TempDir,
}

impl Git {
    /// Returns git that runs this checkout's hooks in the sandbox, if there is one.
    pub fn with_hooks_in(mut self, sandbox: Option<&Sandbox>) -> Result<Self> {
        let Some(sandbox) = sandbox.filter(|_| self.programs == RepoPrograms::Run) else {
            return Ok(self);
        };
        let git_dir = self.git_dir();
        let wrappers = tempfile::tempdir_in(&git_dir).at("write in", &git_dir)?;
        let hooks = files::list(&self.hooks_dir()?).unwrap_or_default();
        for hook in
            hooks.iter().filter(|hook| hook.extension().is_none() && which::which(hook).is_ok())
        {
            let wrapper = wrappers.path().join(files::file_name(hook));
            let command = confined_command(sandbox, r#"exec "$0" "$@""#, &hook.to_string_lossy());
            // The hook's own git is to find the real hooks.
            files::write(
                &wrapper,
                format!("#!/bin/sh\nunset GIT_CONFIG_PARAMETERS\nexec {command} \"$@\"\n"),
            )?;
            make_executable(&wrapper).at("write", &wrapper)?;
        }
        let configured = self.answer(["config", "-z", "--get-regexp", r"^hook\..*\.command$"])?;
        for (key, script) in
            split(&configured.unwrap_or_default()).iter().filter_map(|entry| entry.split_once('\n'))
        {
            self.settings.push(format!(
                "{key}={}",
                confined_command(sandbox, &format!("{script} \"$@\""), key)
            ));
        }
        self.settings.push(format!("core.hooksPath={}", wrappers.path().display()));
        self.confined_hooks =
            Some(Arc::new(ConfinedHooks { sandbox: sandbox.clone(), _wrappers: wrappers }));
        Ok(self)
    }

    /// Returns the folder of this checkout's hooks.
    pub(super) fn hooks_dir(&self) -> Result<PathBuf> {
        self.path(["rev-parse", "--git-path", "hooks"])
    }

    /// Runs the hook that git would have run as it made this checkout.
    pub fn run_post_checkout(&self, commit: &CommitId) -> Result<()> {
        let nothing = "0".repeat(commit.len());
        self.bytes([
            "hook",
            "run",
            "--ignore-missing",
            "post-checkout",
            "--",
            &nothing,
            commit,
            "1",
        ])
        .map(drop)
    }

    /// Returns whether any of these paths, from the root, is among this checkout's hooks.
    pub(super) fn is_any_a_hook(&self, paths: &[String]) -> Result<bool> {
        let hooks = self.hooks_dir()?;
        // Husky's hooks only call the files of the same names one folder up.
        let hooks = hooks.parent().filter(|_| hooks.ends_with("_")).unwrap_or(&hooks);
        Ok(paths.iter().any(|path| self.dir.join(path).starts_with(hooks)))
    }
}

/// Returns a shell command that runs `script` in the sandbox, with `name` as its `$0`.
fn confined_command(sandbox: &Sandbox, script: &str, name: &str) -> String {
    let wrapped = sandbox.wrap("/bin/sh", ["-c", script, name]);
    let words = [wrapped.program].into_iter().chain(wrapped.args);
    words
        .map(|word| format!("'{}'", word.to_string_lossy().replace('\'', r"'\''")))
        .collect::<Vec<_>>()
        .join(" ")
}
