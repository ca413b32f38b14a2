//! Every request that a command, the tool or another machine can make.
//!
//! [`AnyRequest`] lists them all. Those that take a name are defined here: each has [`name`]
//! resolve it once, to a worker or a run, and calls the layer that does the work. The others are
//! defined beside the code that they run.
//!
//! A request is sent under its type's name in snake case, unless the list gives another. Hosts of
//! other builds rely on those names, so they do not change.

pub mod control;
pub mod direct;
pub mod events;
pub mod finish;
pub mod look;
pub mod name;
pub mod plans;
pub mod pull_request;
pub mod record;
pub mod wait;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{ErrorContext as _, Result};
use crate::workers::envelope::Dispatch;
use crate::workers::{self, Context, Request, hosts};
use crate::{backlog, tickets};

macro_rules! requests {
    ($($($module:ident)::+ => [$($(#[$attribute:meta])* $verb:ident),+],)+) => {
        /// The requests, by their own names.
        mod all {
            use super::*;
            $(pub use $($module)::+::{$($verb),+};)+
        }

        /// Any request, as an envelope holds it.
        #[derive(Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum AnyRequest {
            $($($(#[$attribute])* $verb(Box<all::$verb>),)+)+
        }

        impl Dispatch for AnyRequest {
            async fn dispatch(self, cx: &Context<'_>) -> Result<Value> {
                match self {
                    $($(Self::$verb(request) => serde_json::to_value(request.run(cx).await?),)+)+
                }
                .doing("write the reply")
            }
        }
    };
}

requests! {
    control => [#[serde(rename = "send_task")] Send, Stop, Close, Amend],
    direct => [Interrupt, Steer, Screen, Keys, FindPane],
    events => [Events],
    finish => [Merge, FinishTicket, Remove, Prune, PlanPurge, Purge],
    look => [Status, GetResult, Logs, Diff],
    plans => [ShowPlan, StartPlans, StartDraft, Resume, GetProposal],
    pull_request => [OpenPullRequest],
    record => [Report, ReportPage, Handoff, Attest],
    wait => [Wait, #[serde(rename = "attend")] FollowRuns, MarkRead],
    backlog::tickets => [RunTickets],
    tickets::requests => [ListTickets],
    tickets::ticket => [NewTicket],
    tickets::issues => [ImportIssues],
    tickets::map => [WriteMap],
    tickets::bootstrap => [Bootstrap],
    workers::spawn => [Spawn, #[serde(rename = "vet")] ValidateSpawn],
    workers::confinement => [WhyUnconfined],
    workers::one_shot => [#[serde(rename = "run")] OneShot],
    workers::history => [Why],
    workers::stop => [ParentQuits],
    workers::project => [Trust, ListRoles],
    workers::init => [ProposeInit, Init],
    workers::install => [PlanInstall, Install],
    workers::doctor => [Doctor],
    hosts::guest => [ListHarnesses, Adopt, Direct, Dismiss],
    hosts::replicas => [
        FindMissing,
        Pack,
        #[serde(rename = "stock")] ImportPack,
        #[serde(rename = "look_at")] InspectReplica,
        #[serde(rename = "align")] SyncReplica,
        #[serde(rename = "lend")] PrepareReplica
    ],
    workers::hosts => [Upload, Download],
}
