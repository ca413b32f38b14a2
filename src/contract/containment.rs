//! What keeps a check or a set-up from reaching beyond its checkout and its time.

use std::process::Command;

use crate::model::contract::Check;
use crate::platform::process;
use crate::sandbox::Sandbox;

/// How commands are contained.
pub struct Containment {
    /// The sandbox, if they are confined.
    pub sandbox: Option<Sandbox>,
    /// What they find in their environment beside ours.
    pub variables: Vec<(&'static str, String)>,
    /// Ends whatever one has left running.
    pub end_leftovers: fn(),
}

impl Containment {
    /// Returns a command that runs `script` in the shell.
    pub(super) fn shell(&self, script: &str) -> Command {
        let shell = process::shell(script);
        let mut command = match &self.sandbox {
            Some(sandbox) => sandbox.wrap(shell.get_program(), shell.get_args()).command(),
            None => shell,
        };
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Adds the remedy to the output of a check that the sandbox has made fail.
    pub(super) fn explain(&self, check: &mut Check) {
        if let Some(sandbox) = self.sandbox.as_ref().filter(|_| !check.passed) {
            sandbox.explain_in(&mut check.output);
        }
    }
}
