//! The supervisor's clock.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep_until};

use crate::error::{Context, Result};
use crate::model::lifecycle;
use crate::platform::clock;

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
pub struct Timers {
    due: BTreeMap<Timer, Instant>,
    /// With the time that each has left.
    paused: BTreeMap<Timer, Duration>,
    /// The one that goes by the calendar.
    dated: Option<(Timer, SystemTime)>,
}

impl Timers {
    pub fn set(&mut self, timer: Timer, after: Duration) {
        self.due.insert(timer, Instant::now() + after);
    }

    pub fn set_for(&mut self, timer: Timer, time: SystemTime) {
        self.dated = Some((timer, time));
    }

    pub fn pause(&mut self, timer: Timer) {
        if let Some(due) = self.due.remove(&timer) {
            self.paused.insert(timer, due.saturating_duration_since(Instant::now()));
        }
    }

    pub fn resume(&mut self, timer: Timer) {
        if let Some(left) = self.paused.remove(&timer) {
            self.set(timer, left);
        }
    }

    pub fn clear(&mut self, timer: Timer) {
        self.due.remove(&timer);
        self.paused.remove(&timer);
        self.dated.take_if(|(dated, _)| *dated == timer);
    }

    /// One that a flood of messages has kept from its turn.
    pub fn long_overdue(&mut self) -> Option<Timer> {
        let (&timer, _) =
            self.due.iter().find(|(_, due)| due.elapsed() > Duration::from_millis(500))?;
        self.clear(timer);
        Some(timer)
    }

    pub async fn next(&mut self) -> Result<Timer> {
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
        timers.set(Timer::WireLost, Duration::ZERO);
        timers.pause(Timer::WireLost);
        timers.set_for(Timer::Alarm, SystemTime::now() + Duration::from_millis(20));
        assert_eq!(timers.next().await.unwrap(), Timer::Alarm);
        timers.resume(Timer::WireLost);
        assert_eq!(timers.next().await.unwrap(), Timer::WireLost);

        timers.set(Timer::WireLost, Duration::ZERO);
        timers.pause(Timer::WireLost);
        timers.clear(Timer::WireLost);
        timers.resume(Timer::WireLost);
        assert!(timers.due.is_empty());
    }
}
