//! The events that a worker's journal records.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::checkout::MergeRecord;
use super::contract::Contract;
use super::host::Host;
use super::outcome::{Attention, TaskEnding, Text, Usage};
use super::process::{DownReason, Pane};

/// One thing that has happened to a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum WorkerEvent {
    /// A supervisor is being started. A launch is one supervisor's life.
    Launching {
        #[serde(rename = "run")]
        launch: u32,
    },
    Supervised {
        supervisor_pid: u32,
        pane: Option<Pane>,
    },
    HarnessProcess {
        pid: Option<u32>,
    },
    Ready,
    Conversation {
        id: String,
    },
    Queued {
        task: u32,
        prompt: Text,
        #[serde(with = "humantime_serde")]
        max_time: Duration,
        /// The id of the request that queued it, if that request may be repeated.
        #[serde(skip_serializing_if = "Option::is_none")]
        request: Option<Uuid>,
    },
    Accepted {
        task: u32,
    },
    Activity {
        task: u32,
        activity: Option<String>,
    },
    Attention {
        task: u32,
        attention: Option<Attention>,
    },
    Overdue {
        task: u32,
    },
    Ended {
        task: u32,
        duration_ms: Option<u64>,
        #[serde(flatten)]
        ending: Box<TaskEnding>,
    },
    Read {
        task: u32,
    },
    Contract {
        #[serde(rename = "scaffold")]
        contract: Contract,
        by: String,
        reason: String,
    },
    /// The supervisor is to end the worker's processes and exit.
    WindingDown {
        then: DownReason,
    },
    Down {
        rest: DownReason,
    },
    Merged(MergeRecord),
    /// The worktree's set-up command has succeeded.
    SetUp,
    /// What an open task has used so far, so that the figure outlives a crash of the supervisor.
    Used {
        task: u32,
        usage: Usage,
    },
    /// A task waits for a usage limit to be lifted, or no longer does.
    Limited {
        task: u32,
        attention: Option<Attention>,
    },
    /// The worker runs on a host. This is a mirror's first event, and comes again with each
    /// amendment that has checks.
    Entrusted {
        host: Host,
        checks: Vec<String>,
    },
    /// A mirror's host is out of reach, or with no `trouble` is back.
    Reach {
        trouble: Option<String>,
    },
    GoneFromHost,
    /// An event that a later build wrote. It stays in the journal, and the state beside it says
    /// what it led to.
    #[serde(other)]
    Unknown,
}

impl WorkerEvent {
    /// Returns whether it says that a task has ended, or needs someone.
    pub fn is_news(&self) -> bool {
        matches!(
            self,
            Self::Ended { .. }
                | Self::Overdue { .. }
                | Self::Attention { attention: Some(_), .. }
                | Self::Limited { attention: Some(_), .. }
        )
    }

    /// Returns whether the event must be synced to disk. The others describe a launch, which a
    /// power cut ends anyway, or mark a result as read, whose loss only repeats that result.
    pub fn must_survive(&self) -> bool {
        match self {
            Self::Queued { .. }
            | Self::Ended { .. }
            | Self::Conversation { .. }
            | Self::Contract { .. }
            | Self::Entrusted { .. }
            | Self::Merged(_)
            | Self::SetUp => true,
            Self::WindingDown { then: rest } | Self::Down { rest } => *rest == DownReason::Closed,
            _ => false,
        }
    }
}
