//! Tells how things stand, and what was decided.

use serde::{Deserialize, Serialize};

use super::{Context, Request};
use crate::error::{Error, Result};
use crate::model::ids::Target;
use crate::model::report::WorkerReport;
use crate::store::decisions::{self, Decision};

/// The present state of some workers.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Of(Target),
    Session,
    Everything,
}

/// A worker that cannot be read hides no other.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub workers: Vec<WorkerReport>,
    pub errors: Vec<Error>,
}

impl Request for Status {
    type Reply = Listing;

    async fn run(self, cx: &Context<'_>) -> Result<Listing> {
        let session = match self {
            Self::Of(target) => {
                let worker = cx.caller.find(&target)?;
                return Ok(Listing { workers: vec![worker.status(&worker.state()?)], errors: Vec::new() });
            }
            Self::Session => Some(&cx.caller.session),
            Self::Everything => None,
        };
        let mut listing = Listing::default();
        for worker in cx.caller.home.workers(session)? {
            match worker.and_then(|worker| Ok(worker.status(&worker.state()?))) {
                Ok(report) => listing.workers.push(report),
                Err(error) => listing.errors.push(error),
            }
        }
        Ok(listing)
    }
}

/// The last decisions, newest first. A person sees those of every session.
#[derive(Serialize, Deserialize)]
pub struct Why {
    pub count: usize,
}

impl Request for Why {
    type Reply = Vec<Decision>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<Decision>> {
        decisions::newest_first(&cx.caller.home, (!cx.caller.is_person).then_some(&cx.caller.session), self.count)
    }
}
