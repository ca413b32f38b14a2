//! The moments at which a run ended or came to need someone, for `events` and `notify`.

use std::time::SystemTime;

use super::report::RunReport;
use super::run::event::{RunEnding, RunEvent};
use super::run::state::RunState;
use super::store::Run;
use crate::error::Result;
use crate::model::outcome::Outcome;

impl RunState {
    /// Returns whether a person should hear of the event, when it comes in this state.
    pub fn is_news(&self, event: &RunEvent) -> bool {
        match event {
            RunEvent::Ended(ending) => !self.is_told_already(ending),
            RunEvent::Progressed(status) => {
                status.attention.is_some()
                    && self.task_status().is_none_or(|last| last.attention != status.attention)
            }
            _ => false,
        }
    }

    /// Returns whether this launch has only found that the run is merged, as it was before.
    fn is_told_already(&self, ending: &RunEnding) -> bool {
        ending.outcome == Some(Outcome::Completed)
            && self.current.was_delivered
            && !self.current.has_assigned
    }
}

impl Run {
    /// Reads the journal on, and returns the run's report as of each such moment.
    pub fn read_news(&mut self) -> Result<Vec<(SystemTime, RunReport)>> {
        let mut news = Vec::new();
        let mut then = Self::in_memory(&self.home, self.dir.clone(), (*self.spec).clone());
        let mut last = self.state.task_status().and_then(|status| status.attention.clone());
        self.look(&mut |entry, state| {
            let attention = state.task_status().and_then(|status| status.attention.clone());
            let has_ended =
                matches!(&entry.event, RunEvent::Ended(ending) if !state.is_told_already(ending));
            if has_ended || attention.is_some() && attention != last {
                then.state = state.clone();
                news.push((entry.at, then.report()));
            }
            last = attention;
        })?;
        Ok(news)
    }
}
