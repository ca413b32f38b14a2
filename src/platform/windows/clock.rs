//! A timer on the clock that tells the time of day.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::ptr::null;
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Foundation::{FALSE, TRUE};
use windows_sys::Win32::System::Threading::{CreateWaitableTimerW, SetWaitableTimer};

use super::handle::{check, own, signalled};

/// The time from 1601, where Windows counts from, to 1970.
const BEFORE_EPOCH: Duration = Duration::from_secs(11_644_473_600);

/// Resolves at `time`, or on waking if the machine has slept past it. Nothing wakes before then.
pub async fn reach(time: SystemTime) -> io::Result<()> {
    let Ok(since_epoch) = time.duration_since(SystemTime::UNIX_EPOCH) else { return Ok(()) };
    let due = i64::try_from((BEFORE_EPOCH + since_epoch).as_nanos() / 100).unwrap_or(i64::MAX);
    // The timer goes by a coarser clock than `now`, and can be early by a tick.
    while SystemTime::now() < time {
        // SAFETY: both pointers may be null.
        let timer = unsafe { own(CreateWaitableTimerW(null(), TRUE, null())) }?;
        // SAFETY: the handle is open, and there is no callback.
        check(unsafe { SetWaitableTimer(timer.as_raw_handle(), &due, 0, None, null(), FALSE) })?;
        signalled(timer).await?;
    }
    Ok(())
}
