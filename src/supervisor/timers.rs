//! The supervisor's clock.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::lifecycle;

/// Whose timer it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Lifecycle(lifecycle::Timer),
    /// The wire has been closed for this long, with its process still there.
    WireLost,
    /// The route's own.
    Alarm,
}

/// When each running timer is due.
#[derive(Default)]
pub struct Timers(BTreeMap<Timer, Instant>);

impl Timers {
    pub fn set(&mut self, timer: Timer, after: Duration) {
        self.0.insert(timer, Instant::now() + after);
    }

    pub fn clear(&mut self, timer: Timer) {
        self.0.remove(&timer);
    }

    /// One that a flood of messages has kept from its turn.
    pub fn long_overdue(&mut self) -> Option<Timer> {
        let (&timer, _) = self.0.iter().find(|(_, due)| due.elapsed() > Duration::from_millis(500))?;
        self.clear(timer);
        Some(timer)
    }

    pub async fn next(&mut self) -> Timer {
        let Some((&timer, &due)) = self.0.iter().min_by_key(|(_, due)| **due) else {
            return std::future::pending().await;
        };
        sleep_until(due).await;
        self.clear(timer);
        timer
    }
}
