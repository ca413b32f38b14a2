//! Names of workers, sessions and tasks.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Error, Kind, Result};
use crate::platform::paths;

/// The name of a worker or a session. It keeps its case, which plays no part in its identity.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// Returns the session `default`, which owns what is started at a shell.
    pub fn default_session() -> Self {
        Self("default".into())
    }

    /// Returns the name as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the name in lower case, in a form that is safe as a file's name.
    pub fn key(&self) -> String {
        paths::usable_as_file_name(self.0.to_ascii_lowercase())
    }

    /// Returns this worker's name as a command takes it from any shell: with `SESSION/` in front,
    /// unless that is the default session.
    pub fn for_commands(&self, session: &Self) -> String {
        if *session == Self::default_session() {
            self.to_string()
        } else {
            format!("{session}/{self}")
        }
    }

    /// Makes a session's name from a harness and that harness's id for a conversation.
    pub fn of_conversation(harness: &str, id: &str) -> Self {
        Self(
            format!("{harness}-{id}")
                .chars()
                .map(|c| if is_allowed(c) { c } else { '_' })
                .take(MAX_LEN)
                .collect(),
        )
    }
}

const MAX_LEN: usize = 64;

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if (1..=MAX_LEN).contains(&text.len())
            && !text.starts_with('-')
            && text.chars().all(is_allowed)
        {
            return Ok(Self(text));
        }
        Err(Kind::Usage.error(
            format!("{text:?} is not a valid name"),
            "use 1 to 64 ASCII letters, digits, `-` and `_`, not starting with `-`",
        ))
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The name of a worker's harness. Any text is accepted, since a later build may know more
/// harnesses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HarnessName(String);

impl HarnessName {
    /// Wraps a name without looking it up.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    /// Returns the name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Display for HarnessName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A worker or one of its tasks, as a caller writes it: `[SESSION/]NAME[.N]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub session: Option<Name>,
    pub worker: Name,
    pub task: Option<u32>,
}

impl Target {
    /// Refuses a task's id, for a command that acts on a whole worker.
    pub fn whole_worker(&self) -> Result<&Self> {
        match self.task {
            Some(_) => Err(Kind::Usage.error(
                "that is a task's id, and this takes a worker's name",
                format!("use {}", self.worker),
            )),
            None => Ok(self),
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (session, rest) = match text.split_once('/') {
            Some((session, rest)) => (Some(session.parse()?), rest),
            None => (None, text),
        };
        let Some((worker, number)) = rest.split_once('.') else {
            return Ok(Self { session, worker: rest.parse()?, task: None });
        };
        let task = number.parse().ok().filter(|number| *number > 0).ok_or_else(|| {
            Kind::Usage.error(
                format!("{text:?} is not a task id"),
                "a task id is NAME.N, counted from 1: reviewer.2",
            )
        })?;
        Ok(Self { session, worker: worker.parse()?, task: Some(task) })
    }
}

/// Identifies one task exactly: a later worker of the same name has another `uid`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskKey {
    pub session: Name,
    pub worker: Name,
    pub uid: Uuid,
    pub number: u32,
}

impl TaskKey {
    /// Returns the target `SESSION/NAME.N` that names this task.
    pub fn target(&self) -> Target {
        Target {
            session: Some(self.session.clone()),
            worker: self.worker.clone(),
            task: Some(self.number),
        }
    }
}

/// `NAME.N`.
impl Display for TaskKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.worker, self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_short_ascii_and_never_look_like_options_or_paths() {
        for good in ["a", "Fix_2-b", &"x".repeat(64)] {
            assert!(good.parse::<Name>().is_ok(), "{good}");
        }
        for bad in ["", "-a", "a b", "a.b", "../a", "é", &"x".repeat(65)] {
            assert!(bad.parse::<Name>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_target_has_an_optional_session_and_task() {
        let target: Target = "Team/Reviewer.12".parse().unwrap();
        assert_eq!(
            target,
            Target {
                session: "team".parse().ok(),
                worker: "reviewer".parse().unwrap(),
                task: Some(12)
            }
        );
        for bad in ["a.0", "a.", "a.b", "a/b/c", "/a"] {
            assert!(bad.parse::<Target>().is_err(), "{bad}");
        }
    }
}
