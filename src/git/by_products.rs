//! Keeps what set-up and checks write out of a worker's changes.
//!
//! Such a file is known by its fingerprint, and counts as the worker's only once the worker has
//! written to it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::Git;
use super::baseline::{Baseline, copy_index, fingerprint_at};
use super::tree::TreeEntry;
use crate::error::{ErrorContext, Result};
use crate::model::checkout::Snapshot;
use crate::model::object_id::CommitId;
use crate::store::files;

/// The fingerprint of each file that is not as it is committed, by its path from the root.
pub type Fingerprints = BTreeMap<PathBuf, String>;

/// The files that checks have written to.
#[derive(Default)]
pub struct ByProducts {
    pub output: Vec<PathBuf>,
    /// The written files that are tracked, or that the worker has made.
    pub sources: Vec<PathBuf>,
}

impl Baseline {
    /// Finds the files that have been written since `before`, and takes those that are no source as
    /// by-products.
    pub fn absorb(&mut self, before: &Fingerprints) -> Result<ByProducts> {
        let Some(top) = self.recorded.repositories.first() else {
            return Ok(ByProducts::default());
        };
        let private = self.private(Git::at(&top.root, self.programs)?, &top.objects, 0);
        let edits = self.scan(&private, 0)?.edits;
        let is_written =
            |path: &&PathBuf| before.get(*path) != Some(&fingerprint_at(&top.root.join(path)));
        let written: BTreeSet<_> =
            edits.iter().map(|edit| &edit.path).chain(before.keys()).filter(is_written).collect();
        // Our index also has the untracked files of which the baseline keeps a copy.
        let indexed =
            edits.iter().filter(|edit| edit.indexed.is_some() && written.contains(&edit.path));
        let mut tracked = BTreeMap::new();
        for some in Vec::from_iter(indexed.map(|edit| edit.path.clone())).chunks(200) {
            tracked.extend(private.blobs(&top.commit, some)?);
        }
        let is_output = |path: &&PathBuf| {
            !tracked.contains_key(*path)
                && (top.uncopied.contains_key(*path) || !before.contains_key(*path))
        };
        let absolute =
            |paths: Vec<&PathBuf>| paths.into_iter().map(|path| top.root.join(path)).collect();
        let (output, sources) = written.into_iter().partition(is_output);
        let written = ByProducts { output: absolute(output), sources: absolute(sources) };
        self.add_by_products(&written.output).map(|()| written)
    }

    /// Takes these files as by-products, as they are now.
    pub fn add_by_products(&mut self, paths: &[PathBuf]) -> Result<()> {
        let Some(top) = self.recorded.repositories.first_mut().filter(|_| !paths.is_empty()) else {
            return Ok(());
        };
        for path in paths.iter().filter(|path| path.to_str().is_some()) {
            top.uncopied
                .insert(path.strip_prefix(&top.root).unwrap_or(path).into(), fingerprint_at(path));
            self.recorded.dirty.push(path.clone());
        }
        self.recorded.dirty.sort();
        self.recorded.dirty.dedup();
        self.save()
    }

    /// Makes these files of a worktree what they were in a snapshot.
    pub fn put_back(&self, snapshot: &Snapshot, paths: &[PathBuf]) -> Result<()> {
        let Some(top) = self.recorded.repositories.first().filter(|_| !paths.is_empty()) else {
            return Ok(());
        };
        let private = self.private(Git::at(&top.root, self.programs)?, &top.objects, 0);
        let mut entries =
            private.differing_entries(&self.snapshot(&snapshot.base)?.tree, &snapshot.tree)?;
        let paths: HashSet<_> = paths.iter().collect();
        entries.retain(|entry| paths.contains(&top.root.join(&entry.path)));
        private.write_files(&entries, &self.dir)
    }

    /// Moves the baseline of a worktree to `head` with no scan, and gives the worktree the same
    /// index. A by-product stays one, unless `head` or one of `claimed` has its path.
    pub(super) fn advance(
        &mut self,
        head: &CommitId,
        claimed: &[TreeEntry],
        index: &Path,
    ) -> Result<()> {
        let Some((top, submodules)) = self.recorded.repositories.split_first() else {
            return Ok(());
        };
        let private = self.private(Git::at(&top.root, self.programs)?, &top.objects, 0);
        let moved = private.differing_entries(&top.tree, head)?;
        // Other programs read the copy, and some need its checksum.
        let indexer = private.clone().set(&["index.skipHash=false"]);
        indexer.put(&moved)?;
        if moved.is_empty() {
            indexer.bytes(["update-index", "--force-write-index"])?;
        }
        let draft = index.with_extension("new");
        copy_index(&self.index(0), &draft)?;
        files::rename(&draft, index).at("write", index)?;

        let committed = if self.dirty().is_empty() {
            moved
        } else {
            private.differing_entries(&top.commit, head)?
        };
        let claimed_paths: HashSet<_> =
            claimed.iter().chain(&committed).map(|entry| top.root.join(&entry.path)).collect();
        let mut dirty: Vec<_> =
            self.dirty().iter().filter(|path| !claimed_paths.contains(*path)).cloned().collect();
        // The repositories that are left where a pointer was.
        let removed = claimed
            .iter()
            .filter(|entry| entry.object.is_none())
            .map(|entry| top.root.join(&entry.path));
        dirty.extend(removed.filter(|path| path.join(".git").exists()));
        let own = dirty.iter().filter(|path| {
            !submodules
                .iter()
                .any(|inner| path.parent().is_some_and(|dir| dir.starts_with(&inner.root)))
        });
        let uncopied = own.filter_map(|path| {
            Some((path.strip_prefix(&top.root).ok()?.into(), fingerprint_at(path)))
        });
        let (uncopied, tree) = (uncopied.collect(), private.tree_of(head)?);

        let top = &mut self.recorded.repositories[0];
        (top.commit, top.tree, top.uncopied) = (head.clone(), tree, uncopied);
        self.recorded.dirty = dirty;
        self.save()
    }
}
