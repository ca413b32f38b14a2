//! Tells whether the record is as it was written, and sums it up in one digest.
//!
//! The digest is the SHA-256 of a list of every journal's length and last hash. That list is kept
//! in `attested/`, so that a record which has only grown since can be told from one that was cut.
//! The list needs no trust: the digest proves it.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::audit::{Alteration, Audit};
use super::in_parallel;
use super::sources::RecordSources;
use crate::error::{Error, ErrorContext as _, Kind, Result};
use crate::store::{Home, files, journal};
use crate::text;
use crate::workers::{Context, Update};

/// 64 hexadecimal digits.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.trim().to_ascii_lowercase();
        if digits.len() == 64 && digits.chars().all(|c| c.is_ascii_hexdigit()) {
            return Ok(Self(digits));
        }
        Err(Kind::Usage.error("that is no digest", "give all 64 digits that `attest` printed"))
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What was found.
#[derive(Serialize, Deserialize)]
pub struct Attestation {
    pub digest: Digest,
    pub intact: bool,
    pub journals: usize,
    pub entries: usize,
    /// Entries of the first release that no later hash vouches for. Only `expect` finds a change in
    /// them.
    pub unchained: usize,
    /// With `expect`, on an intact record: the entries that the expected digest does not cover.
    pub added: Option<usize>,
    /// The first in each journal.
    pub altered: Vec<Alteration>,
}

/// Each journal's number of entries and last hash, by its path in the state directory.
type Heads = BTreeMap<String, (usize, String)>;

/// Checks the hash chains. With `expect`, all that an earlier digest covered must still be there
/// too.
pub fn attest(
    cx: &Context<'_>,
    sources: &RecordSources,
    expect: Option<Digest>,
) -> Result<Attestation> {
    let home = &cx.caller.home;
    let required: Vec<_> = sources
        .worker_dirs
        .iter()
        .chain(&sources.run_dirs)
        .map(|dir| dir.join(journal::FILE))
        .collect();
    let mut audits = BTreeMap::new();
    for (journals, may_be_empty) in [(&required, false), (&sources.decision_journals, true)] {
        for (path, audit) in
            journals.iter().zip(in_parallel(journals, |path| audit(path, may_be_empty)))
        {
            audits.extend(audit?.map(|audit| (key(home, path), audit)));
        }
    }
    let heads: Heads =
        audits.iter().map(|(key, it)| (key.clone(), (it.hashes.len(), it.head().into()))).collect();
    let listed = serde_json::to_vec(&heads).doing("list the journals")?;
    let digest = Digest(text::sha256(&listed));
    let entries = count(&heads);

    let mut altered: Vec<_> =
        audits.values_mut().filter_map(|audit| audit.alteration.take()).collect();
    let mut added = expect.as_ref().map(|_| 0);
    if let Some(expected) = expect.filter(|expected| *expected != digest && altered.is_empty()) {
        match recall(home, &expected) {
            Some(then) => {
                added = Some(entries.saturating_sub(count(&then)));
                altered.extend(
                    then.iter().filter_map(|(key, head)| loss(home, key, head, audits.get(key))),
                );
            }
            None => altered.push(Alteration {
                path: home.root().into(),
                entry: None,
                problem: format!(
                    "the record has another digest than {expected}, and that was not taken here"
                ),
            }),
        }
    }
    let intact = altered.is_empty();
    if intact && let Err(error) = remember(home, &digest, &listed) {
        cx.tell(Update::Note(format!(
            "this digest will fit only while nothing is added: {}",
            error.message
        )))?;
    }
    let unchained = audits.values().map(|audit| audit.unchained).sum();
    let added = added.filter(|_| intact);
    Ok(Attestation { digest, intact, journals: audits.len(), entries, unchained, added, altered })
}

/// `None` if there is rightly nothing: the journal has just been made, or its worker has just been
/// removed.
fn audit(journal: &Path, may_be_empty: bool) -> Result<Option<Audit>> {
    let mut audit = Audit::of(journal)?;
    let is_gone = || journal.parent().is_some_and(|dir| !dir.exists());
    if may_be_empty && audit.hashes.is_empty() || is_gone() {
        return Ok(None);
    }
    if audit.hashes.is_empty() {
        let problem = "it was emptied or deleted".into();
        audit.alteration = Some(Alteration { path: journal.into(), entry: Some(1), problem });
    }
    Ok(Some(audit))
}

/// The same on every system, and wherever the state directory is moved to.
fn key(home: &Home, journal: &Path) -> String {
    let within = journal.strip_prefix(home.root()).unwrap_or(journal);
    within.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn count(heads: &Heads) -> usize {
    heads.values().map(|(entries, _)| entries).sum()
}

/// What a journal lacks of what it once held.
fn loss(
    home: &Home,
    key: &str,
    (entries, head): &(usize, String),
    now: Option<&Audit>,
) -> Option<Alteration> {
    let path = home.root().join(key);
    let hashes = now.map_or(&[][..], |audit| &audit.hashes);
    let (entry, problem) = match hashes.get(entries.checked_sub(1)?) {
        Some(hash) if hash == head => return None,
        Some(_) => (Some(*entries), "it, or one before it, was rewritten".into()),
        None if now.is_none() && path.metadata().is_ok_and(|file| file.len() > 0) => (
            None,
            "the expected digest covers it, so it was taken of another name or session".into(),
        ),
        None if now.is_none() => {
            (Some(1), "the journal was deleted, by hand or by `rm` or `prune`".into())
        }
        None => {
            (Some(hashes.len() + 1), format!("the journal was cut here, and had {entries} entries"))
        }
    };
    Some(Alteration { path, entry, problem })
}

fn list_path(home: &Home, digest: &Digest) -> PathBuf {
    home.root().join("attested").join(&digest.0)
}

fn remember(home: &Home, digest: &Digest, listed: &[u8]) -> Result<()> {
    let path = list_path(home, digest);
    if fs::read(&path).is_ok_and(|kept| kept == listed) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), files::create_dir)?;
    files::write(&path, listed)
}

fn recall(home: &Home, digest: &Digest) -> Option<Heads> {
    let listed =
        fs::read(list_path(home, digest)).ok().filter(|listed| text::sha256(listed) == digest.0)?;
    serde_json::from_slice(&listed).ok()
}
