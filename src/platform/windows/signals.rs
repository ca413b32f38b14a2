//! The console's events.

use std::io;

use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

use super::terminal::RESIZED;
use crate::platform::signals::Termination;

/// Catches the events that tell this process to end, so that they no longer end it. A console that
/// closes allows a few seconds.
pub struct Terminations {
    close: CtrlClose,
    ctrl_break: CtrlBreak,
    ctrl_c: CtrlC,
}

impl Terminations {
    /// Starts catching those events.
    pub fn catch() -> io::Result<Self> {
        Ok(Self { close: ctrl_close()?, ctrl_break: ctrl_break()?, ctrl_c: ctrl_c()? })
    }

    /// Waits for the next one.
    pub async fn next(&mut self) -> Termination {
        tokio::select! {
            _ = self.close.recv() => Termination::TerminalClosed,
            _ = self.ctrl_break.recv() => Termination::Terminated,
            _ = self.ctrl_c.recv() => Termination::CtrlC,
        }
    }
}

/// Changes in the size of our terminal. They come with its input, so only while that is being read.
pub struct Resizes;

impl Resizes {
    /// Starts watching for changes.
    pub fn watch() -> io::Result<Self> {
        Ok(Self)
    }

    /// Waits for the next change.
    pub async fn next(&mut self) -> Option<()> {
        RESIZED.notified().await;
        Some(())
    }
}
