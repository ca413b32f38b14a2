//! Checks one journal against its hashes, and the files that it vouches for against theirs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::error::{ErrorContext, Result};
use crate::store::lines::{Lines, Seals};
use crate::store::{chain, files};
use crate::text;

/// Something in the record that is not as it was written.
#[derive(Debug, Serialize, Deserialize)]
pub struct Alteration {
    pub path: PathBuf,
    /// The line, in a journal.
    pub entry: Option<usize>,
    pub problem: String,
}

/// What one journal was found to hold.
#[derive(Default)]
pub(super) struct Audit {
    /// The hash of the chain up to each entry, worked out afresh.
    pub hashes: Vec<String>,
    /// The entries at the end that have no hash of their own, and so nothing that vouches for them.
    pub unchained: usize,
    /// The first.
    pub alteration: Option<Alteration>,
}

/// The part of a line that the chain is concerned with.
#[derive(Deserialize)]
struct ChainFields {
    #[serde(default)]
    sealed: Seals,
    chain: Option<IgnoredAny>,
}

impl Audit {
    pub fn of(journal: &Path) -> Result<Self> {
        let mut audit = Self::default();
        let Some(lines) = Lines::lock(journal.into())? else { return Ok(audit) };
        let mut seals = BTreeMap::new();
        lines.read_unlocked(|line| {
            let entry = audit.hashes.len() + 1;
            match audit.follow(line) {
                Ok(sealed) => {
                    seals.extend(sealed.into_iter().map(|(file, hash)| (file, (entry, hash))))
                }
                Err(problem) => {
                    audit.alteration.get_or_insert(Alteration {
                        path: journal.into(),
                        entry: Some(entry),
                        problem,
                    });
                }
            }
            Ok(())
        })?;
        if audit.alteration.is_none() {
            audit.alteration = first_broken_seal(journal, seals)?;
        }
        Ok(audit)
    }

    pub fn head(&self) -> &str {
        self.hashes.last().map_or(chain::START, String::as_str)
    }

    /// Takes in the next line. Returns what it seals, or what is wrong with it.
    fn follow(&mut self, line: &[u8]) -> Result<Seals, String> {
        let (covered, claimed) = chain::split(line);
        self.hashes.push(chain::next(self.head(), covered));
        let unchained_before = self.unchained;
        self.unchained = if claimed.is_some() { 0 } else { unchained_before + 1 };
        let vouching: ChainFields = serde_json::from_slice(line).map_err(|_| "it is no entry")?;
        match claimed {
            Some(claimed) if claimed == self.head() => Ok(vouching.sealed),
            Some(_) if unchained_before > 0 => Err(format!(
                "it, or one of the {unchained_before} with no hash before it, was edited, added \
                 or removed"
            )),
            Some(_) => Err("it was edited or moved, or the one before it was removed".into()),
            None if vouching.chain.is_some() || !vouching.sealed.is_empty() => {
                Err("it was edited".into())
            }
            None => Ok(Seals::new()),
        }
    }
}

fn first_broken_seal(
    journal: &Path,
    seals: BTreeMap<String, (usize, String)>,
) -> Result<Option<Alteration>> {
    let mut seals = Vec::from_iter(seals);
    seals.sort_by_key(|(_, (entry, _))| *entry);
    for (file, (entry, hash)) in seals {
        let path = journal.with_file_name(file);
        let change = match files::if_present(fs::read(&path)).at("read", &path)? {
            Some(content) if text::sha256(&content) == hash => continue,
            Some(_) => "edited",
            None => "deleted",
        };
        let problem = format!("it was {change} after entry {entry} of its journal vouched for it");
        return Ok(Some(Alteration { path, entry: None, problem }));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// A `c` is a chained line, and any other letter one of the first release.
    fn journal(pattern: &str) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (number, kind) in pattern.chars().enumerate() {
            let line = json!({"number": number, "text": "say \"chain\":\"é\"}"});
            match kind {
                'c' => {
                    Lines::lock(file.path().into()).unwrap().unwrap().append(&line, false).unwrap()
                }
                _ => writeln!(files::lock_file(file.path()).unwrap(), "{line}").unwrap(),
            }
        }
        file
    }

    fn altered_entry(pattern: &str, alter: impl FnOnce(&mut Vec<String>)) -> Option<usize> {
        let file = journal(pattern);
        let mut lines = fs::read_to_string(&file).unwrap().lines().map(String::from).collect();
        alter(&mut lines);
        fs::write(&file, lines.join("\n") + "\n").unwrap();
        Audit::of(file.path()).unwrap().alteration.map(|found| found.entry.unwrap())
    }

    #[test]
    fn an_entry_that_is_removed_moved_repeated_or_rewritten_is_named() {
        assert_eq!(altered_entry("cccc", |_| {}), None);
        assert_eq!(altered_entry("cccc", |lines| _ = lines.remove(0)), Some(1));
        assert_eq!(altered_entry("cccc", |lines| _ = lines.remove(2)), Some(3));
        assert_eq!(altered_entry("cccc", |lines| lines.swap(1, 2)), Some(2));
        assert_eq!(altered_entry("cccc", |lines| lines.push(lines[3].clone())), Some(5));
        assert_eq!(altered_entry("cccc", |lines| lines.insert(1, "{}".into())), Some(3));
        assert_eq!(
            altered_entry("cccc", |lines| lines[3] = lines[3].replace("\":", "\": ")),
            Some(4)
        );
    }

    #[test]
    fn lines_of_the_first_release_are_vouched_for_by_the_next_hash() {
        let audit = Audit::of(journal("rrcrcrr").path()).unwrap();
        assert_eq!((audit.hashes.len(), audit.unchained, audit.alteration.is_none()), (7, 2, true));
        assert_eq!(
            altered_entry("rrcrc", |lines| lines[0] = lines[0].replace("say", "lie")),
            Some(3)
        );
        assert_eq!(altered_entry("rrcrc", |lines| _ = lines.remove(3)), Some(4));
    }

    proptest! {
        #![proptest_config(crate::platform::testing::seeded(300))]

        #[test]
        fn any_changed_byte_before_the_last_hash_is_found(
            pattern in "[cr]{0,4}c",
            place in any::<prop::sample::Index>(),
            flip in 1..=255_u8,
        ) {
            let file = journal(&pattern);
            let mut bytes = fs::read(&file).unwrap();
            let place = place.index(bytes.len() - r#","chain":""}_"#.len() - 64);
            bytes[place] ^= flip;
            fs::write(&file, bytes).unwrap();
            prop_assert!(Audit::of(file.path()).unwrap().alteration.is_some());
        }
    }
}
