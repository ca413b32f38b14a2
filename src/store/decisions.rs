//! What multi-harness itself decided, for `why`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Home, files};
use crate::error::{Context, Result};
use crate::model::ids::Name;
use crate::text;

/// A full log becomes the older of two files.
const ROTATE_AT: u64 = 1 << 20;

/// One use of one rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub session: Name,
    pub worker: Option<Name>,
    pub rule: String,
    pub subject: String,
    pub verdict: String,
}

fn paths(home: &Home) -> [PathBuf; 2] {
    ["decisions.jsonl", "decisions.old.jsonl"].map(|name| home.root().join(name))
}

/// The decision stands whether or not it can be written down.
pub fn note(home: &Home, session: &Name, worker: Option<&Name>, rule: &str, subject: &str, verdict: &str) {
    let decision = Decision {
        at: SystemTime::now(),
        session: session.clone(),
        worker: worker.cloned(),
        rule: rule.into(),
        subject: text::head(subject, 500).into(),
        verdict: text::head(verdict, 500).into(),
    };
    if let Err(error) = append(home, &decision) {
        tracing::error!(%error, "a decision was not recorded");
    }
}

fn append(home: &Home, decision: &Decision) -> Result<()> {
    let [path, older] = paths(home);
    let mut file = files::lock(files::lock_file(&path)?, &path)?;
    // The newline leads, so that a torn line spoils no other.
    let line = format!("\n{}", serde_json::to_string(decision).at("write", &path)?);
    file.write_all(line.as_bytes()).at("write", &path)?;
    if file.metadata().at("read", &path)?.len() > ROTATE_AT && crate::platform::fs::still_at(&file, &path) {
        fs::rename(&path, older).at("rotate", &path)?;
    }
    Ok(())
}

pub fn newest_first(home: &Home) -> Result<Vec<Decision>> {
    let mut decisions = Vec::new();
    for path in paths(home) {
        let bytes = files::if_present(fs::read(&path)).at("read", &path)?.unwrap_or_default();
        decisions.extend(bytes.rsplit(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()));
    }
    Ok(decisions)
}
