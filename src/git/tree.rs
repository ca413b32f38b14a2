//! Makes trees from a few changed paths, at a cost that does not grow with the repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Git, fields};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::object_id::{CommitId, TreeId};
use crate::platform::fs::path_from_bytes;

/// The mode of a tree's entry that points to a submodule's commit.
pub const POINTER_MODE: &str = "160000";
/// Makes git compare names by case. Otherwise a rename that changes only the case of letters would
/// be undone.
const EXACT_CASE: &str = "core.ignoreCase=false";

/// A file's content, a link or a submodule's commit, as a tree names it.
#[derive(Clone, PartialEq)]
pub struct Object {
    pub mode: String,
    pub id: String,
}

impl Object {
    /// Returns the object with this mode and id, or `None` if the mode stands for an absent file.
    pub fn new(mode: &str, id: &str) -> Option<Self> {
        (!Self::is_absent(mode)).then(|| Self { mode: mode.into(), id: id.into() })
    }

    /// Returns whether it points to a commit of another repository.
    pub fn is_pointer(&self) -> bool {
        self.mode == POINTER_MODE
    }

    /// Returns whether this is the mode that git prints for an absent file.
    pub fn is_absent(mode: &str) -> bool {
        mode == "000000"
    }
}

/// What a tree has at one path, if anything.
#[derive(Clone)]
pub struct TreeEntry {
    pub path: PathBuf,
    pub object: Option<Object>,
}

impl TreeEntry {
    /// Returns whether the entry points to a commit of another repository.
    pub fn is_pointer(&self) -> bool {
        self.object.as_ref().is_some_and(Object::is_pointer)
    }

    /// Returns the bytes by which git sorts the paths that it lists.
    pub fn sort_key(&self) -> &[u8] {
        bytes_of(&self.path)
    }
}

/// A path at which the checkout differs from the index.
pub struct UnstagedChange {
    pub path: PathBuf,
    /// What the index has there.
    pub indexed: Option<Object>,
    pub is_deleted: bool,
}

impl UnstagedChange {
    /// Returns the change for a file that the index does not have.
    pub fn untracked(path: PathBuf) -> Self {
        Self { path, indexed: None, is_deleted: false }
    }
}

impl Git {
    /// Returns git with an index of its own in `scratch`, which lasts as long as the folder that is
    /// returned too.
    pub(super) fn with_empty_index(&self, scratch: &Path) -> Result<(Self, tempfile::TempDir)> {
        let dir = tempfile::tempdir_in(scratch).at("write in", scratch)?;
        let git = self.clone().with("GIT_INDEX_FILE", dir.path().join("index"));
        Ok((git.set(&["core.sparseCheckout=false", "core.splitIndex=false", EXACT_CASE]), dir))
    }

    /// Stores the files as `git add` would. Its index, in `scratch`, holds only these paths: with
    /// what they were before, since that decides about modes and line ends.
    pub(super) fn store(
        &self,
        edits: Vec<UnstagedChange>,
        scratch: &Path,
    ) -> Result<Vec<TreeEntry>> {
        let present: Vec<_> = edits.iter().filter(|edit| !edit.is_deleted).collect();
        for UnstagedChange { path, .. } in present.iter().filter(|edit| edit.indexed.is_none()) {
            let dir = self.dir.join(path);
            if dir.join(".git").exists() && Self::at(&dir, self.programs)?.commit("HEAD")?.is_none()
            {
                let cause = format!(
                    "{} is a git repository of its own, so git takes none of its files",
                    path.display()
                );
                return Err(Kind::Conflict
                    .error(cause, format!("move {} away", dir.join(".git").display())));
            }
        }
        let mut stored = HashMap::new();
        if !present.is_empty() {
            let (small, _index) = self.with_empty_index(scratch)?;
            let known = present.iter().filter(|edit| edit.indexed.is_some());
            small.put(&Vec::from_iter(known.map(|edit| TreeEntry {
                path: edit.path.clone(),
                object: edit.indexed.clone(),
            })))?;
            let paths: Vec<_> =
                present.iter().map(|edit| [bytes_of(&edit.path), b"\0"].concat()).collect();
            small.bytes_given(
                ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
                &paths.concat(),
            )?;
            stored = small.indexed()?;
        }
        Ok(edits
            .into_iter()
            .map(|edit| TreeEntry { object: stored.remove(&edit.path), path: edit.path })
            .collect())
    }

