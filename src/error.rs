//! The one error type: a kind for programs, a cause and a remedy for people.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// What nearly every function returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an error, by which a program can tell errors apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The command line or tool call is wrong in itself.
    Usage,
    NotFound,
    NotInstalled,
    /// The request is well formed, but the present state does not allow it.
    Conflict,
    /// A rule or a ceiling forbids it.
    Refused,
    /// A settings, role or contract file is wrong.
    Config,
    Launch,
    Git,
    /// Our own state is damaged, or of a newer format.
    State,
    Io,
    /// A host cannot be reached, and has not been asked.
    Unreachable,
    /// A host was asked, and its answer was lost. The request may have taken effect.
    Unconfirmed,
}

/// Why something could not be done, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: String,
}

impl Kind {
    /// Makes an error of this kind. `message` names the cause and `hint` the remedy. Both start in
    /// lower case and have no full stop.
    pub fn error(self, message: impl Into<String>, hint: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), hint: hint.into() }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.message, self.hint)
    }
}

impl std::error::Error for Error {}

/// Turns an I/O error into an [`Error`] that says what was being done.
pub trait ErrorContext<T>: Sized {
    /// Names the action that failed. `action` completes "cannot ...".
    fn doing(self, action: impl Display) -> Result<T>;

    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.doing(format_args!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> ErrorContext<T> for Result<T, E> {
    fn doing(self, action: impl Display) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            let hint = match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    "free some disk space and try again"
                }
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    "check its owner and permissions, and that no sandbox is in the way"
                }
                _ => "run `multi-harness doctor` to check this machine and your settings",
            };
            Kind::Io.error(format!("cannot {action}: {error}"), hint)
        })
    }
}

/// Returns the candidate that `typed` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
