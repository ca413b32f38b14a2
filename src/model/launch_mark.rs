//! The mark by which the processes of one launch are recognized, so that they can be ended.

use std::fmt::{self, Display};
use std::str::FromStr;

use uuid::Uuid;

/// A value that all of a launch's processes inherit in their environment. `worker` is the uid of
/// the worker, the run or the batch.
#[derive(Clone, Copy, Debug)]
pub struct LaunchMark {
    pub worker: Uuid,
    pub launch: u32,
}

impl LaunchMark {
    /// Returns whether `other` marks this launch, or an earlier one of the same worker.
    pub fn covers(self, other: Self) -> bool {
        other.worker == self.worker && other.launch <= self.launch
    }
}

impl Display for LaunchMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.worker, self.launch)
    }
}

impl FromStr for LaunchMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(worker, launch): (&str, &str)| {
            Some(Self { worker: worker.parse().ok()?, launch: launch.parse().ok()? })
        };
        text.split_once(':').and_then(parse).ok_or("not a run's mark")
    }
}
