//! What goes between a client and the link, and between the link and a host. Each message is one
//! line of JSON.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::guest::{Adopt, Direct, Dismiss, ListHarnesses};
use super::parcel::{Download, Upload};
use super::replicas::{FindMissing, ImportPack, InspectReplica, Pack, PrepareReplica, SyncReplica};
use crate::error::{Error, Kind, Result};
use crate::git::history::DiffOptions;
use crate::model::ids::Target;
use crate::platform::env::Env;
use crate::platform::wire::MAX_MESSAGE;
use crate::store::mirror::{Cursor, Piece};
use crate::workers::amend::Amendment;
use crate::workers::confinement::WhyUnconfined;
use crate::workers::send::SendTask;

/// The version of the protocol. It rises with any change that an older host would misread or
/// ignore, such as a new limit in a spec.
pub const PROTOCOL: u32 = 1;
/// The start of a host's first line, which goes on with its protocol and its version.
pub const GREETING: &str = "multi-harness-host ";
/// The start of each later line. Any other line is noise from the host's shell.
pub const FRAME: &str = "mh>";

macro_rules! host_requests {
    ($($(#[$attribute:meta])* $verb:ident),+) => {
        /// What a host can be asked, under the names that its table of requests has. The first five
        /// are users' own verbs.
        #[derive(Serialize)]
        #[serde(rename_all = "snake_case")]
        pub enum HostRequest {
            SendTask(SendTask),
            Amend(Amendment),
            Stop { workers: [Target; 1] },
            Close { workers: [Target; 1] },
            Diff { worker: Target, #[serde(flatten)] options: DiffOptions },
            $($(#[$attribute])* $verb(Box<$verb>),)+
        }

        $(impl From<$verb> for HostRequest {
            fn from(request: $verb) -> Self {
                Self::$verb(Box::new(request))
            }
        })+
    };
}

host_requests!(
    ListHarnesses,
    Adopt,
    Direct,
    Dismiss,
    FindMissing,
    #[serde(rename = "stock")]
    ImportPack,
    #[serde(rename = "look_at")]
    InspectReplica,
    Pack,
    #[serde(rename = "align")]
    SyncReplica,
    #[serde(rename = "lend")]
    PrepareReplica,
    Upload,
    Download,
    WhyUnconfined
);

/// What a client wants of the link. The reply is a `Result<Value>`.
#[derive(Serialize, Deserialize)]
pub struct LinkOrder {
    #[serde(rename = "wish")]
    pub action: LinkAction,
    /// Whether the client waits without limit for a host that is out of reach.
    pub is_patient: bool,
    /// The environment for the next connection, since the `ssh` agent that the link began with may
    /// be gone. It stays on this machine.
    pub env: Env,
}

/// The two things that a link does.
#[derive(Serialize, Deserialize)]
pub enum LinkAction {
    /// Send a request. By the time of the reply, the mirror that it is `about` shows its effect.
    Call { envelope: Value, about: Option<Target> },
    /// This mirror is about to be made. The link has the host make its worker once the client sends
    /// another line, or dies.
    Entrust(Target),
}

/// A message from the link to the host.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHost {
    /// The first message on each connection.
    Follow(Vec<Following>),
    Call {
        number: u64,
        envelope: Value,
        about: Option<Following>,
    },
    /// Nobody waits for that reply any longer.
    Cancel {
        number: u64,
    },
    Ping,
}

/// A worker on the host, and how much of it has been mirrored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Following {
    pub uid: Uuid,
    pub target: Target,
    pub cursor: Cursor,
}

/// A message from the host to the link.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromHost {
    Piece {
        worker: Uuid,
        piece: Piece,
    },
    /// All that there was to say on [`ToHost::Follow`] has been said.
    CaughtUp,
    Gone {
        worker: Uuid,
    },
    Unreadable {
        worker: Uuid,
        why: String,
    },
    Reply {
        number: u64,
        reply: Result<Value>,
    },
    Pong,
}

/// Refuses what would not fit into a message, with room left for the rest of that.
pub fn require_room(value: &Value, what: &str) -> Result<(), Error> {
    if value.to_string().len() < MAX_MESSAGE - (1 << 20) {
        return Ok(());
    }
    Err(Kind::Refused.error(
        format!("{what} is too large to send between machines"),
        "keep it under 60 MB as JSON",
    ))
}
