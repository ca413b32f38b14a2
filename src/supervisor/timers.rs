//! The supervisor's clock.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep_until};

use crate::error::{ErrorContext, Result};
use crate::model::lifecycle;
use crate::platform::clock;

/// Whose timer it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimerKey {
    Lifecycle(lifecycle::Timer),
    /// The wire has been closed for this long, with its process still there.
    WireLost,
    /// The route's own.
    Alarm,
}

/// When each running timer is due.
#[derive(Default)]
pub struct Timers {
    due: BTreeMap<TimerKey, Instant>,
    /// The paused timers, with the time that each has left.
    paused: BTreeMap<TimerKey, Duration>,
    /// The one timer that goes by the time of day.
    dated: Option<(TimerKey, SystemTime)>,
}

impl Timers {
    /// Starts a timer, or restarts it.
    pub fn set(&mut self, timer: TimerKey, after: Duration) {
        self.due.insert(timer, Instant::now() + after);
    }

    /// Starts a timer that expires at a time of day, even if the machine sleeps meanwhile.
    pub fn set_for(&mut self, timer: TimerKey, time: SystemTime) {
        self.dated = Some((timer, time));
    }

    /// Pauses a timer, which keeps the time that it has left.
    pub fn pause(&mut self, timer: TimerKey) {
        if let Some(due) = self.due.remove(&timer) {
            self.paused.insert(timer, due.saturating_duration_since(Instant::now()));
        }
    }

    /// Resumes a paused timer.
    pub fn resume(&mut self, timer: TimerKey) {
        if let Some(left) = self.paused.remove(&timer) {
            self.set(timer, left);
        }
    }

    /// Stops a timer.
    pub fn clear(&mut self, timer: TimerKey) {
        self.due.remove(&timer);
        self.paused.remove(&timer);
        self.dated.take_if(|(dated, _)| *dated == timer);
    }

    /// Takes a timer that expired a while ago, and that a flood of messages has kept from being
    /// handled.
    pub fn long_overdue(&mut self) -> Option<TimerKey> {
        let (&timer, _) =
            self.due.iter().find(|(_, due)| due.elapsed() > Duration::from_millis(500))?;
        self.clear(timer);
        Some(timer)
    }

    /// Waits for the next timer to expire.
    pub async fn next(&mut self) -> Result<TimerKey> {
        let soonest =
            self.due.iter().min_by_key(|(_, due)| **due).map(|(timer, due)| (*timer, *due));
        let counted = async {
            let (timer, due) = soonest?;
            sleep_until(due).await;
            Some(timer)
        };
        let dated = async {
            let (timer, time) = self.dated?;
            Some(clock::reach(time).await.map(|()| timer))
        };
        let timer = tokio::select! {
            Some(timer) = counted => timer,
            Some(timer) = dated => timer.doing("set an alarm")?,
            else => std::future::pending().await,
        };
        self.clear(timer);
        Ok(timer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_paused_timer_waits_and_a_cleared_one_does_not_resume() {
        let mut timers = Timers::default();
        timers.set(TimerKey::WireLost, Duration::ZERO);
        timers.pause(TimerKey::WireLost);
        timers.set_for(TimerKey::Alarm, SystemTime::now() + Duration::from_millis(20));
        assert_eq!(timers.next().await.unwrap(), TimerKey::Alarm);
        timers.resume(TimerKey::WireLost);
        assert_eq!(timers.next().await.unwrap(), TimerKey::WireLost);

        timers.set(TimerKey::WireLost, Duration::ZERO);
        timers.pause(TimerKey::WireLost);
        timers.clear(TimerKey::WireLost);
        timers.resume(TimerKey::WireLost);
        assert!(timers.due.is_empty());
    }
}
