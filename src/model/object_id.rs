//! Git's ids, with a type for each kind of object, so that a tree is never taken for a commit.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::ops::Deref;

use serde::{Deserialize, Serialize};

macro_rules! object_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            /// Wraps an id that git has printed.
            pub fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<OsStr> for $name {
            fn as_ref(&self) -> &OsStr {
                self.0.as_ref()
            }
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

object_id! {
    /// The full id of a commit.
    CommitId
}

object_id! {
    /// The full id of a tree.
    TreeId
}

/// Returns whether this is an object's full id. Git might read other words as an option or a range.
pub fn is_object_id(id: &str) -> bool {
    matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The commits that `tip` has and `base` lacks: git's `base..tip`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub base: CommitId,
    pub tip: CommitId,
}

impl Range {
    /// Returns the range that ends at `commit` and has no commit.
    pub fn empty_at(commit: &CommitId) -> Self {
        Self { base: commit.clone(), tip: commit.clone() }
    }

    /// Returns whether the range has no commit.
    pub fn is_empty(&self) -> bool {
        self.base == self.tip
    }
}

impl Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.base, self.tip)
    }
}
