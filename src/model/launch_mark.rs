//! How a worker's processes are known as its own.

use std::fmt::{self, Display};
use std::str::FromStr;

use uuid::Uuid;

/// Inherited by all of a run's processes, in their environment.
#[derive(Clone, Copy, Debug)]
pub struct LaunchMark {
    pub worker: Uuid,
    pub launch: u32,
}

impl LaunchMark {
    /// A mark also stands for the worker's earlier runs, never for later ones.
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
