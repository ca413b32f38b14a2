//! Reaps every child, adopted orphans too, and tells of the ones that we started.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::rc::Rc;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::error::{ErrorContext, Result};

/// The children of this process whose exits someone waits for.
#[derive(Clone, Default)]
pub struct Children(Rc<RefCell<HashMap<u32, oneshot::Sender<ExitStatus>>>>);

impl Children {
    /// Starts reaping children as they exit.
    pub fn start() -> Result<Self> {
        let children = Self::default();
        let reaper = children.clone();
        let mut signals = signal(SignalKind::child()).doing("handle signals")?;
        tokio::task::spawn_local(async move {
            while signals.recv().await.is_some() {
                reaper.reap();
            }
        });
        Ok(children)
    }

    /// Returns a future for a child's exit. Call this straight after the spawn, with no `await`
    /// between.
    pub fn exit_of(&self, pid: u32) -> impl Future<Output = ExitStatus> + use<> {
        let (sender, exit) = oneshot::channel();
        self.0.borrow_mut().insert(pid, sender);
        async { exit.await.unwrap_or_default() }
    }

    /// Asks a child to end. It does nothing once the child has been reaped, when its pid may be
    /// another's.
    pub fn terminate(&self, pid: u32) {
        if self.0.borrow().contains_key(&pid) {
            kill(Pid::from_raw(pid as i32), Signal::SIGTERM).ok();
        }
    }

    /// Reaps every child that has exited, and tells whoever waits for it.
    pub fn reap(&self) {
        loop {
            let (pid, raw_status) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) => (pid, code << 8),
                Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, signal as i32),
                _ => return,
            };
            if let Some(waiting) = self.0.borrow_mut().remove(&(pid.as_raw() as u32)) {
                waiting.send(ExitStatus::from_raw(raw_status)).ok();
            }
        }
    }
}
