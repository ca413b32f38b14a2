//! Reads one plan run's journal into its part of the account.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::focus::Labels;
use super::tasks::{Span, SpanKind};
use super::workers::LandingRecord;
use crate::error::Result;
use crate::plans::report::RunReport;
use crate::plans::run::event::RunEvent;
use crate::plans::store::Run;
use crate::store::Home;

/// All that the record says of one run.
#[derive(Serialize, Deserialize)]
pub struct RunAccount {
    /// Its name, with its session where the account covers several.
    pub name: String,
    #[serde(flatten)]
    pub report: RunReport,
    /// In a word or two, such as `merged` or `to merge`.
    pub standing: String,
    /// What a ticket is about.
    pub topic: Option<String>,
    /// When something last happened in it.
    #[serde(with = "humantime_serde")]
    pub updated_at: SystemTime,
    pub approvals: Vec<ApprovalRecord>,
    /// The time that went to no task: its own checks, and its waits.
    pub spans: Vec<Span>,
}

/// That a plan was let run.
#[derive(Serialize, Deserialize)]
pub struct ApprovalRecord {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub by: String,
    pub digest: String,
}

/// A run, with what has become of it.
pub(super) struct RunStory {
    pub run: Run,
    pub account: RunAccount,
    pub merges: Vec<LandingRecord>,
}

impl RunStory {
    pub fn read(home: &Home, dir: PathBuf, labels: &Labels) -> Result<Self> {
        let mut run = Run::unread(home, dir)?;
        let name = labels.of(&run.spec.session, &run.spec.name);
        let (mut approvals, mut merges, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        let (mut open, mut updated_at) = (None, run.spec.created);
        run.look(&mut |entry, _| {
            let at = entry.at;
            let kind = match &entry.event {
                RunEvent::Note { .. }
                | RunEvent::Released { .. }
                | RunEvent::Located(_)
                | RunEvent::Read => {
                    return;
                }
                RunEvent::Shared(_) | RunEvent::Decided { .. } | RunEvent::Amended { .. } => return,
                RunEvent::Adopted { .. } => return,
                RunEvent::Queued(_) => Some(SpanKind::Queued),
                RunEvent::Busy { with } if with.contains("check") || with.contains("set-up") => {
                    Some(SpanKind::Checking)
                }
                RunEvent::Busy { with } if with == "queued" => Some(SpanKind::Queued),
                RunEvent::Waiting { .. } => Some(SpanKind::Waiting),
                RunEvent::Ended(ending) if ending.topic.is_some() => Some(SpanKind::Waiting),
                _ => None,
            };
            updated_at = at;
            let waits_for = if let RunEvent::Queued(wait) = &entry.event {
                wait.waits_for.clone()
            } else {
                Vec::new()
            };
            let next = kind.map(|kind| Span { kind, from: at, to: at, waits_for });
            spans.extend(std::mem::replace(&mut open, next).map(|span| Span { to: at, ..span }));
            match &entry.event {
                RunEvent::Approved { digest, by } => {
                    approvals.push(ApprovalRecord { at, by: by.clone(), digest: digest.clone() })
                }
                RunEvent::Merged(landed) => merges.push(LandingRecord {
                    name: name.clone(),
                    at,
                    commit: landed.commit.clone(),
                }),
                _ => {}
            }
        })?;
        // A wait for a person would stretch the timeline from the night to the morning.
        let is_going = run.state.ending().is_none() && !run.state.is_held_up();
        spans.extend(open.filter(|_| is_going).map(|span| Span { to: SystemTime::now(), ..span }));
        let report = run.report();
        let (standing, topic) = (report.standing(), report.topic());
        Ok(Self {
            account: RunAccount { name, report, standing, topic, updated_at, approvals, spans },
            run,
            merges,
        })
    }
}
