//! Opens the pull request of a run or a worker.

use serde::{Deserialize, Serialize};

use super::name::{Named, find};
use crate::error::Result;
use crate::model::ids::Target;
use crate::plans::report::RunReport;
use crate::plans::verbs::pull_request;
use crate::workers::{Context, Request};

/// Has verified work pushed, its pull request opened or updated, and that watched. The reply is the
/// run that does so.
#[derive(Serialize, Deserialize)]
pub struct OpenPullRequest {
    pub worker: Target,
    pub is_draft: bool,
}

impl Request for OpenPullRequest {
    type Reply = RunReport;

    async fn run(self, cx: &Context<'_>) -> Result<RunReport> {
        match find(cx.caller, self.worker.whole_worker()?)? {
            Named::Worker(worker) => pull_request::of_worker(cx, &worker, self.is_draft),
            Named::Run(run) => pull_request::of_run(cx, run, self.is_draft),
        }
    }
}
