//! Tells whether a supervisor or a runner is alive, by a file that it keeps locked for life.
//!
//! The kernel frees the lock however the process ends. Everyone else takes it shared, and so is in
//! nobody's way.

use std::fs::{File, TryLockError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::error::{ErrorContext, Result};

/// What a journal says of its process.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "snake_case")]
pub enum Liveness {
    /// It has been launched, and must take its lock by this time.
    Starting {
        #[serde(with = "humantime_serde")]
        until: SystemTime,
    },
    /// The process of this launch has taken its lock.
    Live {
        launch: u32,
    },
    /// It has no process, and waits for the scheduler of this batch.
    Queued {
        batch: uuid::Uuid,
    },
    Gone,
}

/// Returns whether the process still holds its lock.
pub fn is_held(alive: &File) -> Result<bool> {
    match alive.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error).doing("test a process's lock"),
    }
}

/// Calls `then`, on a thread of its own, once the process has ended.
pub fn when_released(alive: File, then: impl FnOnce() + Send + 'static) -> Result<()> {
    let wait = move || {
        drop(alive.lock_shared());
        drop(alive);
        then();
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(wait).map(drop).doing("start a thread")
}
