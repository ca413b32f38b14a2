//! Waits for a time of day. The clock behind ordinary timers stands still while the machine sleeps.

use std::io;
use std::os::fd::AsFd;
use std::time::SystemTime;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Resolves at `time`, or on waking if the machine has slept past it. Nothing wakes before then.
pub async fn reach(time: SystemTime) -> io::Result<()> {
    let Ok(since_epoch) = time.duration_since(SystemTime::UNIX_EPOCH) else { return Ok(()) };
    let alarm = super::os::alarm_at(since_epoch)?;
    let descriptor = alarm.as_fd().try_clone_to_owned()?;
    // SAFETY: it owns its descriptor, and is never replaced.
    let alarm = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?;
    alarm.readable().await.map(drop)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn it_resolves_once_the_time_has_come_and_not_before() {
        let soon = SystemTime::now() + Duration::from_millis(30);
        reach(soon).await.unwrap();
        assert!(SystemTime::now() >= soon);
        reach(soon - Duration::from_hours(1)).await.unwrap();
    }
}
