//! The name of a host, and what a mirror's spec and state say about the worker on that host.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Kind, Result};

/// A host's name: one from the user's settings, or a destination for `ssh`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Host(String);

/// Where a mirror's worker is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteSpec {
    pub host: Host,
    /// The directory on the host that was asked for, if any.
    pub asked_cwd: Option<PathBuf>,
}

/// How far a mirror has followed its worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MirrorState {
    /// How many bytes of the host's journal have been copied. It is 0 until the host is known to
    /// have made the worker.
    pub offset: u64,
    /// The worker's directory on the host.
    pub cwd: Option<PathBuf>,
    /// The checks that were given here. `merge` runs checks on this machine, so the host can add
    /// none.
    pub own_checks: Vec<String>,
    /// Why the state may be out of date, if it may.
    pub out_of_reach: Option<String>,
    /// The host no longer has the worker.
    pub is_gone: bool,
}

impl Host {
    /// Returns the name as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Host {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.@:/[]%+=,".contains(c);
        if (1..=255).contains(&text.len()) && !text.starts_with('-') && text.chars().all(is_allowed)
        {
            return Ok(Self(text));
        }
        let remedy = "give a destination such as user@box, or a name from the settings; options \
                      go in ssh's own config";
        Err(Kind::Usage.error(format!("{text:?} is not a host"), remedy))
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_never_reads_as_an_option_or_as_shell() {
        for good in ["box", "me@box.example", "ssh://me@[::1]:2222"] {
            assert!(good.parse::<Host>().is_ok(), "{good}");
        }
        for bad in ["", "-oProxyCommand=x", "a b", "a;b", "$(x)", "a\n"] {
            assert!(bad.parse::<Host>().is_err(), "{bad}");
        }
    }
}
