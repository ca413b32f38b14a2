//! An environment as a value, and the names of our own variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Chooses the state directory.
pub const HOME: &str = "MULTI_HARNESS_HOME";
/// Chooses the session.
pub const SESSION: &str = "MULTI_HARNESS_SESSION";
/// Chooses the backend.
pub const BACKEND: &str = "MULTI_HARNESS_BACKEND";
/// Sets the level of logging.
pub const LOG: &str = "MULTI_HARNESS_LOG";
/// In a worker: its `SESSION/NAME`.
pub const WORKER: &str = "MULTI_HARNESS_WORKER";
/// In a worker: the mark by which its processes are found once their supervisor is gone.
pub const LAUNCH_MARK: &str = "MULTI_HARNESS_RUN";
/// In a worker: its supervisor's socket.
pub const SOCKET: &str = "MULTI_HARNESS_SOCKET";
/// In a worker: where the shims write.
pub const OUTBOX: &str = "MULTI_HARNESS_OUTBOX";
/// In one of our checkouts: the first of its ten ports.
pub const PORT: &str = "MULTI_HARNESS_PORT";
/// In one of our checkouts: a name that no other has.
pub const CHECKOUT: &str = "MULTI_HARNESS_CHECKOUT";
/// In a check: the tokens of those who hold a repository's check lock for it.
pub const CHECK_LOCK: &str = "MULTI_HARNESS_CHECK_LOCK";

/// In a command that a supervisor runs for its confined worker: the root of that worker's checkout.
pub const CONFINED_TO: &str = "MULTI_HARNESS_CONFINED_TO";
/// The files that a confined process may not read, as in `PATH`.
pub const HIDDEN: &str = "MULTI_HARNESS_HIDDEN";
/// The variables that say which pane a process is in.
pub const PANE: [&str; 5] =
    ["TMUX", "TMUX_PANE", "ZELLIJ", "ZELLIJ_PANE_ID", "ZELLIJ_SESSION_NAME"];

/// The variables of one process. It holds secrets, so it has no `Debug`, and it travels only over
/// sockets.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(OsString, OsString)>", into = "Vec<(OsString, OsString)>")]
pub struct Env(BTreeMap<OsString, OsString>);

impl Env {
    /// Returns this process's environment.
    pub fn current() -> Self {
        Self(std::env::vars_os().collect())
    }

    fn spelling_of<'a>(&'a self, name: &'a str) -> &'a OsStr {
        self.0
            .keys()
            .find(|known| is_same_name(known, name))
            .map_or(name.as_ref(), OsString::as_os_str)
    }

    /// Returns a variable's value. An empty value counts as unset.
    pub fn get_os(&self, name: &str) -> Option<&OsStr> {
        self.0
            .get(self.spelling_of(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// Returns a variable's value, if it is set, not empty and valid UTF-8.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name)?.to_str()
    }

    /// Returns the directory that the variable `name` holds, or else `default` in the home
    /// directory.
    pub fn dir(&self, name: &str, default: &str) -> PathBuf {
        self.get_os(name).map_or_else(|| self.home().join(default), PathBuf::from)
    }

    /// Returns the user's home directory.
    pub fn home(&self) -> PathBuf {
        self.get_os(if cfg!(windows) { "USERPROFILE" } else { "HOME" })
            .map(PathBuf::from)
            .or_else(dirs::home_dir)
            .unwrap_or_default()
    }

    /// Returns the directory for temporary files.
    pub fn temp_dir(&self) -> &str {
        self.get(if cfg!(windows) { "TEMP" } else { "TMPDIR" }).unwrap_or("/tmp")
    }

    /// Sets a variable.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(self.spelling_of(name).into(), value.into());
    }

    /// Makes the programs in `dir` be found before any others.
    pub fn prepend_to_path(&mut self, dir: PathBuf) {
        let mut path = dir.into_os_string();
        path.push(if cfg!(windows) { ";" } else { ":" });
        path.push(
            self.get_os("PATH")
                .unwrap_or(if cfg!(windows) { "" } else { "/usr/bin:/bin" }.as_ref()),
        );
        self.set("PATH", path);
    }

    /// Removes these variables.
    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|name, _| !names.iter().any(|removed| is_same_name(name, removed)));
    }

    /// Makes these variables what they are in `other`, set or not.
    pub fn copy_from(&mut self, other: &Self, names: &[&str]) {
        self.remove(names);
        self.0.extend(
            names.iter().filter_map(|name| Some((name.into(), other.get_os(name)?.to_owned()))),
        );
    }

    /// Returns each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }
}

/// Takes variables out of this process's own environment, and sets others. It must not have a
/// second thread at work.
pub fn change_own(removed: &Env, set: impl IntoIterator<Item = (&'static str, OsString)>) {
    // SAFETY: no other thread reads the environment.
    unsafe {
        removed.0.keys().for_each(|name| std::env::remove_var(name));
        set.into_iter().for_each(|(name, value)| std::env::set_var(name, value));
    }
}

/// Compares two names of variables. On Windows, `Path` is `PATH`.
fn is_same_name(known: &OsStr, name: &str) -> bool {
    if cfg!(windows) { known.eq_ignore_ascii_case(name) } else { known == name }
}

impl From<Vec<(OsString, OsString)>> for Env {
    fn from(pairs: Vec<(OsString, OsString)>) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl From<Env> for Vec<(OsString, OsString)> {
    fn from(env: Env) -> Self {
        env.0.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_goes_before_the_path_as_the_system_spells_it() {
        let name = if cfg!(windows) { "Path" } else { "PATH" };
        let mut env = Env::from(vec![(name.into(), std::env::join_paths(["a", "b"]).unwrap())]);
        env.prepend_to_path("shims".into());
        assert_eq!(
            Vec::from(env.clone()),
            [(name.into(), std::env::join_paths(["shims", "a", "b"]).unwrap())]
        );
        env.remove(&["PATH"]);
        assert_eq!(env.iter().count(), 0);
    }
}
