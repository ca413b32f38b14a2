//! Finds the [`Concern`]s in a diff, by code.
//!
//! Git gives the two versions of each changed file, one file at a time, and the rules are pure.
//! [`hazards`] finds what belongs in no commit. [`test_cases`] lists a file's tests, and
//! [`lost_tests`] finds those that no longer run. [`reach`] follows the checks to the scripts that
//! they run, and [`check_settings`] compares what decides how they run.

mod check_settings;
mod hazards;
mod lost_tests;
mod reach;
mod tasks;
mod test_cases;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use self::check_settings::CheckSettings;
use self::hazards::Hazards;
use self::lost_tests::LostTests;
use self::reach::Reach;
use crate::error::Result;
use crate::git::Git;
use crate::git::blobs::{Blob, ChangedBlob};
use crate::model::{Concern, ConcernKind};

/// A larger file is judged by its path and size alone.
const MAX_READ: u64 = 1 << 20;
/// The tests in these folders are other projects'.
const DEPENDENCIES: [&str; 3] = ["node_modules", "vendor", "site-packages"];

/// Lists the concerns in the change from `base` to `tree`, sorted. Each is the id of a commit or a
/// tree.
///
/// The `checks` start in the directory of `git`, which may be below the root.
pub fn find(git: &Git, base: &str, tree: &str, checks: &[String]) -> Result<Vec<Concern>> {
    let (git, dir) = git.at_root();
    let changed = git.changed_blobs(base, tree)?;
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let read =
        |path: &str| Ok(git.read_blobs([&*format!("{base}:{path}")])?.read(MAX_READ)?.map(decode));
    let mut rules = Rules::new(Reach::of(checks, &dir, read)?);
    for_each_file(&git, &changed, |file| rules.add(file))?;
    Ok(rules.finish())
}

/// Lists the concerns that hold every merge in the commits that `tip` has and `others` lack,
/// sorted. A secret that one commit adds and the next deletes is in no diff of the whole, and would
/// be merged or pushed all the same.
pub fn find_in_commits(git: &Git, tip: &str, others: &[&str]) -> Result<Vec<Concern>> {
    let (git, _) = git.at_root();
    let mut changed = git.committed_blobs(tip, others)?;
    // What these commits have added was not there before, though a later one changes or deletes it.
    let added: HashSet<_> = changed.iter().flat_map(|file| Some(file.new.clone()?.id)).collect();
    for file in &mut changed {
        file.old.take_if(|old| added.contains(&old.id));
    }
    let mut hazards = Hazards::default();
    for_each_file(&git, &changed, |file| hazards.add(file))?;
    let mut concerns = hazards.finish();
    concerns.sort();
    concerns.dedup_by(|later, first| (later.kind, &later.path) == (first.kind, &first.path));
    Ok(concerns)
}

fn for_each_file(
    git: &Git,
    changed: &[ChangedBlob],
    mut visit: impl FnMut(&ChangedFile<'_>),
) -> Result<()> {
    let is_read = |blob: &Blob| blob.size <= MAX_READ;
    let blobs = changed
        .iter()
        .flat_map(|file| file.old.iter().chain(&file.new))
        .filter(|blob| is_read(blob));
    let mut blobs = blobs.peekable();
    let mut reader =
        blobs.peek().is_some().then(|| git.read_blobs(blobs.map(|blob| &*blob.id))).transpose()?;
    let mut version = |blob: &Blob| -> Result<Version> {
        let content = reader
            .as_mut()
            .filter(|_| is_read(blob))
            .map(|reader| reader.read(MAX_READ))
            .transpose()?;
        Ok(Version { blob: blob.clone(), text: content.flatten().map(decode).unwrap_or_default() })
    };
    for ChangedBlob { path, old, new } in changed {
        let old = old.as_ref().map(&mut version).transpose()?;
        visit(&ChangedFile { path, old, new: new.as_ref().map(&mut version).transpose()? });
    }
    Ok(())
}

/// Returns a file's text, whatever byte order mark and line ends it was saved with.
fn decode(bytes: Vec<u8>) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(rest.as_chunks().0.iter().copied().map(unit)))
    };
    let text = match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).into(),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).into(),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest),
    };
    text.replace("\r\n", "\n")
}

/// One side of a changed file.
struct Version {
    blob: Blob,
    /// Empty if the file is too large to read.
    text: String,
}

/// A file that is added, changed or deleted.
struct ChangedFile<'a> {
    path: &'a str,
    old: Option<Version>,
    new: Option<Version>,
}

impl ChangedFile<'_> {
    /// Returns the old text and the new. That of a file that is not there is empty.
    fn texts(&self) -> [&str; 2] {
        [&self.old, &self.new].map(|version| version.as_ref().map_or("", |version| &version.text))
    }

    fn concern(&self, kind: ConcernKind, message: impl Into<String>) -> Concern {
        Concern { kind, path: self.path.into(), message: message.into() }
    }
}

/// All the rules, with what each remembers of the files so far.
struct Rules {
    hazards: Hazards,
    tests: LostTests,
    settings: CheckSettings,
}

impl Rules {
    fn new(reach: Reach) -> Self {
        Self {
            hazards: Hazards::default(),
            tests: LostTests::default(),
            settings: CheckSettings::new(reach),
        }
    }

    fn add(&mut self, file: &ChangedFile<'_>) {
        self.hazards.add(file);
        if !file.path.split('/').any(|folder| DEPENDENCIES.contains(&folder)) {
            self.tests.add(file);
            self.settings.add(file);
        }
    }

    fn finish(self) -> Vec<Concern> {
        let mut concerns =
            [self.hazards.finish(), self.tests.finish(), self.settings.finish()].concat();
        concerns.sort();
        concerns
    }
}

/// Splits a path into its directory, which is empty at the root, and its name.
fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Returns where a relative path leads from `dir`, unless that is out of the repository.
fn resolve(dir: &str, path: &str) -> Option<String> {
    if path.starts_with(['/', '\\']) || path.get(1..2) == Some(":") {
        return None;
    }
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
