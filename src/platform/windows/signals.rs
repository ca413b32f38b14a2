//! The console's events.

use std::io;

use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

use super::terminal::RESIZED;
use crate::platform::signals::Termination;

/// From its creation on, being told to end no longer ends this process. A console that closes
/// allows a few seconds.
pub struct Terminations {
    close: CtrlClose,
    ctrl_break: CtrlBreak,
    ctrl_c: CtrlC,
}

impl Terminations {
    pub fn catch() -> io::Result<Self> {
        Ok(Self { close: ctrl_close()?, ctrl_break: ctrl_break()?, ctrl_c: ctrl_c()? })
    }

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
    pub fn watch() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) -> Option<()> {
        RESIZED.notified().await;
        Some(())
    }
}
