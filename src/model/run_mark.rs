//! How a worker's processes are known as its own.

use std::fmt::{self, Display};
use std::str::FromStr;

use uuid::Uuid;

/// Inherited by all of a run's processes, in their environment.
#[derive(Clone, Copy, Debug)]
pub struct RunMark {
    pub worker: Uuid,
    pub run: u32,
}

impl RunMark {
    /// A mark also stands for the worker's earlier runs, never for later ones.
    pub fn covers(self, other: Self) -> bool {
        other.worker == self.worker && other.run <= self.run
    }
}

impl Display for RunMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.worker, self.run)
    }
}

impl FromStr for RunMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(worker, run): (&str, &str)| {
            Some(Self { worker: worker.parse().ok()?, run: run.parse().ok()? })
        };
        text.split_once(':').and_then(parse).ok_or("not a run's mark")
    }
}
