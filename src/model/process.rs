//! Where a worker's supervisor is in its life, and which processes and pane it has.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Whether the worker has a supervisor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "snake_case")]
pub enum SupervisorState {
    Starting {
        #[serde(with = "humantime_serde")]
        until: SystemTime,
    },
    Live(LiveProcesses),
    WindingDown {
        supervisor_pid: u32,
        then: DownReason,
    },
    Down {
        rest: DownReason,
    },
}

impl Default for SupervisorState {
    fn default() -> Self {
        Self::Down { rest: DownReason::Parked }
    }
}

/// The processes of a launch that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveProcesses {
    pub supervisor_pid: u32,
    pub pid: Option<u32>,
    pub pane: Option<Pane>,
    pub ready: bool,
}

/// A worker's pane, as the supervisor saw it from inside. Ids are reused, so it means something
/// only while that supervisor lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    pub id: String,
    /// tmux's socket, or Zellij's session.
    pub server: String,
}

/// Why a worker has no process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DownReason {
    Parked,
    Exited,
    Closed,
    /// A later build's reason is read as this.
    #[serde(other)]
    Stopped,
}
