//! Signals.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::platform::signals::Termination;

/// From its creation on, being told to end no longer ends this process.
pub struct Terminations {
    hangup: Signal,
    terminate: Signal,
    interrupt: Signal,
}

impl Terminations {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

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
    pub fn watch() -> io::Result<Self> {
        signal(SignalKind::window_change()).map(Self)
    }

    pub async fn next(&mut self) -> Option<()> {
        self.0.recv().await
    }
}
