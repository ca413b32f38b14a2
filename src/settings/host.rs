//! `[host.NAME]`: how another machine is reached.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// The settings of one host. With nothing set, the name is a destination for `ssh`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostSettings {
    /// The command that runs the words which follow it on the host, with its standard streams
    /// passed through.
    #[serde(deserialize_with = "command")]
    pub command: Option<Vec<String>>,
    /// The same with a terminal, for `attach`.
    #[serde(deserialize_with = "command")]
    pub terminal_command: Option<Vec<String>>,
    /// The path of our binary on the host.
    pub executable: Option<String>,
}

fn command<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let words = Vec::<String>::deserialize(deserializer)?;
    match words.first() {
        Some(program) if !program.is_empty() => Ok(Some(words)),
        _ => Err(D::Error::custom("this command is empty; give a program and its arguments")),
    }
}
