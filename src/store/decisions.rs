//! What multi-harness itself decided, for `why` and the record.
//!
//! Each worker's name has a journal of its own in `decisions/`, so that no worker waits for
//! another. It outlasts the worker. What is about no worker is in the session's.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::lines::Lines;
use super::{Home, files};
use crate::error::{ErrorContext, Result};
use crate::model::ids::Name;
use crate::text;

/// How long the decisions about a worker that is gone are safe from `prune`.
const KEPT: Duration = Duration::from_hours(24 * 30);
/// Where the first release keeps all decisions, newest file first.
const OF_FIRST_RELEASE: [&str; 2] = ["decisions.jsonl", "decisions.old.jsonl"];

/// One use of one rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleDecision {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub session: Name,
    pub worker: Option<Name>,
    pub rule: String,
    pub subject: String,
    pub verdict: String,
}

impl RuleDecision {
    pub fn is_refusal(&self) -> bool {
        self.verdict.starts_with("refused")
    }
}

fn dir(home: &Home) -> PathBuf {
    home.root().join("decisions")
}

pub fn journal(home: &Home, session: &Name, worker: Option<&Name>) -> PathBuf {
    let worker = worker.map(|name| format!(".{}", name.key())).unwrap_or_default();
    dir(home).join(format!("{}{worker}.jsonl", session.key()))
}

/// The session and the worker that a journal is about.
pub fn owner(journal: &Path) -> Option<(Name, Option<Name>)> {
    let mut names = files::file_name(journal).strip_suffix(".jsonl")?.split('.').map(str::parse);
    Some((names.next()?.ok()?, names.next().transpose().ok()?))
}

/// Of one session, or of all.
pub fn journals(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>> {
    let mut all = files::list(&dir(home))?;
    all.retain(|path| {
        owner(path).is_some_and(|(own, _)| session.is_none_or(|session| own == *session))
    });
    Ok(all)
}

/// The decision stands whether or not it can be written down.
pub fn note(
    home: &Home,
    session: &Name,
    worker: Option<&Name>,
    rule: &str,
    subject: &str,
    verdict: &str,
) {
    let decision = RuleDecision {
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

pub(super) fn append(home: &Home, decision: &RuleDecision) -> Result<()> {
    let path = journal(home, &decision.session, decision.worker.as_ref());
    loop {
        match Lines::lock(path.clone())? {
            Some(mut lines) => return lines.append(decision, false),
            None => {
                files::create_dir(&dir(home)).and_then(|()| files::lock_file(&path).map(drop))?
            }
        }
    }
}

/// The last `count` of one session, or of all.
pub fn newest_first(
    home: &Home,
    session: Option<&Name>,
    count: usize,
) -> Result<Vec<RuleDecision>> {
    read(home, &journals(home, session)?, session, count)
}

/// The same, from only these journals and the first release's. What cannot be read is left to
/// `attest`.
pub fn read(
    home: &Home,
    journals: &[PathBuf],
    session: Option<&Name>,
    count: usize,
) -> Result<Vec<RuleDecision>> {
    let mut decisions: Vec<RuleDecision> = Vec::new();
    for path in journals {
        let Some(lines) = Lines::lock(path.clone())? else { continue };
        for line in lines.newest_first().take(count) {
            decisions.extend(serde_json::from_slice(&line?));
        }
    }
    for path in OF_FIRST_RELEASE.map(|name| home.root().join(name)) {
        let bytes = files::if_present(fs::read(&path)).at("read", &path)?.unwrap_or_default();
        decisions.extend(
            bytes
                .rsplit(|byte| *byte == b'\n')
                .filter_map(|line| serde_json::from_slice(line).ok()),
        );
    }
    decisions.retain(|decision| session.is_none_or(|session| decision.session == *session));
    decisions.sort_by_key(|decision| Reverse(decision.at));
    decisions.truncate(count);
    Ok(decisions)
}

pub fn prune(home: &Home) -> Result<()> {
    for path in journals(home, None)? {
        let Some((session, worker)) = owner(&path) else { continue };
        let about = worker.map_or_else(
            || home.session_dir(&session),
            |worker| home.worker_dir(&session, &worker),
        );
        if !about.exists() && files::age(&path) > KEPT {
            files::if_present(fs::remove_file(&path)).at("remove", &path)?;
        }
    }
    Ok(())
}
