//! Termination and resize signals on Unix.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::platform::signals::Termination;

/// Catches the signals that tell this process to end, so that they no longer end it.
pub struct Terminations {
    hangup: Signal,
    terminate: Signal,
    interrupt: Signal,
}

impl Terminations {
    /// Starts catching those signals.
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    /// Waits for the next one.
    pub async fn next(&mut self) -> Termination {
        tokio::select! {
            _ = self.hangup.recv() => Termination::TerminalClosed,
            _ = self.terminate.recv() => Termination::Terminated,
            _ = self.interrupt.recv() => Termination::CtrlC,
        }
    }
}

/// Changes in the size of our terminal.
pub struct Resizes(Signal);

impl Resizes {
    /// Starts watching for changes.
    pub fn watch() -> io::Result<Self> {
        signal(SignalKind::window_change()).map(Self)
    }

    /// Waits for the next change.
    pub async fn next(&mut self) -> Option<()> {
        self.0.recv().await
    }
}
