//! Concerns: what a person should know about a change before it is merged. `contract::concerns`
//! finds them.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::text;

/// Something in a diff that could make checks pass for the wrong reason, or that belongs in no
/// commit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Concern {
    pub kind: ConcernKind,
    /// The file's path from the repository's root.
    pub path: String,
    /// What has happened to that file. It never quotes a secret.
    pub message: String,
}

/// The rule that raised a concern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConcernKind {
    TestRemoved,
    TestSkipped,
    CheckChanged,
    Secret,
    LargeFile,
    OutsideLink,
}

impl ConcernKind {
    /// Returns whether only a person can let it be merged or pushed. For the other kinds a review
    /// is enough.
    pub fn holds_every_merge(self) -> bool {
        matches!(self, Self::Secret | Self::LargeFile | Self::OutsideLink)
    }
}

impl Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", text::line(&self.path, 300), text::line(&self.message, 500))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_concern_is_one_line_whatever_its_path_holds() {
        let concern =
            Concern { kind: ConcernKind::LargeFile, path: "a\nb".into(), message: "60 MB".into() };
        assert_eq!(concern.to_string(), "a b: 60 MB");
        assert_eq!(serde_json::to_value(&concern).unwrap()["kind"], "large_file");
    }
}
