//! Finds the tests that a change removes or skips, by looking for each old test among the new ones.

use std::collections::{BTreeMap, HashMap};

use super::test_cases::{self, TestCase};
use super::{ChangedFile, MAX_READ, Version, hash, split_path};
use crate::model::{Concern, ConcernKind};
use crate::text;

/// The share of their words that two tests have in common if one is the other under a new name: in
/// one file, and in two.
const RENAMED: [f32; 2] = [0.4, 0.6];
/// The share of a test's words that another has if it has taken that one in.
const TAKEN_IN: f32 = 0.9;
/// A lost test is compared with so many new ones, so that the cost grows no faster than the diff.
const MAX_COMPARED: usize = 300;

/// A test, and the number of its file.
type TestInFile = (usize, TestCase);

/// Collects the tests that a diff removes, adds or skips.
#[derive(Default)]
pub struct LostTests {
    paths: Vec<String>,
    /// The old tests whose file no longer has them by that name.
    lost: Vec<TestInFile>,
    /// The new tests whose file did not have them by that name.
    gained: Vec<TestInFile>,
    /// The names of the tests that are newly skipped, by their file.
    skipped: BTreeMap<usize, Vec<String>>,
}

impl LostTests {
    /// Compares the tests in the two versions of one file.
    pub fn add(&mut self, file: &ChangedFile<'_>) {
        let is_unread = |version: &Version| version.blob.size > MAX_READ;
        if file.old.is_some() && file.new.as_ref().is_some_and(is_unread) {
            return;
        }
        let list = |version: &Option<Version>| match version {
            Some(version) if test_cases::is_one_test(file.path) => {
                vec![TestCase::new(split_path(file.path).1, [&*version.text])]
            }
            Some(version) => test_cases::list(file.path, &version.text),
            None => Vec::new(),
        };
        let number = self.paths.len();
        self.paths.push(file.path.into());
        let [mut old, mut new] = [&file.old, &file.new]
            .map(|side| list(side).into_iter().map(|test| (number, test)).collect());
        self.pair_by(&mut old, &mut new, |test| hash((&test.name, &test.words, test.skips)));
        self.pair_by(&mut old, &mut new, |test| hash(&test.name));
        self.lost.append(&mut old);
        self.gained.append(&mut new);
    }

    /// Returns the concerns, except those about tests that were only moved or renamed.
    pub fn finish(mut self) -> Vec<Concern> {
        let (mut lost, mut gained) =
            (std::mem::take(&mut self.lost), std::mem::take(&mut self.gained));
        self.pair_by(&mut lost, &mut gained, |test| hash((&test.name, &test.words, test.skips)));
        self.pair_by(&mut lost, &mut gained, |test| hash(&test.name));
        let mut removed: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for (file, test) in self.without_renamed(&lost, &gained) {
            removed.entry(*file).or_default().push(test.name.clone());
        }
        let concerns = |kind: ConcernKind, verb: &str, by_file: &BTreeMap<usize, Vec<String>>| {
            Vec::from_iter(by_file.iter().map(|(file, names)| {
                let quoted =
                    Vec::from_iter(names.iter().map(|name| format!("`{}`", text::line(name, 80))));
                let message =
                    format!("{} {verb}: {}", text::count(names.len(), "test"), text::some(&quoted));
                Concern { kind, path: self.paths[*file].clone(), message }
            }))
        };
        let skipped = concerns(ConcernKind::TestSkipped, "skipped", &self.skipped);
        [concerns(ConcernKind::TestRemoved, "removed", &removed), skipped].concat()
    }

    /// Takes out of both lists the tests that have the same key.
    fn pair_by(
        &mut self,
        old: &mut Vec<TestInFile>,
        new: &mut Vec<TestInFile>,
        key: fn(&TestCase) -> u64,
    ) {
        let mut by_key: HashMap<u64, Vec<usize>> = HashMap::new();
        for (at, (_, test)) in new.iter().enumerate().rev() {
            by_key.entry(key(test)).or_default().push(at);
        }
        let mut is_paired = vec![false; new.len()];
        old.retain(|(_, test)| {
            let Some(at) = by_key.get_mut(&key(test)).and_then(Vec::pop) else { return true };
            is_paired[at] = true;
            self.compare_skips(test, &new[at]);
            false
        });
        let mut is_paired = is_paired.into_iter();
        new.retain(|_| is_paired.next() == Some(false));
    }

    /// Returns the lost tests that live on under no other name. Both lists are in the order of
    /// their files.
    fn without_renamed<'a>(
        &mut self,
        lost: &'a [TestInFile],
        gained: &[TestInFile],
    ) -> Vec<&'a TestInFile> {
        let mut pairs = Vec::new();
        let mut is_found = vec![false; lost.len()];
        let same_body: HashMap<_, _> =
            gained.iter().enumerate().map(|(at, (_, test))| (&test.words, at)).collect();
        for (from, (file, test)) in lost.iter().enumerate() {
            let rank = from - lost.partition_point(|(other, _)| other < file);
            let middle =
                (gained.partition_point(|(other, _)| other < file) + rank).min(gained.len());
            let near = middle.saturating_sub(MAX_COMPARED / 2)
                ..gained.len().min(middle + MAX_COMPARED / 2);
            let mut likely = Vec::new();
            for to in near.chain(same_body.get(&test.words).copied()) {
                let (other_file, other) = &gained[to];
                let shared = test
                    .words
                    .iter()
                    .filter(|word| other.words.binary_search(word).is_ok())
                    .count() as f32;
                let likeness = shared / ((test.words.len() + other.words.len()) as f32 - shared);
                is_found[from] |= shared / test.words.len() as f32 >= TAKEN_IN
                    && other.words.len() > test.words.len();
                if likeness >= RENAMED[usize::from(other_file != file)] {
                    likely.push((likeness, from, to));
                }
            }
            likely.sort_by(|a, b| b.0.total_cmp(&a.0));
            pairs.extend(likely.into_iter().take(16));
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut has_heir, mut is_heir) = (vec![false; lost.len()], vec![false; gained.len()]);
        for (_, from, to) in pairs {
            if !has_heir[from] && !is_heir[to] {
                (has_heir[from], is_heir[to], is_found[from]) = (true, true, true);
                self.compare_skips(&lost[from].1, &gained[to]);
            }
        }
        lost.iter().zip(is_found).filter(|(_, is_found)| !is_found).map(|(test, _)| test).collect()
    }

    fn compare_skips(&mut self, old: &TestCase, (file, new): &TestInFile) {
        if new.skips > old.skips {
            self.skipped.entry(*file).or_default().push(new.name.clone());
        }
    }
}
