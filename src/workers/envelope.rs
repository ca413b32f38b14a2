//! Any request as one JSON value, for a caller that may lose the reply and ask again.
//!
//! A request that has an id takes effect at most once. Its receipt is locked while it runs, says
//! that it has begun, and then holds its reply, which is what a repeat gets.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Context, RequestAttempt};
use crate::error::{ErrorContext as _, Kind, Result};
use crate::platform::fs::Lock;
use crate::platform::testing;
use crate::store::{Home, files};

/// How long a receipt is kept. No caller repeats a request that is older than this.
const RECEIPT_KEPT: Duration = Duration::from_hours(24 * 7);
/// How long a repeat waits for the first attempt, which may be making a large worktree.
const FIRST_ATTEMPT_WITHIN: Duration = Duration::from_hours(1);

/// A request with its id: `{"id": UUID, "request": {"VERB": {...}}}`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Envelope<R> {
    pub id: Option<Uuid>,
    pub request: R,
}

/// Carries out any request. The `requests` layer implements it, so that the code here needs no
/// import of that layer.
pub trait Dispatch: DeserializeOwned {
    /// Carries out the request, and returns its reply as JSON.
    async fn dispatch(self, cx: &Context<'_>) -> Result<Value>;
}

impl<R: Dispatch> Envelope<R> {
    /// Carries out the request, unless an earlier one with its id has left a reply.
    pub async fn open(self, mut cx: Context<'_>) -> Result<Value> {
        let Some(id) = self.id else { return self.request.dispatch(&cx).await };
        let dir = receipts(&cx.caller.home);
        files::create_dir(&dir)?;
        let path = dir.join(id.to_string());
        let mut receipt =
            files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, FIRST_ATTEMPT_WITHIN)
                .map_err(|error| match error.kind {
                    Kind::Conflict => Kind::Unconfirmed
                        .error("the request is still being carried out", "look at `status` later"),
                    _ => error,
                })?;
        let earlier = std::fs::read(&path).at("read", &path)?;
        let mut lines = earlier.split(|byte| *byte == b'\n');
        if let Some(reply) = lines.find_map(|line| serde_json::from_slice(line).ok()) {
            return Ok(reply);
        }
        cx.attempt = Some(RequestAttempt { id, is_repeat: !earlier.is_empty() });
        append(&mut receipt, &path, "\nbegun\n")?;
        files::sync(&dir)?;
        let reply = self.request.dispatch(&cx).await?;
        testing::pause("request.before_receipt");
        append(&mut receipt, &path, &format!("{reply}\n"))?;
        Ok(reply)
    }
}

fn append(receipt: &mut File, path: &Path, text: &str) -> Result<()> {
    receipt.write_all(text.as_bytes()).and_then(|()| files::sync_data(receipt)).at("write", path)
}

fn receipts(home: &Home) -> PathBuf {
    home.root().join("requests")
}

/// Deletes the receipts that are too old to be asked for again.
pub(super) fn prune_receipts(home: &Home) -> Result<()> {
    for path in files::list(&receipts(home))? {
        if files::age(&path) > RECEIPT_KEPT {
            files::if_present(std::fs::remove_file(&path)).at("remove", &path)?;
        }
    }
    Ok(())
}
