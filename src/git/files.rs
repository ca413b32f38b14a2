//! Reads and writes single files in trees, with no checkout. Paths start at the root.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::process::trimmed;
use super::tree::{Object, TreeEntry};
use super::{Git, slashed};
use crate::error::{Kind, Result};
use crate::model::object_id::TreeId;

const PLAIN_FILE: &str = "100644";
/// The size limit of a text, which is the same as for a plan or a ticket on disk.
const MAX_TEXT: u64 = 1 << 20;

/// A file in a tree.
#[derive(Clone, PartialEq)]
pub struct TreeFile(Object);

impl TreeFile {
    /// Returns the id of its blob.
    pub fn id(&self) -> &str {
        &self.0.id
    }
}

/// What a path is to hold.
#[derive(Clone)]
pub enum FileContent {
    Text(String),
    Blob(TreeFile),
    /// Whatever is in this file on disk.
    File(PathBuf),
    Absent,
}

/// Changes to a tree, by path.
pub type TreeEdits = BTreeMap<PathBuf, FileContent>;

impl Git {
    /// Lists the files that a commit or tree has at these paths, or under them.
    pub fn blobs(&self, tree: &str, paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, TreeFile>> {
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let args = ["ls-tree", "-r", "-z", tree, "--"].map(String::from).into_iter();
        let listed = self.list(args.chain(paths.iter().map(|path| slashed(path))))?;
        let parse = |line: &String| {
            let (about, path) = line.split_once('\t')?;
            let (mode, id) = about.split_once(" blob ")?;
            Some((path.into(), TreeFile(Object::new(mode, id)?)))
        };
        Ok(listed.iter().filter_map(parse).collect())
    }

    /// Returns a file's text as it would be checked out at `path`.
    pub fn text_of(&self, blob: &TreeFile, path: &Path) -> Result<String> {
        let at = format!("--path={}", slashed(path));
        let bytes = self.first_bytes(["cat-file", "--filters", &at, blob.id()], MAX_TEXT + 1)?;
        let unreadable = || {
            Kind::Config.error(
                format!("cannot read {}", path.display()),
                "it must be UTF-8 text of at most 1 MB",
            )
        };
        String::from_utf8(bytes)
            .ok()
            .filter(|text| text.len() as u64 <= MAX_TEXT)
            .ok_or_else(unreadable)
    }

    /// Returns `tree` with these edits. A file that it has keeps its mode.
    pub fn edit_tree(&self, tree: &TreeId, edits: &TreeEdits) -> Result<TreeId> {
        let before = self.blobs(tree, &Vec::from_iter(edits.keys().cloned()))?;
        let mut entries = Vec::new();
        for (path, content) in edits {
            let store = ["hash-object".into(), "-w".into(), format!("--path={}", slashed(path))]
                .into_iter();
            let stored = |id: Vec<u8>| {
                Object::new(before.get(path).map_or(PLAIN_FILE, |old| &old.0.mode), &trimmed(id))
            };
            let object = match content {
                FileContent::Text(text) => {
                    stored(self.bytes_given(store.chain(["--stdin".into()]), text.as_bytes())?)
                }
                FileContent::File(file) => {
                    stored(self.bytes(store.map(PathBuf::from).chain([file.clone()]))?)
                }
                FileContent::Blob(blob) => Some(blob.0.clone()),
                FileContent::Absent => None,
            };
            entries.push(TreeEntry { path: path.clone(), object });
        }
        self.tree_with(tree, &entries)
    }

    /// Splits the changes from `base` to `tree` in two: those that `other` has made too, and the
    /// rest. Each is returned as `base` with those changes alone.
    pub fn split_changes(
        &self,
        base: &TreeId,
        tree: &TreeId,
        other: [&str; 2],
    ) -> Result<[TreeId; 2]> {
        let others: BTreeMap<_, _> = self
            .differing_entries(other[0], other[1])?
            .into_iter()
            .map(|entry| (entry.path, entry.object))
            .collect();
        let is_shared = |entry: &TreeEntry| others.get(&entry.path) == Some(&entry.object);
        let (shared, rest): (Vec<_>, Vec<_>) =
            self.differing_entries(base, tree)?.into_iter().partition(is_shared);
        Ok([self.tree_with(base, &shared)?, self.tree_with(base, &rest)?])
    }

    /// Returns `tree` with whatever `source` has at these paths, or under them.
    pub fn restore(&self, tree: &TreeId, source: &str, paths: &[PathBuf]) -> Result<TreeId> {
        let mut entries = self.differing_entries(tree, source)?;
        entries.retain(|entry| paths.iter().any(|path| entry.path.starts_with(path)));
        self.tree_with(tree, &entries)
    }

    /// Lists those of `paths` in which `tree` has conflict markers.
    pub fn with_conflict_markers(&self, tree: &TreeId, paths: &[String]) -> Result<Vec<String>> {
        // They are longer where both sides have renamed the file.
        let search = ["grep", "-I", "-l", "-z", "--no-color", "-E", "^<{7,} ", tree, "--"];
        let literally = self.clone().with("GIT_LITERAL_PATHSPECS", "1");
        let mut found = Vec::new();
        for some in paths.chunks(200) {
            let listed =
                literally.answer(search.into_iter().chain(some.iter().map(String::as_str)))?;
            found.extend(
                super::split(&listed.unwrap_or_default())
                    .iter()
                    .map(|name| name[tree.len() + 1..].into()),
            );
        }
        Ok(found)
    }
}
