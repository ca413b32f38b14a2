//! The supervisor's deadlines. An idle worker in a pane has none.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// The harness should be ready by now.
    Start,
    /// A TUI that is not ready may be showing a dialog.
    Stall,
    /// A dialog has had time to be drawn, or to close by itself.
    Dialog,
    /// The harness should have taken the prompt by now.
    Delivery,
    /// A task has waited long enough behind someone else's turn to say so.
    HeldUp,
    Deadline,
    /// The wire has been closed for this long, with its process still there.
    WireLost,
    Park,
    /// The route's own.
    Alarm,
}

#[derive(Default)]
pub struct Timers(BTreeMap<Timer, Instant>);

impl Timers {
    pub fn set(&mut self, timer: Timer, after: Duration) {
        self.0.insert(timer, Instant::now() + after);
    }

    pub fn clear(&mut self, timer: Timer) {
        self.0.remove(&timer);
    }

    /// Keeps the timer running for as long as `condition` holds.
    pub fn run_while(&mut self, condition: bool, timer: Timer, after: Duration) {
        if condition {
            self.0.entry(timer).or_insert_with(|| Instant::now() + after);
        } else {
            self.clear(timer);
        }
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
