//! Reads the record of a worker, a run, a session or all sessions.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::name::{Named, Scope, locate};
use crate::error::Result;
use crate::record::account::{self, Account};
use crate::record::attest::{self, Attestation, Digest};
use crate::record::sources::RecordSources;
use crate::record::{handoff, page};
use crate::workers::caller::Caller;
use crate::workers::{Context, Request};

fn sources(caller: &Caller, scope: &Scope) -> Result<RecordSources> {
    let home = &caller.home;
    match scope {
        Scope::Of(target) => match locate(caller, target.whole_worker()?)? {
            Named::Worker(dir) => RecordSources::of_worker(home, dir, &target.worker),
            Named::Run(dir) => RecordSources::of_run(home, dir),
        },
        Scope::Here => RecordSources::in_focus(caller),
        Scope::Session => RecordSources::of_sessions(home, Some(&caller.session)),
        Scope::Everything => RecordSources::of_sessions(home, None),
    }
}

/// Gives an account of what was done, what failed and what it cost.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub scope: Scope,
    /// What was over before then is left out, unless it needs a person.
    #[serde(default, with = "humantime_serde")]
    pub since: Option<SystemTime>,
}

impl Request for Report {
    type Reply = Account;

    async fn run(self, cx: &Context<'_>) -> Result<Account> {
        account::report(&cx.caller.home, sources(cx.caller, &self.scope)?, self.since)
    }
}

/// Gives that account together with its HTML page.
#[derive(Serialize, Deserialize)]
pub struct ReportPage(pub Report);

impl Request for ReportPage {
    type Reply = (Account, String);

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        page::report(&cx.caller.home, sources(cx.caller, &self.0.scope)?, self.0.since)
    }
}

/// Writes a brief from which another worker can take over.
#[derive(Serialize, Deserialize)]
pub struct Handoff(pub Scope);

impl Request for Handoff {
    type Reply = String;

    async fn run(self, cx: &Context<'_>) -> Result<String> {
        handoff::brief(cx, sources(cx.caller, &self.0)?)
    }
}

/// Checks the hash chains. With `expect`, all that an earlier digest covered must still be there
/// too.
#[derive(Serialize, Deserialize)]
pub struct Attest {
    pub scope: Scope,
    pub expect: Option<Digest>,
}

impl Request for Attest {
    type Reply = Attestation;

    async fn run(self, cx: &Context<'_>) -> Result<Attestation> {
        attest::attest(cx, &sources(cx.caller, &self.scope)?, self.expect)
    }
}
