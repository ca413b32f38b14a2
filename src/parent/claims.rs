//! Keeps a result that a call is about to return out of the notices, so that the parent gets it
//! once.

use std::sync::Arc;

use tokio::sync::watch;

use crate::model::ids::TaskKey;

/// The results that the calls under way will return. A task is in it once for each such call.
#[derive(Clone, Default)]
pub struct Claimed(Arc<watch::Sender<Vec<TaskKey>>>);

impl Claimed {
    /// Returns the tasks that are claimed now.
    pub fn now(&self) -> Vec<TaskKey> {
        self.0.borrow().clone()
    }

    /// Subscribes to changes in the claims.
    pub fn watch(&self) -> watch::Receiver<Vec<TaskKey>> {
        self.0.subscribe()
    }
}

/// One call's claims, which hold until it is dropped.
pub struct Claims {
    all: Claimed,
    own: Vec<TaskKey>,
}

impl Claims {
    /// Begins a call's claims, with none yet.
    pub fn new(all: Claimed) -> Self {
        Self { all, own: Vec::new() }
    }

    /// Claims a task's result for this call.
    pub fn add(&mut self, task: TaskKey) {
        self.own.push(task.clone());
        self.all.0.send_modify(|all| all.push(task));
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        for task in &self.own {
            self.all.0.send_modify(|all| {
                drop(all.iter().position(|other| other == task).map(|at| all.swap_remove(at)))
            });
        }
    }
}
