//! Confines what runs for a worker, so that the kernel refuses its writes outside its checkout.
//!
//! The [`policy`] turns a checkout into a [`Sandbox`]. A program is put into that in one way:
//! [`Sandbox::wrap`] has it started through our own binary, which [`enter`]s the sandbox and
//! becomes the program. If a command then fails, [`denial`] says what to do about it.

mod caches;
mod denial;
pub mod policy;
mod sockets;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use crate::error::{Error, Kind};
use crate::platform::launcher::Invocation;
use crate::platform::sandbox::{Grants, become_confined};

/// The first argument by which our binary is told to enter a sandbox.
pub const VERB: &str = "confine";

/// What one checkout's processes may write to.
#[derive(Clone, Debug)]
pub struct Sandbox {
    /// Our binary.
    exe: PathBuf,
    grants: Grants,
    /// The variables that point programs to a folder that they may write to.
    variables: Vec<(&'static str, PathBuf)>,
    /// The file in which the user can grant more.
    settings: PathBuf,
}

impl Sandbox {
    /// Returns the command line that runs a program in this sandbox.
    pub fn wrap(
        &self,
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Invocation {
        let Grants { writable, sockets, hidden } = &self.grants;
        let mut words: Vec<PathBuf> = vec![VERB.into()];
        for (flag, paths) in [("-w", writable), ("-s", sockets), ("-h", hidden)] {
            words.extend(paths.iter().flat_map(|path| [flag.into(), path.clone()]));
        }
        words.extend(self.variables.iter().flat_map(|(name, value)| [name.into(), value.clone()]));
        words.extend(["--".into(), program.as_ref().into()]);
        words.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        Invocation { program: self.exe.clone(), args: words }
    }
}

/// Becomes the program, given the words that [`Sandbox::wrap`] has put after the [`VERB`]. Returns
/// only if that fails.
pub fn enter(mut words: impl Iterator<Item = OsString>) -> Error {
    let (mut grants, mut variables) = (Grants::default(), Vec::new());
    while let (Some(flag), Some(word)) = (words.next(), words.next()) {
        match flag.to_str() {
            Some("-w") => grants.writable.push(word.into()),
            Some("-s") => grants.sockets.push(word.into()),
            Some("-h") => grants.hidden.push(word.into()),
            Some("--") => {
                let error =
                    become_confined(&grants, Command::new(&word).args(words).envs(variables));
                let cause = format!("cannot start {} in the sandbox: {error}", word.display());
                return Kind::Launch.error(
                    cause,
                    "run `multi-harness doctor` to check this machine and your settings",
                );
            }
            _ => variables.push((flag, word)),
        }
    }
    Kind::Usage
        .error(format!("`{VERB}` is only for multi-harness itself"), "use `--access confined`")
}
