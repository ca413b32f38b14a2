//! The log of what multi-harness itself decided, such as a refusal by the guard, for `why` and the
//! record.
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

/// One decision that a rule made.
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
    /// Returns whether the rule refused something.
    pub fn is_refusal(&self) -> bool {
        self.verdict.starts_with("refused")
    }
}

fn dir(home: &Home) -> PathBuf {
    home.root().join("decisions")
}

/// Returns the path of the journal of decisions about a worker, or about a session.
pub fn journal(home: &Home, session: &Name, worker: Option<&Name>) -> PathBuf {
    let worker = worker.map(|name| format!(".{}", name.key())).unwrap_or_default();
    dir(home).join(format!("{}{worker}.jsonl", session.key()))
}

/// Returns the session and the worker that a journal of decisions is about.
pub fn owner(journal: &Path) -> Option<(Name, Option<Name>)> {
    let mut names = files::file_name(journal).strip_suffix(".jsonl")?.split('.').map(str::parse);
    Some((names.next()?.ok()?, names.next().transpose().ok()?))
}

/// Lists the journals of decisions of one session, or of all.
pub fn journals(home: &Home, session: Option<&Name>) -> Result<Vec<PathBuf>> {
    let mut all = files::list(&dir(home))?;
    all.retain(|path| {
        owner(path).is_some_and(|(own, _)| session.is_none_or(|session| own == *session))
    });
    Ok(all)
}

/// Records a decision. A failure to write is only logged, since the decision stands either way.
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

/// Appends a decision to its journal, which is created if need be.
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

/// Returns the last `count` decisions of one session, or of all, newest first.
pub fn newest_first(
    home: &Home,
    session: Option<&Name>,
    count: usize,
) -> Result<Vec<RuleDecision>> {
    read(home, &journals(home, session)?, session, count)
}

/// Returns the last `count` decisions in these journals and in the first release's. Lines that
/// cannot be read are skipped; `attest` reports them.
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

/// Deletes the journals of workers and sessions that are gone, once they are old enough.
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
