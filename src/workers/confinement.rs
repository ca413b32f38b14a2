//! Decides whether a new worker is confined. By default it is, where that can be enforced. A
//! request for it where it cannot is refused.

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::hosts::client::HostClient;
use super::resolve::NewWorker;
use super::{Context, Request};
use crate::error::{Kind, Result};
use crate::model::options::Access;
use crate::model::spec::Spec;
use crate::platform::sandbox::enforcement;
use crate::sandbox::policy;

/// Asks a machine why it does not confine by default. The reply is `None` if it does.
#[derive(Serialize, Deserialize)]
pub struct WhyUnconfined {}

impl Request for WhyUnconfined {
    type Reply = Option<String>;

    async fn run(self, _: &Context<'_>) -> Result<Option<String>> {
        Ok(why_unconfined_here())
    }
}

/// Returns why this machine does not confine workers by default, or `None` if it does.
pub(super) fn why_unconfined_here() -> Option<String> {
    match enforcement() {
        Ok(found) => (!found.is_default).then(|| format!("{} is used only on request", found.name)),
        Err(why) => Some(why),
    }
}

/// Returns why the worker cannot be confined by default, if it cannot. Its work is checked here
/// even if it is on a host.
fn why_unconfined(caller: &Caller, spec: &Spec) -> Result<Option<String>> {
    let (None, Some(remote)) = (why_unconfined_here(), &spec.remote) else {
        return Ok(why_unconfined_here());
    };
    let why = match HostClient::new(caller, &remote.host)?.ask_blocking(WhyUnconfined {}) {
        Err(error) if error.kind == Kind::Usage => Some("it needs a newer multi-harness".into()),
        answer => answer?,
    };
    Ok(why.map(|why| format!("on {}, {why}", remote.host)))
}

/// Refuses a confined worker that this machine could not confine. A host does the same for its
/// part.
pub fn require_enforceable(caller: &Caller, spec: &Spec) -> Result<()> {
    match policy::confinement_of(spec, &caller.env) {
        Some(_) if spec.remote.is_some() && spec.workplace().is_none() => Ok(()),
        Some(confinement) => policy::require_enforceable(&caller.home, &confinement.root),
        None => Ok(()),
    }
}

impl NewWorker {
    /// Gives it the default access of a worker in a worktree, unless another has been chosen. It
    /// gets a note if that has to be full access.
    pub fn confine_where_possible(&mut self, caller: &Caller) -> Result<()> {
        if !self.has_default_access {
            return Ok(());
        }
        match why_unconfined(caller, &self.spec)? {
            Some(why) => {
                self.notes.push(format!("this runs with full access, and no sandbox: {why}"))
            }
            None => self.confine_by_default(),
        }
        self.has_default_access = false;
        Ok(())
    }

    /// Confines it, unless another access has been chosen.
    pub fn confine_by_default(&mut self) {
        if self.has_default_access {
            self.spec.access = Access::Confined;
        }
    }
}
