//! Tells of the exits of the children that we started.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::windows::process::ExitStatusExt;
use std::process::ExitStatus;
use std::rc::Rc;

use super::process::{KILLED, ProcessHandle, end_group};
use crate::error::Result;
use crate::platform::process::Force;

/// The children of this process whose exits someone waits for. An open handle keeps a pid from
/// being reused.
#[derive(Clone, Default)]
pub struct Children(Rc<RefCell<HashMap<u32, Rc<ProcessHandle>>>>);

impl Children {
    /// Returns an empty set of children.
    pub fn start() -> Result<Self> {
        Ok(Self::default())
    }

    /// Returns a future for a child's exit. Call this straight after the spawn, while its `Child`
    /// exists.
    pub fn exit_of(&self, pid: u32) -> impl Future<Output = ExitStatus> + use<> {
        let child = ProcessHandle::open(pid).map(Rc::new);
        let living = self.0.clone();
        living.borrow_mut().extend(child.iter().map(|child| (pid, child.clone())));
        async move {
            let status = async { child?.exit().await }.await;
            living.borrow_mut().remove(&pid);
            status
                .inspect_err(|error| tracing::error!(%error, "lost a child"))
                .unwrap_or(ExitStatus::from_raw(KILLED))
        }
    }

    /// Ends a child with its descendants, since it is given no chance to end them.
    pub fn terminate(&self, pid: u32) {
        if self.0.borrow().contains_key(&pid) {
            end_group(pid, Force::Ask);
        }
    }

    /// Does nothing, since Windows has no zombies.
    pub fn reap(&self) {}
}
