//! A timer on the clock that tells the time of day.

use std::io;
use std::os::fd::AsFd;
use std::time::SystemTime;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Resolves at `time`, or on waking if the machine has slept past it. Nothing wakes before then.
pub async fn reach(time: SystemTime) -> io::Result<()> {
    let Ok(since_epoch) = time.duration_since(SystemTime::UNIX_EPOCH) else { return Ok(()) };
    let alarm = super::kernel::alarm_at(since_epoch)?;
    let descriptor = alarm.as_fd().try_clone_to_owned()?;
    // SAFETY: it owns its descriptor, and is never replaced.
    let alarm = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?;
    alarm.readable().await.map(drop)
}
