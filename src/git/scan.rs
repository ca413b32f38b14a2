//! One pass over a checkout, by `git status`. It is the only step whose cost grows with the
//! repository.

use std::path::PathBuf;

use super::tree::{Object, UnstagedChange};
use super::{Git, fields};
use crate::error::Result;
use crate::model::object_id::CommitId;
use crate::platform::fs::path_from_bytes;

/// How a checkout differs from its index, and that from HEAD.
#[derive(Default)]
pub struct StatusScan {
    /// `None` on a branch that has no commit.
    pub head: Option<CommitId>,
    pub edits: Vec<UnstagedChange>,
    pub staged: Vec<PathBuf>,
    /// The ignored paths. A folder that is ignored as a whole stands for all that is in it.
    pub ignored: Vec<PathBuf>,
}

impl StatusScan {
    /// Runs `git status`. What is inside a submodule is left to a scan of that.
    pub fn of(git: &Git, lists_ignored: bool) -> Result<Self> {
        let form =
            ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];
        let ignored = if lists_ignored { "--ignored=matching" } else { "--ignored=no" };
        let printed = git.bytes(form.into_iter().chain([
            "--untracked-files=all",
            "--ignore-submodules=dirty",
            ignored,
        ]))?;
        let mut scan = Self::default();
        for line in fields(&printed) {
            scan.take(line);
        }
        Ok(scan)
    }

    fn take(&mut self, line: &[u8]) {
        let words_before_last = match line[0] {
            b'1' => 8,
            b'u' => 10,
            b'#' => 2,
            _ => 1,
        };
        let mut parts: Vec<_> = line.splitn(words_before_last + 1, |byte| *byte == b' ').collect();
        let last = parts.pop().unwrap_or_default();
        let path = || path_from_bytes(last.strip_suffix(b"/").unwrap_or(last).into());
        let words: Vec<_> =
            parts.into_iter().map(|word| str::from_utf8(word).unwrap_or_default()).collect();
        match words[..] {
            ["#", "branch.oid"] if last != b"(initial)" => {
                self.head = Some(CommitId::new(String::from_utf8_lossy(last)))
            }
            ["?"] => self.edits.push(UnstagedChange::untracked(path())),
            ["!"] => self.ignored.push(path()),
            ["1", states, _, _, mode, mode_on_disk, _, id] => {
                if !states.starts_with('.') {
                    self.staged.push(path());
                }
                if !states.ends_with('.') {
                    let is_deleted = Object::is_absent(mode_on_disk);
                    self.edits.push(UnstagedChange {
                        path: path(),
                        indexed: Object::new(mode, id),
                        is_deleted,
                    });
                }
            }
            ["u", _, _, _, _, _, mode_on_disk, ..] => {
                self.edits.push(UnstagedChange {
                    path: path(),
                    indexed: None,
                    is_deleted: Object::is_absent(mode_on_disk),
                });
            }
            _ => {}
        }
    }

    /// Lists every path that is not as it is in HEAD, sorted.
    pub fn dirty(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            self.edits.iter().map(|edit| &edit.path).chain(&self.staged).cloned().collect();
        paths.sort();
        paths.dedup();
        paths
    }
}
