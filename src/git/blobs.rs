//! Reads the files in which two trees differ, with no checkout and one file at a time.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use super::tree::Object;
use super::{DIFF_TREE, Git, slashed, split};
use crate::error::{ErrorContext, Kind, Result};
use crate::platform::process::file_holding;

const LINK_MODE: &str = "120000";

/// The content of a file, or the target of a link.
#[derive(Clone)]
pub struct Blob {
    pub id: String,
    pub size: u64,
    pub is_link: bool,
}

/// A path from the repository's root, with what it held before and after a change.
pub struct ChangedBlob {
    pub path: String,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

/// Reads the output of `git cat-file --batch`, in the order in which the objects were asked for.
pub struct BlobReader(BufReader<File>);

impl BlobReader {
    /// Returns the first `limit` bytes of the next object, or `None` if it is missing or no blob.
    pub fn read(&mut self, limit: u64) -> Result<Option<Vec<u8>>> {
        let mut read = || -> io::Result<_> {
            let mut header = String::new();
            self.0.read_line(&mut header)?;
            let mut words = header.split_whitespace().rev();
            let Some(size) = words.next().and_then(|size| size.parse::<u64>().ok()) else {
                return Ok(None);
            };
            let mut content = Vec::new();
            let kept = self.0.by_ref().take(size.min(limit)).read_to_end(&mut content)?;
            self.0.seek_relative((size + 1) as i64 - kept as i64)?;
            Ok((words.next() == Some("blob")).then_some(content))
        };
        read().doing("read git's output")
    }
}

impl Git {
    /// Returns git at the root of its checkout, and the way from there to its own directory.
    pub fn at_root(&self) -> (Self, String) {
        let root = self.dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&self.dir);
        (
            Self { dir: root.into(), ..self.clone() },
            self.dir.strip_prefix(root).map(slashed).unwrap_or_default(),
        )
    }

    /// Lists the files whose content differs between two commits or trees.
    pub fn changed_blobs(&self, from: &str, to: &str) -> Result<Vec<ChangedBlob>> {
        self.with_sizes(&self.diff_tree(&["--raw", from, to])?)
    }

    /// Lists what each commit changes that `tip` has and `others` lack. Merges are left out.
    pub fn committed_blobs(&self, tip: &str, others: &[&str]) -> Result<Vec<ChangedBlob>> {
        let commits =
            self.bytes([&["rev-list", "--no-merges", tip, "--not"], others, &["--"]].concat())?;
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let diff = DIFF_TREE.iter().chain(&["--raw", "--stdin", "--root", "--no-commit-id"]);
        self.with_sizes(&self.bytes_given(diff, &commits)?)
    }

    /// Reads objects through a temporary file. Each name is an id, or `TREE:PATH`.
    pub fn read_blobs<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<BlobReader> {
        let names: String = names.into_iter().flat_map(|name| [name, "\0"]).collect();
        let input = file_holding(names.as_bytes()).doing("write git's input")?;
        let printed = self
            .succeed(&mut self.command(["cat-file", "--batch", "--buffer", "-z"]), input)?
            .stdout;
        Ok(BlobReader(BufReader::new(printed.into_input().doing("read git's output")?)))
    }

    /// Reads a diff in git's raw format, and looks up the size of each blob.
    fn with_sizes(&self, raw: &[u8]) -> Result<Vec<ChangedBlob>> {
        let blob = |mode: &str, id: &str| {
            let Object { mode, id } =
                Object::new(mode, id).filter(|object| !object.is_pointer())?;
            Some(Blob { id, size: 0, is_link: mode == LINK_MODE })
        };
        let parse = |[about, path]: &[String; 2]| {
            let [old_mode, new_mode, old, new, _] =
                Vec::from_iter(about.strip_prefix(':')?.split(' '))[..]
            else {
                return None;
            };
            let is_only_a_mode = old == new && new_mode != LINK_MODE;
            (!is_only_a_mode).then(|| ChangedBlob {
                path: path.clone(),
                old: blob(old_mode, old),
                new: blob(new_mode, new),
            })
        };
        let mut changed: Vec<_> = split(raw).as_chunks().0.iter().filter_map(parse).collect();
        let blobs: Vec<_> =
            changed.iter_mut().flat_map(|file| file.old.iter_mut().chain(&mut file.new)).collect();
        if !blobs.is_empty() {
            let ids: String = blobs.iter().flat_map(|blob| [&blob.id, "\n"]).collect();
            let listing = ["cat-file", "--batch-check=%(objectname) %(objectsize)", "--buffer"];
            let listing = self.bytes_given(listing, ids.as_bytes())?;
            let listing = String::from_utf8_lossy(&listing);
            let sizes: HashMap<_, _> =
                listing.lines().filter_map(|line| line.split_once(' ')).collect();
            for blob in blobs {
                let missing = || {
                    Kind::Git.error(format!("git lacks the object {}", blob.id), "run `git fsck`")
                };
                blob.size =
                    sizes.get(&*blob.id).and_then(|size| size.parse().ok()).ok_or_else(missing)?;
            }
        }
        Ok(changed)
    }
}