    fn indexed(&self) -> Result<HashMap<PathBuf, Object>> {
        let parse = |line: &[u8]| {
            let (about, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
            let mut words = str::from_utf8(about).ok()?.split(' ');
            Some((path_from_bytes(path[1..].into()), Object::new(words.next()?, words.next()?)?))
        };
        Ok(fields(&self.bytes(["ls-files", "-z", "--stage"])?).filter_map(parse).collect())
    }

    /// Puts entries into the index.
    pub(super) fn put(&self, entries: &[TreeEntry]) -> Result<()> {
        let mut kept = Vec::new();
        let mut removed = Vec::new();
        for TreeEntry { path, object } in entries {
            match object {
                Some(Object { mode, id }) => kept
                    .extend([format!("{mode} {id}\t").as_bytes(), bytes_of(path), b"\0"].concat()),
                None => removed.extend([bytes_of(path), b"\0"].concat()),
            }
        }
        if !removed.is_empty() {
            self.bytes_given(["update-index", "--force-remove", "-z", "--stdin"], &removed)?;
        }
        if !kept.is_empty() {
            self.bytes_given(["update-index", "-z", "--index-info"], &kept)?;
        }
        Ok(())
    }

    /// Returns `tree` with these entries changed. It uses `fast-import`, which unlike an index
    /// reads only the folders that they are in.
    pub(super) fn tree_with(&self, tree: &TreeId, entries: &[TreeEntry]) -> Result<TreeId> {
        if entries.is_empty() {
            return Ok(tree.clone());
        }
        let mut script =
            format!("commit refs/unused\ncommitter <> 0 +0000\ndata 0\nM 040000 {tree} \"\"\n");
        // Deletions go first, since a file may have given way to a folder, or the reverse.
        for entry in entries.iter().filter(|entry| entry.object.is_none()) {
            script += &format!("D {}\n", quoted(&entry.path));
        }
        for (path, Object { mode, id }) in
            entries.iter().filter_map(|entry| Some((&entry.path, entry.object.as_ref()?)))
        {
            script += &format!("M {mode} {id} {}\n", quoted(path));
        }
        // A branch that is reset to nothing is never written.
        script += "ls \"\"\n\nreset refs/unused\n\n";
        let listed = self
            .clone()
            .set(&[EXACT_CASE])
            .bytes_given(["fast-import", "--quiet"], script.as_bytes())?;
        let id = String::from_utf8_lossy(&listed).split_whitespace().nth(2).map(TreeId::new);
        id.ok_or_else(|| {
            Kind::Git
                .error("git did not write the tree that it was asked for", "use git 2.38 or newer")
        })
    }

    /// Lists what `to` has at each path where it differs from `from`.
    pub(super) fn differing_entries(&self, from: &str, to: &str) -> Result<Vec<TreeEntry>> {
        self.compare("-r", from, to)
    }

    /// Lists the id of `tree`, and of each folder and file in it that differs from `base`.
    pub(super) fn objects_beyond(&self, base: &CommitId, tree: &TreeId) -> Result<Vec<String>> {
        let objects = self.compare("-t", base, tree)?.into_iter().filter_map(|entry| entry.object);
        let ids = objects.filter(|object| !object.is_pointer()).map(|object| object.id);
        Ok(ids.chain([tree.to_string()]).collect())
    }

    /// Compares two trees. `recursion` is `-r`, or `-t` to list folders too.
    fn compare(&self, recursion: &str, from: &str, to: &str) -> Result<Vec<TreeEntry>> {
        if from == to {
            return Ok(Vec::new());
        }
        let raw = self.diff_tree(&[recursion, "--raw", from, to])?;
        let parse = |[about, path]: &[&[u8]; 2]| {
            let about: Vec<_> = str::from_utf8(about).ok()?.split(' ').collect();
            Some(TreeEntry {
                path: path_from_bytes(path.to_vec()),
                object: Object::new(about.get(1)?, about.get(3)?),
            })
        };
        Ok(Vec::from_iter(fields(&raw)).as_chunks().0.iter().filter_map(parse).collect())
    }

    /// Runs a command with `-z` that prints paths, and returns them.
    pub(super) fn paths<const N: usize>(&self, args: [&str; N]) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.bytes(args)?).map(|path| path_from_bytes(path.into())).collect())
    }
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Quotes a path as git reads it, whatever bytes it holds.
pub fn quoted(path: &Path) -> String {
    let escape = |byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(byte) => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes_of(path).iter().map(escape).collect::<String>())
}
